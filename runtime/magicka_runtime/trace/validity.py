"""Validate the records that a runtime returned. All other kernels assume valid records."""

from functools import lru_cache

import numpy as np

from magicka_runtime.arrays import Array, tile_table
from magicka_runtime.compiling import kernel
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records
from magicka_runtime.world.schema import GAME_OVER, NEXT_SPELL, Schema

_VALID, _BAD_STEPS, _BAD_CELL, _BAD_FAULT, _SILENT_FAILURE = range(5)
_DEFECTS = {
    _BAD_STEPS: "returned step_ends that fall, overrun the log or give entries to padding steps",
    _BAD_CELL: "logged a cell number that the schema does not have",
    _BAD_FAULT: "logged a fault code that the schema does not have, or one on a padding step",
    _SILENT_FAILURE: "was given a malformed token, and logged no fault for it",
}


def find_defect(batch: Batch, records: object) -> str | None:
    """Describe the first defect of `records` as a predicate about the runtime, or return None."""
    if not isinstance(records, Records):
        return f"returned {type(records).__name__}, where Records are needed"
    if defect := _find_layout_defect(batch, records):
        return defect
    schema = batch.schema
    well_formed, faults = schema.well_formed(batch.tokens), records.faults
    well_formed |= (batch.tokens[..., 0] == NEXT_SPELL) & schema.is_inferred
    if defect_code := _find_log_defect(records.log, schema.cell_count, batch.lengths, well_formed):
        return _DEFECTS[defect_code]
    if faults.min(initial=0) < GAME_OVER or faults.max(initial=0) > len(schema.faults):
        return _DEFECTS[_BAD_FAULT]
    states = records.states.reshape(-1, schema.cell_count)
    if _has_value_out_of_range(states.ravel(), *_get_bounds(schema)):
        return _describe_illegal_value(
            batch, states, (states < schema.low) | (states > schema.high)
        )
    if schema.dtype.kind == "f":
        is_fractional = (np.floor(states) != states) & schema.is_integral
        if is_fractional.any():
            return _describe_illegal_value(batch, states, is_fractional)
    return None


def _describe_illegal_value(batch: Batch, states: Array, illegal: Array) -> str:
    row, cell = np.argwhere(illegal)[0]
    field, turn = batch.schema.field_of[cell], row % (1 + batch.future)
    return (
        f"left {batch.schema.cell_names[cell]} at {states[row, cell]:g} after "
        f"{f'turn {turn}' if turn else 'the cast'}; it holds {field.kind}s in "
        f"{field.legal[0]}..{field.legal[1]}"
    )


def _find_layout_defect(batch: Batch, records: Records) -> str | None:
    run_count, schema = len(batch), batch.schema
    capacity = np.shape(records.cells)[-1:]
    expected_layouts = {
        "cells": (np.dtype(np.int16), (run_count, *capacity)),
        "values": (schema.dtype, (run_count, *capacity)),
        "step_ends": (np.dtype(np.int32), (run_count, batch.steps)),
        "faults": (np.dtype(np.int16), (run_count, batch.steps)),
        "states": (schema.dtype, (run_count, 1 + batch.future, schema.cell_count)),
    }
    for name, (dtype, shape) in expected_layouts.items():
        array = getattr(records, name)
        if not isinstance(array, np.ndarray):
            return f"returned {name} as {type(array).__name__}, where an array is needed"
        if (array.dtype, array.shape) != (dtype, shape):
            return f"returned {name} as {array.dtype}{array.shape}, where {dtype}{shape} is needed"
    return None


@lru_cache(maxsize=16)
def _get_bounds(schema: Schema) -> tuple[Array, Array]:
    return tile_table(schema.low), tile_table(schema.high)


@kernel
def _has_value_out_of_range(values: Array, low: Array, high: Array) -> bool:
    outside = False
    for start in range(0, len(values), len(low)):
        part = values[start : start + len(low)]
        for index in range(len(part)):
            outside |= (part[index] < low[index]) | (part[index] > high[index])
    return outside


@kernel
def _find_log_defect(log: Log, cell_count: int, lengths: Array, well_formed: Array) -> int:
    cells, _, ends, faults = log
    lanes = len(ends) // max(len(lengths), 1)
    limit = np.int16(cell_count)
    for program, length in enumerate(lengths):
        program_faults = faults[program * lanes :]
        for run in range(program * lanes, (program + 1) * lanes):
            decreases, has_invalid_cell = ends[run, 0] < 0, False
            for step in range(ends.shape[1] - 1):
                decreases |= ends[run, step + 1] < ends[run, step]
            entries = ends[run, length - 1] if length else 0
            if decreases or entries != ends[run, -1] or entries > cells.shape[1]:
                return _BAD_STEPS
            for entry in range(entries):
                code = cells[run, entry]
                has_invalid_cell |= (code >= limit) | (np.int16(~code) >= limit)
            if has_invalid_cell:
                return _BAD_CELL
        for step in range(ends.shape[1]):  # only padding and malformed tokens have a fixed fault
            for lane in range(lanes if step >= length or not well_formed[program, step] else 0):
                if (program_faults[lane, step] == 0) != (step >= length):
                    return _BAD_FAULT if step >= length else _SILENT_FAILURE
    return _VALID
