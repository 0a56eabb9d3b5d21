"""The jobs that look for failing cases, and the job that shrinks one."""

__lazy_modules__ = ["pytest_magicka.search.edges"]

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from magicka_runtime import GeneratedCase, Play
from magicka_strategies.choices import derive_seed
from pytest_magicka.failures.model import Failure, StoredCase
from pytest_magicka.failures.plays import PlayChecker
from pytest_magicka.failures.variants import iterate_variants
from pytest_magicka.gates.registry import BUILT_IN_GATES
from pytest_magicka.guards.runtime import find_compiled_rules
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.replay.entries import PromotedExample
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.cases import find_failures, search_cases
from pytest_magicka.search.cell_plays import CellPlayChecker
from pytest_magicka.search.edges import search_edges
from pytest_magicka.search.guided.engine import GuidedSearch
from pytest_magicka.search.guided.game_target import has_process_caches
from pytest_magicka.search.plays import search_edge_plays
from pytest_magicka.search.relations import RelationChecker


def find_case_failures(context: JobContext, case: GeneratedCase | Play) -> list[Failure]:
    """Check one case against every property, and return a failure for each cause."""
    if isinstance(case, Play) and context.is_game:
        return PlayChecker(context.game, context.checked_gates).find_failures(case)
    if isinstance(case, Play):
        return CellPlayChecker(context.universe, context.checked_gates).find_failures(case)
    by_cause: dict[str | None, Failure] = {}
    for failure in find_failures(context.sampling, case):
        by_cause.setdefault(failure.cause, failure)
    return list(by_cause.values())


@dataclass(frozen=True)
class PromotedJob(Job[None]):
    """Checks the promoted cases again, the shortest first."""

    kind = "promoted"

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        for stored in sorted(context.plan.workload.promoted, key=lambda case: case.size):
            failures = find_case_failures(context, stored.build(context.universe.schema))
            if not failures:
                variants = iterate_variants(context.universe, stored)
                failures = next(
                    filter(None, map(partial(find_case_failures, context), variants)), []
                )
            elif isinstance(stored, StoredCase):  # a play may now fail earlier, as a new case
                failures = [failure.model_copy(update={"case": stored}) for failure in failures]
            output.failures += failures


@dataclass(frozen=True)
class EdgeJob(Job[None]):
    kind = "adversarial"
    is_interruptible = True
    case_count: int

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        if context.is_game:
            stream = context.plan.seed, self.part
            search_edge_plays(context.game, context.checked_gates, stream, self.case_count, output)
        else:
            search_edges(context.sampling, self.part, self.case_count, output)


@dataclass(frozen=True)
class SearchJob(Job[None]):
    """One guided search, which shares nothing with the others."""

    kind = "plays"
    is_interruptible = True
    move_count: int

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        seed = derive_seed(context.plan.seed, self.part, "plays")
        create_search(context, seed, self.part, self.move_count).run(output)


def create_search(context: JobContext, seed: int, part: int, volume: float) -> GuidedSearch:
    """Python predicates slow compiled rules many times, so every second search omits them."""
    universe, gates = context.universe, context.checked_gates
    if part % 2 and find_compiled_rules(universe.reference, universe.schema):
        gates = [gate for gate in gates if gate in BUILT_IN_GATES]
    return GuidedSearch(universe, gates, seed, volume)


@dataclass(frozen=True)
class CacheDetectionJob(Job[bool]):
    """Returns whether a game takes other branches when a play is repeated in its process."""

    kind = "caches"

    def execute(self, context: JobContext, output: EvidenceSet) -> bool:
        return has_process_caches(context.game)


@dataclass(frozen=True)
class PropertyJob(Job[None]):
    kind = "properties"
    span: range

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        search_cases(context.sampling, self.span, output)


@dataclass(frozen=True)
class RelationJob(Job[None]):
    kind = "relation"
    gate: str
    stored: Sequence[PromotedExample]

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        RelationChecker(context.universe, self.gate).search(context.sampling, self.stored, output)
