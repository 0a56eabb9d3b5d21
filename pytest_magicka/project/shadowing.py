"""Refuse to test an outdated copy of the game: installed, built, or another checkout."""

from collections import defaultdict
from collections.abc import Sequence
from difflib import SequenceMatcher
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from types import ModuleType

from magicka_runtime import SetupError
from magicka_runtime.locations import is_framework_module, is_installed, is_library_module
from pytest_magicka.project.files import list_project_files
from pytest_magicka.project.provenance import compute_file_digest

_PACKAGING_FILES = "pyproject.toml", "setup.py", "setup.cfg"
_MIN_SIMILARITY = 0.5


def check_working_tree_is_loaded(modules: Sequence[ModuleType], root: Path, git_root: Path) -> None:
    """Raise if any of `modules`, which the universe imported, shadows a project file."""
    _check_extensions_are_built(modules, git_root)
    external = {
        Path(file): module.__name__
        for module in modules
        if isinstance(file := getattr(module, "__file__", None), str)
        and file.endswith(".py")
        and not (is_library_module(module.__name__) or is_framework_module(module.__name__))
        and (is_installed(Path(file)) or not Path(file).is_relative_to(root))
    }
    files = list_project_files(git_root) if external else []
    by_suffix = defaultdict[tuple[str, ...], list[Path]](list)
    known_files = set(files)
    for path in files:
        by_suffix[path.parts[-1:]].append(path)
        by_suffix[path.parts[-2:]].append(path)
    checked = set[tuple[Path, str]]()
    for loaded, name in external.items():
        depth = name.count(".") + 1 + (loaded.name == "__init__.py")
        suffix = loaded.parts[-depth:]
        for local in by_suffix[suffix[-2:]]:
            if local.parts[-depth:] != suffix or local == loaded or len(local.parents) < depth:
                continue
            base = local.parents[depth - 1]
            is_shadowed = loaded not in known_files or base in (root, root / "src")
            if is_shadowed and (base, suffix[0]) not in checked and _is_copy(local, loaded, base):
                checked.add((base, suffix[0]))
                _check_copies_match(base / suffix[0], loaded.parents[depth - 1] / suffix[0], files)


def _check_extensions_are_built(modules: Sequence[ModuleType], git_root: Path) -> None:
    """Python prefers an extension that Cython or mypyc built in place to the source beside it."""
    for path in (Path(str(getattr(module, "__file__", ""))) for module in modules):
        if not path.name.endswith(tuple(EXTENSION_SUFFIXES)) or is_installed(path):
            continue
        stem = path.name.partition(".")[0]
        for source in path.with_name(f"{stem}.py"), path.with_name(f"{stem}.pyx"):
            is_in_repository = source.is_relative_to(git_root) and source.exists()
            if is_in_repository and source.stat().st_mtime > path.stat().st_mtime:
                raise SetupError(
                    f"Python imports {path}, which is older than {source}, so the gates would not "
                    "judge your working tree. Rebuild the extension, or delete it."
                )


def _is_copy(local: Path, loaded: Path, base: Path) -> bool:
    """Distinguish a copy from a file with the same name, such as a stub or a test package."""
    if (base / "__init__.py").exists():
        return False
    if base.name == "src" or any((base / name).exists() for name in _PACKAGING_FILES):
        return True
    lines = [path.read_bytes().splitlines() for path in (local, loaded)]
    return all(lines) and SequenceMatcher(None, *lines).quick_ratio() >= _MIN_SIMILARITY  # type: ignore[call-overload]


def _check_copies_match(local: Path, loaded: Path, files: list[Path]) -> None:
    """Raise if the two packages or modules differ in any file, including data files."""
    for path in (path for path in files if path.is_relative_to(local)):
        loaded_path = loaded / path.relative_to(local)
        if loaded_path.exists() and compute_file_digest(loaded_path) != compute_file_digest(path):
            raise SetupError(
                f"Python imports {loaded}, so the gates would not judge your working tree: "
                f"{path} differs from that copy. Reinstall it with `pip install -e`, uninstall it, "
                f"or list {local.parent} as pythonpath under [tool.pytest.ini_options]."
            )
