"""`magicka init`: a starter universe, its settings and a CI workflow."""

import json
import shlex
import sys
import tomllib
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template

import click

from magicka_runtime import SetupError
from pytest_magicka.cli._shared import convert_errors
from pytest_magicka.project.git import run_git
from pytest_magicka.project.settings import Project, read_table
from pytest_magicka.replay.corpus import FAILURES

UNIVERSE = Path("starter_universe.py")
SETTINGS = Path("pyproject.toml")
WORKFLOW = Path(".github/workflows/magicka.yml")
UNKNOWN_SOURCE = "git+https://example.invalid/pytest-magicka"
NEXT_STEPS = """
Next:
  magicka corpus record    store what the universe does today
  pytest --magicka-fast    run the gates"""


@click.command("init")
def command() -> None:
    """Start a universe in this directory. Nothing is overwritten."""
    with convert_errors():
        if read_table(SETTINGS) is None:
            addition = _render_settings()  # first, so that an error leaves no files
            _create_file(UNIVERSE, _read_template(UNIVERSE.name))
            with SETTINGS.open("ab") as file:
                file.write(addition)
            click.echo(f"Added [tool.magicka] to {SETTINGS}")
        else:
            click.echo(f"Kept {SETTINGS}: it has [tool.magicka], so it needs no starter universe")
        project = Project.find(Path.cwd())
        _create_file(WORKFLOW, _render_workflow(project))
        _create_file(Path(".gitignore"), "__pycache__/\n.hypothesis/\nmagicka-reports/\n")
        if run_git(project.root, "rev-parse", "--show-prefix"):
            click.echo("GitHub reads workflows only at a repository's top: move this one there.")
    click.echo(NEXT_STEPS)


def _read_template(name: str) -> str:
    return (files(__package__) / "_starter" / name).read_text(encoding="utf-8")


def _create_file(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(text.encode())
    except FileExistsError:
        click.echo(f"Kept {path}: it exists")
    else:
        click.echo(f"Wrote {path}")


def _render_settings() -> bytes:
    """Return the table to append, after a blank line and with the file's line endings."""
    old = SETTINGS.read_bytes() if SETTINGS.exists() else b""
    separator = "\n" * bool(old) + "\n" * (old[-1:] not in b"\n")
    newline = "\r\n" if b"\r\n" in old else "\n"
    new = (separator + _read_template("settings.toml")).replace("\n", newline)
    try:
        tomllib.loads(old.decode("utf-8-sig") + new)
    except ValueError as error:
        raise SetupError(
            f"{SETTINGS} cannot take a [tool.magicka] table at its end: {error}. Write `tool` as "
            "[tool.NAME] tables, and run this again."
        ) from None
    return new.encode()


def _render_workflow(project: Project) -> str:
    failures = (project.writable_corpus_directory / FAILURES).as_posix()
    return Template(_read_template("workflow.yml")).safe_substitute(
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        requirement=_format_requirement(),
        verdict=project.settings.best_verdict,
        override_count=len(project.settings.overrides),
        failures=json.dumps(failures.removeprefix(f"{project.root.as_posix()}/")),
    )


def _format_requirement() -> str:
    """Return a requirement for the installed release and its origin.

    CI cannot reach a local directory, and a bare name could install an unrelated package.
    """
    installed = distribution("pytest-magicka")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if not origin:
        return f"pytest-magicka=={installed.version}"
    if "vcs_info" in origin and not origin["url"].startswith("file:"):
        return shlex.quote(f"git+{origin['url']}@{origin['vcs_info']['commit_id']}")
    click.echo(f"In {WORKFLOW}, replace {UNKNOWN_SOURCE} with where CI can get pytest-magicka.")
    return UNKNOWN_SOURCE
