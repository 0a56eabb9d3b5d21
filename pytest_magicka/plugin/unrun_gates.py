"""A user's gates that pytest never collected, and stored examples that no gate replays."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from pytest_magicka.gates.results import GateResult
from pytest_magicka.plugin.gate_tracker import GateTracker
from pytest_magicka.plugin.marked_sources import (
    MarkedSource,
    find_added_marker,
    find_marked_sources,
)
from pytest_magicka.plugin.markers import MARKERS, get_owner
from pytest_magicka.project.files import list_project_files
from pytest_magicka.project.pyproject import find_configured_root
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.renaming import describe_unreplayable


def find_unrun_gates(
    config: pytest.Config, project: Project, mode: str, tracker: GateTracker
) -> list[GateResult]:
    if project.is_demonstration:
        return []
    uncollected = _find_uncollected(config, project.root, mode, tracker)
    return [*uncollected, *_find_orphaned_examples(config, project, mode, tracker)]


def _find_uncollected(
    config: pytest.Config, root: Path, mode: str, tracker: GateTracker
) -> Iterator[GateResult]:
    """A full run requires all gates. A fast one without -k or -m requires skipped modules'."""
    scopes = [config.rootpath / node_id for node_id in tracker.skipped_ids]
    if mode != "full" and (not scopes or config.option.markexpr or config.option.keyword):
        return
    if mode == "full":
        patterns = config.getini("testpaths")
        scopes += [path for name in patterns for path in config.rootpath.glob(name)] or [root]
    files = [path for path in list_project_files(root) if path.suffix == ".py"]
    modules = [path for path in files if _is_test_module(config, root, path, scopes)]
    gates = tracker.user_gates.values()
    collected = {(item.path, name) for item in gates for name in (None, _get_function_name(item))}
    # A base class's tests are collected where a subclass is.
    inherited = {_get_function_name(item) for item in gates if item.getparent(pytest.Class)}
    sources = list(find_marked_sources(modules, files))
    sources += _find_hook_marked_modules(config, tracker, modules, files)
    for path, function, marker in sources:
        if (path, function) not in collected and function not in inherited:
            name = path.relative_to(root).as_posix() + f"::{function}" * bool(function)
            message = (
                f"It has, or may be given, the marker {marker}, and pytest did not collect it. "
                "Install what its module needs, and do not skip, ignore or leave out that module. "
                "A test that exists only on some platforms cannot be a gate: remove its marker."
            )
            yield GateResult(name, MARKERS[marker], "not_run", message)


def _find_hook_marked_modules(
    config: pytest.Config, tracker: GateTracker, modules: list[Path], files: list[Path]
) -> Iterator[MarkedSource]:
    """Where a conftest adds markers, any module below it may hold gates."""
    collected = tracker.collected_paths | {config.rootpath / id_ for id_ in tracker.collected_ids}
    directory = config.invocation_params.dir
    partly_selected = {directory / arg.split("::")[0] for arg in config.args if "::" in arg}
    uncollected = [module for module in modules if module not in collected - partly_selected]
    for conftest in (path for path in files if path.name == "conftest.py"):
        if uncollected and (marker := find_added_marker(conftest)):
            descendants = (path for path in uncollected if path.is_relative_to(conftest.parent))
            yield from (MarkedSource(module, None, marker) for module in descendants)


def _get_function_name(item: pytest.Item) -> str:
    return item.name.partition("[")[0]


def _is_test_module(config: pytest.Config, root: Path, path: Path, scopes: list[Path]) -> bool:
    directories = [parent for parent in path.parents if root in parent.parents]
    return (
        any(map(path.match, config.getini("python_files")))
        and any(map(path.is_relative_to, scopes))
        and not any(d.match(name) for d in directories for name in config.getini("norecursedirs"))
        and find_configured_root(path.parent) in (root, None)  # a subproject has gates of its own
    )


def _find_orphaned_examples(
    config: pytest.Config, project: Project, mode: str, tracker: GateTracker
) -> Iterator[GateResult]:
    """In a fast run, an absent test may just be outside the given paths."""
    if "stored_failures" in project.settings.waive:
        return
    owners = {get_owner(item, project.root) for item in tracker.user_gates.values()}
    selects_tests = any("::" in arg for arg in config.args) or config.getoption("lf", False)
    corpus = Corpus.load(project.writable_corpus_directory, baseline=False)
    for entry in (e for e in corpus.examples.values() if e.id not in corpus.dropped_ids):
        path = project.root / entry.owner.partition("::")[0]
        is_known = mode == "full" or not path.exists()
        is_known |= path in tracker.collected_paths and not selects_tests
        is_known &= "::" in entry.owner  # any other is a law of the verifier, and not the user's
        if is_known and not (entry.owner in owners or tracker.has_gate(entry.owner)):
            message = describe_unreplayable(entry.id, f"no gate is named {entry.owner}")
            yield GateResult(f"stored::{entry.id}", MARKERS["replay"], "failed", message)
