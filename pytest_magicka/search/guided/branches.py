"""Observe a Python game with `sys.monitoring`. Each event fires once, and then costs nothing."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import CodeType
from typing import Any

import magicka_runtime
import magicka_strategies
from magicka_runtime.games.playthrough import Playthrough
from magicka_runtime.locations import is_installed, is_library_file

_FRAMEWORK_DIRECTORIES = [
    Path(magicka_runtime.__file__).parent,
    Path(magicka_strategies.__file__).parent,
    Path(__file__).parents[2],
]
_TOOL_IDS = 3, 4, 2, 5  # the last two are meant for a profiler and an optimizer


@cache
def is_game_file(file_name: str) -> bool:
    path = Path(file_name)
    is_framework = any(map(path.is_relative_to, _FRAMEWORK_DIRECTORIES))
    return not (file_name.startswith("<") or is_framework or is_library_file(file_name))


@cache
def _is_installed(file_name: str) -> bool:
    return is_installed(Path(file_name))


def _is_called_by_game() -> bool:
    frames = traceback.walk_stack(sys._getframe(1))
    return any(frame.f_code is Playthrough._call.__code__ for frame, _ in frames)


@contextmanager
def observe_branches(add_branch: Callable[[CodeType, int, int], None]) -> Iterator[None]:
    """Call `add_branch(code, source, destination)` on the first call and branch of game code."""
    monitoring = sys.monitoring
    tool = next(tool for tool in _TOOL_IDS if monitoring.get_tool(tool) is None)

    def handle_event(code: CodeType, source: int, destination: int = -1) -> Any:
        if is_game_file(code.co_filename):
            # An installed package may be the game's engine, or one that the framework uses.
            if _is_installed(code.co_filename) and not _is_called_by_game():
                return None
            add_branch(code, source, destination)
        return monitoring.DISABLE

    events = monitoring.events
    observed = events.PY_START, events.BRANCH_LEFT, events.BRANCH_RIGHT
    monitoring.use_tool_id(tool, "pytest-magicka")
    try:
        for event in observed:
            monitoring.register_callback(tool, event, handle_event)
        monitoring.restart_events()
        monitoring.set_events(tool, sum(observed))
        yield
    finally:
        monitoring.free_tool_id(tool)
