"""Jobs and the verdict as ordinary pytest items."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

ROOT_NODE_NAME = "magicka"


def has_figures_fixture(item: pytest.Item) -> bool:
    return "magicka_figures" in getattr(item, "fixturenames", ())


def is_run_after_jobs(item: pytest.Item) -> bool:
    """Whether `item` is a gate, or a test that reads the gates' figures."""
    return (
        isinstance(item, PluginItem) and not isinstance(item, ActionItem)
    ) or has_figures_fixture(item)


class PluginItem(pytest.Item):
    def __init__(self, **node: Any) -> None:
        super().__init__(**node)
        # pytest-timeout is meant for the host's tests. The `timeout` setting guards runtimes.
        if self.config.pluginmanager.hasplugin("timeout"):
            self.add_marker(pytest.mark.timeout(0))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / ROOT_NODE_NAME, 0, self.name


class ActionItem(PluginItem):
    """A job on a worker, or the verdict. Added after selection, so that nothing deselects it."""

    def __init__(self, *, action: Callable[[], None], **node: Any) -> None:
        super().__init__(**node)
        self._action = action

    @classmethod
    def create(
        cls, session: pytest.Session, name: str, separator: str, action: Callable[[], None]
    ) -> ActionItem:
        node_id = ROOT_NODE_NAME + separator + name
        item: ActionItem = cls.from_parent(session, name=name, nodeid=node_id, action=action)
        return item

    def runtest(self) -> None:
        self._action()
