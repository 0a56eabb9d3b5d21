"""Per-entry views of a log: each entry's step, cell and change in value."""

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.compiling import kernel
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records


def get_entry_cells(records: Records) -> Array:
    """Return [run, entry]: the cell accessed, or 0 past the end of the log."""
    cells: Array = np.maximum(records.cells, ~records.cells) * records.used
    return cells


def find_accessed_cells(batch: Batch, records: Records) -> Array:
    """Return a [run, cell] mask of reads and writes."""
    mask = np.zeros(batch.worlds.shape, bool)
    _mark_accesses(records.cells, records.step_ends, mask)
    return mask


@kernel
def _mark_accesses(cells: Array, ends: Array, mask: Array) -> None:
    for run in range(len(ends)):
        for code in cells[run, : ends[run, -1]]:
            mask[run, max(code, ~code)] = True


def compute_entry_steps(records: Records) -> Array:
    """Return [run, entry]: the entry's step, or the last step past the end of the log."""
    steps = np.full(records.cells.shape, records.step_ends.shape[1] - 1, np.int32)
    _fill_step_indices(records.step_ends, steps)
    return steps


@kernel
def _fill_step_indices(ends: Array, steps: Array) -> None:
    for run in range(len(ends)):
        for step in range(ends.shape[1]):
            for entry in range(ends[run, step - 1] if step else 0, ends[run, step]):
                steps[run, entry] = step


def compute_entry_changes(batch: Batch, records: Records) -> Array:
    """Return [run, entry]: a write's change to its cell, or 0 for a read or past the log's end.

    A change to an enum or a boolean counts as 1.
    """
    changes = np.zeros(records.cells.shape)
    _subtract_previous_values(
        batch.worlds, records.log, batch.schema.ordered, batch.worlds[0].copy(), changes
    )
    return changes


@kernel
def _subtract_previous_values(
    worlds: Array, log: Log, ordered: Array, state: Array, changes: Array
) -> None:
    cells, values, ends, _ = log
    for run in range(len(worlds)):
        for cell in range(len(state)):
            state[cell] = worlds[run, cell]
        for entry in range(ends[run, -1]):
            cell, value = ~cells[run, entry], values[run, entry]
            if cell >= 0 and is_different(value, state[cell]):
                change = value - state[cell] if ordered[cell] else 1
                changes[run, entry] = change if np.isfinite(change) else 1
                state[cell] = value


def select_first_values(mask: Array, values: Array, count: int, fill: float) -> Array:
    """Return [run, count]: each run's first `values` where `mask` is true, padded with `fill`."""
    result = np.full((len(values), count + 1), fill, values.dtype)
    _compact_rows(np.ascontiguousarray(mask), np.ascontiguousarray(values), result)
    return result[:, :count]


@kernel
def _compact_rows(mask: Array, values: Array, result: Array) -> None:
    """Compact without branches, by storing unselected values in a spare last column."""
    spare = result.shape[1] - 1
    for run in range(len(values)):
        column = 0
        for entry in range(values.shape[1]):
            result[run, min(column, spare) if mask[run, entry] else spare] = values[run, entry]
            column += mask[run, entry]
