"""The axes derived from each domain's surfaces, which shift, swap or resample its cells."""

from dataclasses import dataclass, replace

import numpy as np

from magicka_runtime import Schema, TraceDifference, WorldSnapshot
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_strategies.builders import count_levels
from magicka_strategies.choices import draw_choices

__all__ = ["ATTEMPTS", "DerivedAxis", "Surfaces", "derive_axes"]

KINDS = ("shift", "swap", "resample")
_SHIFT, _SWAP, _RESAMPLE = range(3)
_MIN_GRAINS, _MAX_GRAINS = 4, 16
ATTEMPTS = 12

# For each cell: its lowest value, step, number of levels, grain in steps, and highest value.
_CellTables = tuple[Array, Array, Array, Array, Array]


@dataclass(frozen=True)
class DerivedAxis:
    """Shifts, swaps or resamples about half the cells of a surface, and always at least one."""

    name: str
    domain: str
    kind: int
    cells: tuple[int, ...]

    def apply(self, world: WorldSnapshot) -> WorldSnapshot:
        cells = world.as_array()[None]
        table = Surfaces(world.schema, [self])
        table.perturb(cells, np.zeros(1, np.int64), np.array([world.seed]), attempt=0)
        return replace(world, numbers=tuple(cells[0].tolist()))

    def expected_trace_difference(self) -> TraceDifference:
        return TraceDifference.DOWNSTREAM


def derive_axes(schema: Schema) -> list[DerivedAxis]:
    axes = []
    for domain in schema.domains:
        surfaces = {"": domain.read_surface}
        if set(domain.write_surface) != set(domain.read_surface):
            surfaces = {" (read)": domain.read_surface, " (written)": domain.write_surface}
        for suffix, names in surfaces.items():
            cells = tuple(schema.cells(names).tolist())
            axes += [
                DerivedAxis(f"{kind_name} {domain.id}{suffix}", domain.id, kind, cells)
                for kind, kind_name in enumerate(KINDS)
                if kind != _SWAP or len(cells) > 1
            ]
    return axes


class Surfaces:
    def __init__(self, schema: Schema, axes: list[DerivedAxis]) -> None:
        self._max_cell_count = max(len(axis.cells) for axis in axes)
        self._axes = (
            np.array([axis.kind for axis in axes]),
            np.cumsum([0, *(len(axis.cells) for axis in axes)]),
            np.concatenate([axis.cells for axis in axes]),
        )
        counts = count_levels(schema)
        step = schema.span / (counts - 1)
        grain = np.where(schema.ordered, np.maximum(np.rint(schema.grain / step), 1), 0)
        self._cells = schema.draw_low, step, counts, grain.astype(np.int64), schema.draw_high

    def perturb(self, worlds: Array, axes: Array, seeds: Array, attempt: int) -> None:
        """Perturb `worlds` in place. A later `attempt` changes fewer cells, to stay valid."""
        draws = draw_choices(seeds, f"perturbation {attempt}", 2 + self._max_cell_count)
        _perturb_worlds(worlds, axes, draws, (2 << attempt) - 1, self._axes, self._cells)


@kernel
def _perturb_worlds(
    worlds: Array,
    axes: Array,
    draws: Array,
    selection_mask: int,
    axis_tables: tuple[Array, Array, Array],
    cell_tables: _CellTables,
) -> None:
    """Operate on integer levels, so that every platform builds the same world."""
    kinds, starts, surfaces = axis_tables
    _, _, counts, _, _ = cell_tables
    for row in range(len(worlds)):
        if axes[row] >= len(kinds):
            continue
        world, kind = worlds[row], kinds[axes[row]]
        surface = surfaces[starts[axes[row]] : starts[axes[row] + 1]]
        anchor = draws[row, 0] % len(surface)
        offset = 1 + draws[row, 1] % max(len(surface) - 1, 1)
        anchor_value = world[surface[anchor]]
        for index, cell in enumerate(surface):
            if index != anchor and draws[row, 2 + index] & selection_mask != 1:
                continue
            draw = draws[row, 2 + index] >> ATTEMPTS
            if kind == _SHIFT:
                _shift_level(world, cell, draw, cell_tables)
            elif kind == _RESAMPLE:
                _set_level(world, cell, draw % counts[cell], cell_tables)
            else:
                other = surface[(index + offset) % len(surface)]
                level = _get_level(world, cell, cell_tables)
                other_level = _get_level(world, other, cell_tables)
                ratio = (counts[cell] - 1) / (counts[other] - 1)
                _set_level(world, cell, round(other_level * ratio), cell_tables)
                _set_level(world, other, round(level / ratio), cell_tables)
        if world[surface[anchor]] == anchor_value:
            _shift_level(world, surface[anchor], draws[row, 1] >> ATTEMPTS, cell_tables)


def _get_level(world: Array, cell: int, cell_tables: _CellTables) -> int:
    low, step, counts, _, _ = cell_tables
    level = (world[cell] - low[cell]) / step[cell]
    return round(min(level, counts[cell] - 1.0)) if level > 0 else 0


def _set_level(world: Array, cell: int, level: int, cell_tables: _CellTables) -> None:
    low, step, _, _, high = cell_tables
    world[cell] = min(low[cell] + level * step[cell], high[cell])  # rounding may exceed the bound


def _shift_level(world: Array, cell: int, draw: int, cell_tables: _CellTables) -> None:
    _, _, counts, grains, _ = cell_tables
    level = _get_level(world, cell, cell_tables)
    max_level = counts[cell] - 1
    grain = grains[cell]
    if grain == 0:  # unordered: any other value
        new_level = (level + 1 + draw % max_level) % (max_level + 1)
    else:
        size = grain * (_MIN_GRAINS + (draw >> 1) % (_MAX_GRAINS - _MIN_GRAINS + 1))
        proposed = level + size if draw & 1 else level - size
        fallback = level + size if 2 * level < max_level else level - size
        new_level = proposed if 0 <= proposed <= max_level else min(max(fallback, 0), max_level)
    _set_level(world, cell, new_level, cell_tables)
