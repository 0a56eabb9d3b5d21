"""Play trials on a universe of cells: compiled rules, a black box or an external engine."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from magicka_runtime import Play, Universe
from magicka_runtime.arrays import Array, is_different
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.properties import compute_casts_per_score
from pytest_magicka.guards.runtime import find_compiled_rules
from pytest_magicka.sampling.cell_plays import PlayedMoves, Segments, WorldRow, execute_segments
from pytest_magicka.sampling.steps import RUNE, StepCodec
from pytest_magicka.search.cell_plays import CellPlayChecker, Finding
from pytest_magicka.search.guided.cell_starts import CellStarts
from pytest_magicka.search.guided.feedback import (
    IS_READ_BY_INVARIANT,
    KEY_STRIDE,
    UNKNOWN_RUNE,
    Feedback,
)
from pytest_magicka.search.guided.inputs import Input, Operands, Start, Trials
from pytest_magicka.search.guided.instrumentation import Instrumentation
from pytest_magicka.search.guided.recorder import Recorder

# The steps that count as one move of the volume, by the number of runtimes that are not compiled.
_SPEEDUPS = 16, 4, 1
_BATCH_CELLS = 1 << 19  # of all states in a batch
_MAX_BATCH_STEPS = 8_192
_MAX_TRACE_ENTRIES = 1 << 20
_MAX_KEYED_CELLS = 8  # the cells of a larger field share their features
_MAX_SHORT_STEPS = 8
_CRASH_WORK = 100  # to isolate one


class CellTarget:
    min_length = 1
    fragment_rate = 0.25

    def __init__(self, universe: Universe, gates: Collection[str], seed: int) -> None:
        self._universe, self._schema = universe, universe.schema
        self.checker = CellPlayChecker(universe, gates)
        self.checker.observer = self._recorder = Recorder(universe)
        self._starts, self._codec = CellStarts(universe, seed), StepCodec(universe.schema)
        self.play_count = 0
        self.work = 0.0
        compiled = [find_compiled_rules(r, self._schema) for r in universe.runtimes.values()]
        is_native = compiled[0] is not None
        self.speedup = _SPEEDUPS[(not all(compiled)) + (not is_native)]
        if self.checker.has_properties:  # Python predicates cost far more than compiled rules
            self.speedup = 1
        self.trial_count = (
            16 if self.speedup > 1 else 4
        )  # where steps are cheap, selections are not
        self.batch_size = min(max(_BATCH_CELLS // self._schema.cell_count, 256), _MAX_BATCH_STEPS)
        self.batch_size //= 1 if self.speedup > 1 else 4
        self.min_play_count, self.min_draw_size = (1, 128) if is_native else (8, 1)
        self._cell_keys = np.array(list(map(self._compute_key, range(self._schema.cell_count))))

    def _compute_key(self, cell: int) -> int:
        field = self._schema.field_of[cell]
        index = cell if (field.count or 1) <= _MAX_KEYED_CELLS else self._schema.offsets[field.name]
        is_read = field.name in self._recorder.predicate_names
        return KEY_STRIDE * index + IS_READ_BY_INVARIANT * is_read

    @contextmanager
    def instrument(self) -> Iterator[None]:
        """Compiled rules have their own probes, so only invariants need these."""

        def call_predicates() -> None:
            before, after = (self._starts.draw().create_snapshot(self._schema) for _ in range(2))
            for invariant in self._universe.invariants:
                invariant.predicate(before, after)

        with Instrumentation.create(call_predicates).install(self._recorder):
            yield

    def draw_start(self) -> Start:
        return self._starts.draw()

    def mutate_start(self, start: Start, operands: Operands, count: int) -> Sequence[Start]:
        assert isinstance(start, WorldRow)
        return self._starts.mutate(start, operands, count)

    def get_start(self, play: Play) -> Start:
        assert play.world is not None
        return WorldRow.of(play.world)

    def create_play(self, input_: Input) -> Play:
        assert isinstance(input_.start, WorldRow)
        world = input_.start.create_snapshot(self._schema)
        return Play(world.seed, tuple(self._codec.iterate_moves(input_.steps)), world)

    def check_determinism(self, inputs: Sequence[Input], max_moves: float) -> None:
        """Every move was already run twice, unless it is compiled."""

    def execute(self, batch: Sequence[Trials], avoided_runes: Collection[int]) -> Feedback:
        self.checker.crashing_runes = list(avoided_runes)
        resumed = self._resume_parents(batch)
        if not resumed:
            return Feedback(np.empty(0, np.int64), np.empty(0, np.int64), list[Input]().__getitem__)
        batch, starts, suffixes = [trials for trials, _ in resumed], list[Any](), list[Array]()
        for trials, world in resumed:
            starts += trials.starts or [world] * len(trials.suffixes)
            suffixes += trials.suffixes
        segments = Segments.create(starts, suffixes)
        played = execute_segments(self._universe, segments, is_traced=True)
        offsets = (np.cumsum(segments.sizes) - segments.sizes)[played.segments]
        counts = [len(trials.suffixes) for trials in batch]
        owners = np.repeat(np.arange(len(batch)), counts)[played.segments]
        first_segments = np.cumsum(counts) - counts

        def get_input(move: int) -> Input:
            trial = played.segments[move] - first_segments[owners[move]]
            suffix = played.steps[offsets[move] : played.stop_steps[move]]
            return batch[int(owners[move])].create_input(trial, suffix)

        costs = np.array([trials.cut for trials in batch])[owners] + played.stop_steps - offsets
        # The next traced run overwrites the buffer.
        traces = [played.native[1].comparisons.copy()] if played.native else []
        feedback = Feedback(
            costs * played.is_completed, _list_runes(played), get_input, _MAX_SHORT_STEPS
        )
        is_focused = np.array([trials.scores_every_cast for trials in batch])[owners]
        self._check_moves(played, feedback, costs, traces, is_focused)
        feedback.traces = [(trace, played.step_moves) for trace in traces]
        feedback.changes = self._list_changes(played)
        if max(map(len, traces), default=0) > _MAX_TRACE_ENTRIES:
            self.batch_size = max(self.batch_size // 2, 64)
        self.play_count += len(suffixes)
        self.work += (len(played.steps) + len(suffixes)) / self.speedup
        return feedback

    def _resume_parents(self, batch: Sequence[Trials]) -> list[tuple[Trials, WorldRow]]:
        """Add the world after each shared prefix. Omit the trials whose prefix ends the play."""
        checkpoints = [trials.parent.find_checkpoint(trials.cut) for trials in batch]
        worlds: list[Any] = [
            w or t.parent.start for (_, w), t in zip(checkpoints, batch, strict=True)
        ]
        pending = [n for n, (index, _) in enumerate(checkpoints) if index < batch[n].cut]
        if pending:
            steps = [batch[n].parent.steps[checkpoints[n][0] : batch[n].cut] for n in pending]
            segments = Segments.create([worlds[n] for n in pending], steps)
            played = execute_segments(self._universe, segments)
            ends = played.segments.searchsorted(np.arange(len(pending)), "right") - 1
            for n, move in zip(pending, ends.tolist(), strict=True):
                worlds[n] = played.get_row_after(move) if played.can_continue[move] else None
                if worlds[n]:
                    batch[n].parent.add_checkpoint(batch[n].cut, worlds[n])
            self.work += len(played.steps) / self.speedup / 4
        return [pair for pair in zip(batch, worlds, strict=True) if pair[1] is not None]

    def _check_moves(
        self,
        played: PlayedMoves,
        feedback: Feedback,
        sizes: Array,
        traces: list[Array],
        is_focused: Array,
    ) -> None:
        checker, crash_count = self.checker, self.checker.crash_count

        def get_play(move: int) -> Play:
            return self.create_play(feedback.get_input(move))

        findings = list(checker.check_runtimes(played, get_play, traces=traces))
        self.work += _CRASH_WORK * (checker.crash_count - crash_count)
        feedback.blocked_runes = [
            (finding.cause, self._list_cast_runes(played, finding.moves[0]))
            for finding in findings[: checker.crash_count - crash_count]
        ]
        moves = np.flatnonzero(played.is_completed)
        casts = moves[~played.is_turn[moves]]
        if checker.has_properties:
            findings += checker.check_invariants(played, get_play, moves)
            interval = compute_casts_per_score(self._universe.objectives)
            is_scored = is_focused[casts] | (np.arange(len(casts)) % interval == 0)
            findings += checker.check_objectives(played, get_play, casts[is_scored])
            self._recorder.move_to_feedback(feedback, checker, get_play)
        checker.move_count += len(moves)
        checker.cast_count += len(casts)
        for finding in findings:
            confirm = partial(self._confirm, finding)
            size = int(sizes[finding.moves[0]])
            checker.failure_log.add(finding.cause, size, confirm, len(finding.moves))

    def _list_cast_runes(self, played: PlayedMoves, move: int) -> list[int]:
        steps = played.steps[played.first_steps[move] : played.stop_steps[move]]
        return [] if played.is_turn[move] else steps[:, RUNE].tolist()

    def _confirm(self, finding: Finding) -> Failure | None:
        """Replay the whole play. An engine that fails only now and then keeps its failure."""
        failure = finding.create_failure()
        if failure.needs_two_processes:
            return failure
        checker = CellPlayChecker(self._universe, self.checker.gates)
        failures = checker.find_failures(failure.get_play(self._schema))
        return next(filter(failure.has_same_cause, failures), None if failures else failure)

    def _list_changes(self, played: PlayedMoves) -> Array:
        before, after = played.before.ravel(), played.after.ravel()
        is_float = self._schema.dtype.kind == "f"
        indices = np.flatnonzero(is_different(before, after) if is_float else before != after)
        moves, cells = np.divmod(indices, self._schema.cell_count)
        columns = moves, self._cell_keys[cells], before[indices], after[indices]
        return np.stack(columns, axis=1, dtype=float)


def _list_runes(played: PlayedMoves) -> Array:
    runes = np.where(played.is_turn, -1, played.steps[played.first_steps, RUNE].astype(np.int64))
    return np.where(played.stop_steps - played.first_steps == 1, runes, UNKNOWN_RUNE)
