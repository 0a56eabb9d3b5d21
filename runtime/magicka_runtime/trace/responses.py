"""How each perturbed run differs from its base run."""

from typing import NamedTuple

import numpy as np

from magicka_runtime.arrays import Array, is_different, is_materially_different
from magicka_runtime.compiling import kernel
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records

_WORD_BITS = 32
# Whether the accessed cells differ, and bit masks of the steps whose reads and writes differ.
_StepDifferences = tuple[bool, np.uint32, np.uint32]


class Responses(NamedTuple):
    """Booleans, each [execution, perturbation]."""

    alters_trace: Array  # other cells were accessed, or another value was written
    hidden_read: Array  # a step read the same values, but its writes or fault differ
    before_any_read: Array  # such a step came before any read of a perturbed cell
    alters_reads: Array  # some step read another value
    alters_delta: Array
    alters_future: Array  # a cell that was not perturbed differs in some later turn
    moves_last_turn: Array  # such a cell differs materially in the last turn
    moved_domains: Array  # [.., domain]: such a cell of it differs materially, first or last


def compute_responses(batch: Batch, records: Records, variant_count: int) -> Responses:
    """Compare each group of `variant_count` runs: a base run, then its perturbed runs."""
    schema, shape = batch.schema, (len(batch) // variant_count, variant_count - 1)
    log_flags, state_flags = np.zeros((4, *shape), bool), np.zeros((3, *shape), bool)
    moved = np.zeros((*shape, len(schema.domains)), bool)
    _compare_logs(records.log, np.empty((2, records.cells.shape[1]), np.uint32), log_flags)
    tables = schema.grain, schema.ordered, schema.domain_starts
    _compare_states(
        batch.worlds, records.states, *tables, np.empty(schema.cell_count, bool), state_flags, moved
    )
    return Responses._make([*log_flags, *state_flags, moved])


@kernel
def _compare_logs(log: Log, marks: Array, flags: Array) -> None:
    """Compare 32 steps at a time, as the bits of a word, so that the loop vectorizes."""
    cells, _, ends, faults = log
    for execution in range(flags.shape[1]):
        base = execution * (flags.shape[2] + 1)
        _mark_steps(cells[base], ends[base], marks)
        for slot in range(flags.shape[2]):
            run = base + 1 + slot
            altered = hidden = early = seen = False
            for first in range(0, ends.shape[1], _WORD_BITS):
                last = min(first + _WORD_BITS, ends.shape[1])
                reshaped, reads, writes = _compare_aligned_steps(log, marks, base, run, first, last)
                if reshaped:
                    reshaped, reads, writes = _compare_each_step(log, base, run, first, last)
                faulted = np.uint32(0)
                for step in range(last - first):
                    faulted |= _get_step_bit(
                        step, faults[base, first + step] != faults[run, first + step]
                    )
                unexplained = ~reads & (writes | faulted)
                altered |= reshaped | (writes != 0)
                hidden |= unexplained != 0
                early |= (not seen) & (unexplained & (reads ^ np.uint32(reads - 1)) != 0)
                seen |= reads != 0
            flags[0, execution, slot] = altered
            flags[1, execution, slot] = hidden
            flags[2, execution, slot] = early
            flags[3, execution, slot] = seen


def _get_step_bit(step: int, is_set: bool) -> np.uint32:
    return np.uint32(np.uint32(is_set) << np.uint32(step & (_WORD_BITS - 1)))


def _mark_steps(cells: Array, ends: Array, marks: Array) -> None:
    """Set `marks[0, entry]` for a read, or `marks[1, entry]` for a write, to its step's bit."""
    for step in range(len(ends)):
        for entry in range(np.uint32(ends[step - 1] if step else 0), np.uint32(ends[step])):
            marks[0, entry] = _get_step_bit(step, cells[entry] >= 0)
            marks[1, entry] = _get_step_bit(step, cells[entry] < 0)


def _compare_aligned_steps(
    log: Log, marks: Array, base: int, run: int, first: int, last: int
) -> _StepDifferences:
    """Compare two logs in one pass. The masks are valid only if the accessed cells are equal."""
    cells, values, ends, _ = log
    reshaped = False
    reads = np.uint32(0)
    writes = np.uint32(0)
    for step in range(np.uint64(max(first - 1, 0)), np.uint64(last)):
        reshaped |= ends[base, step] != ends[run, step]
    start = np.uint64(ends[base, first - 1] if first else 0)
    for entry in range(start, start if reshaped else np.uint64(ends[base, last - 1])):
        reshaped |= cells[base, entry] != cells[run, entry]
        changed = np.uint32(-np.int32(is_different(values[base, entry], values[run, entry])))
        reads = np.uint32(reads | marks[0, entry] & changed)
        writes = np.uint32(writes | marks[1, entry] & changed)
    return reshaped, reads, writes


def _compare_each_step(log: Log, base: int, run: int, first: int, last: int) -> _StepDifferences:
    cells, values, ends, _ = log
    reshaped = False
    reads = np.uint32(0)
    writes = np.uint32(0)
    for step in range(first, last):
        start, run_start = (ends[base, step - 1], ends[run, step - 1]) if step else (0, 0)
        base_cells = cells[base, start : ends[base, step]]
        base_values = values[base, start : ends[base, step]]
        run_cells = cells[run, run_start : ends[run, step]]
        run_values = values[run, run_start : ends[run, step]]
        is_reshaped, read, written = len(base_cells) != len(run_cells), False, False
        for entry in range(0 if is_reshaped else len(base_cells)):
            changed = is_different(base_values[entry], run_values[entry])
            is_reshaped |= base_cells[entry] != run_cells[entry]
            read |= changed & (base_cells[entry] >= 0)
            written |= changed & (base_cells[entry] < 0)
        if is_reshaped:
            read = _are_entries_different(base_cells, base_values, run_cells, run_values, False)
            written = _are_entries_different(base_cells, base_values, run_cells, run_values, True)
        reshaped |= is_reshaped
        reads = np.uint32(reads | _get_step_bit(step, read))
        writes = np.uint32(writes | _get_step_bit(step, written))
    return reshaped, reads, writes


def _are_entries_different(
    cells: Array, values: Array, other_cells: Array, other_values: Array, writes: bool
) -> bool:
    """Return whether the writes, or else the reads, of two steps differ as sequences."""
    entry = other_entry = 0
    while True:
        while entry < len(cells) and (cells[entry] < 0) != writes:
            entry += 1
        while other_entry < len(other_cells) and (other_cells[other_entry] < 0) != writes:
            other_entry += 1
        if entry == len(cells) or other_entry == len(other_cells):
            return entry < len(cells) or other_entry < len(other_cells)
        if cells[entry] != other_cells[other_entry] or is_different(
            values[entry], other_values[other_entry]
        ):
            return True
        entry, other_entry = entry + 1, other_entry + 1


@kernel
def _compare_states(
    worlds: Array,
    states: Array,
    grain: Array,
    ordered: Array,
    domain_starts: Array,
    is_material: Array,
    flags: Array,
    moved: Array,
) -> None:
    last, width = states.shape[1] - 1, states.shape[2]
    for execution in range(flags.shape[1]):
        base = execution * (flags.shape[2] + 1)
        world, after, final = worlds[base], states[base, 0], states[base, last]
        for slot in range(flags.shape[2]):
            run = base + 1 + slot
            start, cast, end = worlds[run], states[run, 0], states[run, last]
            delta = future = persists = False
            for cell in range(width):
                untouched = not is_different(start[cell], world[cell])
                delta |= untouched & is_different(after[cell], cast[cell])
                lasts = untouched & is_materially_different(final[cell], end[cell], grain[cell])
                persists |= lasts
                is_material[cell] = lasts | untouched & is_materially_different(
                    after[cell], cast[cell], grain[cell]
                )
            for cell in range(0 if delta else width):
                if ordered[cell]:
                    delta |= is_different(after[cell] - world[cell], cast[cell] - start[cell])
                else:
                    base_change = after[cell] if after[cell] != world[cell] else -1
                    delta |= base_change != (cast[cell] if cast[cell] != start[cell] else -1)
            for turn in range(1, 1 if persists else last + 1):
                for cell in range(width):
                    changed = is_different(states[base, turn, cell], states[run, turn, cell])
                    future |= changed & (not is_different(start[cell], world[cell]))
            for domain in range(moved.shape[2]):
                has_moved, cell = False, domain_starts[domain]
                while cell < domain_starts[domain + 1]:
                    has_moved |= is_material[np.uint64(cell)]
                    cell += 1
                moved[execution, slot, domain] = has_moved
            flags[0, execution, slot] = delta
            flags[1, execution, slot] = future | persists
            flags[2, execution, slot] = persists
