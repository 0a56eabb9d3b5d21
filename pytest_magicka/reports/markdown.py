"""Render a report as markdown for a pull request, with user-defined names escaped."""

import html
import re
from collections.abc import Iterable, Iterator, Sequence

from magicka_runtime.names import escape_text
from pytest_magicka.reports import overview
from pytest_magicka.reports.documents import Document

# The JSON has everything. These keep a report small enough to paste into a pull request.
MAX_GATES = 60
MAX_FIGURES = 20  # of one gate
MAX_MESSAGES = 10
MAX_CHARACTERS = 3_000  # of one message
_STATUS_ICONS = {
    "accepted": "✅",
    "passed": "✅",
    "failed": "❌",
    "incomplete": "⚠️",
    "not_run": "⚠️",
    "waived": "⚪",
    "not_applicable": "⚪",
}
# An underscore inside a word is not markup, and gate ids are full of them.
_MARKUP = re.compile(
    r"[\\`*\[\]<>|&~#$@]|(?<![0-9A-Za-z])_|_(?![0-9A-Za-z])|:(?=//|[\w+-]+:)|(?<=www)\."
)
_WORD_JOINER = "&#8288;"


def escape_markdown(text: object) -> str:
    """Escape markup, and insert a word joiner so that GitHub links no @mention or #reference."""
    line = _collapse_whitespace(text)
    return _MARKUP.sub(lambda match: f"\\{match[0]}{_WORD_JOINER * (match[0] in '@#')}", line)


def _collapse_whitespace(text: object) -> str:
    return escape_text(" ".join(str(text).split()))


def _render_code_block(text: str) -> str:
    if len(text) > MAX_CHARACTERS:  # keep the end, which has the command to reproduce it
        text = f"{text[: MAX_CHARACTERS - 500]}\n[cut short here]\n{text[-500:]}"
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    language = "diff" if "\n@@ " in text else "text"
    return f"{fence}{language}\n{escape_text(text)}\n{fence}"


def _render_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    numeric = "Measured", "Required", "Margin", "n"
    alignments = ["--:" if name in numeric else "---" for name in header]
    lines = [header, alignments, *([escape_markdown(cell) for cell in row] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def render_heading(level: int, title: str, outcome: str) -> str:
    status = outcome.replace("_", " ")
    return f"{'#' * level} {_STATUS_ICONS[outcome]} {escape_markdown(title)}: {status}"


def _format_check(check: Document) -> list[str]:
    shown = check["shown_measured"], check["shown_threshold"], overview.format_margin(check)
    return [check["subject"], *shown, f"{check['n']:,}"]


def _format_gate_row(gate: Document) -> list[str]:
    remark = gate["message"].partition("\n")[0][:200]
    figure = _format_check(gate["checks"][0]) if gate["checks"] else [remark, "", "", "", ""]
    status = gate["status"]
    return [gate["id"], f"{_STATUS_ICONS[status]} {status.replace('_', ' ')}", *figure]


def render_gate_table(gates: Sequence[Document]) -> str:
    """Sort by severity, so that truncation omits passing gates first."""
    ordered = overview.sort_by_severity(gates)
    header = "Gate", "Status", "Tightest figure", "Measured", "Required", "Margin", "n"
    omitted = ordered[MAX_GATES:]
    note = f"\n\nNot listed: {overview.format_gate_counts(omitted)}." if omitted else ""
    return _render_table(header, map(_format_gate_row, ordered[:MAX_GATES])) + note


def render_failures(
    gates: Sequence[Document], level: int, max_count: int = MAX_MESSAGES
) -> Iterator[str]:
    """Yield the messages of the gates that failed or did not run."""
    failed = [gate for gate in gates if gate["status"] == "failed"]
    for gate in failed[:max_count]:
        yield render_heading(level, gate["id"], "failed")
        yield _render_code_block(gate["message"])
    if failed[max_count:]:
        yield f"{len(failed) - max_count:,} more failed. See index.html in the report directory."
    for reason, ids in list(overview.group_unrun_gates(gates).items())[:max_count]:
        yield render_heading(level, f"{len(ids):,} gates" if ids[1:] else ids[0], "not_run")
        yield _render_code_block(reason)


def _render_checks(gate: Document) -> str:
    checks = gate["checks"]
    shown = f"the {MAX_FIGURES} tightest of " * (len(checks) > MAX_FIGURES)
    header = "Figure", "Measured", "Required", "Margin", "n"
    figures = _render_table(header, map(_format_check, checks[:MAX_FIGURES]))
    name = html.escape(_collapse_whitespace(gate["id"]))
    summary = f"<code>{name}</code>: {shown}{len(checks):,} figures"
    return f"<details><summary>{summary}</summary>\n\n{figures}\n\n</details>"


def _render_matrix(matrix: Document) -> str:
    gates = sorted({gate for row in matrix.values() for gate in row})
    rows = ([gate, *(row.get(gate, "") for row in matrix.values())] for gate in gates)
    return _render_table(["Killed by", *matrix], rows)


def render_report(report: Document, run: Document) -> str:
    gates = report["gates"]
    detailed = [gate for gate in overview.sort_by_severity(gates) if len(gate["checks"]) > 1]
    parts = [
        render_heading(1, overview.format_title(report), overview.get_outcome(report)),
        f"Gates: {overview.format_gate_counts(gates)}. The whole run: **{run['verdict']}**, "
        f"in {run['mode']} mode with seed {run['seed']}.",
        render_gate_table(gates),
        *render_failures(gates, 2),
        *map(_render_checks, detailed[:MAX_MESSAGES]),
    ]
    for matrix in filter(None, (gate["details"].get("matrix") for gate in gates)):
        parts += ["## Mutants, by gate and family", _render_matrix(matrix)]
    if report["readings"]:
        readings = "\n".join(f"- {line}" for line in report["readings"])
        parts += ["## Readings of the specification", readings]
    parts.append(f"<sub>{report['report']}.json has every figure of run {run['run_id']}.</sub>")
    return "\n\n".join(parts) + "\n"
