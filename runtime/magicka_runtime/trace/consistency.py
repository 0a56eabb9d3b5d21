"""Check that replaying a run's log on its world gives the returned state."""

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.steps import decode_steps
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Log, Records


def find_inconsistent_logs(batch: Batch, records: Records) -> Array:
    """Return, per run, whether a read or the final state contradicts the logged writes."""
    inconsistent = np.empty(len(batch), bool)
    _replay_logs(batch.worlds, records.log, records.states, batch.worlds[0].copy(), inconsistent)
    return inconsistent


@kernel
def _replay_logs(worlds: Array, log: Log, states: Array, state: Array, inconsistent: Array) -> None:
    cells, values, ends, _ = log
    for run in range(len(worlds)):
        for cell in range(len(state)):
            state[cell] = worlds[run, cell]
        has_mismatch = False
        for entry in range(ends[run, -1]):
            code, value = cells[run, entry], values[run, entry]
            if code >= 0:
                has_mismatch |= is_different(state[np.uint16(code)], value)
            else:
                state[np.uint16(~code)] = value
        for cell in range(len(state)):
            has_mismatch |= is_different(state[cell], states[run, 0, cell])
        inconsistent[run] = has_mismatch


def describe_inconsistent_log(batch: Batch, records: Records, run: int) -> str:
    schema = batch.schema
    state = dict(zip(schema.cell_names, batch.worlds[run].tolist(), strict=True))
    for step in decode_steps(batch, records, run):
        for read in step.reads:
            if is_different(read.value, read.before):
                return (
                    f"Step {step.index}, {step.token}, read {read.cell}={read.value}, but the "
                    f"logged writes leave it at {read.before}. A write is missing from the log."
                )
        state.update((write.cell, write.value) for write in step.writes)
    cell, returned = next(
        (cell, returned)
        for cell, returned in zip(schema.cell_names, records.after_cast[run].tolist(), strict=True)
        if is_different(state[cell], returned)
    )
    return (
        f"The cast left {cell} at {returned}, but the logged writes leave it at {state[cell]}. "
        "A write is missing from the log."
    )
