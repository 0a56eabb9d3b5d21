"""The evidence that the three mutation gates share."""

from collections import defaultdict
from dataclasses import field
from typing import Literal, NamedTuple

from pytest_magicka.sampling.evidence import Evidence

type MutantStatus = Literal["killed", "survived", "error", "left out"]


class MutantRecord(NamedTuple):
    """Its field names are keys in the report."""

    status: MutantStatus
    gate: str  # the one that killed it, or that it survived
    note: str
    id: str
    family: str = ""
    expected: str = ""  # a gate
    diff: str = ""


class MutantEvidence(Evidence):
    records: list[MutantRecord] = field(default_factory=list)
    exclusions: dict[str, str] = field(default_factory=dict)  # by source mutant, the reason
    has_no_structural_mutants: bool = False

    @property
    def tested(self) -> list[MutantRecord]:
        """The distinct mutants that ran to a result."""
        distinct = {(record.family, record.id): record for record in self.records}.values()
        return [record for record in distinct if record.status in ("killed", "survived")]

    @property
    def structural_count(self) -> int:
        return sum(record.family not in ("behaviour", "source", "own") for record in self.tested)

    def describe_untried_collapses(self) -> list[str]:
        ids = defaultdict[str, list[str]](list)
        for record in self.records:
            if (record.family, record.status) == ("collapse", "left out"):
                ids[record.note].append(record.id)
        return [f"Collapses not tried: {', '.join(group)}. {note}" for note, group in ids.items()]
