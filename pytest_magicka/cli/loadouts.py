"""`magicka loadouts`: verify loadout files, or search them for combos."""

import json
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import click
from rich.cells import cell_len

from magicka_runtime.names import escape_name
from pytest_magicka.layers import InvalidReport, Outcome, explain, file_entries, load_file, search
from pytest_magicka.layers.combo_search import DEFAULT_SIZE, MAX_SIZE
from pytest_magicka.layers.reports.text import format_probability

_HEADINGS = ("loadout", "result", "verdict", "worst margin", "eta", "probability")
_MAX_PADDED_WIDTH = 80  # so that one long name does not widen every row
_RESULT_COLORS = {"pass": "green", "FAIL": "red"}


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print the reports of one file as JSON.")
@click.option("--seed", default=0, show_default=True, help="Seed of the sampled rolls.")
@click.option(
    "--rel-error",
    type=click.FloatRange(1e-6, 10),
    help="Relative error of each probability.  [default: 0.1]",
)
@click.option(
    "--max-samples",
    type=click.IntRange(min=1),
    help="Maximum samples for one probability.  [default: 400000]",
)
@click.option(
    "--search",
    "is_search",
    is_flag=True,
    help="Find the smallest combinations of skills and items that can go infinite.",
)
@click.option(
    "--max-size",
    type=click.IntRange(1, MAX_SIZE),
    help=f"With --search, the maximum size of a combination.  [default: {DEFAULT_SIZE}]",
)
@click.option(
    "--max-combos",
    type=click.IntRange(min=1),
    default=100,
    show_default=True,
    help="With --search, stop after this many combos.",
)
def command(
    files: tuple[str, ...],
    as_json: bool,
    seed: int,
    is_search: bool,
    max_size: int | None,
    max_combos: int,
    **precision: float | None,
) -> None:
    """Report which loadouts can go infinite, how likely that is, and why.

    FILE is YAML, JSON or TOML. Exits with 1 if a loadout fails, or if --search finds a combo.
    """
    if as_json and len(files) > 1:
        raise click.UsageError("--json reports on one file. Run it once for each.")
    if max_size and not is_search:
        raise click.UsageError("--max-size limits a search. Add --search.")
    overrides = {name: value for name, value in precision.items() if value is not None}
    settings = {"seed": seed} | overrides
    if is_search:
        size = max_size or DEFAULT_SIZE
        passed = [_search_file(file, size, max_combos, settings, as_json) for file in files]
    else:
        passed = [_verify_file(file, settings, as_json) for file in files]
    raise SystemExit(0 if all(passed) else 1)


def _verify_file(file: str, settings: Mapping[str, Any], as_json: bool) -> bool:
    outcomes = {entry.name: entry.verify(**settings) for entry in file_entries(file)}
    failure_count = sum(not outcome.passed for outcome in outcomes.values())
    if as_json:
        _print_json({name: outcome.report for name, outcome in outcomes.items()})
    else:
        _print_table(file, [_format_row(outcome) for outcome in outcomes.values()])
        _print_details(list(outcomes.values()))
        pass_count = len(outcomes) - failure_count
        click.echo(f"\n{pass_count} passed, {failure_count} failed (seed {settings['seed']})")
    return not failure_count


def _search_file(
    file: str, max_size: int, max_combos: int, settings: Mapping[str, Any], as_json: bool
) -> bool:
    try:
        templates = load_file(file).templates
        combos = list(islice(search(templates, max_size, **settings), max_combos + 1))
    except ValueError as error:
        raise click.ClickException(str(error)) from None
    if len(combos) > max_combos:
        message = f"There are more than {max_combos} combos. Raise --max-combos to see them."
        click.echo(message, err=True)
        del combos[max_combos:]
    if as_json:
        _print_json(
            [combo._asdict() | {"report": Outcome(combo.report).report} for combo in combos]
        )
    else:
        count_text = {0: "no combination", 1: "1 combination"}.get(len(combos))
        count_text = count_text or f"{len(combos)} combinations"
        summary = f"{count_text} of up to {max_size} skills and items can go infinite."
        click.echo(f"{escape_name(file)}: {summary}")
        for combo in combos:
            click.echo(f"\n{explain(combo.report, advise=False)}")
    return not combos


def _format_row(outcome: Outcome) -> tuple[str, ...]:
    report = outcome.result
    labels = report.name, "pass" if report.passed else "FAIL", str(report.verdict)
    if isinstance(report, InvalidReport):
        return *labels, "-", "-", "-"
    figures = f"{report.worst_case_margin:+.4g}", f"{report.eta:.3g}"
    return *labels, *figures, format_probability(report, report.confidence)


def _print_table(title: str, rows: Sequence[tuple[str, ...]]) -> None:
    """Pad manually, so that a narrow terminal or a pipe never truncates a name or a figure."""
    columns = zip(_HEADINGS, *rows, strict=True)
    widths = [min(max(map(cell_len, column)), _MAX_PADDED_WIDTH) for column in columns]
    click.secho(escape_name(title), bold=True)
    for row in (_HEADINGS, *rows):
        cells = [
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ]
        cells[1] = click.style(cells[1], fg=_RESULT_COLORS.get(row[1]))
        click.echo("  ".join(cells).rstrip())


def _print_details(outcomes: Sequence[Outcome]) -> None:
    """Print the details of each outcome. A template violation is printed only once."""
    printed = set[object]()
    for outcome in outcomes:
        report = outcome.result
        if isinstance(report, InvalidReport):
            new_violations = tuple(
                violation for violation in report.violations if violation not in printed
            )
            printed.update(new_violations)
            if new_violations:
                click.echo(f"\n{explain(InvalidReport.create(report.name, new_violations))}")
        elif report.notices or not report.passed:
            click.echo(f"\n{outcome.message}")


def _print_json(data: object) -> None:
    click.echo(json.dumps(data, allow_nan=False))
