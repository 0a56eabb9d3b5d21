"""Turn what a target observed into features. A *position* is the index of a move in its batch."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.comparisons import MARKER
from pytest_magicka.search.guided.feature_table import (
    LEFT,
    RIGHT,
    SCORE,
    SOLVED,
    Kind,
    Table,
    combine_keys,
    find_rows,
    offer_score,
)
from pytest_magicka.search.guided.inputs import Input, Strategy

KEY_STRIDE = 8  # between the keys of two parts of the state
IS_READ_BY_INVARIANT = 4  # a bit of such a key
UNKNOWN_RUNE = -2  # for a move with several tokens; a turn has -1
_EXACT_LIMIT = 8  # values up to this each have a bucket, and larger ones four to an octave
_COVERAGE, _DISTANCE, _NOVELTY, _INVARIANT, _OBJECTIVE = map(int, Kind)
_MAXIMUM_KEY, _EFFECT_KEY, _BUCKET_KEY = 0, 1 << 10, 1 << 20


@dataclass
class Feedback:
    costs: Array  # [position]: the steps of the play up to there; 0 if it must not be kept
    runes: Array  # [position]
    get_input: Callable[[int], Input]  # the play that ends at a position
    max_short_cost: int = 0  # if the start can be tuned, short plays climb each distance too
    # Each trace is in the format of trace/comparisons.py, with the position for each marker.
    traces: Sequence[tuple[Array, Array]] = ()
    invariant_trace: Array = field(default_factory=partial(np.empty, (0, 3)))  # marks positions
    # Rows of a position and a key, for the branches that are new.
    branches: Array = field(default_factory=partial(np.empty, (0, 2)))
    # Rows of a position, the key of a part of the state, and its old and new value.
    changes: Array = field(default_factory=partial(np.empty, (0, 4)))
    # [position, invariant]: at most 0, or NaN if it is unknown.
    margins: Array = field(default_factory=partial(np.empty, (0, 0)))
    # Rows of a position, the index of an objective, and its score.
    scores: Array = field(default_factory=partial(np.empty, (0, 3)))
    blocked_runes: Sequence[tuple[str, Collection[int]]] = ()  # the last runes of a failure's play


def add_features(table: Table, feedback: Feedback, strategy: Strategy) -> None:
    costs, runes, short_cost = feedback.costs, feedback.runes, feedback.max_short_cost
    if strategy.coverage or strategy.distance:
        for trace, positions in feedback.traces:
            switches = strategy.coverage, strategy.distance
            _add_comparisons(table, trace, positions, costs, _DISTANCE, short_cost, *switches)
    if strategy.distance and len(feedback.invariant_trace):
        trace, positions = feedback.invariant_trace, np.arange(len(costs))
        _add_comparisons(table, trace, positions, costs, _INVARIANT, short_cost, False, True)
    switches = strategy.coverage, strategy.novelty
    margins = feedback.margins if strategy.distance and len(feedback.margins) else np.empty((0, 0))
    _add_changes(table, feedback.changes, costs, runes, margins, *switches)
    branches = feedback.branches[: len(feedback.branches) * strategy.coverage]
    _add_events(table, branches, feedback.scores, costs, runes)


@kernel
def _add_comparisons(
    table: Table,
    trace: Array,
    positions: Array,
    costs: Array,
    kind: int,
    short_cost: int,
    has_coverage: bool,
    has_distance: bool,
) -> None:
    """Coverage is the pairs of consecutive outcomes. Distance is to each of three outcomes."""
    position = cost = previous = np.int64(0)
    for entry in range(len(trace)):
        site, left, right = np.int64(trace[entry, 0]), trace[entry, 1], trace[entry, 2]
        if site == MARKER:
            position, previous = positions[np.int64(left)], np.int64(0)
            cost = costs[position]
        elif cost:
            gap = np.float64(left) - np.float64(right)
            outcome = 3 * site + (gap > 0) + (gap >= 0)
            if has_coverage:
                row = find_rows(table, _COVERAGE, (outcome * 31 + previous) & 0x7FFFFFFF, 1)
                offer_score(table, row, 0, position, cost)
                previous = outcome
            if has_distance:
                row, rows = find_rows(table, kind, site, 6), table[1]
                offer = position, cost, cost <= short_cost, left, right
                _offer_distance(table, row, SOLVED if gap > 0 else gap, offer)
                _offer_distance(table, row + 2, SOLVED if gap < 0 else -gap, offer)
                if gap == 0 or gap != np.rint(gap):  # floats are equal only by construction
                    _offer_distance(table, row + 4, SOLVED, offer)
                elif rows[row, SCORE] == SOLVED and rows[row + 2, SCORE] == SOLVED:
                    _offer_distance(table, row + 4, -abs(gap), offer)


def _offer_distance(table: Table, row: Any, score: Any, offer: Any) -> None:
    """The second row holds the best short play, since only there is a change of the start cheap."""
    rows = table[1]
    if rows[row, SCORE] != SOLVED:
        position, cost, is_short, left, right = offer
        for index in range(row, row + 1 + (is_short or score == SOLVED)):
            if offer_score(table, index, score, position, cost):
                rows[index, LEFT], rows[index, RIGHT] = left, right


def _find_bucket(value: Any) -> Any:
    size = abs(value)
    level = size if size <= _EXACT_LIMIT else _EXACT_LIMIT + 4 * math.log2(size / _EXACT_LIMIT)
    return 2 * np.int64(level + 0.5) + (value < 0)


@kernel
def _add_changes(
    table: Table,
    changes: Array,
    costs: Array,
    runes: Array,
    margins: Array,
    has_coverage: bool,
    has_novelty: bool,
) -> None:
    """A margin is climbed for each new value apart, since doing nothing often has the best one."""
    for entry in range(len(changes)):
        position, key = np.int64(changes[entry, 0]), np.int64(changes[entry, 1])
        old, new, cost = changes[entry, 2], changes[entry, 3], costs[position]
        if not (cost and math.isfinite(new)):
            continue
        bucket = combine_keys(key, _BUCKET_KEY + _find_bucket(new))
        if has_coverage and runes[position] != UNKNOWN_RUNE:
            effect = combine_keys(key, _EFFECT_KEY + 2 * runes[position] + (new > old))
            offer_score(table, find_rows(table, _COVERAGE, effect, 1), 0, position, cost)
        if has_novelty:
            offer_score(table, find_rows(table, _NOVELTY, bucket, 1), 0, position, cost)
            row = find_rows(table, _NOVELTY, combine_keys(key, _MAXIMUM_KEY), 2)
            offer_score(table, row, new, position, cost)
            offer_score(table, row + 1, -new, position, cost)
        for invariant in range(margins.shape[1] if key & IS_READ_BY_INVARIANT else 0):
            margin = margins[position, invariant]
            if margin <= 0:
                row = find_rows(table, _INVARIANT, combine_keys(bucket, invariant), 1)
                offer_score(table, row, margin, position, cost)


@kernel
def _add_events(table: Table, branches: Array, scores: Array, costs: Array, runes: Array) -> None:
    for entry in range(len(branches)):
        position, key = np.int64(branches[entry, 0]), np.int64(branches[entry, 1])
        if position < len(costs) and costs[position]:
            offer_score(table, find_rows(table, _COVERAGE, key, 1), 0, position, costs[position])
    for entry in range(len(scores)):
        position, objective = np.int64(scores[entry, 0]), np.int64(scores[entry, 1])
        # The best play is kept overall, and for each rune that can end it.
        for rune in UNKNOWN_RUNE - 1, runes[position]:
            if costs[position]:
                row = find_rows(table, _OBJECTIVE, combine_keys(objective, rune + 3), 1)
                offer_score(table, row, scores[entry, 2], position, costs[position])
