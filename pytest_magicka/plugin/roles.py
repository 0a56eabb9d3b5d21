"""Make this process a worker or the controller.

Separate from the entry point, whose lazy imports pytest would resolve as it looks for hooks.
"""

__lazy_modules__ = [
    "pytest_magicka.plugin.collection",
    "pytest_magicka.plugin.controller",
    "pytest_magicka.plugin.project",
    "pytest_magicka.plugin.worker",
    "pytest_magicka.project.loading",
]

import pytest

from pytest_magicka.plugin.collection import GateCollection
from pytest_magicka.plugin.controller import Controller
from pytest_magicka.plugin.project import find_project, raise_usage_errors
from pytest_magicka.plugin.worker import WorkerPlugin
from pytest_magicka.project.loading import load_universe


def register_role(config: pytest.Config, mode: str) -> None:
    if hasattr(config, "workerinput"):
        config.pluginmanager.register(WorkerPlugin(config))
        return
    with raise_usage_errors():
        if config.option.collectonly or config.option.help:
            project = find_project(config, mode)
            if project.settings.universe:  # an error in it is then a usage error
                load_universe(project.settings.universe, project.root)
        else:
            config.pluginmanager.register(controller := Controller(config, mode))
            project = controller.state.project
        config.pluginmanager.register(GateCollection(config, project))
