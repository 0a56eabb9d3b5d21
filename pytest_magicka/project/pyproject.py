"""Find a project's `[tool.magicka]` table, using only the standard library."""

import shlex
import tomllib
from pathlib import Path


def find_root(start: Path) -> Path:
    return find_configured_root(start) or start


def find_configured_root(start: Path) -> Path | None:
    """Return the nearest directory at or above `start` whose pyproject.toml has the table."""
    for directory in (start, *start.parents):
        try:
            if parse_table(directory / "pyproject.toml") is not None:
                return directory
        except OSError, ValueError:  # reported when the settings are read
            return directory
        if (directory / ".git").exists():  # settings outside this repository are not its own
            break
    return None


def parse_table(path: Path) -> object:
    return _read_value(path, "tool", "magicka")


def read_pytest_python_path(root: Path) -> list[str]:
    """Return the directories of pytest's `pythonpath` setting."""
    path = root / "pyproject.toml"
    directories = _read_value(path, "tool", "pytest", "pythonpath")
    directories = directories or _read_value(path, "tool", "pytest", "ini_options", "pythonpath")
    directories = shlex.split(directories) if isinstance(directories, str) else directories
    if not isinstance(directories, list):
        return []
    return [str(root / str(directory)) for directory in directories]


def _read_value(path: Path, *keys: str) -> object:
    if not path.is_file():
        return None
    value: object = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
