"""The worlds that plays start from. Each is one that the generator could draw, at turn 0."""

import math

import numpy as np

from magicka_runtime import Universe
from magicka_runtime.arrays import Array
from magicka_strategies.bulk import Generator
from pytest_magicka.sampling.cell_plays import WorldRow
from pytest_magicka.search.guided.inputs import Operands

_BLOCK_SIZE = 256
_MAX_HOOK_CALLS = 8  # for one mutation, since a builder, `repair` and `valid` are Python


class CellStarts:
    def __init__(self, universe: Universe, seed: int) -> None:
        self._universe, self._schema, self._seed = universe, universe.schema, seed
        self._generator = np.random.default_rng(seed + 1)
        self._pending: list[WorldRow] = []
        self._drawn_count = 0

    def draw(self) -> WorldRow:
        if not self._pending:
            indices = self._drawn_count + np.arange(_BLOCK_SIZE)
            self._drawn_count += _BLOCK_SIZE
            seeds, worlds, _ = Generator(self._universe).draw_worlds((self._seed, "plays"), indices)
            rows = zip(worlds, seeds.tolist(), strict=True)
            self._pending = [WorldRow(cells, 0, seed) for cells, seed in rows]
        return self._pending.pop()

    def mutate(self, start: WorldRow, operands: Operands, count: int) -> list[WorldRow]:
        """Return up to `count` worlds that each differ from `start` in one cell, and a new one."""
        universe, schema = self._universe, self._schema
        if universe.builder or universe.repair or universe.valid:
            count = min(count, _MAX_HOOK_CALLS)
        if universe.builder:  # only its own worlds are known to be possible
            return [self.draw() for _ in range(count)]
        cells, steps = self._draw_changes(start.cells, operands, count)
        values = (start.cells[cells] + steps).clip(schema.draw_low[cells], schema.draw_high[cells])
        worlds = np.tile(start.cells, (count, 1))
        worlds[np.arange(count), cells] = schema.fit(values, cells)
        context = np.zeros(count, np.int64), np.full(count, start.seed)
        worlds, is_valid = universe.repair_and_validate(worlds, *context)
        return [*(WorldRow(world, 0, start.seed) for world in worlds[is_valid]), self.draw()]

    def _draw_changes(self, world: Array, operands: Operands, count: int) -> tuple[Array, Array]:
        choices, sizes, sides, nudges = self._generator.random((4, count))
        cells = self._generator.integers(len(world), size=count)
        signs, spans = np.where(sides < 0.5, 1, -1), self._schema.span[cells]
        steps = np.where(nudges < 0.7, (spans + 1) ** sizes, 2 * spans * sizes)
        if math.isfinite(gap := operands.right - operands.left):
            # An operand is often the value of one cell (Aschermann et al., 2019).
            for sign, operand in zip((1, -1), operands, strict=True):
                distances = abs(world - np.float64(operand))
                nearest = np.flatnonzero(~(distances > distances.min()))
                is_chosen = (choices < 0.15) & (signs == sign)
                cells[is_chosen] = nearest[cells[is_chosen] % len(nearest)]
            exact = gap + (nudges > 0.8) - 2 * (nudges > 0.9)
            steps = np.select([choices < 0.45, choices < 0.8], [exact, gap * sizes], steps)
        return cells, signs * steps
