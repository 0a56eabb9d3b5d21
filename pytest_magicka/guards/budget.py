"""Record each move of a game for crash isolation, and stop when the time budget expires."""

import math
from time import monotonic, time
from typing import NamedTuple

from pytest_magicka.guards.active_call import ActiveCallRecord

BUDGET_ENDED = "The budget ended first. Give it more time, or select fewer gates."


class BudgetExpired(BaseException):
    """Not an `Exception`, so that it bypasses the handlers for errors in users' code."""


class Budget(NamedTuple):
    """The time budget of a universe of cells. Compilation time is excluded."""

    start_time: float  # a Unix time
    seconds: float

    def check(self, runtime_seconds: float) -> None:
        """Raise if the run is far over budget and the runtime used over half of `seconds`."""
        if runtime_seconds > self.seconds / 2 and time() > self.start_time + 1.5 * self.seconds:
            raise BudgetExpired


class MoveMonitor:
    def __init__(self, active_call: ActiveCallRecord, timeout: float) -> None:
        self._active_call, self._timeout = active_call, timeout
        self._deadline, self._guaranteed_moves = math.inf, 0

    def set_deadline(self, deadline: float, guaranteed_moves: int = 0) -> None:
        """`deadline` is a Unix time. The next `guaranteed_moves` moves ignore it."""
        self._deadline, self._guaranteed_moves = deadline - time() + monotonic(), guaranteed_moves

    def begin_move(self, role: str, journal: bytes) -> None:
        now = monotonic()
        self._guaranteed_moves -= 1
        if now > self._deadline and self._guaranteed_moves < 0:
            raise BudgetExpired
        self._active_call.begin_move(role, journal, now + self._timeout)

    def end_moves(self) -> None:
        self._active_call.end_call()
