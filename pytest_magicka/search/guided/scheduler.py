"""Divide the work between unguided plays and mutations of the archive."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import partial

from magicka_runtime.arrays import Array
from pytest_magicka.failures.properties import has_score_limit
from pytest_magicka.search.guided.archive import Archive
from pytest_magicka.search.guided.feature_table import Kind
from pytest_magicka.search.guided.generation import StepGenerator
from pytest_magicka.search.guided.inputs import Strategy, Trials
from pytest_magicka.search.guided.mutators import (
    MUTATORS,
    Mutation,
    edit_last_move,
    match_operand,
    splice_plays,
)
from pytest_magicka.search.guided.target import Target

MAX_MOVES = 4_096  # of one play
_UNGUIDED_LENGTHS = 8, 32, 128, 512, 2_048  # each gets an equal share of the work
_UNGUIDED_SHARE = 1 / 3  # a corpus only slows the bugs that need one very long game
_MIN_LONGEST_PLAYS = 16  # that the volume must allow, for a length to be used
_MIN_GENERATIONS, _MIN_BATCH_SIZE = 100, 96  # a climb gains at most one step in each batch
_MIN_BLOCKED_PLAYS = 8  # that one cause must end before its rune is avoided


class Scheduler:
    def __init__(
        self, target: Target, generator: StepGenerator, strategy: Strategy, volume: float
    ) -> None:
        self._target, self._generator, self._strategy = target, generator, strategy
        self._max_steps = MAX_MOVES * generator.min_length if strategy.long_play else 1
        self._max_steps = max(self._max_steps, generator.max_length + 3)
        self.archive = Archive(
            strategy,
            self._max_steps,
            has_score_limit=has_score_limit(generator.universe.objectives),
        )
        limit = (
            volume / max(_MIN_LONGEST_PLAYS, 8 * target.min_play_count) if strategy.long_play else 0
        )
        lengths = [length for length in _UNGUIDED_LENGTHS if length <= limit]
        self._work = dict.fromkeys(lengths or _UNGUIDED_LENGTHS[:1], 0.0)  # by unguided length
        self._max_batch_size = max(volume / _MIN_GENERATIONS, _MIN_BATCH_SIZE)
        self._last_length: int | None = None
        self._last_work = 0.0
        self._mutators = [
            index
            for index, mutator in enumerate(MUTATORS)
            if strategy.splicing or mutator is not splice_plays
        ]
        self._blocked_counts = Counter[str]()
        self._common_runes: dict[str, set[int]] = {}  # by cause

    @property
    def _batch_size(self) -> float:
        return min(self._target.batch_size, self._max_batch_size)

    def plan_batch(self) -> list[Trials]:
        work = self._target.work
        if self._last_length is not None:
            self._work[self._last_length] += work - self._last_work
        self._last_length, self._last_work = None, work
        share = _UNGUIDED_SHARE * self._strategy.unguided
        if sum(self._work.values()) >= share * work and (batch := self._plan_guided()):
            return batch
        self._last_length = min(self._work, key=self._work.__getitem__)
        return self._plan_unguided(self._last_length)

    def _plan_unguided(self, move_count: int) -> list[Trials]:
        """Short plays are cut from one draw, which costs more than playing a few moves."""
        plays, target, generator = list[Array](), self._target, self._generator
        size, play_steps = 0, min(move_count * generator.min_length, self._max_steps)
        while size < self._batch_size or len(plays) < target.min_play_count:
            steps = generator.draw_moves(max(move_count, target.min_draw_size))[: self._max_steps]
            starts = range(0, len(steps), play_steps) if move_count < target.min_draw_size else ()
            plays += [steps[start : start + play_steps] for start in starts] or [steps]
            size += len(steps) // generator.min_length
        return [Trials.create_fresh([target.draw_start() for _ in plays], plays)]

    def _plan_guided(self) -> list[Trials]:
        batch, size, target, generator = list[Trials](), 0, self._target, self._generator
        draw_donor = partial(self.archive.draw_input, generator.random)
        for parent, kind, operands, attempt in self.archive.iterate_selections(generator.random):
            if not batch or generator.random.random() < target.fragment_rate:
                generator.add_fragment()
            index = generator.random.choice(self._mutators)
            if kind >= Kind.INVARIANT and generator.random.random() < 0.5:
                index = MUTATORS.index(edit_last_move)  # that move has the margin or the score
            elif parent.mutator is not None and attempt % 3 == 0:
                index = parent.mutator  # it made the last progress
            mutation = Mutation(
                parent, operands, target.trial_count, generator, draw_donor, target.mutate_start
            )
            is_new_distance = attempt == 0 and kind is Kind.DISTANCE
            trials = (is_new_distance and match_operand(mutation)) or MUTATORS[index](mutation)
            room = max(self._max_steps - trials.cut, generator.min_length)
            if room < max(map(len, trials.suffixes)):
                trials = trials._replace(suffixes=[suffix[:room] for suffix in trials.suffixes])
            batch.append(trials._replace(mutator=index, scores_every_cast=kind is Kind.OBJECTIVE))
            size += sum(map(len, trials.suffixes)) // generator.min_length + len(trials.suffixes)
            if size >= self._batch_size:
                break
        return batch

    def avoid_runes(self, blocked_runes: Iterable[tuple[str, Collection[int]]]) -> None:
        """A frequent failure ends most plays early, so avoid a rune that all of them had."""
        for cause, runes in blocked_runes:
            self._blocked_counts[cause] += 1
            self._common_runes[cause] = self._common_runes.get(cause, {*runes}).intersection(runes)
        frequent: Sequence[set[int]] = [
            self._common_runes[cause]
            for cause, count in self._blocked_counts.items()
            if count >= _MIN_BLOCKED_PLAYS
        ]
        self._generator.avoided_runes = {min(runes) for runes in frequent if runes}
