"""Locate the first point of a run at which a runtime crashes or two runtimes diverge."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Records, Runtime
from magicka_runtime.trace.compare import find_unequal_runs
from pytest_magicka.explain.formatting import format_token
from pytest_magicka.guards.runtime import RuntimeCrash


class ExecutionPoint(NamedTuple):
    """The numbers of completed steps and turns. Points sort in execution order."""

    steps: int
    turns: int = 0

    @property
    def step(self) -> int | None:
        """The index of the last step, or None if there is none or a turn followed it."""
        return self.steps - 1 if self.steps and not self.turns else None

    def describe(self, run: Batch) -> str:
        if self.step is not None:
            token = run.program(0).tokens[self.step]
            return f"at step {self.step}, {format_token(run.schema, token)}"
        return f"in turn {self.turns} after the cast" if self.turns else "before the first rune"

    def truncate(self, run: Batch) -> Batch:
        return replace(run, lengths=np.full_like(run.lengths, self.steps), future=self.turns)


class CrashLocation(NamedTuple):
    point: ExecutionPoint
    description: str
    before: tuple[Batch, Records] | None  # the longest prefix of the run that completes


def _list_points(run: Batch) -> list[ExecutionPoint]:
    length = int(run.lengths[0])
    turns = (ExecutionPoint(length, turn + 1) for turn in range(run.future))
    return [*map(ExecutionPoint, range(length + 1)), *turns]


def locate_crash(runtime: Runtime, run: Batch) -> CrashLocation | None:
    """Search linearly: bisection needs fewer runs, but more of them would crash."""
    before = None
    for point in _list_points(run):
        prefix = point.truncate(run)
        try:
            before = prefix, runtime.run(prefix)
        except RuntimeCrash as crash:
            return CrashLocation(point, crash.description, before)
    return None


def locate_divergence(run: Batch, expected: Records, actual: Records) -> ExecutionPoint:
    """Return the first point at which the records differ by more than the tolerances."""
    points = _list_points(run)

    def has_diverged(point: ExecutionPoint) -> bool:
        # The first state is that after the whole cast.
        states = 1 + point.turns if point.steps == points[-1].steps else 0
        prefixes = (_truncate_records(records, point, states) for records in (expected, actual))
        return bool(find_unequal_runs(run.schema, *prefixes)[0])

    return points[bisect_left(points, True, key=has_diverged)]


def _truncate_records(records: Records, point: ExecutionPoint, states: int) -> Records:
    ends = records.step_ends.copy()
    faults = records.faults.copy()
    ends[:, point.steps :] = ends[:, point.steps - 1, None] if point.steps else 0
    faults[:, point.steps :] = 0
    return Records(records.cells, records.values, ends, faults, records.states[:, :states].copy())
