"""Decode one run's log into steps with the schema's names."""

from dataclasses import dataclass
from typing import NamedTuple

from magicka_runtime.arrays import is_different
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.runes import Token
from magicka_runtime.world.schema import Schema


class Access(NamedTuple):
    cell: str
    value: float
    is_write: bool
    before: float  # the cell's value according to the preceding log entries

    @property
    def is_change(self) -> bool:
        return self.is_write and bool(is_different(self.value, self.before))

    def format(self, schema: Schema) -> str:
        verb = "write" if self.is_write else "read"
        return f"{verb} {self.cell}={schema.format_value(schema.index[self.cell], self.value)}"


@dataclass(frozen=True)
class Step:
    index: int
    token: Token
    accesses: tuple[Access, ...]
    fault: str | None

    @property
    def reads(self) -> list[Access]:
        return [access for access in self.accesses if not access.is_write]

    @property
    def writes(self) -> list[Access]:
        return [access for access in self.accesses if access.is_write]

    def format(self, schema: Schema) -> str:
        events = [access.format(schema) for access in self.accesses]
        return ", ".join([*events, f"fault {self.fault}"] if self.fault else events) or "nothing"


def decode_steps(batch: Batch, records: Records, run: int) -> list[Step]:
    schema = batch.schema
    state = batch.worlds[run].tolist()
    codes, values, ends, faults = (array[run].tolist() for array in records.log)
    steps = []
    for index, token in enumerate(batch.program(run).tokens):
        accesses = []
        for entry in range(ends[index - 1] if index else 0, ends[index]):
            cell, is_write = max(codes[entry], ~codes[entry]), codes[entry] < 0
            value = schema.decode_value(cell, values[entry])
            before = schema.decode_value(cell, state[cell])
            accesses.append(Access(schema.cell_names[cell], value, is_write, before))
            if is_write:
                state[cell] = value
        steps.append(Step(index, token, tuple(accesses), schema.get_fault_name(faults[index])))
    return steps
