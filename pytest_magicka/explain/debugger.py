"""Run the reference in this process, and stop in the user's own code."""

import pdb
import sys
from bdb import BdbQuit
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from itertools import count
from typing import Any

import numpy as np

from magicka_runtime import (
    Batch,
    BatchFunction,
    BlackBox,
    Play,
    PythonRules,
    Runtime,
    SetupError,
    Universe,
)
from pytest_magicka.explain.analysis import CaseAnalysis
from pytest_magicka.explain.causes import CellCauses
from pytest_magicka.explain.execution_points import ExecutionPoint
from pytest_magicka.guards.runtime import guard_runtimes
from pytest_magicka.sampling.cell_plays import execute_play

type _Function = Callable[..., Any]


def check_debuggable(reference: Runtime) -> None:
    if not isinstance(reference, PythonRules | BlackBox | BatchFunction):
        raise SetupError(
            f"--pdb stops in Python, and this reference is a {type(reference).__name__}. Take the "
            "world and the program from --json to the engine's own debugger."
        )


def select_breakpoint(analysis: CaseAnalysis, causes: CellCauses | None) -> ExecutionPoint:
    """Return the last write to the queried cell, else the failure point, else the start."""
    if causes and causes.slice_steps:
        return ExecutionPoint(causes.slice_steps[0].step.index + 1)
    if (primary_diagnostic := analysis.primary_diagnostic) and primary_diagnostic.point:
        return primary_diagnostic.point
    return ExecutionPoint(1) if analysis.run.lengths[0] else ExecutionPoint(0, 1)


def debug_last_move(universe: Universe, play: Play) -> None:
    played = execute_play(guard_runtimes(universe), play)
    ((_, run),) = played.iterate_batches(np.flatnonzero(played.is_tried)[-1:])
    debug_run(universe.reference, run, ExecutionPoint(int(run.lengths[0]), run.future))


def debug_run(reference: Runtime, run: Batch, point: ExecutionPoint) -> None:
    """Run under pdb, and start a post-mortem if `reference` raises."""
    tracer = sys.gettrace()
    try:
        _add_breakpoint(reference, run, point).run(run)
    except BdbQuit:
        pass
    except Exception as error:
        sys.settrace(tracer)
        print(f"The reference raised {error!r}.")
        pdb.post_mortem(error.__traceback__)
    finally:
        sys.settrace(tracer)


def _add_breakpoint(reference: Runtime, run: Batch, point: ExecutionPoint) -> Runtime:
    """Return `reference` wrapped to start pdb in the rune or turn call at `point`."""
    earlier_runes = run.runes[0, : point.steps - (point.step is not None)]
    # A malformed token calls no rule.
    call_count = int((earlier_runes >= 0).sum()) + max(point.turns - 1, 0)
    if isinstance(reference, BatchFunction):
        return replace(reference, function=_create_breakpoint_decorator(0)(reference.function))
    wrap = _create_breakpoint_decorator(call_count)
    if isinstance(reference, BlackBox):
        turn = reference.turn and wrap(reference.turn)
        return replace(reference, apply=wrap(reference.apply), turn=turn)
    assert isinstance(reference, PythonRules)
    rules = reference.interpreted()
    rules.runes = {name: wrap(rule) for name, rule in rules.runes.items()}
    rules.turn = rules.turn and wrap(rules.turn)
    return rules


def _create_breakpoint_decorator(skipped_count: int) -> Callable[[_Function], _Function]:
    """Return a decorator that starts pdb after `skipped_count` calls to wrapped functions."""
    calls = count()

    def decorate(function: _Function) -> _Function:
        @wraps(function)
        def call_function(*arguments: Any) -> Any:
            if next(calls) == skipped_count:
                # Not runcall, which would end the session with this one rule.
                debugger = pdb.Pdb(skip=["magicka_runtime.adapters.*", __name__])
                debugger.reset()
                sys.settrace(debugger.trace_dispatch)
            return function(*arguments)

        return call_function

    return decorate
