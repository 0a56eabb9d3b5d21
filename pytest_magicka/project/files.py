"""List a project's files: those that git does not ignore, or all of them outside git."""

from collections import deque
from contextlib import suppress
from pathlib import Path

from magicka_runtime.locations import is_installed
from pytest_magicka.project.git import find_git_root, list_paths

_MAX_FILES = 50_000  # outside git, where the directory may be a user's whole home
_GENERATED_DIRECTORIES = frozenset({"__pycache__", "build", "dist", "node_modules", "target"})


def list_project_files(directory: Path) -> list[Path]:
    """Return the files under `directory`, except hidden, generated and installed ones."""
    if find_git_root(directory) is None:
        return _walk_directory(directory)
    files = []
    for name in list_paths(directory, "ls-files", "--cached", "--others", "--exclude-standard"):
        path = directory / name
        if not any(map(_is_skipped, Path(name).parts)) and not is_installed(path):
            is_submodule = (path / ".git").exists()
            files += list_project_files(path) if is_submodule else [path] * path.is_file()
    return files or _walk_directory(directory)  # a parent repository may ignore the whole project


def _is_skipped(name: str) -> bool:
    return name.startswith(".") or name in _GENERATED_DIRECTORIES


def _walk_directory(directory: Path) -> list[Path]:
    """List files breadth first, so that `_MAX_FILES` omits the deepest."""
    files = list[Path]()
    pending = deque([directory])
    while pending and len(files) < _MAX_FILES:
        with suppress(OSError):
            for path in sorted(pending.popleft().iterdir()):
                if _is_skipped(path.name):
                    continue
                if path.is_file():
                    files.append(path)
                elif not (
                    path.is_symlink() or is_installed(path) or (path / "pyvenv.cfg").exists()
                ):
                    pending.append(path)
    return files
