"""Execute many plays of a universe of cells on its reference.

A runtime keeps nothing between runs. So once the world before each move is known, every move is an
independent run, which any runtime can repeat in an ordinary batch.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from magicka_runtime import (
    Batch,
    GeneratedCase,
    Move,
    Play,
    RuneProgram,
    Schema,
    Universe,
    WorldSnapshot,
)
from magicka_runtime.arrays import Array
from magicka_runtime.world.schema import GAME_OVER
from pytest_magicka.guards.runtime import (
    find_compiled_rules,
    record_native_call,
    run_around_crashes,
)
from pytest_magicka.sampling.steps import (
    EXECUTOR,
    RUNE,
    STARTS_MOVE,
    TURN_EXECUTOR,
    StepCodec,
    normalize_steps,
)

if TYPE_CHECKING:
    from magicka_runtime.adapters.rules.compiled import StepResults

_MAX_SHORT_SPELL = 2  # shorter spells get their own batch, to avoid padding


class WorldRow(NamedTuple):
    """A world that costs far less to create than a `WorldSnapshot`."""

    cells: Array
    turn: int
    seed: int

    @classmethod
    def of(cls, world: WorldSnapshot) -> WorldRow:
        return cls(world.as_array(), world.turn, world.seed)

    def create_snapshot(self, schema: Schema) -> WorldSnapshot:
        return WorldSnapshot(schema, tuple(self.cells.tolist()), self.turn, self.seed)


class Segments(NamedTuple):
    """Parts of plays, each with the world that it starts from. None is empty."""

    worlds: Array  # [segment, cell]
    turns: Array
    seeds: Array
    steps: Array  # of all segments
    sizes: Array  # [segment]: the number of steps

    @classmethod
    def create(cls, starts: Sequence[WorldRow], steps: Sequence[Array]) -> Segments:
        worlds, turns, seeds = map(np.array, zip(*starts, strict=True))
        return cls(worlds, turns, seeds, np.concatenate(steps), np.array(list(map(len, steps))))


@dataclass
class PlayedMoves:
    """The moves of some segments, in order. Each array is indexed by move."""

    schema: Schema
    source: Segments
    steps: Array
    first_steps: Array
    stop_steps: Array
    segments: Array
    turns: Array  # before the move
    seeds: Array
    before: Array  # [move, cell]
    after: Array
    is_tried: Array  # false after the reference crashed or the game ended
    is_completed: Array
    can_continue: Array  # false if it ended the game, or `valid` rejects the world after it
    native: tuple[Batch, StepResults] | None = None  # of compiled rules, with a run for each step

    def __len__(self) -> int:
        return len(self.first_steps)

    @cached_property
    def is_turn(self) -> Array:
        is_turn: Array = self.steps[self.first_steps, EXECUTOR] == TURN_EXECUTOR
        return is_turn

    @cached_property
    def step_moves(self) -> Array:
        """[step]: the move that it belongs to."""
        return np.repeat(np.arange(len(self)), self.stop_steps - self.first_steps)

    def iterate_batches(self, moves: Array) -> Iterator[tuple[Array, Batch]]:
        """Split `moves` into batches. A run's last state is the world after its move."""
        lengths = np.where(self.is_turn[moves], 0, self.stop_steps[moves] - self.first_steps[moves])
        kinds = (lengths > 0).astype(int) + (lengths > _MAX_SHORT_SPELL)
        for kind in np.flatnonzero(np.bincount(kinds)).tolist():
            selected = moves[kinds == kind]
            yield selected, self.build_batch(selected, future=int(kind == 0))

    def build_batch(self, moves: Array, future: int) -> Batch:
        firsts = self.first_steps[moves]
        lengths = np.where(self.is_turn[moves], 0, self.stop_steps[moves] - firsts)
        offsets = np.arange(max(lengths.max(), 1))
        tokens = self.steps[:, RUNE:].take(firsts[:, None] + offsets, axis=0, mode="clip")
        tokens[offsets >= lengths[:, None]] = 0
        executors = self.steps[firsts, EXECUTOR].clip(0).astype(np.int16)
        context = self.turns[moves], self.seeds[moves]
        inputs = self.before[moves], executors, *context, tokens, lengths.astype(np.int32)
        return Batch(self.schema, *inputs, future)

    def get_move(self, move: int) -> Move:
        steps = self.steps[self.first_steps[move] : self.stop_steps[move]]
        return next(StepCodec(self.schema).iterate_moves(steps))

    def get_before(self, move: int) -> WorldSnapshot:
        row = WorldRow(self.before[move], int(self.turns[move]), int(self.seeds[move]))
        return row.create_snapshot(self.schema)

    def get_row_after(self, move: int) -> WorldRow:
        turn = int(self.turns[move]) + bool(self.is_turn[move])
        return WorldRow(self.after[move].copy(), turn, int(self.seeds[move]))

    def get_after(self, move: int) -> WorldSnapshot:
        return self.get_row_after(move).create_snapshot(self.schema)

    def get_case(self, move: int) -> GeneratedCase:
        return GeneratedCase(self.get_before(move), RuneProgram(self.get_move(move).spell))


def execute_segments(
    universe: Universe, segments: Segments, *, is_traced: bool = False, is_native: bool = True
) -> PlayedMoves:
    """Play `segments` on the reference. Without `is_native`, compiled rules run move by move."""
    schema, steps = universe.schema, segments.steps
    segment_starts = np.cumsum(segments.sizes) - segments.sizes
    steps[segment_starts, STARTS_MOVE] = 1
    firsts = normalize_steps(steps, schema.program_length[1])
    step_segments = np.repeat(np.arange(len(segments.sizes)), segments.sizes)
    is_turn = steps[:, EXECUTOR] == TURN_EXECUTOR
    elapsed = np.cumsum(is_turn) - is_turn
    turns = elapsed + (segments.turns - elapsed[segment_starts])[step_segments]
    seeds = segments.seeds[step_segments]
    before, after = np.zeros((2, len(firsts), schema.cell_count), schema.dtype)
    played = PlayedMoves(
        schema,
        segments,
        steps,
        firsts,
        np.append(firsts[1:], len(steps)),
        step_segments[firsts],
        turns[firsts],
        seeds[firsts],
        before,
        after,
        *np.zeros((3, len(firsts)), bool),
    )
    if not (is_native and (rules := find_compiled_rules(universe.reference, schema))):
        _execute_in_lockstep(universe, segments, played)
        return played
    worlds = np.empty((len(steps), schema.cell_count), schema.dtype)
    worlds[segment_starts] = segments.worlds
    tokens, lengths = steps[:, None, RUNE:].copy(), (~is_turn).astype(np.int32)
    executors = steps[:, EXECUTOR].astype(np.int16)
    batch = Batch(schema, worlds, executors, turns, seeds, tokens, lengths, future=0)
    continues = np.ones(len(steps), bool)
    continues[segment_starts] = False
    with record_native_call(universe.reference, segments):
        played.native = batch, rules.run_steps(batch, continues, is_traced=is_traced)
    _read_native_results(universe, played)
    return played


def _read_native_results(universe: Universe, played: PlayedMoves) -> None:
    assert played.native is not None
    (batch, results), schema = played.native, played.schema
    played.before = batch.worlds.take(played.first_steps, axis=0)
    played.after = results.records.after_cast.take(played.stop_steps - 1, axis=0)
    has_failed = find_illegal_worlds(schema, played.after)
    has_failed[played.step_moves[results.has_raised]] = True
    played.can_continue = ~has_failed
    if universe.under_test and not find_compiled_rules(universe.under_test, schema):
        _end_at_invalid_worlds(universe, played, np.flatnonzero(~has_failed))
    earlier_ends = np.cumsum(~played.can_continue) - ~played.can_continue
    segment_starts = np.searchsorted(played.segments, played.segments)
    played.is_tried = earlier_ends == earlier_ends[segment_starts]
    played.is_completed = played.is_tried & ~has_failed
    played.can_continue &= played.is_tried


def _end_at_invalid_worlds(universe: Universe, played: PlayedMoves, moves: Array) -> None:
    """An engine need not be able to load a world that `valid` rejects."""
    if valid := universe.valid:
        played.can_continue[moves] = [bool(valid(played.get_after(move))) for move in moves]


def find_illegal_worlds(schema: Schema, worlds: Array) -> Array:
    is_illegal = np.zeros(len(worlds), bool)
    cells = np.flatnonzero((worlds < schema.low) | (worlds > schema.high))
    is_illegal[cells // schema.cell_count] = True
    return is_illegal


def _execute_in_lockstep(universe: Universe, segments: Segments, played: PlayedMoves) -> None:
    """Make the next move of every segment in each round."""
    moves = np.searchsorted(played.segments, np.arange(len(segments.sizes)))
    has_successor = np.append(played.segments[1:] == played.segments[:-1], False)
    played.before[moves] = segments.worlds
    while len(moves):
        played.is_tried[moves] = True
        for selected, batch in played.iterate_batches(moves):
            runs, records, _ = run_around_crashes(universe.reference, batch)
            if records is not None:
                played.after[selected[runs]] = records.states[:, -1]
                played.is_completed[selected[runs]] = True
                played.can_continue[selected[runs]] = (records.faults != GAME_OVER).all(axis=1)
        _end_at_invalid_worlds(universe, played, moves[played.can_continue[moves]])
        moves = moves[played.can_continue[moves] & has_successor[moves]]
        played.before[moves + 1] = played.after[moves]
        moves = moves + 1


def execute_play(universe: Universe, play: Play) -> PlayedMoves:
    """`play` must have a world and a move."""
    assert play.world is not None
    steps = StepCodec(universe.schema).encode_moves(play.moves)
    return execute_segments(universe, Segments.create([WorldRow.of(play.world)], [steps]))


def get_last_case(universe: Universe, play: Play) -> GeneratedCase:
    """Return the last move that the reference reaches, with the world before it."""
    played = execute_play(universe, play)
    return played.get_case(int(np.flatnonzero(played.is_tried)[-1]))
