"""What the runs of a game did, and its conversion to `Records`."""

from typing import NamedTuple

import numpy as np

from magicka_runtime.adapters.differences import build_records_from_log
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.games.cells.layout import OTHER
from magicka_runtime.names import escape_name
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema


class StepResult(NamedTuple):
    number: int
    reads: list[int]
    before: bytes  # the cells
    after: bytes


class RunResult(NamedTuple):
    steps: list[StepResult]
    faults: dict[int, int]  # by step
    states: list[bytes]  # after the cast and each turn


def get_fault_code(schema: Schema, fault: str) -> int:
    name = fault if fault in schema.faults else escape_name(fault)
    return 1 + schema.faults.index(name if name in schema.faults else OTHER)


def build_records(batch: Batch, results: list[RunResult]) -> Records:
    cell_count = batch.schema.cell_count

    def join_rows(rows: list[bytes]) -> Array:
        return np.frombuffer(b"".join(rows)).reshape(-1, cell_count)

    faults = np.zeros((len(batch), batch.steps), np.int16)
    slots, steps = list[int](), list[StepResult]()  # a slot is one step of one run
    for run, result in enumerate(results):
        for index, code in result.faults.items():
            faults[run, index] = code
        slots += (run * batch.steps + step.number for step in result.steps)
        steps += result.steps
    before = join_rows([step.before for step in steps])
    after = join_rows([step.after for step in steps])
    read_steps = np.arange(len(steps)).repeat([len(step.reads) for step in steps])
    read_cells = np.array([cell for step in steps for cell in step.reads], np.int64)
    write_steps, write_cells = np.nonzero(before != after)
    is_change = is_different(before[write_steps, write_cells], after[write_steps, write_cells])
    write_steps, write_cells = write_steps[is_change], write_cells[is_change]

    entry_slots = np.array(slots, np.int64)[np.concatenate([read_steps, write_steps])]
    order = np.argsort(entry_slots, kind="stable")  # each step's reads, then its writes
    values = np.concatenate([before[read_steps, read_cells], after[write_steps, write_cells]])
    is_cast = batch.within_programs.repeat(batch.lanes, axis=0)
    states = join_rows([row for result in results for row in result.states])
    return build_records_from_log(
        batch,
        np.bincount(entry_slots, minlength=is_cast.size)[is_cast.ravel()],
        faults[is_cast],
        np.concatenate([read_cells, ~write_cells])[order],
        values[order],
        states.reshape(len(batch), -1, cell_count),
    )
