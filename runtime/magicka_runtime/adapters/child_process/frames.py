"""Encode and decode the frames of docs/reference/protocol.md. All received bytes are validated."""

import enum
import struct

import numpy as np
from numpy.typing import DTypeLike

from magicka_runtime.adapters.differences import (
    build_records_from_history,
    build_records_from_log,
    count_history_rows,
    count_steps,
)
from magicka_runtime.arrays import Array
from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records

MAGIC = b"MGKA"
VERSION = 1
HEADER = struct.Struct("<4sHHII")  # magic, version, kind, serial, bytes of payload

MAX_PAYLOAD = 1 << 28
MAX_HELLO = 1 << 22
MAX_RUNS = 4_096
MAX_ENTRIES = 1 << 20  # in the log of one run
TARGET_PAYLOAD = 1 << 22


class Kind(enum.IntEnum):
    HELLO = 1
    BATCH = 2
    RECORDS = 3


class ProtocolError(Exception):
    """A protocol violation. The message is a predicate whose subject is the engine."""


def parse_frame_size(received: bytes | bytearray, kind: Kind, serial: int) -> int | None:
    """Validate the header in `received`, and return the frame's size, or None if it is partial."""
    if not MAGIC.startswith(received[: len(MAGIC)]):
        raise ProtocolError(
            f"wrote {bytes(received[:60])!r} where a frame must start. Keep stdout for frames, "
            "and print to stderr"
        )
    if len(received) < HEADER.size:
        return None
    _, version, sent_kind, sent_serial, size = HEADER.unpack_from(received)
    if version != VERSION:
        raise ProtocolError(f"uses version {version} of the protocol. Use version {VERSION}")
    if (sent_kind, sent_serial) != (kind, serial):
        raise ProtocolError(
            f"sent a frame of kind {sent_kind} with serial {sent_serial}, where kind {kind.value} "
            f"({kind.name}) with serial {serial} was expected"
        )
    if size > (limit := MAX_HELLO if kind is Kind.HELLO else MAX_PAYLOAD):
        raise ProtocolError(f"announced a payload of {size:,} bytes; the limit is {limit:,}")
    return HEADER.size + int(size)


def count_runs_per_frame(batch: Batch, logs_reads: bool) -> int:
    """Return the number of runs per frame. Log sizes are unknown in advance, and are ignored."""
    schema, steps = batch.schema, int(batch.lengths.max())
    states = 1 + batch.future + (0 if logs_reads else steps)
    size = states * schema.cell_count * schema.dtype.itemsize + steps * schema.token_width * 4
    if size > MAX_PAYLOAD:
        raise SetupError(
            f"One run of {steps:,} runes on {schema.cell_count:,} cells needs {size:,} bytes; the "
            f"limit of a frame is {MAX_PAYLOAD:,}. Shorten the program, or have the engine log."
        )
    return max(1, min(MAX_RUNS, TARGET_PAYLOAD // size))


def encode_batch(batch: Batch, serial: int) -> bytes:
    columns: list[tuple[Array, DTypeLike]] = [
        (np.array([len(batch.tokens), batch.lanes, batch.future]), "<u4"),
        (batch.lengths, "<u4"),
        (batch.tokens[batch.within_programs], "<i4"),
        (batch.executors, "<u2"),
        (batch.turns, "<i8"),
        (batch.seeds, "<i8"),
        (batch.worlds, batch.schema.dtype.newbyteorder("<")),
    ]
    payload = b"".join(array.astype(dtype, copy=False).tobytes() for array, dtype in columns)
    return HEADER.pack(MAGIC, VERSION, Kind.BATCH, serial, len(payload)) + payload


def renumber_frame(frame: bytes, serial: int) -> bytes:
    magic, version, kind, _, size = HEADER.unpack_from(frame)
    return HEADER.pack(magic, version, kind, serial, size) + frame[HEADER.size :]


def decode_records(batch: Batch, payload: bytes | memoryview, logs_reads: bool) -> Records:
    """Validate sizes only. `find_defect` validates the contents, as for every runtime."""
    columns, cell_count = _ColumnReader(payload), batch.schema.cell_count
    dtype = batch.schema.dtype.newbyteorder("<")
    lengths = count_steps(batch)
    faults = columns.take("faults", "<i2", lengths.sum())
    if not logs_reads:
        history = columns.take(
            "states", dtype, count_history_rows(batch).sum() * cell_count, is_last=True
        )
        return build_records_from_history(batch, history.reshape(-1, cell_count), faults)
    states = columns.take("states", dtype, len(batch) * (1 + batch.future) * cell_count)
    counts = columns.take("counts", "<u4", len(faults))
    entry_count = _count_entries(counts, lengths)
    cells = columns.take("cells", "<i2", entry_count)
    values = columns.take("values", dtype, entry_count, is_last=True)
    states = states.reshape(len(batch), -1, cell_count)
    return build_records_from_log(batch, counts, faults, cells, values, states)


def _count_entries(counts: Array, lengths: Array) -> int:
    totals = np.concatenate([[0], counts.cumsum(dtype=np.int64)])
    if (longest := np.diff(totals[lengths.cumsum()], prepend=0).max()) > MAX_ENTRIES:
        raise ProtocolError(
            f"counted {longest:,} entries in one run; the limit is {MAX_ENTRIES:,}. If it logged "
            "fewer, a column before 'counts' has the wrong size"
        )
    return int(totals[-1])


class _ColumnReader:
    def __init__(self, payload: bytes | memoryview) -> None:
        self._remaining = memoryview(payload)

    def take(self, name: str, dtype: DTypeLike, count: int, *, is_last: bool = False) -> Array:
        size = int(count) * np.dtype(dtype).itemsize
        available = len(self._remaining)
        if available < size or (is_last and available > size):
            raise ProtocolError(
                f"sent records of the wrong size: the column {name!r} takes {size:,} bytes, and "
                f"{available:,} were left for it"
            )
        column, self._remaining = self._remaining[:size], self._remaining[size:]
        return np.frombuffer(column, dtype)
