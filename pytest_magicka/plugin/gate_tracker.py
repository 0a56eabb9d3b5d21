"""Track the gates that need a result, built in or user-defined, and their results."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from pytest_magicka.gates.model import Gate
from pytest_magicka.gates.results import GateResult, Status, check_zero_count
from pytest_magicka.plugin.items import GateItem
from pytest_magicka.plugin.markers import MARKERS, get_gate_marker


class GateTracker:
    def __init__(self, mode: str, results: dict[str, GateResult]) -> None:
        self._mode = mode
        self._reports: dict[str, str] = {}  # by gate, selected or not
        self._selected: set[str] = set()
        self._is_selection_known = False
        self.results = results
        self.user_gates: dict[str, pytest.Item] = {}  # the user's marked tests, selected or not
        self.collected_paths: set[Path] = set()
        self.collected_ids: set[str] = set()  # of collectors, with or without items
        self.skipped_ids: list[str] = []  # of modules and directories
        self.unrun: list[GateResult] = []  # of gates that have no item

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.skipped:
            self.skipped_ids.append(report.nodeid)
        else:
            self.collected_ids.add(report.nodeid)

    def add_unrun(self, results: Iterable[GateResult]) -> None:
        for result in results:
            self.unrun.append(result)
            self.results[result.id], self._reports[result.id] = result, result.report
            self._selected.add(result.id)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self._register_items([item])

    def pytest_deselected(self, items: Sequence[pytest.Item]) -> None:
        self._register_items(items)

    def _register_items(self, items: Iterable[pytest.Item]) -> list[str]:
        """Register the gates in `items`. Called repeatedly, since a conftest may add markers."""
        reports = {}
        for item in items:
            if isinstance(item, GateItem):
                reports[item.name] = item.report
            elif marker := get_gate_marker(item):
                reports[item.nodeid], self.user_gates[item.nodeid] = MARKERS[marker], item
            self.collected_paths.add(item.path)
        self._reports |= reports
        return list(reports)

    def has_gate(self, name: str) -> bool:
        return name in self._reports

    def select_items(self, items: Iterable[pytest.Item]) -> None:
        self._selected, self._is_selection_known = set(self._register_items(items)), True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """A user's gate passes only by running and passing: a skip or an xfail is no evidence."""
        name, previous = report.nodeid, self.results.get(report.nodeid)
        if name not in self._reports or (previous and previous.is_blocking):
            return
        if report.when == "call" or not report.passed:
            is_failed = not (report.passed or report.skipped)  # also an attempt that is rerun
            status: Status = "failed" if is_failed else "passed" if report.passed else "not_run"
            message = "It was skipped." if report.skipped else report.longreprtext[-4_000:]
            check = check_zero_count("failures", int(is_failed), 1)
            checks = () if report.skipped else (check,)
            self.results[name] = GateResult(name, self._reports[name], status, message, checks)

    def list_results(self, gates: Iterable[Gate]) -> list[GateResult]:
        reports = {gate.id: gate.report.file_stem for gate in gates} | self._reports
        return [
            self.results.get(name)
            or GateResult(name, report, "not_run", self._describe_not_run(name))
            for name, report in reports.items()
        ]

    def _describe_not_run(self, name: str) -> str:
        is_deselected = self._is_selection_known and name not in self._selected
        return "It was deselected." if is_deselected else "The run ended before it."

    def filter_required(self, results: Iterable[GateResult]) -> list[GateResult]:
        """A full run requires every gate. A fast run requires the selected and failed ones."""
        if self._mode == "full" or not self._is_selection_known:
            return list(results)
        return [r for r in results if r.id in self._selected or r.status == "failed"]
