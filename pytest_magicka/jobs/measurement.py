"""The jobs that collect statistical evidence, and the example of a gate that fails on it."""

from collections.abc import Sequence
from dataclasses import dataclass

from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.results import ExampleBuilder
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.sampling.collection import run_shard
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.measures import ProbeEvidence

# A game's cases are measured in small groups, since the budget discards an unfinished one.
_GAME_GROUP_SIZE = 8


@dataclass(frozen=True)
class SweepJob(Job[None]):
    kind = "sweep"
    is_interruptible = True
    span: range
    evidence_types: Sequence[type[Evidence]]

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        if not context.is_game:
            run_shard(context.sampling, self.span, self.evidence_types, output)
            return
        for start in range(0, len(self.span), _GAME_GROUP_SIZE):
            span, group = self.span[start : start + _GAME_GROUP_SIZE], EvidenceSet()
            run_shard(context.sampling, span, self.evidence_types, group)
            output.merge(group)


@dataclass(frozen=True)
class RuneProbeJob(Job[None]):
    kind = "runes"
    evidence_type: type[ProbeEvidence]

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        output.add(self.evidence_type.collect(context.sampling))


@dataclass(frozen=True)
class ExampleJob(Job[list[str]]):
    kind = "example"
    build_example: ExampleBuilder

    def execute(self, context: JobContext, output: EvidenceSet) -> list[str]:
        return list(self.build_example(ExampleContext(context.sampling)))
