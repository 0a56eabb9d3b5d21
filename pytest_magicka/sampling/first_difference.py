"""Compare two executions of a case at the first step where their writes differ.

A value that one rune reads is a small part of a long program's outcome, and may be most of that
rune's effect. The step is therefore the scale for an attack on such values.
"""

import numpy as np

from magicka_runtime import Records
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.records import Log
from pytest_magicka.sampling.sample import Sample

_UNORDERED_GRAINS = 16.0  # for a change to an enum or a boolean


def is_first_difference_large(sample: Sample, actual: Records, tolerance: float) -> Array:
    """Judge each run by its first step that writes other values, or else by its turns."""
    schema, expected, width = sample.schema, sample.base_records, sample.schema.domain_cell_count
    differences = find_material_differences(schema, expected.states, actual.states)
    is_large: Array = differences[..., :width].any(axis=(1, 2))
    tables = schema.grain[:width].astype(float), schema.ordered
    scratch = np.empty((2, width), schema.dtype)
    _judge_first_steps(
        sample.base.worlds, expected.log, actual.log, tables, tolerance, scratch, is_large
    )
    return is_large


def _apply_writes(
    log: Log, run: int, step: int, state: Array, tables: tuple[Array, Array]
) -> float:
    """Apply a step's writes to `state`, and return the largest change in grains."""
    (cells, values, ends, _), largest = log, 0.0
    for entry in range(ends[run, step - 1] if step else 0, ends[run, step]):
        cell = ~cells[run, entry]
        if 0 <= cell < len(state):
            largest = max(largest, _count_grains(state[cell], values[run, entry], cell, tables))
            state[cell] = values[run, entry]
    return largest


def _count_grains(first: float, second: float, cell: int, tables: tuple[Array, Array]) -> float:
    grain, ordered = tables
    if ordered[cell]:
        return float(abs(float(first) - float(second)) / grain[cell])
    return _UNORDERED_GRAINS * (first != second)


@kernel
def _judge_first_steps(
    worlds: Array,
    expected: Log,
    actual: Log,
    tables: tuple[Array, Array],
    tolerance: float,
    states: Array,
    is_large: Array,
) -> None:
    for run in range(len(worlds)):
        for cell in range(states.shape[1]):
            states[0, cell] = states[1, cell] = worlds[run, cell]
        for step in range(expected[2].shape[1]):
            size = _apply_writes(expected, run, step, states[0], tables)
            size = max(size, _apply_writes(actual, run, step, states[1], tables))
            differs, error = False, 0.0
            for cell in range(states.shape[1]):
                differs |= states[0, cell] != states[1, cell]
            if differs:
                for cell in range(states.shape[1]):
                    grains = _count_grains(states[0, cell], states[1, cell], cell, tables)
                    error = max(error, grains)
                is_large[run] = error >= max(1, tolerance * size)
                break
