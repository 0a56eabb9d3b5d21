"""A step for all lanes at once, without branches on lane values."""

import numpy as np

from magicka_runtime import MALFORMED
from magicka_runtime.arrays import Array
from magicka_runtime.vm.loom.optimized.rows import (
    BELIEF,
    CHARGE,
    FUSE,
    GAIN,
    HAND,
    INVERTED,
    LIFE,
    MOON,
    SPREADING,
    TARGET,
    WARD,
    WIND,
    add_to_row,
    advance_sites,
    clamp,
    gather,
    read_row,
    write_row,
)
from magicka_runtime.vm.loom.optimized.turn import pass_turn
from magicka_runtime.vm.loom.schema import (
    FULL,
    HALF,
    MAX_GAIN,
    NORMAL_GAIN,
    PRODUCTS,
    SITES,
    Caster,
    Fault,
    schema,
)
from magicka_runtime.vm.simd.lanes import Lanes, lesser, load, where
from magicka_runtime.vm.simd.log import Buffers, log_entry, read_cell, write_cell

__all__ = ["STEP_ENTRIES", "cast_step", "pass_turn"]

DRAW, POUR, PUSH, REACT, AIM, SEEK, HUNT, INVERT, AMPLIFY, SPREAD, WHEN, BIND, DELAY = range(13)
STEP_ENTRIES = np.array([21, 21, 21, 23, 1, 11, 13, 2, 4, 2, 7, 5, 6])  # by rune
OPERAND_SIZES = schema.operand_sizes[:, 0].copy()
PRODUCT_ROWS = np.array(PRODUCTS) * SITES
ADEPT, SEER, WANDERER, WARDEN = map(int, Caster)
FIZZLE, SPILL = (1 + fault for fault in Fault)
SCALE_BITS = 7


def cast_step(buffers: Buffers, entry: int, casters: Lanes, token: Array) -> tuple[int, Lanes]:
    """Cast `token`, and return the next free log entry and each lane's fault code."""
    rune, operand, zeros = token[0], token[1], casters * 0
    if not (0 <= rune < len(STEP_ENTRIES) and 0 <= operand < OPERAND_SIZES[rune]):
        return entry, zeros + MALFORMED
    fault = zeros
    if rune <= REACT:
        fault = _cast_primitive(buffers, entry, casters, rune, operand)
    elif rune == AIM:
        write_cell(buffers, entry, TARGET, zeros + operand)
    elif rune <= HUNT:
        fault = _select_site(buffers, entry, operand * SITES if rune == SEEK else BELIEF)
    elif rune == AMPLIFY:
        gain = lesser(read_cell(buffers, entry, GAIN) + NORMAL_GAIN, MAX_GAIN)
        write_cell(buffers, entry + 1, GAIN, gain)
        write_cell(buffers, entry + 3, HAND, read_cell(buffers, entry + 2, HAND) * 3 >> 2)
    elif rune <= SPREAD:
        flag = INVERTED if rune == INVERT else SPREADING
        write_cell(buffers, entry + 1, flag, 1 - read_cell(buffers, entry, flag))
    elif rune == WHEN:
        _test_condition(buffers, entry, operand)
    else:
        sites = read_cell(buffers, entry, TARGET)
        stored = _halve_hand(buffers, entry + 1) * (2 if rune == BIND else 1)
        add_to_row(buffers, entry + 3, WARD if rune == BIND else CHARGE, sites, stored)
        if rune == DELAY:
            write_row(buffers, entry + 5, FUSE, sites, zeros + 1 + operand)
    return entry + STEP_ENTRIES[rune], fault


def _cast_primitive(buffers: Buffers, entry: int, casters: Lanes, rune: int, essence: int) -> Lanes:
    row, opposite = essence * SITES, (essence ^ 1) * SITES
    sites = struck_sites = read_cell(buffers, entry, TARGET)
    if rune == DRAW:
        half = read_row(buffers, entry + 1, row, sites) >> 1
        entry, potential = entry + 3, half + (read_row(buffers, entry + 2, opposite, sites) >> 2)
    elif rune == POUR:
        entry, potential = entry + 3, _halve_hand(buffers, entry + 1)
    elif rune == PUSH:
        struck_sites = advance_sites(sites)
        room = FULL - read_row(buffers, entry + 1, opposite, struck_sites)
        entry, potential = entry + 3, lesser(read_row(buffers, entry + 2, row, sites), room)
    else:
        fuel = read_row(buffers, entry + 1, row, sites)
        entry, potential = entry + 3, lesser(fuel, read_row(buffers, entry + 2, opposite, sites))
    amount, fault = _exert(buffers, entry, casters, sites, potential)
    entry += 5
    if rune >= PUSH:
        consumed = 0 - amount if rune == PUSH else (0 - amount) >> 1
        add_to_row(buffers, entry, row, sites, consumed)
        entry += 2
        if rune == REACT:
            add_to_row(buffers, entry, opposite, sites, consumed)
            entry, row = entry + 2, PRODUCT_ROWS[essence]
    _strike(buffers, entry, casters, row, struck_sites, 0 - amount if rune == DRAW else amount)
    entry += 6
    if rune == DRAW:
        entry, fault = entry + 2, _fill_hand(buffers, entry, amount, fault)
    elif rune == POUR:
        add_to_row(buffers, entry, opposite, sites, (0 - amount) >> 1)
        entry += 2
    released = read_row(buffers, entry, WARD, sites) >> 1
    write_row(buffers, entry + 1, WARD, sites, released)
    fault = _fill_hand(buffers, entry + 2, released, fault)
    write_cell(buffers, entry + 4, TARGET, where(casters == WANDERER, advance_sites(sites), sites))
    return fault


def _exert(
    buffers: Buffers, entry: int, casters: Lanes, sites: Lanes, potential: Lanes
) -> tuple[Lanes, Lanes]:
    cell, source = casters * 0 + MOON, load(buffers[0], MOON)
    for caster, row in (SEER, BELIEF), (WANDERER, WIND), (WARDEN, WARD):
        cell = where(casters == caster, sites + row, cell)
        source = where(casters == caster, gather(buffers[0], row, sites), source)
    log_entry(buffers, entry, cell, source)
    gain = read_cell(buffers, entry + 1, GAIN)
    write_cell(buffers, entry + 2, GAIN, gain * 0 + NORMAL_GAIN)
    amount = (potential * (source + HALF) >> SCALE_BITS) * gain >> 1
    return where(_take_inversion(buffers, entry + 3), 0 - amount, amount), (gain == 0) * -FIZZLE


def _take_inversion(buffers: Buffers, entry: int) -> Lanes:
    is_inverted = read_cell(buffers, entry, INVERTED)
    write_cell(buffers, entry + 1, INVERTED, is_inverted * 0)
    return is_inverted


def _strike(
    buffers: Buffers, entry: int, casters: Lanes, row: int, sites: Lanes, amount: Lanes
) -> None:
    is_spreading = read_cell(buffers, entry, SPREADING)
    write_cell(buffers, entry + 1, SPREADING, where(casters == ADEPT, is_spreading, 0))
    add_to_row(buffers, entry + 2, row, sites, amount)
    splash = where(is_spreading, amount, where(casters == WARDEN, amount >> 1, 0))
    add_to_row(buffers, entry + 4, row, advance_sites(sites), splash)


def _fill_hand(buffers: Buffers, entry: int, amount: Lanes, fault: Lanes) -> Lanes:
    total = read_cell(buffers, entry, HAND) + amount
    write_cell(buffers, entry + 1, HAND, clamp(total))
    return where(fault == 0, (total > FULL) * -SPILL, fault)


def _halve_hand(buffers: Buffers, entry: int) -> Lanes:
    held = read_cell(buffers, entry, HAND)
    write_cell(buffers, entry + 1, HAND, held >> 1)
    return held - (held >> 1)


def _select_site(buffers: Buffers, entry: int, row: int) -> Lanes:
    sign = 1 - _take_inversion(buffers, entry) * 2
    best = total = read_cell(buffers, entry + 2, row) * sign
    sites = fault = sign * 0
    for site in range(1, SITES):
        value = read_cell(buffers, entry + 2 + site, row + site) * sign
        sites, best = where(value > best, site, sites), where(value > best, value, best)
        total = total + value
    write_cell(buffers, entry + 8, TARGET, sites)
    fault = _fill_hand(buffers, entry + 9, (best * SITES - total) >> 3, fault)
    if row == BELIEF:
        write_row(buffers, entry + 12, BELIEF, sites, read_row(buffers, entry + 11, LIFE, sites))
    return fault


def _test_condition(buffers: Buffers, entry: int, essence: int) -> None:
    sites = read_cell(buffers, entry, TARGET)
    value = read_row(buffers, entry + 1, essence * SITES, sites)
    outweighs = value > read_row(buffers, entry + 2, (essence ^ 1) * SITES, sites)
    gain = lesser(read_cell(buffers, entry + 3, GAIN) * 2, MAX_GAIN)
    # A comparison gives -1, so the sum is 0 exactly where the two flags are equal.
    write_cell(
        buffers, entry + 6, GAIN, where(outweighs + _take_inversion(buffers, entry + 4), gain, 0)
    )
