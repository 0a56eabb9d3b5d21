"""A step and a turn for all lanes at once, without branches on lane values."""

import numpy as np

from magicka_runtime import MALFORMED
from magicka_runtime.arrays import Array
from magicka_runtime.vm.optimized import table
from magicka_runtime.vm.optimized.table import (
    AETHER,
    BELIEF,
    CHARGE,
    FOCUS,
    FUSE,
    HEAT,
    LIFE,
    LIGHT,
    MATTER,
    MIND,
    MOTION,
    SCAR,
    TABLE,
    TIDE,
    WATER,
)
from magicka_runtime.vm.schema import FULL, HALF, INBORN, SITES, Caster, Fault
from magicka_runtime.vm.simd.lanes import (
    Lanes,
    greater,
    lesser,
    load,
    product_shifted,
    store,
    where,
)
from magicka_runtime.vm.simd.log import Buffers, read_by_caster, read_cell, write_cell

STEP_ENTRIES = np.full(len(TABLE), 12)  # at most
SCALE_BITS = 7
SCHOLAR, SHAMAN, GOLEM, TRICKSTER = map(int, Caster)
DRAINED, OVERFLOW, NO_DISTANCE = (1 + fault for fault in Fault)


def cast_step(buffers: Buffers, entry: int, casters: Lanes, token: Array) -> tuple[int, Lanes]:
    """Cast `token`, and return the next free log entry and each lane's fault code."""
    rune, here, there, zeros = token[0], token[1], token[2], casters * 0
    if not (0 <= rune < len(TABLE) and 0 <= here < SITES and 0 <= there < SITES):
        return entry, zeros + MALFORMED
    if rune == table.POUR and here == there:
        return entry, zeros + NO_DISTANCE
    row, gap = TABLE[rune], there - here
    a = read_cell(buffers, entry, row[2] + here + gap * row[3])
    b = read_cell(buffers, entry + 1, row[4] + here + gap * row[5])
    c = read_cell(buffers, entry + 2, row[6] + here + gap * row[7])
    strength = _compute_strength(buffers, entry + 3, casters, here, there)
    amount = product_shifted(_apply_law(row[0], a, b, c) + row[1], strength, SCALE_BITS)
    near, far = amount * row[9], amount * row[11]
    near, far = where(casters == SHAMAN, near >> 2, near), where(casters == GOLEM, far >> 2, far)
    fault = _change(buffers, entry + 5, row[8] + here, near, zeros)
    fault = _change(buffers, entry + 7, row[10] + there, far, fault)
    entry += 9
    if rune == table.STORM or rune == table.BIND:
        store_cell = SCAR if rune == table.STORM else CHARGE
        entry, fault = entry + 2, _change(buffers, entry, store_cell + there, amount, fault)
    if rune == table.BIND:
        entry = write_cell(buffers, entry, FUSE + there, zeros + abs(gap))
    if rune == table.SCRY:
        entry = write_cell(buffers, entry, BELIEF + there, a)
    if rune == table.SCRY or rune == table.STILL:
        focus = read_cell(buffers, entry, FOCUS) + (FULL if rune == table.STILL else 0)
        entry = write_cell(buffers, entry + 1, FOCUS, focus >> 1)
    return entry, fault


def _compute_distance(a: Lanes, b: Lanes) -> Lanes:
    return greater(a - b, b - a)


def _apply_law(law: int, a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    if law == table.LESSER_LESS:
        return lesser(a, b) - c
    if law == table.GULF_LESS:
        return _compute_distance(a, b) - c
    if law == table.GREATER_LESS:
        return greater(a, b) - c
    if law == table.SUM_LESS:
        return a + b - c
    if law == table.SLOPE_PLUS:
        return a - b + c
    if law == table.EXCESS_PLUS:
        return greater(a - b, 0) + c
    if law == table.PRODUCT_PLUS:
        return (a * b >> SCALE_BITS) + c
    if law == table.LACK_PLUS:
        return (a * (FULL - b) >> SCALE_BITS) + c
    if law == table.LESS_LESSER:
        return a - lesser(b, c)
    if law == table.LESS_GREATER:
        return a - greater(b, c)
    if law == table.LESS_GULF:
        return a - _compute_distance(b, c)
    return b + c - _compute_distance(a, HALF)


def _compute_strength(buffers: Buffers, entry: int, casters: Lanes, here: int, there: int) -> Lanes:
    first = read_by_caster(
        buffers, entry, casters, (BELIEF + here, TIDE + here, SCAR + here, BELIEF + here)
    )
    second = read_by_caster(
        buffers, entry + 1, casters, (FOCUS, BELIEF + there, TIDE + there, TIDE + here)
    )
    return where(casters == TRICKSTER, (first - second) * 2, (first + second >> 1) + INBORN)


def _clamp(value: Lanes) -> Lanes:
    return lesser(greater(value, 0), FULL)


def _change(buffers: Buffers, entry: int, cell: int, amount: Lanes, fault: Lanes) -> Lanes:
    value = read_cell(buffers, entry, cell) + amount
    write_cell(buffers, entry + 1, cell, _clamp(value))
    return where(fault == 0, (value < 0) * -DRAINED + (value > FULL) * -OVERFLOW, fault)


def _add(state: Array, cell: int, amount: Lanes) -> None:
    store(state, cell, _clamp(load(state, cell) + amount))


def _compute_slope(state: Array, high: int, low: int) -> Lanes:
    return load(state, high) - load(state, low) >> 2


def pass_turn(state: Array) -> None:
    for site in range(SITES):
        next_site = site + 1 if site + 1 < SITES else 0
        for carried, ground in (HEAT, HEAT), (WATER, MATTER):
            flow = _compute_slope(state, ground + site, ground + next_site)
            _add(state, carried + site, 0 - flow)
            _add(state, carried + next_site, flow)
        _add(state, LIFE + site, _compute_slope(state, LIGHT + site, MOTION + site))
        _add(state, MOTION + next_site, _compute_slope(state, HEAT + site, WATER + site))
        _add(state, LIGHT + next_site, _compute_slope(state, AETHER + site, MIND + site))
        fuse, charge = load(state, FUSE + site), load(state, CHARGE + site)
        burst = where(fuse == 1, charge >> 1, 0)
        _add(state, MATTER + site, 0 - burst)
        _add(state, AETHER + site, burst)
        store(state, CHARGE + site, where(fuse == 1, 0, charge))
        store(state, FUSE + site, greater(fuse - 1, 0))
        store(state, BELIEF + site, load(state, BELIEF + site) + load(state, AETHER + site) >> 1)
        store(state, SCAR + site, load(state, SCAR + site) >> 1)
        store(state, TIDE + site, FULL - load(state, TIDE + site))
