"""Mutants, and the wrapper that alters a runtime's inputs or records."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from magicka_runtime import Batch, Records, Runtime, Schema
from pytest_magicka.gates.mutation.records import MutantStatus

type Alteration = Callable[[Runtime, Batch], Records]
ANY_GATE = "any"


class MutantOutcome(NamedTuple):
    status: MutantStatus
    gate: str = ""
    note: str = ""


class Inapplicable(Exception):
    """The mutation cannot be applied to this universe."""


@dataclass(frozen=True)
class Mutant:
    """`mutate(runtime)` returns a defective runtime, which the gate `expected_gate` must fail.

    For a statistical gate the whole universe is mutated. For runtime_equivalence, replay_drift
    and no_crashes, the runtime under test is.
    """

    name: str
    mutate: Callable[[Runtime], Runtime]
    expected_gate: str
    family: str = "own"

    def expected_detection_reason(self) -> str:
        return self.expected_gate


class AlteredRuntime:
    def __init__(self, inner: Runtime, alteration: Alteration) -> None:
        self.inner, self.alteration = inner, alteration
        self.logs_reads, self.passes_turns = inner.logs_reads, inner.passes_turns

    @property
    def definition(self) -> object:
        return self.inner.definition, self.alteration

    def prepare(self, schema: Schema) -> Sequence[str]:
        return self.inner.prepare(schema)

    def run(self, batch: Batch) -> Records:
        return self.alteration(self.inner, batch)


def altering(alteration: Alteration) -> Callable[[Runtime], Runtime]:
    """Build `Mutant.mutate` from `alteration(original_runtime, batch)`, which returns records."""
    return lambda runtime: AlteredRuntime(runtime, alteration)
