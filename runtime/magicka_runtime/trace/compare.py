"""Compare two runtimes' records, and describe their first difference."""

from typing import Any

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.steps import Step, decode_steps
from magicka_runtime.world.batch import Batch, describe_turn
from magicka_runtime.world.records import Log, Records
from magicka_runtime.world.schema import Schema


def find_unequal_runs(schema: Schema, first: Records, second: Records) -> Array:
    """Return, per run, whether a log entry, fault or state differs beyond its cell's tolerance."""
    unequal = np.empty(len(first), bool)
    _compare_runs(first.log, first.states, second.log, second.states, schema.tolerance, unequal)
    return unequal


def _has_difference(first: Array, second: Array, count: int) -> bool:
    is_unequal = False
    for index in range(count):
        is_unequal |= is_different(first[index], second[index])
    return is_unequal


def exceeds_tolerance(a: Any, b: Any, tolerance: Any) -> bool:
    return bool(is_different(a, b) and not abs(a - b) <= tolerance)


@kernel
def _compare_runs(
    log: Log, states: Array, other: Log, other_states: Array, tolerance: Array, unequal: Array
) -> None:
    cells, values, ends, faults = log
    other_cells, other_values, other_ends, other_faults = other
    steps, width = ends.shape[1], states.shape[2]
    for run in range(len(unequal)):
        entries = ends[run, steps - 1]
        is_unequal = (
            _has_difference(ends[run], other_ends[run], steps)
            or _has_difference(faults[run], other_faults[run], steps)
            or _has_difference(cells[run], other_cells[run], entries)
        )
        if not is_unequal and _has_difference(values[run], other_values[run], entries):
            for entry in range(entries):
                cell = max(cells[run, entry], ~cells[run, entry])
                is_unequal |= exceeds_tolerance(
                    values[run, entry], other_values[run, entry], tolerance[cell]
                )
        for turn in range(states.shape[1]):
            state, other_state = states[run, turn], other_states[run, turn]
            if _has_difference(state, other_state, width):
                for cell in range(width):
                    is_unequal |= exceeds_tolerance(state[cell], other_state[cell], tolerance[cell])
        unequal[run] = is_unequal


def describe_difference(
    batch: Batch,
    first: Records,
    second: Records,
    run: int,
    names: tuple[str, str] = ("reference", "under test"),
    first_step: int | None = 0,
    move: str = "",
) -> str:
    """Describe the first step, or else the first state, in which the records of `run` differ.

    Steps before `first_step` are ignored, and all steps if it is None. `move` locates a run that
    is one move of a play.
    """
    schema, width = batch.schema, max(map(len, names)) + 1

    def format_difference(location: str, left: str, right: str) -> str:
        rows = (f"  {n + ':':{width}} {t}" for n, t in zip(names, (left, right), strict=True))
        context = move or f"cast by {batch.get_executor(run)}"
        return "\n".join([f"First difference, {context}: {location}", *rows])

    for left, right in zip(
        decode_steps(batch, first, run), decode_steps(batch, second, run), strict=True
    ):
        is_compared = first_step is not None and left.index >= first_step
        if is_compared and not _are_steps_equal(schema, left, right):
            return format_difference(
                f"step {left.index}, {left.token}", left.format(schema), right.format(schema)
            )
    for turn, pair in enumerate(zip(first.states[run], second.states[run], strict=True)):
        for cell, (a, b) in enumerate(zip(pair[0].tolist(), pair[1].tolist(), strict=True)):
            if exceeds_tolerance(a, b, schema.tolerance[cell]):
                location = schema.cell_names[cell] + f" {describe_turn(turn)}" * (not move)
                return format_difference(
                    location, schema.format_value(cell, a), schema.format_value(cell, b)
                )
    return "The two records are equal."


def _are_steps_equal(schema: Schema, left: Step, right: Step) -> bool:
    if left.fault != right.fault or len(left.accesses) != len(right.accesses):
        return False
    return all(
        (a.cell, a.is_write) == (b.cell, b.is_write)
        and not exceeds_tolerance(a.value, b.value, schema.tolerance[schema.index[a.cell]])
        for a, b in zip(left.accesses, right.accesses, strict=True)
    )
