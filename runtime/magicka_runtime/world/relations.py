"""Metamorphic relations that hold on every run: conservation and symmetry."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Protocol, runtime_checkable

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch, describe_turn, encode_programs
from magicka_runtime.world.runes import RuneProgram, Token
from magicka_runtime.world.snapshot import WorldSnapshot, apply_hook

type PlayBatch = Callable[[Batch], Array]  # [run, after the cast and then after each turn, cell]


@runtime_checkable
class Relation(Protocol):
    @property
    def name(self) -> str: ...

    def breaches(self, batch: Batch, play: PlayBatch) -> Iterator[tuple[int, str]]:
        """Yield each violating run of `batch` with a description. `play` runs the reference."""


@dataclass(frozen=True)
class Conservation:
    """`quantity(world)` is the same after the cast, and after each turn, as it was before."""

    name: str
    quantity: Callable[[WorldSnapshot], float]
    _: KW_ONLY
    tolerance: float = 0
    turns: bool = True  # false if only casts conserve it

    def breaches(self, batch: Batch, play: PlayBatch) -> Iterator[tuple[int, str]]:
        states = play(batch if self.turns else replace(batch, future=0))
        for run in range(len(batch)):
            before = self._measure_quantity(batch.get_world(run))
            for turn, world in enumerate(iterate_worlds(batch, run, states)):
                if not abs((after := self._measure_quantity(world)) - before) <= self.tolerance:
                    yield run, f"the quantity was {before}, and is {after} {describe_turn(turn)}"
                    break

    def _measure_quantity(self, world: WorldSnapshot) -> Any:
        if not isinstance(amount := self.quantity(world), int | float | np.number):
            raise SetupError(f"Relation {self.name!r} measured {amount!r}. Return one number.")
        return amount


@dataclass(frozen=True)
class Symmetry:
    """Transforming a world and its program, then running them, gives the transformed result.

    `world` returns the cells to change, by name. `token` maps each token.
    """

    name: str
    world: Callable[[WorldSnapshot], Mapping[str, Any]]
    token: Callable[[Token], Token] | None = None
    _: KW_ONLY
    turns: bool = True  # false if only casts have the symmetry

    def breaches(self, batch: Batch, play: PlayBatch) -> Iterator[tuple[int, str]]:
        batch, schema = batch if self.turns else replace(batch, future=0), batch.schema
        states = play(batch)
        actual = play(self._transform_batch(batch))
        for run in range(len(batch)):
            expected = np.array(
                [self._transform_world(world) for world in iterate_worlds(batch, run, states)],
                float,
            )
            is_close = abs(expected - actual[run]) <= schema.tolerance
            mismatches = is_different(expected, actual[run]) & ~is_close
            for turn, cell in np.argwhere(mismatches)[:1].tolist():
                actual_text, expected_text = (
                    schema.format_value(cell, rows[turn, cell]) for rows in (actual[run], expected)
                )
                location = f"{schema.cell_names[cell]} is {actual_text} {describe_turn(turn)}"
                yield (
                    run,
                    f"in the transformed run {location}, and the symmetry needs {expected_text}",
                )

    def _transform_world(self, world: WorldSnapshot) -> tuple[float, ...]:
        return apply_hook(f"relation {self.name!r}", world, self.world(world)).numbers

    def _transform_batch(self, batch: Batch) -> Batch:
        worlds = [self._transform_world(batch.get_world(run)) for run in range(len(batch))]
        batch = replace(batch, worlds=np.array(worlds, batch.schema.dtype), origins=None)
        if self.token is None:
            return batch
        programs = map(batch.program, range(0, len(batch), batch.lanes))
        changed = [RuneProgram(tuple(map(self.token, program.tokens))) for program in programs]
        tokens, lengths = encode_programs(batch.schema, changed)
        return replace(batch, tokens=tokens, lengths=lengths)


def iterate_worlds(batch: Batch, run: int, states: Array) -> Iterator[WorldSnapshot]:
    start = int(batch.turns[run])
    seed = int(batch.seeds[run])
    for turn, numbers in enumerate(states[run].tolist()):
        yield WorldSnapshot(batch.schema, tuple(numbers), start + turn, seed)
