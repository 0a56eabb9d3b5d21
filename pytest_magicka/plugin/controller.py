"""The controller's plugin: plan the run, collect its jobs' results, then run the gates as items."""

import signal
import threading
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any

import pytest

from magicka_runtime.names import escape_text
from pytest_magicka.gc_threshold import raise_gc_threshold
from pytest_magicka.jobs.model import JobResult
from pytest_magicka.plugin.finalizer import VERDICT, RunFinalizer
from pytest_magicka.plugin.gate_tracker import GateTracker
from pytest_magicka.plugin.items import list_measured_gates
from pytest_magicka.plugin.job_dispatch import JobDispatcher
from pytest_magicka.plugin.nodes import ActionItem, is_run_after_jobs
from pytest_magicka.plugin.options import get_start_directory
from pytest_magicka.plugin.progress import Progress, format_duration
from pytest_magicka.plugin.project import find_project, raise_usage_errors
from pytest_magicka.plugin.state import RUN_STATE, RunState
from pytest_magicka.plugin.unrun_gates import find_unrun_gates
from pytest_magicka.project.provenance import derive_run_seed
from pytest_magicka.project.pyproject import find_root
from pytest_magicka.project.settings import Project, Settings
from pytest_magicka.run.estimate import parse_duration
from pytest_magicka.run.execution import PlanExecutor
from pytest_magicka.run.run import start_run

_NO_WORKERS_MESSAGE = "Unexpectedly no active workers available"  # xdist's


class Controller:
    def __init__(self, config: pytest.Config, mode: str) -> None:
        self._config, option = config, config.option
        root = find_root(get_start_directory(config))
        seed = derive_run_seed(root) if option.magicka_seed is None else option.magicka_seed
        self.state = config.stash[RUN_STATE] = RunState(mode, seed, Project(root, Settings()))
        self._tracker = GateTracker(mode, self.state.results)
        # It clears the old reports, so it comes before anything that can fail on the settings.
        self._finalizer = RunFinalizer(config, self.state, self._tracker)
        self.state.project = find_project(config, mode)
        self._budget = parse_duration(option.magicka_budget) if option.magicka_budget else None
        self._has_own_workers = getattr(option, "magicka_own_workers", False)
        self._progress: Progress | None = None
        self._estimated_seconds = 0.0
        self._interrupt: KeyboardInterrupt | None = None
        if self._has_own_workers and (
            not self.state.project.settings.universe or len(option.tx) < 2
        ):
            option.numprocesses, option.dist, option.tx = 0, "no", []
        self._dispatcher = JobDispatcher(config, self.state.project, self._has_own_workers)
        for plugin in self._tracker, self._finalizer, self._dispatcher:
            config.pluginmanager.register(plugin)
        _handle_sigterm_as_interrupt(config)

    @property
    def _terminal(self) -> pytest.TerminalReporter | None:
        plugin = self._config.pluginmanager.getplugin("terminalreporter")
        return plugin if isinstance(plugin, pytest.TerminalReporter) else None

    @property
    def _is_distributed(self) -> bool:
        return self._config.pluginmanager.hasplugin("dsession")

    def _write_line(self, line: str) -> None:
        if self._terminal:
            self._terminal.write_line(escape_text(f"magicka: {line}"))
            self._terminal.flush()

    @pytest.hookimpl(wrapper=True)
    def pytest_sessionstart(self) -> Generator[None]:
        """xdist starts its workers at the yield, so that they load during the preflight."""
        self._run_early_step(self._start_run)
        yield
        try:
            self._run_early_step(self._prepare_run)
        except pytest.UsageError:  # xdist would see no end of the session
            self._dispatcher.stop_workers()
            raise

    def _run_early_step(self, step: Callable[[], None]) -> None:
        try:
            with raise_usage_errors(), raise_gc_threshold():
                step()
        except KeyboardInterrupt as interrupt:
            # Raised from here, it would skip the end of the session, and so every report.
            self._interrupt = interrupt
            if self.state.run:
                self.state.run.interrupt()

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        if self._interrupt:
            raise self._interrupt
        return (yield)

    def _start_run(self) -> None:
        state, universe = self.state, self.state.project.settings.universe
        if state.project.is_demonstration:
            self._write_line(
                "nothing is configured, so this is a demonstration on the bundled universe"
            )
        self._write_line(f"{state.mode} run of {universe or 'the loadouts'}, seed {state.seed}")
        if universe:
            state.run = start_run(state.project, state.mode, state.seed)
            self._config.add_cleanup(state.run.close)
            if not self._is_distributed:
                state.run.worker_runner.start()

    def _prepare_run(self) -> None:
        if self.state.run is None or self._interrupt:
            return
        planner, worker_count = self.state.run.planner, self._dispatcher.worker_count
        planner.run_preflight(self._budget, worker_count)
        for remark in planner.preflight.remarks if planner.preflight else ():
            self._write_line(remark)
        if not planner.stop_reason:
            self._estimated_seconds = planner.estimate_seconds() / worker_count
            duration = format_duration(self._estimated_seconds)
            self._write_line(f"{planner.describe_volume()}, in about {duration}")
        planner.select_cases()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self._tracker.select_items(session.items)
        session.items.sort(key=is_run_after_jobs)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        if self._is_distributed:  # xdist keeps the controller from collecting
            session.perform_collect()
        is_collected = not session.testsfailed or self._config.option.continue_on_collection_errors
        state, items, executor = self.state, session.items, None
        with raise_usage_errors():
            self._tracker.add_unrun(
                find_unrun_gates(self._config, state.project, state.mode, self._tracker)
            )
            if state.run and is_collected:
                plan = state.run.plan_gates(
                    list_measured_gates(items), self._dispatcher.worker_count
                )
                self._dispatcher.set_plan(plan, state.run.planner.source_digests)
                executor = PlanExecutor(state.run.worker_runner, plan)
                self._progress = Progress(
                    self._terminal, len(executor.jobs), self._estimated_seconds
                )
        items.append(ActionItem.create(session, VERDICT, "::", self._finalizer.report_verdict))
        session.testscollected = len(items)
        if not self._is_distributed:
            for job in executor.jobs if executor else ():
                self._add_result(job.name, executor.execute_job(job))  # type: ignore[union-attr]
            self._finish_jobs()
            return (yield)
        if not is_collected:
            raise session.Interrupted(f"{session.testsfailed} error(s) during collection")
        try:
            yield
        except RuntimeError as error:  # without workers, the gates must still run, and fail
            if str(error) != _NO_WORKERS_MESSAGE:
                raise
        self.pytest_runtest_logfinish()
        self._finish_jobs()
        session.testscollected = len(items)
        self._run_items(session, list(filter(self._is_run_locally, items)))
        return True

    def _is_run_locally(self, item: pytest.Item) -> bool:
        """Workers that the user did not request run only jobs, so tests keep their order."""
        return self._has_own_workers or isinstance(item, ActionItem) or is_run_after_jobs(item)

    def _finish_jobs(self) -> None:
        if run := self.state.run:
            run.execute_second_process_jobs()
            self.state.store_failures(run.list_new_entries())
            if run.collector.setup_error:
                raise pytest.UsageError(escape_text(run.collector.setup_error))

    def _run_items(self, session: pytest.Session, items: Sequence[pytest.Item]) -> None:
        for item, next_item in zip(items, [*items[1:], None], strict=True):
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=next_item)
            if session.shouldfail:
                raise session.Failed(session.shouldfail)
            if session.shouldstop:
                raise session.Interrupted(session.shouldstop)

    def pytest_runtest_logfinish(self) -> None:
        for name, result in self._dispatcher.take_results():
            self._add_result(name, result)

    def _add_result(self, job_name: str, result: JobResult[Any]) -> None:
        if self.state.run and self._progress:
            self.state.run.collector.add_result(job_name, result)
            self._progress.advance()


def _handle_sigterm_as_interrupt(config: pytest.Config) -> None:
    """CI cancels a job with SIGTERM, and the failures found so far must still be stored."""
    is_default = signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
    if is_default and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        config.add_cleanup(partial(signal.signal, signal.SIGTERM, signal.SIG_DFL))  # type: ignore[arg-type]
