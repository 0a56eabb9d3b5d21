"""Options and error handling that the subcommands share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from magicka_runtime import SetupError
from magicka_runtime.errors import describe_error
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.names import escape_text
from pytest_magicka.project.pyproject import read_pytest_python_path
from pytest_magicka.project.settings import Project

universe_option = click.option(
    "--universe", metavar="MODULE:NAME", help="Use this universe in place of the configured one."
)


@contextmanager
def convert_errors() -> Iterator[None]:
    """Convert user errors to a ClickException, which prints no traceback."""
    try:
        yield
    except GameCrash as crash:
        message = f"The game's {crash.callback} raised {describe_error(crash.error)}"
        raise click.ClickException(escape_text(message)) from None
    except (SetupError, OSError) as error:
        raise click.ClickException(escape_text(str(error))) from None


@contextmanager
def open_project(universe: str | None) -> Iterator[Project]:
    """Yield the project of the working directory, with pytest's `pythonpath` applied."""
    with convert_errors():
        project = Project.find(Path.cwd(), universe)
        sys.path[:0] = read_pytest_python_path(project.root)
        yield project
