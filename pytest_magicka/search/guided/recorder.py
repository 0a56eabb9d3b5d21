"""Collect the feedback that Python code gives: comparisons, branches, margins and scores."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from magicka_runtime import Play, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.dependencies import collect_dependencies, iterate_code_objects
from magicka_runtime.trace.comparisons import ENTRY_WIDTH, MARKER
from pytest_magicka.failures.model import store_case
from pytest_magicka.failures.properties import BestScore, Observer, PropertyChecker
from pytest_magicka.search.guided.feedback import Feedback

NUMBER_TYPES = frozenset({int, float, np.float32, np.float64, np.int16, np.int32, np.int64})
SIZED_TYPES = frozenset({list, tuple, dict, set, frozenset, deque})
_MAX_NUMBERS = 3 << 20  # so that an endless loop cannot fill the memory
_MAX_OPERAND = 1e30


class Recorder(Observer):
    """Instrumented code calls the `record_` methods, which return their value."""

    def __init__(self, universe: Universe) -> None:
        self._invariants = [invariant.gate for invariant in universe.invariants]
        self._objectives = [objective.gate for objective in universe.objectives]
        self.predicate_names = _collect_names([item.predicate for item in universe.invariants])
        self._left_operands: dict[int, Any] = {}
        self._output: list[float] | None = None
        self.position = 0
        self.last_gain: float | None = None  # the last score, or distance in an invariant
        self._clear()

    def _clear(self) -> None:
        # Flat lists, which convert to arrays faster than lists of rows.
        self._trace: list[float] = []
        self._invariant_trace: list[float] = []
        self._branches: list[float] = []
        self._margins: list[float] = []
        self._scores: list[float] = []

    def record_left[T](self, site: int, value: T) -> T:
        self._left_operands[site] = value if type(value) in NUMBER_TYPES else None
        return value

    def record_right(self, site: int, value: Any) -> Any:
        if (output := self._output) is not None and type(value) in NUMBER_TYPES:
            left = self._left_operands[site]
            if left is not None and len(output) < _MAX_NUMBERS:
                output += site, left, value
        return value

    def record_size(self, site: int, value: Any) -> Any:
        """Compare a number or the length of a container with 0."""
        if (output := self._output) is not None and len(output) < _MAX_NUMBERS:
            if type(value) in SIZED_TYPES:
                output += site, len(value), 0
            elif type(value) in NUMBER_TYPES:
                output += site, value, 0
        return value

    def add_branch(self, key: int) -> None:
        self._branches += self.position, key

    def set_position(self, position: int) -> None:
        self.position = position

    def begin_move(self) -> None:
        self._trace += MARKER, self.position, 0
        self._output = self._trace

    def end_move(self) -> None:
        self._output = None

    def begin_invariant(self) -> None:
        self._output = []

    def end_invariant(self, gate: str) -> None:
        """The margin is the distance between the operands of the predicate's last comparison."""
        entries, self._output, self.last_gain = self._output, None, None
        if entries:
            self.last_gain = abs(limit_number(entries[-2]) - limit_number(entries[-1]))
            self._invariant_trace += MARKER, self.position, 0, *entries
            self._margins += self.position, self._invariants.index(gate), -self.last_gain

    def add_score(self, gate: str, score: float) -> None:
        self.last_gain = score
        self._scores += self.position, self._objectives.index(gate), score

    def move_to_feedback(
        self, feedback: Feedback, checker: PropertyChecker, get_play: Callable[[int], Play]
    ) -> None:
        """Also give `checker` the closest approach to each invariant's violation."""
        position_count = len(feedback.costs)
        feedback.traces = [(_convert_trace(self._trace), np.arange(position_count))]
        feedback.invariant_trace = _convert_trace(self._invariant_trace)
        feedback.branches = np.array(self._branches, float).reshape(-1, 2)
        feedback.scores = np.array(self._scores, float).reshape(-1, 3)
        positions, invariants, values = np.array(self._margins, float).reshape(-1, 3).T
        feedback.margins = np.full((position_count, len(self._invariants)), np.nan)
        feedback.margins[positions.astype(np.int64), invariants.astype(np.int64)] = values
        for gate, margins in zip(self._invariants, feedback.margins.T, strict=True):
            margins = np.where((margins <= 0) & (feedback.costs > 0), margins, -np.inf)
            best = checker.best_scores.get(gate)
            if (margin := float(margins.max(initial=-np.inf))) > (best.score if best else -np.inf):
                play = get_play(int(margins.argmax()))
                checker.best_scores[gate] = BestScore(margin, store_case(play))
        self._clear()


def _collect_names(predicates: list[Any]) -> frozenset[str]:
    """Return the attribute names and strings in their code, which include the paths they read."""
    functions = collect_dependencies(predicates).functions
    codes = [code for function in functions for code in iterate_code_objects(function.__code__)]
    words = (word for code in codes for word in (*code.co_names, *code.co_consts))
    return frozenset(word.partition("[")[0] for word in words if isinstance(word, str))


def limit_number(number: float) -> float:
    return float(min(max(number, -_MAX_OPERAND), _MAX_OPERAND))


def _convert_trace(numbers: list[float]) -> Array:
    try:
        trace = np.array(numbers, float).clip(-_MAX_OPERAND, _MAX_OPERAND)
    except OverflowError:  # an integer that no float holds
        trace = np.array(list(map(limit_number, numbers)))
    return trace.astype(np.float32).reshape(-1, ENTRY_WIDTH)
