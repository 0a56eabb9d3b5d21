"""A summary of the run for the page of a GitHub Actions job."""

import os
from collections.abc import Mapping
from pathlib import Path

from pytest_magicka.reports import markdown, overview
from pytest_magicka.reports.documents import Document

MAX_LISTED = 5


def append_job_summary(run: Document, reports: Mapping[str, Document]) -> list[str]:
    """Append the summary under GitHub Actions. Return errors, which do not affect the verdict."""
    if not (name := os.environ.get("GITHUB_STEP_SUMMARY")):
        return []
    try:
        with Path(name).open("a", encoding="utf-8") as summary:
            summary.write(f"\n{render_summary(run, reports)}\n")
    except OSError as error:
        return [f"The job summary cannot be written to {name}: {error.strerror}."]
    return []


def render_summary(run: Document, reports: Mapping[str, Document]) -> str:
    gates = overview.list_gates(reports)
    volumes = overview.describe_volumes(run)
    items = [
        f"Gates: {overview.format_gate_counts(gates) or 'none'}",
        f"Run: {run['universe'] or 'no universe'}, {run['mode']} mode, seed {run['seed']}",
        *([f"Evidence: {volumes}"] if volumes else []),
        *(f"Promoted, for someone to commit: {path}" for path in run["promoted"]),
    ]
    if run["verdict"] == "passed":
        items += [f"Eased: {easing}" for easing in run["easings"]]
    parts = [
        markdown.render_heading(2, "magicka", run["verdict"]),
        overview.VERDICT_DESCRIPTIONS[run["verdict"]],
        "\n".join(f"- {markdown.escape_markdown(item)}" for item in items),
    ]
    if run["verdict"] in ("failed", "incomplete"):
        parts += markdown.render_failures(gates, 3, MAX_LISTED)
    elif closest := overview.select_smallest_margins(gates, MAX_LISTED):
        parts += ["### Closest to failing", markdown.render_gate_table(closest)]
    if commands := run.get("store_commands"):
        parts += ["### To keep the failing cases", "\n".join(["```sh", *commands, "```"])]
    return "\n\n".join(parts)
