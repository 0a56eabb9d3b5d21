"""The input of a runtime: runs as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.errors import SetupError
from magicka_runtime.world.runes import RuneProgram
from magicka_runtime.world.schema import MAX_STEPS, NEXT_SPELL, Schema
from magicka_runtime.world.snapshot import WorldSnapshot

FUTURE_TURNS = 3


@dataclass(frozen=True)
class Batch:
    """A set of runs. Each `lanes` consecutive runs share a program, so they can be vectorized."""

    schema: Schema
    worlds: Array  # schema.dtype [run, cell]
    executors: Array  # int16 [run]
    turns: Array  # int64 [run]: the turn that the world is in
    seeds: Array  # int64 [run]: the world's seed
    tokens: Array  # int32 [program, step, rune and operands]; at least one step wide
    lengths: Array  # int32 [program]: steps past a program's length are padding
    future: int = FUTURE_TURNS  # turns to advance after the cast; 0 for probes that need none
    origins: Array | None = None  # [program, seed]: the seeds of each case, for failure reports
    by_token: bool = False  # a runtime that casts a spell in one call must log per token
    needs_reads: bool = True  # if not, a runtime may leave the reads out of its log
    holds_changes: bool = False  # a game's altered cells are set again before each spell
    reroll: int = 0  # unless 0, a game's generator is seeded with it again before every move

    @classmethod
    def of(cls, world: WorldSnapshot, program: RuneProgram, executor: str) -> Self:
        """Return a batch of one run."""
        schema = world.schema
        return cls(
            schema,
            world.as_array()[None],
            np.array([schema.get_executor_index(executor)], np.int16),
            np.array([world.turn], np.int64),
            np.array([world.seed], np.int64),
            *encode_programs(schema, [program]),
        )

    def __len__(self) -> int:
        return len(self.worlds)

    @property
    def lanes(self) -> int:
        return len(self.worlds) // max(len(self.tokens), 1)

    @property
    def steps(self) -> int:
        return int(self.tokens.shape[1])

    @property
    def runes(self) -> Array:
        """[run, step]: the rune cast, or -1 for padding and malformed tokens."""
        is_cast = self.schema.well_formed(self.tokens) & self.within_programs
        return np.where(is_cast, self.tokens[..., 0], -1).repeat(self.lanes, axis=0)

    @property
    def within_programs(self) -> Array:
        """[program, step]: false for padding."""
        mask: Array = np.arange(self.steps) < self.lengths[:, None]
        return mask

    def select_first_spells(self) -> Self:
        """Return the same runs, with each program truncated at its first NEXT_SPELL."""
        is_later = np.logical_or.accumulate(self.tokens[..., 0] == NEXT_SPELL, axis=1)
        lengths = np.minimum(self.lengths, self.steps - is_later.sum(axis=1))
        return replace(self, lengths=lengths.astype(np.int32))

    def take(self, runs: Array | Sequence[int]) -> Self:
        """Return `runs`, each with its own copy of its program."""
        indices = np.asarray(runs, np.int64)
        programs = indices // self.lanes
        return self._select(indices, programs)

    def take_programs(self, start: int, stop: int) -> Self:
        """Return all runs of the programs from `start` to `stop`, with the same `lanes`."""
        return self._select(slice(start * self.lanes, stop * self.lanes), slice(start, stop))

    def _select(self, runs: Array | slice, programs: Array | slice) -> Self:
        return replace(
            self,
            worlds=self.worlds[runs],
            executors=self.executors[runs],
            turns=self.turns[runs],
            seeds=self.seeds[runs],
            tokens=self.tokens[programs],
            lengths=self.lengths[programs],
            origins=None if self.origins is None else self.origins[programs],
        )

    def clear_programs(self) -> Self:
        """Return the same runs with empty programs. The turns between a game's spells remain."""
        if not self.schema.is_inferred:
            return replace(self, lengths=np.zeros_like(self.lengths))
        counts = ((self.tokens[..., 0] == NEXT_SPELL) & self.within_programs).sum(1, np.int32)
        return replace(self, tokens=np.full_like(self.tokens, NEXT_SPELL), lengths=counts)

    def get_world(self, run: int) -> WorldSnapshot:
        numbers = tuple(self.worlds[run].tolist())
        return WorldSnapshot(self.schema, numbers, int(self.turns[run]), int(self.seeds[run]))

    def program(self, run: int) -> RuneProgram:
        program = run // self.lanes
        return self.schema.decode(self.tokens[program, : self.lengths[program]])

    def get_executor(self, run: int) -> str:
        return self.schema.executors[int(self.executors[run])]


def describe_turn(turn: int) -> str:
    """Describe index `turn` of a run's states."""
    return f"after turn {turn}" if turn else "after the cast"


def encode_programs(schema: Schema, programs: Sequence[RuneProgram]) -> tuple[Array, Array]:
    """Return the `tokens` and `lengths` arrays of a batch for `programs`."""
    lengths = np.array([len(program) for program in programs], np.int32)
    if (longest := int(lengths.max(initial=1))) > MAX_STEPS:
        raise SetupError(f"A program has {longest:,} runes; the limit is {MAX_STEPS:,}. Split it.")
    tokens = np.zeros((len(programs), longest, schema.token_width), np.int32)
    for rows, program in zip(tokens, programs, strict=True):
        rows[: len(program)] = schema.encode(program)
    return tokens, lengths
