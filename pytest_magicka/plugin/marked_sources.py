"""Find a user's gates in the source of test modules, which need not have been imported."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from pytest_magicka.plugin.markers import MARKERS

_ANY_MARKER = "|".join(MARKERS)
_ADDED_MARKER = re.compile(rf"add_marker\(.*\b({_ANY_MARKER})\b".encode())


class MarkedSource(NamedTuple):
    path: Path
    function: str | None  # None for a marker on a whole module or class
    marker: str


def find_added_marker(conftest: Path) -> str | None:
    """Return a gate marker that a hook in `conftest` adds during collection, if any."""
    match = _ADDED_MARKER.search(conftest.read_bytes())
    return match[1].decode() if match else None


def find_marked_sources(modules: Sequence[Path], files: Sequence[Path]) -> Iterator[MarkedSource]:
    """Find the gates in `modules`. Any of `files` may define an alias or a marked base class."""
    sources = {path: path.read_bytes() for path in files}
    marked_names = dict[str, str]()
    trees = dict[Path, ast.AST]()
    count = -1
    while len(marked_names) > count:
        count = len(marked_names)
        pattern = re.compile("|".join([rf"mark\.({_ANY_MARKER})", *marked_names]).encode())
        for path in sources.keys() - trees.keys():
            if pattern.search(sources[path]):
                with suppress(SyntaxError, ValueError):  # pytest reports it, if it collects it
                    trees[path] = ast.parse(sources[path])
        for tree in trees.values():
            marked_names |= dict(_find_marked_names(tree, marked_names))
    for path in (path for path in modules if path in trees):
        yield from _find_in_tree(path, trees[path], marked_names)


def _find_marked_names(tree: ast.AST, marked_names: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the module-level names that imply a marker: aliases, classes and tests."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            if target.id != "pytestmark" and (marker := _find_marker([node.value], {})):
                yield target.id, marker
        elif isinstance(node, ast.ClassDef | ast.FunctionDef):
            sources = _find_in_tree(Path(), ast.Module([node], []), marked_names)
            yield from ((node.name, source.marker) for source in sources)


def _find_in_tree(
    path: Path, tree: ast.AST, marked_names: Mapping[str, str]
) -> Iterator[MarkedSource]:
    for node in ast.iter_child_nodes(tree):
        is_function = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        marks = [*getattr(node, "decorator_list", ()), *getattr(node, "bases", ())]
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "pytestmark":
            marks.append(node.value)
        elif isinstance(node, ast.alias) and node.name.lower().startswith("test"):
            marks.append(ast.Name(node.name))
        if marker := _find_marker(marks, marked_names):
            yield MarkedSource(path, getattr(node, "name", None) if is_function else None, marker)
        if not is_function:
            yield from _find_in_tree(path, node, marked_names)


def _find_marker(expressions: Sequence[ast.AST], marked_names: Mapping[str, str]) -> str | None:
    for node in (part for expression in expressions for part in ast.walk(expression)):
        if isinstance(node, ast.Attribute) and node.attr in MARKERS:
            if ast.unparse(node.value).rpartition(".")[2] == "mark":
                return node.attr
        elif marker := marked_names.get(getattr(node, "attr", None) or getattr(node, "id", "")):
            return marker
    return None
