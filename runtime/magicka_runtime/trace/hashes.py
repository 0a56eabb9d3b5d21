"""The three stored hashes of a case, as docs/reference/corpus-format.md defines them."""

import hashlib
from typing import NamedTuple

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records


class CaseHashes(NamedTuple):
    trace: str
    delta: str
    future: str


def compute_case_hashes(batch: Batch, records: Records) -> list[CaseHashes]:
    """Return the hashes of each program in `batch`, over all of its runs."""
    used, lanes = records.used, batch.lanes
    cells = _canonicalize(records.cells[used])
    values = _canonicalize(records.values[used])
    bounds = [0, *np.cumsum(records.step_ends[:, -1])[lanes - 1 :: lanes].tolist()]
    with np.errstate(invalid="ignore", over="ignore"):
        deltas = _canonicalize(records.after_cast - batch.worlds)
    futures = _canonicalize(records.states[:, 1:])
    hashes = []
    for program, length in enumerate(batch.lengths.tolist()):
        runs = slice(program * lanes, (program + 1) * lanes)
        entries = slice(bounds[program], bounds[program + 1])
        ends, faults = records.step_ends[runs, :length], records.faults[runs, :length]
        trace = _compute_digest(
            _canonicalize(ends), _canonicalize(faults), cells[entries], values[entries]
        )
        hashes.append(
            CaseHashes(trace, _compute_digest(deltas[runs]), _compute_digest(futures[runs]))
        )
    return hashes


def _canonicalize(array: Array) -> Array:
    """Return `array` little-endian and contiguous, with canonical NaNs and zeros."""
    if array.dtype.kind == "f":
        array = np.where(np.isnan(array), np.nan, array + 0.0)
    return np.ascontiguousarray(array, array.dtype.newbyteorder("<"))


def _compute_digest(*arrays: Array) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.ravel().data)
    return digest.hexdigest()[:16]
