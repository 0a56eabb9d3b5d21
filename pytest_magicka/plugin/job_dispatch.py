"""The controller's channels to xdist's workers, which receive the plan and return job results."""

import os
import pickle
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from platform import node
from typing import Any, NamedTuple

import pytest

from pytest_magicka.jobs.model import JobResult, RunPlan
from pytest_magicka.project.provenance import compute_file_digest
from pytest_magicka.project.settings import Project


class WorkerInput(NamedTuple):
    """Sent as a plain tuple, since execnet serializes only built-in types."""

    release: str
    root: str  # relative to pytest's root
    settings: str  # JSON
    runs_only_jobs: bool
    channel: Any


class Assignment(NamedTuple):
    plan: RunPlan
    source_digests: Mapping[str, str | None]

    def find_outdated_source(self, root: Path) -> str:
        """A worker on another machine has its own copy of the project."""
        for name, digest in self.source_digests.items():
            if compute_file_digest(root / name) != digest:
                worker = f"The worker on {node()}"
                return f"{worker} has another {name} than the controller. Copy it to {root}."
        return ""


class JobDispatcher:
    def __init__(self, config: pytest.Config, project: Project, has_own_workers: bool) -> None:
        self._config, self._project, self._has_own_workers = config, project, has_own_workers
        self._assignment = b""
        self._results = deque[tuple[str, bytes] | str]()  # filled by execnet's threads

    @property
    def worker_count(self) -> int:
        """Without xdist's workers, the controller is the only one."""
        return len(getattr(self._config.option, "tx", ())) or 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        channel = node.gateway.newchannel()
        channel.setcallback(self._results.append)
        root = os.path.relpath(self._project.root, self._config.rootpath)
        settings = self._project.settings.model_dump_json()
        release = version("pytest-magicka")
        node.workerinput["magicka"] = tuple(
            WorkerInput(release, root, settings, self._has_own_workers, channel)
        )

    def set_plan(self, plan: RunPlan, source_digests: Mapping[str, str | None]) -> None:
        """Call this before xdist's loop begins."""
        self._assignment = pickle.dumps(Assignment(plan, source_digests))

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodeready(self, node: Any) -> None:
        """execnet would drop a message sent before the worker has received the channel."""
        with suppress(OSError):  # xdist replaces a worker that has died
            WorkerInput(*node.workerinput["magicka"]).channel.send(self._assignment)

    def take_results(self) -> Iterator[tuple[str, JobResult[Any]]]:
        """Yield the job names and results that have arrived since the last call."""
        while self._results:
            if isinstance(message := self._results.popleft(), str):  # a worker refused the plan
                raise pytest.UsageError(message)
            yield message[0], pickle.loads(message[1])

    def stop_workers(self) -> None:
        if session := self._config.pluginmanager.getplugin("dsession"):
            session.nodemanager.teardown_nodes()
