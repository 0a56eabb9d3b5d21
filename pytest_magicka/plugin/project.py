"""The project that a test belongs to, with or without a flag."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pytest

from magicka_runtime import Game, SetupError, Universe
from magicka_runtime.names import escape_text
from pytest_magicka.plugin.options import get_start_directory
from pytest_magicka.project.demonstration import check_no_game_is_present
from pytest_magicka.project.loading import load_declared
from pytest_magicka.project.settings import BUNDLED, Project

PROJECT = pytest.StashKey[Project]()


def get_project(config: pytest.Config) -> Project:
    if PROJECT not in config.stash:
        directory = get_start_directory(config)
        config.stash[PROJECT] = Project.find(directory, config.option.magicka_universe)
    return config.stash[PROJECT]


def get_universe(config: pytest.Config) -> Universe | Game:
    project = get_project(config)
    return load_declared(project.require_universe(), project.root)


@contextmanager
def fail_on_setup_error() -> Iterator[None]:
    """Turn a SetupError into a test failure without a traceback."""
    try:
        yield
    except SetupError as error:
        raise pytest.fail.Exception(escape_text(str(error)), pytrace=False) from None


@contextmanager
def raise_usage_errors() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise pytest.UsageError(escape_text(str(error))) from None


def find_project(config: pytest.Config, mode: str) -> Project:
    """Return the project to run the gates on, which may be a demonstration."""
    project = get_project(config)
    settings = project.settings
    project.list_loadout_files()  # raises for an invalid pattern, before any work is done
    if settings.universe or settings.loadouts:
        return project
    if mode == "full":  # a merge gate must never pass on the bundled universe instead of the game
        project.require_universe()
    check_no_game_is_present(project.root)
    demonstration = settings.model_copy(update={"universe": BUNDLED, "corpus": None})
    return replace(project, settings=demonstration, is_demonstration=True)
