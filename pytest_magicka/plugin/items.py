"""Gates as ordinary pytest items."""

import shlex
from collections.abc import Sequence
from typing import Any

import pytest

from magicka_runtime.names import escape_text
from pytest_magicka.gates.registry import STATISTICAL_GATES
from pytest_magicka.gates.results import GateResult
from pytest_magicka.gc_threshold import raise_gc_threshold
from pytest_magicka.plugin.nodes import PluginItem, has_figures_fixture
from pytest_magicka.plugin.state import RUN_STATE, RunState


def list_measured_gates(items: Sequence[pytest.Item]) -> set[str]:
    """Return the selected gates, and those whose figures a selected test may read."""
    selected = {item.name for item in items if isinstance(item, GateItem)}
    return selected.union(STATISTICAL_GATES if any(map(has_figures_fixture, items)) else ())


class GateItem(PluginItem):
    """Runs on the controller, after the jobs."""

    def __init__(self, *, report: str, marker: str, **node: Any) -> None:
        super().__init__(**node)
        self.report = report
        self.add_marker(marker)

    def evaluate(self, state: RunState) -> GateResult:
        assert state.run is not None
        return state.run.get_result(self.name)

    def runtest(self) -> None:
        state = self.config.stash[RUN_STATE]
        with raise_gc_threshold():
            result = state.results[self.name] = self.evaluate(state)
        message = escape_text(result.message)
        if result.status == "failed":
            rerun = f"Run it again: {self._format_command(state)}"
            pytest.fail(f"Gate {self.name} failed: {message}\n{rerun}", pytrace=False)
        # If a failing case has ended the run, forty more failures would only hide it.
        if result.status == "not_run" and not (state.run and state.run.list_refuted_gates()):
            pytest.fail(f"Gate {self.name} has no evidence. {message}", pytrace=False)
        if result.status != "passed":
            pytest.skip(f"{result.status}: {message}")

    def _format_command(self, state: RunState) -> str:
        option = self.config.option
        words = ["pytest", f"--magicka-{state.mode}", f"--magicka-seed={state.seed}"]
        given = {"universe": option.magicka_universe, "budget": option.magicka_budget}
        return shlex.join(words + [f"--magicka-{k}={value}" for k, value in given.items() if value])
