"""Name the cause of each difference between two runtimes: a rune or a turn, and a field."""

from typing import Any, NamedTuple

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.compare import exceeds_tolerance
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records
from magicka_runtime.world.schema import Schema

# In the column of a step, and of a rune. A step of -2 - n is the turn with index n.
_AFTER_CAST, _TURN = -1, -2
# In the column of a cell.
_FAULT, _LOG = -1, -2
LOG_PATH = "its log"
TURN_SUBJECT = "a turn"


class Cause(NamedTuple):
    name: str
    runs: Array
    step: int | None  # of the first difference in `runs[0]`; None if only a state shows it
    related_names: tuple[str, ...]  # of the causes that this one may be a mere effect of


def format_cause(subject: str, path: str) -> str:
    return f"{subject} differs in {path}"


def group_by_cause(batch: Batch, first: Records, second: Records, runs: Array) -> list[Cause]:
    """Group the unequal `runs`. A changed value or fault outranks an earlier change of the log."""
    schema, locations = batch.schema, np.empty((len(runs), 2), np.int64)
    states = np.empty((2, schema.cell_count), schema.dtype)
    inputs = np.ascontiguousarray(batch.worlds), runs, schema.tolerance
    _locate_differences(
        inputs, first.log, first.states, second.log, second.states, states, locations
    )
    steps, cells = locations.T
    runes = batch.tokens[runs // batch.lanes, steps.clip(0), 0].clip(-1, len(schema.runes))
    runes = np.where(steps >= 0, runes % (len(schema.runes) + 1), steps.clip(_TURN))
    field_starts = np.array([schema.offsets[field.name] for field in schema.field_of])
    keys = np.stack([runes, np.where(cells >= 0, field_starts[cells.clip(0)], cells)], axis=1)
    distinct, firsts, groups = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    causes = []
    for group, ((rune, cell), index) in enumerate(zip(distinct.tolist(), firsts, strict=True)):
        subject, step = _name_subject(schema, rune), int(steps[index])
        path = {_FAULT: "its fault", _LOG: LOG_PATH}.get(cell) or schema.field_of[cell].name
        paths = _list_other_paths(batch, (first, second), int(runs[index]), step, cell)
        related = tuple(format_cause(subject, other) for other in paths if other != path)
        name = format_cause(subject, path)
        causes.append(Cause(name, runs[groups == group], step if step >= 0 else None, related))
    return sorted(causes, key=lambda cause: cause.runs[0])


def _name_subject(schema: Schema, rune: int) -> str:
    if rune < 0:
        return TURN_SUBJECT if rune == _TURN else "a cast"
    return (*schema.rune_names, "a malformed token")[rune]


def _list_other_paths(
    batch: Batch, records: tuple[Records, Records], run: int, step: int, cell: int
) -> list[str]:
    """Return the fields that differ after `step`. A difference of the log may be due to any."""
    schema = batch.schema
    if cell == _LOG:
        return [*schema.fields, "its fault"]
    states = [one.states[run, max(_AFTER_CAST - step, 0)].tolist() for one in records]
    for index, one in enumerate(records if step >= 0 else ()):
        states[index], end = batch.worlds[run].tolist(), one.step_ends[run, step]
        _apply_writes(one.cells[run, :end], one.values[run, :end], states[index])
    pairs = enumerate(zip(*states, schema.tolerance, strict=True))
    return list(
        dict.fromkeys(
            schema.field_of[n].name for n, row in pairs if exceeds_tolerance(*map(float, row))
        )
    )


@kernel
def _locate_differences(
    inputs: tuple[Array, Array, Array],
    log: Log,
    states: Array,
    other: Log,
    other_states: Array,
    scratch: Array,
    locations: Array,
) -> None:
    worlds, runs, tolerance = inputs
    for row, run in enumerate(runs):
        for cell in range(worlds.shape[1]):
            scratch[0, cell] = scratch[1, cell] = worlds[run, cell]
        step, cell = _find_effect(log, other, run, scratch, tolerance)
        for turn in range(states.shape[1]):
            for index in range(states.shape[2] if cell == _LOG else 0):
                a, b = states[run, turn, index], other_states[run, turn, index]
                if exceeds_tolerance(a, b, tolerance[index]):
                    step, cell = _AFTER_CAST - turn, index
                    break
        locations[row, 0], locations[row, 1] = step, cell


def _find_effect(
    log: Log, other: Log, run: int, scratch: Array, tolerance: Array
) -> tuple[int, int]:
    """Return the first step and cell whose value or fault differs, or else whose log does."""
    (cells, values, ends, faults), (other_cells, other_values, other_ends, other_faults) = (
        log,
        other,
    )
    log_step, start, other_start = -1, 0, 0
    for step in range(ends.shape[1]):
        stop, other_stop = ends[run, step], other_ends[run, step]
        if faults[run, step] != other_faults[run, step]:
            return step, _FAULT
        codes, other_codes = cells[run, start:stop], other_cells[run, other_start:other_stop]
        numbers, other_numbers = values[run, start:stop], other_values[run, other_start:other_stop]
        _apply_writes(codes, numbers, scratch[0])
        _apply_writes(other_codes, other_numbers, scratch[1])
        for written in codes, other_codes:
            for code in written:
                if code < 0 and exceeds_tolerance(
                    scratch[0, ~code], scratch[1, ~code], tolerance[~code]
                ):
                    return step, -1 - code
        is_equal = len(codes) == len(other_codes)
        for entry in range(len(codes) if is_equal else 0):
            limit = tolerance[max(codes[entry], ~codes[entry])]
            is_equal &= codes[entry] == other_codes[entry]
            is_equal &= not exceeds_tolerance(numbers[entry], other_numbers[entry], limit)
        log_step = step if log_step < 0 and not is_equal else log_step
        start, other_start = stop, other_stop
    return log_step, _LOG


def _apply_writes(codes: Array, numbers: Array, state: Any) -> None:
    for entry, code in enumerate(codes):
        if code < 0:
            state[~code] = numbers[entry]
