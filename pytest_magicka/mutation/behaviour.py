"""Mutants that alter one value in the output of the runtime under test. They need no source."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from magicka_runtime import Batch, Records, Runtime, Schema
from magicka_runtime.arrays import Array
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.mutation.model import Alteration
from pytest_magicka.mutation.structural.casters import replace_executor
from pytest_magicka.mutation.structural.collapses import remap_runes

MAX_CELLS = 128  # evenly spread; every cell goes through the same comparison
MAX_ENTRIES = 16  # of one rune's step


def iterate_alterations(
    schema: Schema, batch: Batch, records: Records
) -> Iterator[tuple[str, Alteration]]:
    """Yield each mutant's name and alteration. `records` shows each rune's log entries."""
    cells = np.unique(np.linspace(0, schema.cell_count - 1, MAX_CELLS).round().astype(int))
    for turn in range(1 + FUTURE_TURNS):
        when = f"after turn {turn}" if turn else "after the cast"
        for cell in cells.tolist():
            yield f"{schema.cell_names[cell]} is off {when}", partial(_alter_state, turn, cell)
    runes = np.arange(len(schema.runes))
    entries = np.diff(records.step_ends, prepend=0)
    cast = batch.runes
    for rune, name in enumerate(schema.rune_names):
        if len(runes) > 1:
            mapping = np.where(runes == rune, (rune + 1) % len(runes), runes)
            yield (
                f"{name} acts as {schema.rune_names[mapping[rune]]}",
                partial(remap_runes, mapping),
            )
        for entry in range(min(entries[cast == rune].max(initial=0), MAX_ENTRIES)):
            yield f"log entry {entry + 1} of {name} is off", partial(_alter_entry, rune, entry)
    for executor, name in enumerate(schema.executors if len(schema.executors) > 1 else ()):
        successor = (executor + 1) % len(schema.executors)
        yield f"{name} casts as the next executor", partial(replace_executor, executor, successor)
    for code, name in enumerate(schema.faults, start=1):
        yield f"the fault {name} is not logged", partial(_drop_fault, code)


def _offset_value(schema: Schema, cell: int, value: float) -> Array:
    """Return a valid value that differs from `value` by just more than the tolerance."""
    step = max(2 * schema.tolerance[cell], 1e-9 * max(abs(value), 1))
    step = 1 if schema.is_integral[cell] else step
    moved = float(value) + step if float(value) + step <= schema.high[cell] else value - step
    return schema.fit(np.array([moved if np.isfinite(moved) else 0]), np.array([cell]))


def _alter_state(turn: int, cell: int, runtime: Runtime, batch: Batch) -> Records:
    """Alter only the last run, so that a comparison of a subset of runs misses it."""
    records = runtime.run(batch)
    records.states[-1:, turn, cell] = _offset_value(
        batch.schema, cell, records.states[-1, turn, cell]
    )
    return records


def _alter_entry(rune: int, entry: int, runtime: Runtime, batch: Batch) -> Records:
    records = runtime.run(batch)
    counts = np.diff(records.step_ends, prepend=0)
    for run, step in np.argwhere((batch.runes == rune) & (counts > entry))[-1:]:
        index = records.step_ends[run, step] - counts[run, step] + entry
        cell = max(records.cells[run, index], ~records.cells[run, index])
        records.values[run, index] = _offset_value(batch.schema, cell, records.values[run, index])[
            0
        ]
    return records


def _drop_fault(code: int, runtime: Runtime, batch: Batch) -> Records:
    records = runtime.run(batch)
    records.faults[records.faults == code] = 0
    return records
