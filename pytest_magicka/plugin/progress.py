"""A progress bar for the jobs, with the remaining time."""

import time

import pytest

_BAR_WIDTH = 30
_LOG_LINE_COUNT = 5


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6_000 else f"{seconds / 3_600:.1f} h"


class Progress:
    """Redraws one line on a terminal, and writes `_LOG_LINE_COUNT` lines to a log."""

    def __init__(
        self, terminal: pytest.TerminalReporter | None, job_count: int, estimated_seconds: float
    ) -> None:
        self._terminal = terminal if terminal and terminal.verbosity >= 0 else None
        self._job_count, self._done_count, self._estimated_seconds = job_count, 0, estimated_seconds
        self._start_time = time.monotonic()

    def advance(self) -> None:
        self._done_count += 1
        if self._terminal is None:
            return
        share = min(self._done_count / self._job_count, 1)
        extrapolated = (time.monotonic() - self._start_time) / share
        weight = min(2 * share, 1)  # the first jobs are atypical, so start from the estimate
        remaining = (weight * extrapolated + (1 - weight) * self._estimated_seconds) * (1 - share)
        bar = ("#" * round(_BAR_WIDTH * share)).ljust(_BAR_WIDTH, ".")
        line = f"magicka [{bar}] {self._done_count}/{self._job_count} jobs"
        line += f", about {format_duration(remaining)} left" * (share < 1)
        if self._terminal.isatty():
            self._terminal.rewrite(line + "\n" * (share == 1), erase=True)
        elif self._done_count * _LOG_LINE_COUNT % self._job_count < _LOG_LINE_COUNT:
            self._terminal.write_line(line)
            self._terminal.flush()
