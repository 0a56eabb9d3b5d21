"""The search's corpus: for each feature, the play that scored best on it."""

import random
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.search.guided import feature_table as columns
from pytest_magicka.search.guided.feature_table import MAX_FEATURES, SOLVED, Kind
from pytest_magicka.search.guided.feedback import Feedback, add_features
from pytest_magicka.search.guided.inputs import Input, Operands, Strategy

_MIN_GAIN = 0.02  # of a float's score, that counts as progress


class Selection(NamedTuple):
    input: Input
    kind: Kind
    operands: Operands
    attempt: int  # the selections of its feature since that last made progress


class Archive:
    def __init__(self, strategy: Strategy, max_steps: int, *, has_score_limit: bool) -> None:
        # The share of the selections for each Kind, in its order.
        self._kind_weights = np.array([0.75, 1.5, 1, 1.5, 1 if has_score_limit else 0.25])
        self._strategy, self._max_steps = strategy, max_steps
        self._table = columns.create_table()
        self._inputs: dict[int, Input] = {}  # by row
        self._selection_counts = np.zeros(MAX_FEATURES)  # since the row last made progress
        self._progress_counts = np.zeros(MAX_FEATURES)
        self._progress_scores = np.full(MAX_FEATURES, -np.inf)
        self._discovery_times = np.zeros(MAX_FEATURES)

    @property
    def feature_count(self) -> int:
        return len(self._inputs)

    def add_feedback(self, feedback: Feedback, time: float) -> None:
        """`time` is the work done so far."""
        add_features(self._table, feedback, self._strategy)
        rows = columns.get_used_rows(self._table)
        improved = np.flatnonzero(rows[:, columns.POSITION] >= 0)
        positions = rows[improved, columns.POSITION].astype(np.int64).tolist()
        inputs = {position: feedback.get_input(position) for position in dict.fromkeys(positions)}
        self._inputs.update(zip(improved.tolist(), map(inputs.__getitem__, positions), strict=True))
        rows[improved, columns.POSITION] = -1
        scores, previous = rows[improved, columns.SCORE], self._progress_scores[improved]
        min_gains = np.minimum(_MIN_GAIN * abs(scores), 1)
        advanced = improved[(scores > previous) & (scores >= previous + min_gains)]
        self._progress_scores[advanced] = rows[advanced, columns.SCORE]
        self._progress_counts[advanced] += 1
        self._selection_counts[advanced] = 0
        self._discovery_times[advanced] = time

    def _compute_weights(self) -> Array:
        """A feature that was found late is rare, and one that was often selected is exhausted.

        A distance that has often shrunk has a gradient, whereas many others cannot reach 0.
        """
        rows = columns.get_used_rows(self._table)
        kinds, scores = rows[:, columns.KIND].astype(np.int64), rows[:, columns.SCORE]
        is_distance = (kinds == Kind.DISTANCE) | (kinds == Kind.INVARIANT)
        is_open = np.isfinite(scores) & ~(is_distance & (scores == SOLVED))
        weights = is_open * np.sqrt(self._discovery_times[: len(rows)])
        weights /= (1 + self._selection_counts[: len(rows)]) ** 2
        weights *= np.where(is_distance, self._progress_counts[: len(rows)].clip(max=8), 1) ** 2
        # Equal operands leave no gradient, and most counts that are 0 cannot be lower.
        is_stuck = (kinds == Kind.DISTANCE) & (scores == 0)
        weights *= np.where(is_stuck, np.where(rows[:, columns.RIGHT] == 0, 0.02, 0.5), 1)
        weights *= (1 - 0.9 * (rows[:, columns.COST] / self._max_steps).clip(max=1)) ** 2
        totals = np.bincount(kinds, weights, len(Kind))
        shares: Array = weights * (self._kind_weights / np.where(totals, totals, 1))[kinds]
        return shares

    def iterate_selections(self, generator: random.Random) -> Iterator[Selection]:
        """Yield without end, unless the archive is empty."""
        cumulative, rows = np.cumsum(self._compute_weights()), columns.get_used_rows(self._table)
        while cumulative[-1] > 0:
            row = int(cumulative.searchsorted(generator.random() * cumulative[-1], "right"))
            attempt = int(self._selection_counts[row])
            self._selection_counts[row] += 1
            kind, left, right = rows[row, columns.KIND :].tolist()
            yield Selection(self._inputs[row], Kind(int(kind)), Operands(left, right), attempt)

    def draw_input(self, generator: random.Random) -> Input:
        row_count = len(columns.get_used_rows(self._table))
        while (row := generator.randrange(row_count)) not in self._inputs:
            pass
        return self._inputs[row]

    def list_inputs(self) -> list[Input]:
        """Return each play once, the most recently discovered first."""
        rows = sorted(self._inputs, key=lambda row: (-self._discovery_times[row], row))
        return list(dict.fromkeys(map(self._inputs.__getitem__, rows)))
