"""`magicka verify-reports`."""

from pathlib import Path

import click

from magicka_runtime.names import escape_text
from pytest_magicka.cli._shared import open_project, universe_option
from pytest_magicka.reports import DEFAULT_REPORT_DIRECTORY
from pytest_magicka.reports.verification import find_verification_errors, read_easings


@click.command("verify-reports")
@click.argument("directory", required=False, type=click.Path(path_type=Path))
@click.option(
    "--require-verdict",
    type=click.Choice(["accepted", "passed"]),
    help="The minimum verdict, regardless of the configured profile.",
)
@click.option(
    "--max-overrides",
    type=click.IntRange(min=0),
    metavar="N",
    help="The maximum number of waivers, thresholds and volumes in the settings.",
)
@universe_option
def command(
    directory: Path | None,
    require_verdict: str | None,
    max_overrides: int | None,
    universe: str | None,
) -> None:
    """Check that the reports are intact, from one passing full run, and match this tree."""
    with open_project(universe) as project:
        directory = directory or project.root / DEFAULT_REPORT_DIRECTORY
        problems = list(find_verification_errors(directory, project, require_verdict))
    overrides = project.settings.overrides
    if max_overrides is not None and len(overrides) > max_overrides:
        problems.append(
            f"The settings hold {len(overrides):,} overrides, and --max-overrides allows "
            f"{max_overrides:,}: {', '.join(overrides)}."
        )
    if problems:
        heading = "The reports do not vouch for this tree."
        lines = [heading, *problems, "Run `pytest --magicka-full`."]
        raise click.ClickException(escape_text("\n".join(lines)))
    click.echo(f"The reports in {directory} are whole, and vouch for this tree.")
    for easing in read_easings(directory):
        click.echo(escape_text(f"Eased: {' '.join(easing.splitlines())}"))
