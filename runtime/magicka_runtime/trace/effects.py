"""The effects of a cast: directions of change, and differences between executors and futures."""

import math

import numpy as np

from magicka_runtime.arrays import (
    GOLDEN_GAMMA,
    Array,
    is_materially_different,
    mix_bits,
    tile_table,
)
from magicka_runtime.compiling import kernel
from magicka_runtime.world.schema import Schema


def find_material_differences(schema: Schema, first: Array, second: Array) -> Array:
    """Return which cells differ materially. The last axis is a prefix of the schema's cells."""
    first, second = np.broadcast_arrays(first, second)
    differences = np.empty(first.shape, bool)
    if differences.size:
        grains = tile_table(schema.grain[: first.shape[-1]])
        _mark_differences(first.ravel(), second.ravel(), grains, differences.reshape(-1))
    return differences


@kernel
def _mark_differences(first: Array, second: Array, grains: Array, differences: Array) -> None:
    for start in range(0, len(differences), len(grains)):
        left, right, marks = first[start:], second[start:], differences[start : start + len(grains)]
        for index in range(len(marks)):
            marks[index] = is_materially_different(left[index], right[index], grains[index])


def compute_directions(schema: Schema, before: Array, after: Array) -> Array:
    """Return int8 [run, domain cell]: the sign of each material change, or 0.

    This is the behaviour fingerprint. Any change to an enum or a boolean is 1.
    """
    width = schema.domain_cell_count
    changed = find_material_differences(schema, before, after)[:, :width]
    decreased = ((after < before) & schema.ordered)[:, :width] & changed
    signs: Array = changed.view(np.int8) - 2 * decreased.view(np.int8)
    return signs


def compute_divergence(schema: Schema, changed: Array, after: Array) -> Array:
    """Return [case, executor pair]: the fraction of changed domain cells that differ materially.

    A cell counts if either executor changes it. `changed` and `after` are [case, executor, cell].
    """
    shares = np.empty((len(after), math.comb(after.shape[1], 2)))
    _compare_executors(
        np.ascontiguousarray(changed), np.ascontiguousarray(after), schema.grain, shares
    )
    return shares


@kernel
def _compare_executors(changed: Array, after: Array, grain: Array, shares: Array) -> None:
    for case in range(len(after)):
        pair = 0
        for a in range(after.shape[1]):
            for b in range(a + 1, after.shape[1]):
                changed_count = diverged_count = np.int16(0)
                for cell in range(changed.shape[2]):
                    is_changed = changed[case, a, cell] | changed[case, b, cell]
                    has_diverged = is_materially_different(
                        after[case, a, cell], after[case, b, cell], grain[cell]
                    )
                    changed_count = np.int16(changed_count + is_changed)
                    diverged_count = np.int16(diverged_count + (is_changed & has_diverged))
                shares[case, pair] = diverged_count / changed_count if changed_count else 0
                pair += 1


def find_first_differing_turns(schema: Schema, states: Array, others: Array) -> Array:
    """Return int8 [run, cell]: the first turn with a material difference (0: the cast), or -1."""
    first = np.full((len(states), schema.cell_count), -1, np.int8)
    _mark_first_turns(find_material_differences(schema, states, others), first)
    return first


@kernel
def _mark_first_turns(differences: Array, first: Array) -> None:
    for run in range(len(differences)):
        for turn in range(differences.shape[1] - 1, -1, -1):
            for cell in range(differences.shape[2]):
                first[run, cell] = (
                    np.int8(turn) if differences[run, turn, cell] else first[run, cell]
                )


def hash_rows(rows: Array) -> Array:
    """Return a 64-bit hash of each row, for counting distinct rows. The hashes are never stored."""
    data = np.ascontiguousarray(rows).reshape(len(rows), -1).view(np.uint8)
    padded = np.zeros((len(rows), -(-data.shape[1] // 8) * 8), np.uint8)
    padded[:, : data.shape[1]] = data
    words = padded.view(np.uint64)
    positions = np.arange(1, words.shape[1] + 1, dtype=np.uint64) * GOLDEN_GAMMA
    hashes: Array = mix_bits(words + positions).sum(axis=1)
    return hashes
