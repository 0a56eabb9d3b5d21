"""A failing case or play, stored in full and by name, so that it is independent of generators."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from magicka_runtime import (
    GeneratedCase,
    Move,
    Perturbation,
    Play,
    RuneProgram,
    Schema,
    Token,
    WorldSnapshot,
)
from magicka_runtime.world.cases import CaseSeeds

type Kind = Literal[
    "mismatch", "crash", "hang", "unexplained", "example", "violation", "nondeterminism"
]
ROLE_NAMES = {"reference": "The reference", "under_test": "The runtime under test"}
GATE_BY_KIND = {
    "mismatch": "runtime_equivalence",
    "crash": "no_crashes",
    "hang": "no_crashes",
    "unexplained": "trace_explains_effects",
}
RELATION_PREFIX = "relation::"  # so that no relation's gate has the id of a built-in one
EQUIVALENCE, SAVE_LOAD, DETERMINISM = "runtime_equivalence", "save_load", "replay_determinism"
_MAX_SHOWN_MOVES = 16
_MAX_LOOP_MOVES = 8  # of a repeated sequence that is printed once
_MAX_MESSAGE_LENGTH = 8_000  # an exception's message is unbounded
_OMIT_NONE = Field(exclude_if=lambda value: value is None)
type _Cells = dict[str, int | float]


class _Stored(BaseModel):
    model_config = ConfigDict(
        frozen=True, extra="forbid", ser_json_inf_nan="constants", defer_build=True
    )


class _StoredInput(_Stored):
    @cached_property
    def id(self) -> str:
        content = json.dumps(self.model_dump(), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:12]


def _name_cells(world: WorldSnapshot) -> _Cells:
    return dict(zip(world.schema.cell_names, world.numbers, strict=True))


class StoredCase(_StoredInput):
    world: _Cells
    turn: int
    seed: int
    program: list[tuple[str, tuple[int, ...]]]
    perturbations: list[tuple[str, _Cells]]

    @classmethod
    def of(cls, case: GeneratedCase) -> Self:
        world = case.world
        return cls(
            world=_name_cells(world),
            turn=world.turn,
            seed=world.seed,
            program=list(case.program.tokens),
            perturbations=[(p.axis, dict(p.cells)) for p in case.perturbations],
        )

    def build(self, schema: Schema) -> GeneratedCase:
        """Drop the cells that `schema` no longer declares, and clamp values into range."""

        def fit_cells(cells: _Cells) -> dict[str, Any]:
            known = [name for name in cells if name in schema.index]
            values = schema.fit(np.array([cells[name] for name in known]), schema.cells(known))
            return dict(zip(known, values.tolist(), strict=True))

        return GeneratedCase(
            WorldSnapshot.of(schema, fit_cells(self.world), self.turn, self.seed),
            RuneProgram(tuple(Token(*token) for token in self.program)),
            tuple(
                Perturbation(axis, tuple(fit_cells(c).items())) for axis, c in self.perturbations
            ),
        )

    @property
    def size(self) -> int:
        return len(self.program)

    def show(self, schema: Schema) -> str:
        case = self.build(schema)
        tokens = [str(token) for token in case.program.tokens]
        tokens[40:] = [f"and {len(tokens) - 40:,} more"] if len(tokens) > 40 else []
        lines = [f"  program: {' '.join(tokens) or 'empty'}", format_world(case.world)]
        if len(self.perturbations) == 1:
            cells = ", ".join(f"{name}={value}" for name, value in self.perturbations[0][1].items())
            lines.append(f"  perturbed to: {cells}")
        return "\n".join(lines)


def format_world(world: WorldSnapshot) -> str:
    """Format the cells that are above their minimum."""
    schema = world.schema
    minimums = WorldSnapshot.of(schema, {}).numbers
    items = [
        f"{schema.cell_names[cell]}={schema.format_value(cell, number)}"
        for cell, number in enumerate(world.numbers)
        if number != minimums[cell]
    ]
    if len(items) > 16:
        items[16:] = [f"and {len(items) - 16:,} more"]
    elif len(items) < schema.cell_count:
        items.append("all else lowest" if items else "every cell at its lowest")
    return f"  world:   {', '.join(items)}"


class StoredPlay(_StoredInput):
    seed: int
    moves: list[tuple[str | None, list[tuple[str, tuple[int, ...]]]]]  # a turn has no executor
    world: Annotated[_Cells | None, _OMIT_NONE] = None  # at turn 0, in a universe of cells

    @property
    def size(self) -> int:
        """The number of tokens and turns."""
        return sum(len(spell) or 1 for _, spell in self.moves)

    @property
    def start(self) -> StoredCase | None:
        """In a universe of cells, the first world with nothing cast."""
        if self.world is None:
            return None
        return StoredCase(world=self.world, turn=0, seed=self.seed, program=[], perturbations=[])

    def build(self, schema: Schema | None = None) -> Play:
        play, start = Play.from_json([self.seed, self.moves]), self.start
        return replace(play, world=start.build(schema).world) if start and schema else play

    def show(self, schema: Schema) -> str:
        play = self.build(schema)
        start = format_world(play.world) if play.world else f"  create_state with seed {self.seed}"
        return "\n".join([start, *format_moves(play.moves)])


def format_moves(moves: Sequence[Move]) -> list[str]:
    """Format `moves` with repeat counts, omitting the middle of a long play."""
    lines = list(_fold_repetitions(moves))
    if len(lines) > _MAX_SHOWN_MOVES:
        lines[_MAX_SHOWN_MOVES // 2 : -_MAX_SHOWN_MOVES // 2] = ["  ..."]
    return lines


def _fold_repetitions(moves: Sequence[Move]) -> Iterator[str]:
    def count_repeats(size: int) -> int:
        count, loop = 1, moves[start : start + size]
        while moves[start + count * size : start + (count + 1) * size] == loop:
            count += 1
        return count

    start = 0
    while start < len(moves):
        sizes = range(1, min(_MAX_LOOP_MOVES, len(moves) - start) + 1)
        size = max(sizes, key=lambda size: (count_repeats(size) - 1) * size)
        count = count_repeats(size)
        loop = "; ".join(map(str, moves[start : start + size]))
        yield f"  {loop}" + f" ({count} times)" * (count > 1)
        start += size * count


type AnyStoredCase = StoredCase | StoredPlay


def store_case(case: GeneratedCase | Play) -> AnyStoredCase:
    if isinstance(case, Play):
        moves: Any = [(executor, list(spell)) for executor, spell in case.moves]
        world = _name_cells(case.world) if case.world else None
        return StoredPlay(seed=case.seed, moves=moves, world=world)
    return StoredCase.of(case)


class Failure(_Stored):
    kind: Kind
    message: str
    case: AnyStoredCase
    seeds: str | None = None  # of the generated case in which it was found
    shrunk: bool = False
    fatal: bool = False  # whether it terminates the process
    runtime: str | None = None  # the role that crashed, hung or is nondeterministic
    gate: str | None = None  # a gate that it fails in addition to that of its kind
    # Format 2 added these. A failure without them is still written in format 1.
    cause: Annotated[str | None, _OMIT_NONE] = None  # equal for failures of the same bug
    save_index: Annotated[int | None, _OMIT_NONE] = None  # moves before another process loads
    # These describe one run, and are not stored.
    count: Annotated[int, Field(exclude=True)] = 1  # of the failing cases that it represents
    related_causes: Annotated[tuple[str, ...], Field(exclude=True)] = ()  # it shows these too
    loop: Annotated[str, Field(exclude=True)] = ""  # the text of an exploit that repeats

    @classmethod
    def of(
        cls,
        kind: Kind,
        message: str,
        case: GeneratedCase | Play,
        seeds: CaseSeeds | None = None,
        **details: Any,
    ) -> Self:
        label = None if seeds is None else str(seeds)
        storable = message[:_MAX_MESSAGE_LENGTH].encode(errors="backslashreplace").decode()
        return cls(kind=kind, message=storable, case=store_case(case), seeds=label, **details)

    @classmethod
    def create_violation(cls, gate: str, message: str, case: GeneratedCase | Play) -> Self:
        return cls.of("violation", message, case, gate=gate, cause=gate)

    @property
    def gate_ids(self) -> tuple[str | None, str | None]:
        """The failed gates: the gate of `kind`, and `gate`."""
        return GATE_BY_KIND.get(self.kind), self.gate

    @property
    def is_of_relation(self) -> bool:
        return (self.gate or "").startswith(RELATION_PREFIX)

    def with_default_gate(self, gate: str) -> Self:
        return self.model_copy(update={"gate": self.gate or gate})

    def describe(self, schema: Schema) -> str:
        heading = "Shrunk to:" if self.shrunk else "The case:"
        return f"{self.message}\n{heading}\n{self.case.show(schema)}\n{self.loop}".rstrip()

    def has_same_cause(self, other: Failure) -> bool:
        return (self.kind, self.cause) == (other.kind, other.cause)

    @property
    def needs_two_processes(self) -> bool:
        """Whether it needs a second process to reproduce, which prevents shrinking."""
        return self.kind == "nondeterminism" or self.save_index is not None

    def get_play(self, schema: Schema | None = None) -> Play:
        """A play of a universe of cells needs `schema`."""
        assert isinstance(self.case, StoredPlay)
        return self.case.build(schema)
