"""The Loom's cells in lanes. Each lane has its own target, so a row is accessed by selection."""

from magicka_runtime.arrays import Array
from magicka_runtime.vm.loom.schema import FULL, SITES, schema
from magicka_runtime.vm.simd.lanes import Lanes, greater, lesser, load, store, where
from magicka_runtime.vm.simd.log import Buffers, log_entry

HEAT, WATER, WIND, STONE, LIGHT, SHADOW, LIFE, ROT = range(0, 8 * SITES, SITES)
WARD, BELIEF, TARGET, HAND, GAIN, INVERTED, SPREADING, MOON, FUSE, CHARGE = list(
    schema.offsets.values()
)[8:]


def clamp(value: Lanes) -> Lanes:
    return lesser(greater(value, 0), FULL)


def advance_sites(sites: Lanes) -> Lanes:
    return where(sites == SITES - 1, 0, sites + 1)


def gather(state: Array, row: int, sites: Lanes) -> Lanes:
    values = load(state, row)
    for site in range(1, SITES):
        values = where(sites == site, load(state, row + site), values)
    return values


def read_row(buffers: Buffers, entry: int, row: int, sites: Lanes) -> Lanes:
    values = gather(buffers[0], row, sites)
    log_entry(buffers, entry, sites + row, values)
    return values


def write_row(buffers: Buffers, entry: int, row: int, sites: Lanes, values: Lanes) -> None:
    for site in range(SITES):
        store(buffers[0], row + site, where(sites == site, values, load(buffers[0], row + site)))
    log_entry(buffers, entry, -1 - row - sites, values)


def add_to_row(buffers: Buffers, entry: int, row: int, sites: Lanes, amount: Lanes) -> None:
    """Log two entries."""
    write_row(buffers, entry + 1, row, sites, clamp(read_row(buffers, entry, row, sites) + amount))
