"""Does every stored failure still protect against its bug?

The number of reasons why a promoted failure cannot be replayed, such as a deleted file or a renamed
rune.

    The stored failure 3aabac94bcb1 can no longer be replayed: the rune 'melt' is no longer ...
"""

from pytest_magicka.gates.model import (
    MAX_LISTED,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
)
from pytest_magicka.replay.entries import Removal
from pytest_magicka.sampling.evidence import Evidence


class StoredFailureEvidence(Evidence):
    problems: list[str]
    removals: list[Removal]


def compute_measurements(context: GateContext, evidence: StoredFailureEvidence) -> Findings:
    yield Measurement("reasons why stored failures cannot be replayed", len(evidence.problems), 1)
    yield from evidence.problems[:MAX_LISTED]
    removals = [removal.model_dump(exclude={"type"}) for removal in evidence.removals]
    yield {"unreplayable": evidence.problems, "removals": removals}


GATE = Gate(
    "stored_failures",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_most(0)},
    advice="Restore, rename or drop these failures. Until then, their bugs could return unnoticed.",
)
