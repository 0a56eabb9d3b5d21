"""A turn for all lanes at once. Turns are not logged."""

from magicka_runtime.arrays import Array
from magicka_runtime.vm.loom.optimized.rows import (
    BELIEF,
    CHARGE,
    FUSE,
    HEAT,
    LIFE,
    LIGHT,
    MOON,
    ROT,
    SHADOW,
    STONE,
    WATER,
    WIND,
    clamp,
)
from magicka_runtime.vm.loom.schema import FULL, SITES
from magicka_runtime.vm.simd.lanes import Lanes, greater, lesser, load, store, where


def pass_turn(state: Array) -> None:
    for site in range(SITES):
        onward = site + 1 if site + 1 < SITES else 0
        warmth = load(state, HEAT + site) - load(state, HEAT + onward)
        _move(state, HEAT + site, HEAT + onward, warmth * load(state, WIND + site) >> 8)
        _move(
            state, WATER + site, WATER + onward, _compute_slope(state, STONE + site, STONE + onward)
        )
        _add(state, WIND + site, _compute_slope(state, HEAT + site, WATER + site))
        _add(state, LIGHT + site, _compute_slope(state, MOON, SHADOW + site))
        _add(state, SHADOW + onward, _compute_slope(state, STONE + site, LIGHT + site))
        for row, first, second, rival in (LIFE, WATER, LIGHT, ROT), (ROT, LIFE, SHADOW, HEAT):
            supply = lesser(load(state, first + site), load(state, second + site))
            _add(state, row + site, supply - (load(state, rival + site) >> 1) >> 2)
        fuse, charge = load(state, FUSE + site), load(state, CHARGE + site)
        _move(state, STONE + site, HEAT + site, where(fuse == 1, charge, 0))
        store(state, CHARGE + site, where(fuse == 1, 0, charge))
        store(state, FUSE + site, greater(fuse - 1, 0))
        store(state, BELIEF + site, load(state, BELIEF + site) + load(state, LIFE + site) >> 1)
    store(state, MOON, FULL - load(state, MOON))


def _compute_slope(state: Array, high: int, low: int) -> Lanes:
    return load(state, high) - load(state, low) >> 2


def _add(state: Array, cell: int, amount: Lanes) -> None:
    store(state, cell, clamp(load(state, cell) + amount))


def _move(state: Array, source: int, sink: int, amount: Lanes) -> None:
    _add(state, source, 0 - amount)
    _add(state, sink, amount)
