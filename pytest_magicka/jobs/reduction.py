"""The jobs that make one failure easier to read: shrinking, and finding its loop."""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from magicka_runtime import TURN, GeneratedCase, Play, RuneProgram
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.failures.model import EQUIVALENCE, Failure, StoredPlay
from pytest_magicka.failures.plays import PlayChecker, has_legal_ending
from pytest_magicka.failures.reduction import shrink_failure
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.cases import find_failures
from pytest_magicka.search.cell_plays import CellPlayChecker
from pytest_magicka.search.exploits import describe_loop
from pytest_magicka.search.relations import RelationChecker

_CASE_SECONDS = 10  # of runtime, for one failure
_MIN_CASE_TRIES, _MAX_CASE_TRIES = 50, 3_000
_PLAY_SECONDS, _MAX_PLAY_TRIES = 20, 6_000


@dataclass(frozen=True)
class ShrinkJob(Job[Failure]):
    kind = "shrink"
    failure: Failure
    seconds_per_run: float
    deadline: float  # a Unix time
    effort: float = 1  # the share of the usual tries

    def execute(self, context: JobContext, output: EvidenceSet) -> Failure:
        if isinstance(self.failure.case, StoredPlay):
            seconds = min(_PLAY_SECONDS * self.effort, (self.deadline - time.time()) / 2)
            find, tries = self._bind_plays(context), round(_MAX_PLAY_TRIES * self.effort)
            failure = shrink_failure(context.universe, self.failure, find, tries, seconds)
            return failure if context.is_game else _convert_to_case(context, failure)
        universe, failure = context.universe, self.failure
        seconds_per_try = self.seconds_per_run * len(universe.schema.executors)
        tries = int(self.effort * min(_CASE_SECONDS / seconds_per_try, _MAX_CASE_TRIES))
        find_in_case: Callable[[GeneratedCase], Iterable[Failure]] = (
            RelationChecker(universe, failure.gate or "").find_failures
            if failure.is_of_relation
            else partial(find_failures, context.sampling)
        )
        return shrink_failure(universe, failure, find_in_case, max(tries, _MIN_CASE_TRIES))

    def _bind_plays(self, context: JobContext) -> Callable[[Play], Iterable[Failure]]:
        """Check only the properties that the failure needs, since each costs further plays."""
        failure = self.failure
        needs_port = failure.runtime != "reference" and failure.kind != "violation"
        gates = [failure.gate or "", *[EQUIVALENCE] * needs_port]
        if not context.is_game:
            return partial(
                CellPlayChecker(context.universe, gates).find_failures, cause=failure.cause
            )
        checker, driver = PlayChecker(context.game, gates), context.game.drivers["reference"]

        def find_play_failures(play: Play) -> Iterator[Failure]:
            recurring = filter(failure.has_same_cause, checker.find_failures(play))
            return (one for one in recurring if has_legal_ending(driver, one.get_play()))

        return find_play_failures


def _convert_to_case(context: JobContext, failure: Failure) -> Failure:
    """One cast and a few turns are a case, which every executor casts and `explain` analyses."""
    play = failure.get_play(context.universe.schema)
    turns = play.moves[1:] if play.moves[0].spell else play.moves
    if failure.kind == "violation" or len(turns) > FUTURE_TURNS or set(turns) - {TURN}:
        return failure
    assert play.world is not None
    case = GeneratedCase(play.world, RuneProgram(play.moves[0].spell))
    for converted in filter(failure.has_same_cause, find_failures(context.sampling, case)):
        origin = {"seeds": failure.seeds, "gate": failure.gate, "shrunk": True}
        return converted.model_copy(update=origin)
    return failure


@dataclass(frozen=True)
class LoopJob(Job[str]):
    kind = "loop"
    gate: str
    play: StoredPlay
    deadline: float  # a Unix time

    def execute(self, context: JobContext, output: EvidenceSet) -> str:
        deadline = min(self.deadline, time.time() + _CASE_SECONDS)
        play = self.play.build(context.universe.schema)
        return describe_loop(context.universe, self.gate, play, deadline)
