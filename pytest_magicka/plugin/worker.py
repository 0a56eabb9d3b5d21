"""An xdist worker's plugin: execute the planned jobs, and send their results to the controller."""

__lazy_modules__ = ["pytest_magicka.plugin.collection"]

import pickle
from collections.abc import Iterator
from functools import partial
from importlib.metadata import version
from platform import node
from typing import Any

import pytest

from pytest_magicka.jobs.model import Job, JobResult
from pytest_magicka.plugin.collection import GateCollection
from pytest_magicka.plugin.job_dispatch import Assignment, WorkerInput
from pytest_magicka.plugin.nodes import ActionItem, is_run_after_jobs
from pytest_magicka.project.settings import Project, Settings
from pytest_magicka.run.execution import PlanExecutor
from pytest_magicka.sandbox.runner import Runner


class WorkerPlugin:
    def __init__(self, config: pytest.Config) -> None:
        self._input = WorkerInput(*config.workerinput["magicka"])  # type: ignore[attr-defined]
        self._root = (config.rootpath / self._input.root).resolve()
        self._runner = Runner(self._root)
        config.add_cleanup(self._runner.close)
        settings = Settings.model_validate_json(self._input.settings)
        if settings.universe:
            self._runner.start()
        if not self._input.runs_only_jobs:  # plugins such as --lf choose from all items
            config.pluginmanager.register(GateCollection(config, Project(self._root, settings)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> pytest.CollectReport | None:
        if self._input.runs_only_jobs:
            return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_finish(self, session: pytest.Session) -> None:
        try:
            data = self._input.channel.receive()
        except EOFError:
            pytest.exit("The run ended before its jobs began.")
        tests = [item for item in session.items if not is_run_after_jobs(item)]
        session.items[:] = [*self._create_job_items(session, data), *tests]

    def _create_job_items(self, session: pytest.Session, data: bytes) -> Iterator[pytest.Item]:
        if (release := version("pytest-magicka")) != self._input.release:  # its pickles may differ
            self._input.channel.send(
                f"The worker on {node()} has pytest-magicka {release}. Install "
                f"{self._input.release}, as on the controller."
            )
        elif data:
            assignment: Assignment = pickle.loads(data)
            executor = PlanExecutor(self._runner, assignment.plan)
            error = assignment.find_outdated_source(self._root)
            for job in executor.jobs:
                # Without "::" in its id, each job is its own scope for --dist loadscope.
                action = partial(self._execute_job, executor, job, error)
                yield ActionItem.create(session, job.name, "-", action)

    def _execute_job(self, executor: PlanExecutor, job: Job[Any], error: str) -> None:
        self._send_result(
            job.name, JobResult(setup_error=error) if error else executor.execute_job(job)
        )

    def _send_result(self, job_name: str, result: JobResult[Any]) -> None:
        """Send it at once, since a worker that dies later loses all that it holds."""
        self._input.channel.send((job_name, pickle.dumps(result)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> bool | None:
        """A job is not a test, so it makes no report for JUnit XML or another plugin to count."""
        if not isinstance(item, ActionItem):
            return None
        hook = item.ihook
        hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        try:
            hook.pytest_runtest_setup(item=item)
            hook.pytest_runtest_call(item=item)
            hook.pytest_runtest_teardown(item=item, nextitem=nextitem)
        except (Exception, pytest.fail.Exception, pytest.skip.Exception) as error:
            self._send_result(item.name, JobResult(lost_reason=f"A pytest hook raised {error!r}."))
        hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        return True
