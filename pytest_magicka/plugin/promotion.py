"""Store the final examples of marked Hypothesis tests in the corpus, with or without a flag.

This module is always loaded, so its imports are lazy.
"""

__lazy_modules__ = [
    "magicka_runtime.names",
    "pytest_magicka.project.pyproject",
    "pytest_magicka.plugin.examples",
    "pytest_magicka.plugin.project",
    "pytest_magicka.plugin.state",
    "pytest_magicka.replay.corpus",
    "pytest_magicka.replay.entries",
]

from collections.abc import Generator

import pytest

from magicka_runtime.names import escape_text
from pytest_magicka.plugin.examples import ExampleRecorder
from pytest_magicka.plugin.markers import get_gate_marker
from pytest_magicka.plugin.options import get_mode, get_start_directory
from pytest_magicka.plugin.project import fail_on_setup_error, get_project
from pytest_magicka.plugin.state import RUN_STATE
from pytest_magicka.project.pyproject import find_configured_root
from pytest_magicka.replay.corpus import promote_failures
from pytest_magicka.replay.entries import PromotedExample

_RECORDER: pytest.StashKey[ExampleRecorder] = pytest.StashKey()


class Promotion:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._lines: list[str] = []

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        __tracebackhide__ = True
        is_hypothesis = hasattr(getattr(item, "function", None), "hypothesis")
        if not (isinstance(item, pytest.Function) and is_hypothesis and self._is_gate(item)):
            return (yield)

        with pytest.MonkeyPatch.context() as patch:
            with fail_on_setup_error():
                recorder = item.stash[_RECORDER] = ExampleRecorder(item)
                recorder.install(patch)
            yield
        return recorder.require_replays()

    def _is_gate(self, item: pytest.Item) -> bool:
        """In an unconfigured project, a marker such as `replay` may have another meaning."""
        if not get_gate_marker(item):
            return False

        config = self._config
        is_requested = get_mode(config) or config.option.magicka_universe
        return bool(is_requested or find_configured_root(get_start_directory(config)))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        """Attach the output to the report, since a worker may not share the controller's disk."""
        report = yield
        if call.when == "call" and (recorder := item.stash.get(_RECORDER, None)):
            if report.failed and call.excinfo:  # a skip or an xfail is not a failure
                recorder.record_failure(call.excinfo.value)
            vars(report)["magicka_output"] = recorder.output
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        """Store a failure before it is printed, so that a kill cannot lose a logged one."""
        if not hasattr(report, "magicka_output") or hasattr(self._config, "workerinput"):
            return
        output = vars(report)["magicka_output"]
        self._lines += output["remarks"]
        examples = list(map(PromotedExample.model_validate_json, output["examples"]))
        if state := self._config.stash.get(RUN_STATE, None):
            state.store_failures(examples)
            return
        try:
            directory = get_project(self._config).writable_corpus_directory
            if path := promote_failures(directory, examples):
                self._lines.append(f"Failing examples were promoted to {path}. Commit it.")
        except OSError as error:
            self._lines.append(f"Failing examples could not be promoted: {error}.")

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        for line in self._lines:
            terminalreporter.write_line(escape_text(f"magicka: {line}"))
