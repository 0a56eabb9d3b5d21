"""Read and write a cell in all lanes, and log it.

Every lane logs the same number of entries in a step, so the logs of a case stay aligned.
"""

from magicka_runtime.arrays import Array
from magicka_runtime.vm.simd.lanes import Lanes, load, store, where

Buffers = tuple[Array, Array, Array]  # the state [cell, lane]; log cells and values [entry, lane]


def log_entry(buffers: Buffers, entry: int, code: Lanes, value: Lanes) -> None:
    store(buffers[1], entry, code)
    store(buffers[2], entry, value)


def read_cell(buffers: Buffers, entry: int, cell: int) -> Lanes:
    value = load(buffers[0], cell)
    log_entry(buffers, entry, cell, value)
    return value


def write_cell(buffers: Buffers, entry: int, cell: int, value: Lanes) -> int:
    """Return the next entry."""
    store(buffers[0], cell, value)
    log_entry(buffers, entry, -1 - cell, value)
    return entry + 1


def read_by_caster(buffers: Buffers, entry: int, casters: Lanes, cells: tuple[int, ...]) -> Lanes:
    cell, value = casters * 0, casters * 0
    for caster in range(len(cells)):
        cell = where(casters == caster, cells[caster], cell)
        value = where(casters == caster, load(buffers[0], cells[caster]), value)
    log_entry(buffers, entry, cell, value)
    return value
