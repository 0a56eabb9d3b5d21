"""The loop of the search."""

from collections import deque
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext

from magicka_runtime import Play, Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sampling.steps import StepCodec
from pytest_magicka.search.evidence import GuidedCounts, summarize_checks
from pytest_magicka.search.guided.cell_target import CellTarget
from pytest_magicka.search.guided.game_target import GameTarget
from pytest_magicka.search.guided.generation import StepGenerator
from pytest_magicka.search.guided.inputs import Strategy, Trials
from pytest_magicka.search.guided.scheduler import Scheduler
from pytest_magicka.search.guided.target import Target

_PENDING_BATCH_SIZE = 16
_MIN_INSTRUMENTED_VOLUME = 2_000  # fewer moves take less time than recompiling Python code
_REPEATED_SHARE = 0.02  # of the work, to check determinism


class GuidedSearch:
    """Its result depends only on its arguments. `volume` is a number of moves."""

    def __init__(
        self,
        universe: Universe,
        gates: Collection[str],
        seed: int,
        volume: float,
        strategy: Strategy | None = None,
    ) -> None:
        strategy = strategy or Strategy()
        self.target: Target = (
            GameTarget(universe, gates, seed)
            if isinstance(universe, GameUniverse)
            else CellTarget(universe, gates, seed)
        )
        self._codec, self._volume = StepCodec(universe.schema), volume
        generator = StepGenerator(universe, seed, self.target.min_length, is_swarm=strategy.swarm)
        self._generator = generator
        self._scheduler = Scheduler(self.target, generator, strategy, volume * self.target.speedup)
        self.archive = self._scheduler.archive
        self.pending_plays = deque[Play]()  # of another search, to play before any new one

    def run(self, output: EvidenceSet, should_stop: Callable[[], bool] = bool) -> None:
        """A later call continues the search. `output` gets the totals, even after an error."""
        target, checker, start_work = self.target, self.target.checker, self.target.work
        try:
            if not start_work:  # a budget may end while the game is being instrumented
                self._execute_batch(self._scheduler.plan_batch())
            is_worthwhile = self._volume >= _MIN_INSTRUMENTED_VOLUME
            with target.instrument() if is_worthwhile else nullcontext():
                while target.work < self._volume and not should_stop():
                    self._execute_batch(self._take_pending() or self._scheduler.plan_batch())
            repeated_work = _REPEATED_SHARE * (target.work - start_work)
            target.check_determinism(self.archive.list_inputs(), repeated_work)
        finally:
            output.failures += checker.failure_log.list_failures()
            feature_counts = [self.archive.feature_count]
            counts = GuidedCounts(checker.move_count, target.play_count, feature_counts)
            output.add(summarize_checks(checker, target.play_count), counts)

    def _take_pending(self) -> list[Trials]:
        count = min(len(self.pending_plays), _PENDING_BATCH_SIZE)
        plays = [self.pending_plays.popleft() for _ in range(count)]
        steps = [self._codec.encode_moves(play.moves) for play in plays]
        return [Trials.create_fresh([*map(self.target.get_start, plays)], steps)] if plays else []

    def _execute_batch(self, batch: Sequence[Trials]) -> None:
        feedback = self.target.execute(batch, self._generator.avoided_runes)
        self.archive.add_feedback(feedback, self.target.work)
        self._scheduler.avoid_runes(feedback.blocked_runes)
