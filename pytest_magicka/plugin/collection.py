"""Collect a project's gates as pytest items."""

__lazy_modules__ = ["pytest_magicka.plugin.loadouts"]

from collections.abc import Generator, Iterator
from typing import Any

import pytest

from pytest_magicka.gates.registry import GATES, build_gates
from pytest_magicka.gc_threshold import raise_gc_threshold
from pytest_magicka.plugin.items import GateItem
from pytest_magicka.plugin.loadouts import collect_loadout_items
from pytest_magicka.plugin.nodes import ROOT_NODE_NAME
from pytest_magicka.plugin.project import PROJECT
from pytest_magicka.project.loading import load_universe
from pytest_magicka.project.settings import Project


class GateCollector(pytest.Collector):
    def __init__(self, *, project: Project, **node: Any) -> None:
        super().__init__(**node)
        self._project = project

    def collect(self) -> Iterator[GateItem]:
        settings = self._project.settings
        is_worker = hasattr(self.config, "workerinput")  # a worker would deselect the others
        universe = None
        if settings.universe and not is_worker:
            universe = load_universe(settings.universe, self._project.root)
        gates = build_gates(universe, settings.gate_profile) if universe else GATES
        for gate in gates.values() if settings.universe else ():
            yield GateItem.from_parent(
                self, name=gate.id, report=gate.report.file_stem, marker=gate.report.marker
            )
        if settings.loadouts and not is_worker:
            yield from collect_loadout_items(self, self._project)


class GateCollection:
    """Adds the gates to the collected items, before -k, -m and other plugins select."""

    def __init__(self, config: pytest.Config, project: Project) -> None:
        self._project = config.stash[PROJECT] = project
        config.option.magicka_only |= project.settings.only

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, object, object]:
        gates = GateCollector.from_parent(
            session, name=ROOT_NODE_NAME, nodeid=ROOT_NODE_NAME, project=self._project
        )
        with raise_gc_threshold():
            items += session.genitems(gates)
        return (yield)
