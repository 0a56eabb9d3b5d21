"""For each feature, the best score that any move reached, as arrays that kernels update."""

from enum import IntEnum
from typing import Any

import numpy as np

from magicka_runtime.arrays import Array

type Table = tuple[Array, Array]  # the row of each hashed key, and the rows

MAX_FEATURES = 1 << 16
SOLVED = 1.0  # the score of a distance whose outcome was seen; open distances are at most 0
# The columns. POSITION is that of the move which improved the row in this batch, or -1.
SCORE, COST, POSITION, KIND, LEFT, RIGHT = range(6)
_SLOT_BITS = 20  # two features that share a slot compete, which only weakens the guidance
_ROW_COUNT = 1 << _SLOT_BITS  # the index of the slot that holds it
_MAX_ADJACENT = 6  # rows of one key
_SHORTER = 0.8  # the share of its cost under which a play with an equal score replaces another


class Kind(IntEnum):
    COVERAGE = 0
    DISTANCE = 1
    NOVELTY = 2
    INVARIANT = 3
    OBJECTIVE = 4


def create_table() -> Table:
    slots = np.zeros(_ROW_COUNT + 1, np.int32)
    slots[_ROW_COUNT] = _MAX_ADJACENT  # the first rows absorb the features of a full table
    rows = np.zeros((MAX_FEATURES, 6))
    rows[:_MAX_ADJACENT, SCORE], rows[:_MAX_ADJACENT, POSITION] = np.inf, -1
    return slots, rows


def get_used_rows(table: Table) -> Array:
    slots, rows = table
    return rows[: slots[_ROW_COUNT]]


def combine_keys(key: Any, part: Any) -> Any:
    """Both are integers below 2**31, so no product overflows."""
    return (key * 1_000_003 + part * 40_503 + 1) % 2_147_483_647


def find_rows(table: Table, kind: int, key: Any, row_count: int) -> Any:
    """Return the first of the `row_count` adjacent rows of `key`, allocating them if it is new."""
    slots, rows = table
    slot = ((key * 8 + kind) * 20_177_837 >> 11) & (_ROW_COUNT - 1)
    first = np.int64(slots[slot])
    if first == 0 and slots[_ROW_COUNT] + 2 * _MAX_ADJACENT < len(rows):
        first = slots[slot] = slots[_ROW_COUNT]
        slots[_ROW_COUNT] += row_count
        for row in range(first, first + row_count):
            rows[row, SCORE], rows[row, POSITION], rows[row, KIND] = -np.inf, -1, kind
            rows[row, LEFT] = rows[row, RIGHT] = np.nan
    return first


def offer_score(table: Table, row: Any, score: Any, position: Any, cost: Any) -> bool:
    """Keep `score` if it is higher, or equal and far cheaper. NaN is never kept."""
    rows = table[1]
    best = rows[row, SCORE]
    if score > best or (score == best and cost < _SHORTER * rows[row, COST]):
        rows[row, SCORE], rows[row, COST], rows[row, POSITION] = score, cost, position
        return True
    return False
