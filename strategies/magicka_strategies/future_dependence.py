"""Measure whether a world's next three turns depend on its present state. Nothing is cast."""

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array, is_different
from magicka_strategies.axes import Axes

_FIRST_PERTURBATIONS = 3
_MAX_PERTURBATIONS = 32


def measure_future_dependence(axes: Axes, worlds: Array, turns: Array, seeds: Array) -> Array:
    """Return, for each world, the most other cells that one perturbation alters within 3 turns.

    Only the worlds with no dependence after a few perturbations are given more.
    """
    counts, pending = np.zeros(len(worlds), np.int64), np.arange(len(worlds))
    for size in _FIRST_PERTURBATIONS, _MAX_PERTURBATIONS:
        if len(pending):
            inputs = worlds[pending], turns[pending], seeds[pending]
            counts[pending] = _count_dependent_cells(axes, *inputs, size)
            pending = pending[counts[pending] == 0]
    return counts


def _count_dependent_cells(
    axes: Axes, worlds: Array, turns: Array, seeds: Array, size: int
) -> Array:
    schema, lanes = axes.universe.schema, 1 + size
    perturbed, _ = axes.perturb(worlds, turns, seeds, seeds, size)
    batch = Batch(
        schema,
        np.concatenate([worlds[:, None], perturbed], axis=1).reshape(-1, schema.cell_count),
        np.zeros(len(worlds) * lanes, np.int16),
        turns.repeat(lanes),
        seeds.repeat(lanes),
        np.zeros((len(worlds), 1, schema.token_width), np.int32),
        np.zeros(len(worlds), np.int32),
    )
    states = axes.universe.reference.run(batch).states.reshape(
        len(worlds), lanes, -1, schema.cell_count
    )
    differs = is_different(states[:, 1:], states[:, :1])
    counts: Array = (differs.any(axis=2) & ~differs[:, :, 0]).sum(axis=2).max(axis=1)
    return counts
