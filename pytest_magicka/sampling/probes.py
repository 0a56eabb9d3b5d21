"""Probes: additional reference runs on altered inputs."""

from collections.abc import Iterator
from contextvars import ContextVar
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Records, Schema, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.games.cells.starts import MAX_BLOCK_WORLDS
from magicka_strategies.builders import count_levels

FINE_LEVELS = 64
_BLOCK_BYTES = 8 << 20
BLOCK_DIVISOR = ContextVar("BLOCK_DIVISOR", default=1)  # raised for a job with a long log


class Probe(NamedTuple):
    batch: Batch
    records: Records
    valid: Array  # [run]: false where the world was invalid, and the original ran instead


def run_probe(universe: Universe, original: Batch, altered: Batch, future: int = 0) -> Probe:
    worlds, valid = universe.repair_and_validate(altered.worlds, altered.turns, altered.seeds)
    batch = replace(altered, worlds=worlds, future=future)
    if not valid.all():
        batch = replace(
            batch,
            worlds=np.where(valid[:, None], worlds, original.worlds),
            turns=np.where(valid, batch.turns, original.turns),
            seeds=np.where(valid, batch.seeds, original.seeds),
        )
    return Probe(batch, universe.reference.run(batch), valid)


def replace_cells(batch: Batch, mask: Array, values: Array) -> Batch:
    """Return `batch` with `values` where `mask` is true. Both broadcast to [run, cell]."""
    return replace(batch, worlds=np.where(mask, values, batch.worlds))


def move_cell(batch: Batch, cells: Array, distances: Array) -> Batch:
    """Add `distances` to one cell of each run, or subtract where the sum is out of range."""
    return move_cells(batch, np.arange(len(batch)), cells, distances)


def move_cells(batch: Batch, runs: Array, cells: Array, distances: Array) -> Batch:
    """Like `move_cell`, for any pairs of `runs` and `cells`."""
    schema, worlds = batch.schema, batch.worlds.copy()
    values = worlds[runs, cells].astype(float)
    moved = values + distances
    is_in_range = (moved >= schema.draw_low[cells]) & (moved <= schema.draw_high[cells])
    worlds[runs, cells] = schema.fit(np.where(is_in_range, moved, values - distances), cells)
    return replace(batch, worlds=worlds)


def compute_block_size(schema: Schema, runs_per_item: int) -> int:
    """Return the number of items whose records fit in the CPU cache."""
    run_bytes = 4 * schema.cell_count * schema.dtype.itemsize + 40 * schema.program_length[1]
    size = max(1, _BLOCK_BYTES // (run_bytes * runs_per_item * BLOCK_DIVISOR.get()))
    return min(size, MAX_BLOCK_WORLDS) if schema.is_inferred else size  # each is a live state


def iterate_blocks(schema: Schema, start: int, stop: int, runs_per_item: int) -> Iterator[Array]:
    """Yield the indices from `start` to `stop`, in blocks whose records fit in the CPU cache.

    The block size depends only on the schema and the job, so sums are rounded reproducibly.
    """
    size = compute_block_size(schema, runs_per_item)
    for first in range(start, stop, size):
        yield np.arange(first, min(first + size, stop))


def find_fine_cells(schema: Schema) -> Array:
    """Return the indices of the ordered cells that have FINE_LEVELS values or more."""
    return np.flatnonzero(schema.ordered & (count_levels(schema) >= FINE_LEVELS))


def get_bounds(schema: Schema) -> tuple[Array, Array]:
    """Return each cell's lowest and highest value. A game's are those that play showed."""
    return (schema.draw_low, schema.draw_high) if schema.is_inferred else (schema.low, schema.high)


def find_bounded_cells(schema: Schema, worlds: Array) -> Array:
    """Return a mask of the ordered cells that are at a bound."""
    low, high = get_bounds(schema)
    mask: Array = schema.ordered & ((worlds <= low) | (worlds >= high))
    return mask
