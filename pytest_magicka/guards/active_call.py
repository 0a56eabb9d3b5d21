"""A memory-mapped record of the active runtime call, which survives a crash of its process."""

import math
import os
import time
from functools import lru_cache
from typing import IO, NamedTuple, Self

import numpy as np

from magicka_runtime import Batch, Schema
from magicka_runtime.arrays import Array

ROLES = "reference", "under_test"
IDLE_TIMEOUT_SECONDS = 600  # outside any runtime: a builder, an axis or an attack may hang too
_COUNTS = "role", "run_count", "program_count", "step_count", "future"
_HEADER = np.dtype([(name, "i8") for name in _COUNTS] + [("deadline", "f8")])
_INITIAL_BYTES = 1 << 16


class BatchInputs(NamedTuple):
    """The input arrays of a batch. They can be sent to another process, unlike its schema."""

    worlds: Array
    executors: Array
    turns: Array
    seeds: Array
    tokens: Array
    lengths: Array

    @classmethod
    def extract(cls, batch: Batch) -> Self:
        return cls(
            batch.worlds, batch.executors, batch.turns, batch.seeds, batch.tokens, batch.lengths
        )


class ActiveCall(NamedTuple):
    role: str
    batch: Batch | None = None  # None during start-up, and for a game
    journal: bytes | None = None  # of a game's play; empty if no play reaches the state

    @property
    def has_case(self) -> bool:
        return self.batch is not None or bool(self.journal)


class ActiveCallRecord:
    """Written by the sandbox before each call, and read by its parent."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        if file.seek(0, os.SEEK_END):
            self.remap_file()
        else:
            self._extend_file(_INITIAL_BYTES)

    def _extend_file(self, byte_count: int) -> None:
        """Write real bytes, so that a full disk raises here and not in a store to the map."""
        self._file.seek(0, os.SEEK_END)
        self._file.write(bytes(byte_count))
        self._file.flush()
        self.remap_file()

    def remap_file(self) -> None:
        """Map all that the other process has written. The map stays valid after the file closes."""
        self._bytes = np.asarray(np.memmap(self._file, np.uint8))
        self._header = self._bytes[: _HEADER.itemsize].view(_HEADER)
        self._journal = self._bytes.data[_HEADER.itemsize :]
        # Stores to typed views are single writes: the parent reads the deadline at any time.
        header = self._bytes.data[: _HEADER.itemsize]
        self._counts = header[:-8].cast("q")
        self._deadline = header[-8:].cast("d")
        self._get_views = lru_cache(16)(self._create_views)

    def begin_call(self, role: str, batch: Batch | None, timeout: float) -> None:
        shape = (0, 0, 0, 0)
        if batch is not None:
            shape = len(batch), len(batch.tokens), batch.steps, batch.future
            *self._copies, origins = self._get_views(batch.schema, *shape[:3])
            for copy, array in zip(self._copies, BatchInputs.extract(batch), strict=True):
                copy[...] = array
            origins[...] = 0 if batch.origins is None else batch.origins
        self._header[0] = (1 + ROLES.index(role), *shape, time.monotonic() + timeout)

    def begin_move(self, role: str, journal: bytes, deadline: float) -> None:
        """Record a game's play. `run_count` is then 0, and `program_count` its size plus 1."""
        size = len(journal)
        if size > len(self._journal):
            self._extend_file(size)
        self._journal[:size] = journal
        counts = self._counts
        counts[0], counts[1], counts[2] = 1 + ROLES.index(role), 0, size + 1
        self._deadline[0] = deadline

    def end_call(self) -> None:
        """Also restarts the idle timeout, so long work between calls uses it as a heartbeat."""
        self._counts[0] = 0
        self._deadline[0] = time.monotonic() + IDLE_TIMEOUT_SECONDS

    def restore_inputs(self, batch: Batch) -> bool:
        """Undo a runtime's writes to `batch`, and return whether there were any."""
        pairs = list(zip(self._copies, BatchInputs.extract(batch), strict=True))
        if all(array.tobytes().startswith(copy.data) for copy, array in pairs):  # avoids a copy
            return False
        for copy, array in pairs:
            array[...] = copy
        return True

    @property
    def is_overdue(self) -> bool:
        return bool(self._header["deadline"][0] < time.monotonic())

    def read_call(self, schema: Schema) -> ActiveCall | None:
        """Return the call that was active when the sandbox ended, if any."""
        role_code, run_count, program_count, step_count, future, _ = self._header[0].tolist()
        if not role_code:
            return None
        role = ROLES[role_code - 1]
        if not run_count:
            journal = bytes(self._journal[: program_count - 1]) if program_count else None
            return ActiveCall(role, journal=journal)
        views = self._get_views(schema, run_count, program_count, step_count)
        *inputs, origins = (view.copy() for view in views)
        return ActiveCall(role, Batch(schema, *BatchInputs(*inputs), future, origins))

    def _create_views(
        self, schema: Schema, run_count: int, program_count: int, step_count: int
    ) -> list[Array]:
        """Return a view for each field of `BatchInputs`, and then one for the origins."""
        layout: list[tuple[np.dtype[np.generic], tuple[int, ...]]] = [
            (schema.dtype, (run_count, schema.cell_count)),
            (np.dtype(np.int16), (run_count,)),
            *[(np.dtype(np.int64), (run_count,))] * 2,
            (np.dtype(np.int32), (program_count, step_count, schema.token_width)),
            (np.dtype(np.int32), (program_count,)),
            (np.dtype(np.int64), (program_count, 4)),
        ]
        offsets = [_HEADER.itemsize]
        for dtype, shape in layout:
            offsets.append(offsets[-1] + -(-dtype.itemsize * math.prod(shape) // 8) * 8)
        if offsets[-1] > len(self._bytes):
            self._extend_file(offsets[-1])
        return [
            np.ndarray(shape, dtype, self._bytes.data, offset)
            for (dtype, shape), offset in zip(layout, offsets, strict=False)
        ]
