"""Observe which of the project's files a sandbox imports, reads or lists."""

import os
import sys
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from magicka_runtime.locations import is_installed

_READ_EVENTS = frozenset({"open", "sqlite3.connect", "ctypes.dlopen"})
_LISTING_EVENTS = frozenset({"os.listdir", "os.scandir"})
_SPAWN_EVENTS = frozenset({"subprocess.Popen", "os.system", "os.posix_spawn"})
_EVENTS = _READ_EVENTS | _LISTING_EVENTS | _SPAWN_EVENTS
_CACHE_DIRECTORIES = frozenset({"__pycache__", ".git", ".hypothesis"})
_CACHE_SUFFIXES = ".pyc", ".nbi", ".nbc"


class InputObserver:
    """Uses audit events, which child processes and C libraries do not raise."""

    def __init__(self, root: Path) -> None:
        self._root, self._module_count = root, 0
        self._opened: set[str] = set()
        self._written: set[str] = set()
        self._reported: set[str] = set()
        self.has_spawned = self._is_started = False

    def start(self) -> None:
        """Install the audit hook, which is permanent and slows every call of id()."""

        def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
            if event in _EVENTS:
                self._record_event(event, arguments)

        if not self._is_started:
            self._is_started = True
            sys.addaudithook(handle_event)

    def _record_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in _SPAWN_EVENTS:
            self.has_spawned |= Path(os.fsdecode(arguments[0])).name != "git"
        elif isinstance(arguments[0], str | bytes | os.PathLike):
            path_text = os.fsdecode(arguments[0])
            if path_text.startswith(("<", ":memory:")) or "mode=memory" in path_text:
                return
            if path_text.startswith("file:"):  # SQLite takes a URI too
                path_text = unquote(urlsplit(path_text).path)
            name = os.path.abspath(path_text)  # noqa: PTH100
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                self._written.add(name)
            elif event in _READ_EVENTS or not self._is_framework_listing():
                self._opened.add(name)

    def _is_framework_listing(self) -> bool:
        """The import system lists every directory of the Python path, and we list the project."""
        frame = sys._getframe(3)
        modules = list[str]()
        while len(modules) < 4 and frame.f_back:
            modules.append(str(frame.f_globals.get("__name__")))
            frame = frame.f_back
        return any("importlib" in name or name.startswith("pytest_magicka") for name in modules)

    def collect_new_paths(self) -> list[str]:
        """Return the input paths not returned before. Written files are not inputs."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
            self._opened.update(file for file in files if isinstance(file, str))
        names = self._opened - self._reported - self._written
        self._reported |= names
        return sorted(name for name in names if self._is_input(Path(name)))

    def _is_input(self, path: Path) -> bool:
        is_project_in_environment = self._root.is_relative_to(sys.prefix)
        is_in_environment = path.is_relative_to(sys.prefix) and not is_project_in_environment
        return (
            path.is_relative_to(self._root)
            and not Path.cwd().is_relative_to(path)  # whose listing changes with every report
            and path.suffix not in _CACHE_SUFFIXES
            and _CACHE_DIRECTORIES.isdisjoint(path.parts)
            and not (is_in_environment or is_installed(path))
        )
