"""Build records for an engine without a log, by diffing its consecutive states.

A *history* is [row, cell]. Each run has one row after loading, one after each step and one after
each turn. A write that leaves its cell unchanged at the end of the step is not detected.
"""

from collections.abc import Iterator

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema


def count_steps(batch: Batch) -> Array:
    """Return the program length of each run."""
    return batch.lengths.astype(np.int64).repeat(batch.lanes)


def count_history_rows(batch: Batch) -> Array:
    """Return the number of history rows of each run."""
    rows: Array = 1 + count_steps(batch) + batch.future
    return rows


def split_batch(batch: Batch, max_runs: int) -> Iterator[Batch]:
    """Yield consecutive parts of at most `max_runs` runs, with complete programs if they fit."""
    if program_count := max_runs // batch.lanes:
        for start in range(0, len(batch.tokens), program_count):
            yield batch.take_programs(start, start + program_count)
    else:
        size = max(max_runs, 1)
        for start in range(0, len(batch), size):
            yield batch.take(range(start, min(start + size, len(batch))))


def build_records_from_log(
    batch: Batch, counts: Array, faults: Array, cells: Array, values: Array, states: Array
) -> Records:
    """Build records from an unpadded log. `counts` and `faults` have one item per step cast."""
    is_cast = batch.within_programs.repeat(batch.lanes, axis=0)
    ends = np.zeros(is_cast.shape, np.int32)
    ends[is_cast] = counts
    records = Records.empty(batch, max(1, int(ends.sum(axis=1).max())))
    ends.cumsum(axis=1, out=records.step_ends)
    records.faults[...] = 0
    records.faults[is_cast] = faults
    used = records.used
    records.cells[used], records.values[used] = cells, values
    records.states[...] = states
    return records


def build_records_from_history(batch: Batch, history: Array, faults: Array) -> Records:
    schema, rows = batch.schema, count_history_rows(batch)
    loaded = rows.cumsum() - rows
    _check_loading(batch, history[loaded])
    state_rows = (loaded + count_steps(batch))[:, None] + np.arange(1 + batch.future)
    starts_step = np.ones(len(history), bool)
    starts_step[state_rows] = False

    before = history[:-1].ravel()
    after = history[1:].ravel()
    indices = np.flatnonzero(before != after)
    rows_changed, cells = np.divmod(indices, schema.cell_count)
    written = starts_step[rows_changed] & is_different(before[indices], after[indices])
    counts = np.bincount(rows_changed[written], minlength=len(history))[starts_step]
    cells, values = cells[written], after[indices[written]]
    return build_records_from_log(
        batch,
        counts,
        faults,
        ~cells,
        _convert_to_dtype(schema, values, cells),
        _convert_to_dtype(schema, history[state_rows], np.arange(schema.cell_count)),
    )


def _check_loading(batch: Batch, loaded: Array) -> None:
    """Raise SetupError if `loaded` differs from the worlds, which would appear as a write.

    Runs with an empty program are exempt: they return the loaded state for comparison.
    """
    mismatches = is_different(batch.worlds, loaded) & (count_steps(batch) > 0)[:, None]
    if mismatches.any():
        run, cell = np.argwhere(mismatches)[0]
        expected, actual = (
            batch.schema.format_value(cell, w[run, cell]) for w in (batch.worlds, loaded)
        )
        raise SetupError(
            f"{batch.schema.cell_names[cell]} was loaded as {expected} and read back as {actual}. "
            "Load every cell exactly, or exclude such worlds with the Universe's repair or valid "
            "rule."
        )


def _convert_to_dtype(schema: Schema, values: Array, cells: Array) -> Array:
    """Convert `values` to `schema.dtype`. Raise SetupError if one would wrap or be rounded."""
    if values.dtype == schema.dtype:
        return values
    with np.errstate(invalid="ignore"):
        stored = values.astype(schema.dtype)
    if (altered := stored != values).any():
        field = schema.field_of[cell := np.broadcast_to(cells, values.shape)[altered][0]]
        raise SetupError(
            f"{schema.cell_names[cell]} was read as {values[altered][0]:g}; it holds "
            f"{field.kind}s in {field.legal[0]}..{field.legal[1]}. Fix the engine or the schema."
        )
    return stored
