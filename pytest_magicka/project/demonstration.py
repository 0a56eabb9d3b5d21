"""Refuse to default to the bundled universe in a project that has its own."""

import re
from pathlib import Path

from magicka_runtime import SetupError
from pytest_magicka.project.files import list_project_files
from pytest_magicka.project.git import find_git_root
from pytest_magicka.project.settings import BUNDLED

_SETTINGS = re.compile(rb"(?im)^\s*\[[\w.:-]*magi[ck]+a[\w.]*\]|^\s*\w*_?universe\s*=.*\w:\w")
_DECLARATION = re.compile(rb"(?s)magicka_runtime.*\b(Game|Universe)\(")


def check_no_game_is_present(root: Path) -> None:
    files = list_project_files(find_git_root(root) or root)
    advice = f"To see the bundled universe, add --magicka-universe={BUNDLED}."
    for path in files:
        if path.suffix in (".toml", ".cfg", ".ini") and _SETTINGS.search(path.read_bytes()):
            raise SetupError(
                f"No universe is configured for {root}, but {path} seems to hold settings. Run "
                f"pytest in {path.parent}, with `universe` under [tool.magicka] in its "
                f"pyproject.toml. {advice}"
            )
    for path in files:
        if path.suffix == ".py" and _DECLARATION.search(path.read_bytes()):
            raise SetupError(
                f"No universe is configured for {root}, but {path} declares one. Set "
                f'universe = "module:name" under [tool.magicka] in pyproject.toml. {advice}'
            )
