"""The output of a runtime: logs, faults and states, as flat arrays."""

import sys
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.world.batch import Batch

Log = tuple[Array, Array, Array, Array]

# For the logs of one batch. Only a caller that can retry with smaller batches sets it.
MAX_LOG_BYTES = ContextVar("MAX_LOG_BYTES", default=sys.maxsize)


class LogTooLarge(BaseException):
    """Not an `Exception`, so that it is not reported as a crash of the runtime that raises it."""


def get_max_capacity(run_count: int, dtype: np.dtype[Any]) -> int:
    """Return the maximum entries per run. All runs are padded to the longest log."""
    return max(MAX_LOG_BYTES.get() // (max(run_count, 1) * (2 + dtype.itemsize)), 1)


def _check_capacity(capacity: int, run_count: int, dtype: np.dtype[Any]) -> None:
    if capacity > get_max_capacity(run_count, dtype):
        raise LogTooLarge(f"{capacity:,} reads and writes, in a batch of {run_count:,} runs")


class RunLog(NamedTuple):
    """The record of one run as lists, for runtimes that execute one run at a time."""

    cells: Sequence[int]
    values: Sequence[float]
    step_ends: Sequence[int]
    faults: Sequence[int]
    states: Sequence[Sequence[float] | Array] | Array


@dataclass(frozen=True)
class Records:
    """A log entry is a read of `cell`, or a write to it, which is entered as `~cell`.

    Step s of a run owns the entries from step_ends[s - 1] up to step_ends[s]. Steps past the end
    of a program are empty, and entries past the last step are ignored.
    """

    cells: Array  # int16 [run, entry]
    values: Array  # schema.dtype [run, entry]
    step_ends: Array  # int32 [run, step]
    faults: Array  # int16 [run, step]: 0, 1 + a declared fault's index, or a built-in code
    states: Array  # schema.dtype [run, after the cast and then after each turn, cell]

    @classmethod
    def empty(cls, batch: Batch, capacity: int) -> Self:
        """Allocate uninitialized records for `batch`, with `capacity` entries for each run."""
        run_count, dtype = len(batch), batch.schema.dtype
        _check_capacity(capacity, run_count, dtype)
        return cls(
            np.empty((run_count, capacity), np.int16),
            np.empty((run_count, capacity), dtype),
            np.empty((run_count, batch.steps), np.int32),
            np.empty((run_count, batch.steps), np.int16),
            np.empty((run_count, 1 + batch.future, batch.schema.cell_count), dtype),
        )

    @classmethod
    def gather(cls, batch: Batch, runs: Iterable[RunLog]) -> Self:
        logs = list(runs)
        records = cls.empty(batch, max([1, *(len(log.cells) for log in logs)]))
        for run, log in enumerate(logs):
            entry_count = len(log.cells)
            step_count = len(log.step_ends)
            records.cells[run, :entry_count] = log.cells
            records.values[run, :entry_count] = log.values
            records.step_ends[run] = [*log.step_ends, *[entry_count] * (batch.steps - step_count)]
            records.faults[run] = [*log.faults, *[0] * (batch.steps - step_count)]
            records.states[run] = log.states
        return records

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        capacity = max(int(part.step_ends[:, -1].max(initial=1)) for part in parts)
        _check_capacity(capacity, sum(map(len, parts)), parts[0].values.dtype)

        def widen(array: Array) -> Array:
            missing = capacity - array.shape[1]
            return np.pad(array, ((0, 0), (0, missing))) if missing > 0 else array[:, :capacity]

        columns = [
            (widen(p.cells), widen(p.values), p.step_ends, p.faults, p.states) for p in parts
        ]
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def __len__(self) -> int:
        return len(self.states)

    @property
    def log(self) -> Log:
        """The cast's four arrays, in the form that kernels take."""
        return self.cells, self.values, self.step_ends, self.faults

    @property
    def after_cast(self) -> Array:
        return self.states[:, 0]

    @property
    def used(self) -> Array:
        """[run, entry]: whether the entry belongs to the log."""
        mask: Array = np.arange(self.cells.shape[1]) < self.step_ends[:, -1:]
        return mask

    def take(self, runs: Array | slice) -> Self:
        """Return a copy of `runs`."""
        return type(self)(*(array[runs].copy() for array in (*self.log, self.states)))

    def put(self, runs: Array, source: Self) -> None:
        """Overwrite `runs` with those of `source`, truncating entries past the capacity."""
        count = min(self.cells.shape[1], source.cells.shape[1])
        self.cells[runs, :count] = source.cells[:, :count]
        self.values[runs, :count] = source.values[:, :count]
        self.step_ends[runs], self.faults[runs] = source.step_ends, source.faults
        self.states[runs] = source.states
