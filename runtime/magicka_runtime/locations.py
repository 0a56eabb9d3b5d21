"""Classify source files and modules as library, framework, installed or user code."""

import site
import sys
import sysconfig
from functools import cache
from pathlib import Path

_NUMERIC_PACKAGES = frozenset({"llvmlite", "numba", "numpy", "scipy"})
_FRAMEWORK_PACKAGES = frozenset({"magicka_runtime", "magicka_strategies", "pytest_magicka"})
_INSTALL_DIRECTORY_NAMES = frozenset({"site-packages", "dist-packages"})


@cache
def _get_install_directories() -> list[Path]:
    return [Path(name) for name in (*site.getsitepackages(), site.getusersitepackages())]


def is_installed(path: Path) -> bool:
    """Return whether `path` is in a site-packages directory, including one inside the project."""
    return not _INSTALL_DIRECTORY_NAMES.isdisjoint(path.parts) or any(
        map(path.is_relative_to, _get_install_directories())
    )


@cache
def is_library_file(file_name: str) -> bool:
    """Return whether `file_name` is in the standard library or a package that numba supports."""
    path = Path(file_name)
    if is_installed(path):
        return not _NUMERIC_PACKAGES.isdisjoint(path.parts)
    roots = map(sysconfig.get_path, ("stdlib", "platstdlib"))
    return file_name.startswith("<frozen ") or any(map(path.is_relative_to, roots))


def is_library_module(name: str | None) -> bool:
    """Return whether `name` is a library module, and not a user's module that shadows one."""
    package = (name or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _NUMERIC_PACKAGES
    file_name = getattr(sys.modules.get(package), "__file__", None)
    return file_name is None or is_library_file(file_name)


def is_framework_module(name: str | None) -> bool:
    """Return whether `name` is a module of this framework, excluding the bundled universe."""
    is_bundled = (name or "").startswith("magicka_runtime.vm")
    return (name or "").partition(".")[0] in _FRAMEWORK_PACKAGES and not is_bundled
