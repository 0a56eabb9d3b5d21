"""The summary table: each gate's worst measurement and its threshold."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from magicka_runtime.names import escape_text
from pytest_magicka.reports.documents import Document
from pytest_magicka.reports.overview import format_margin, group_unrun_gates, list_gates

MAX_ROWS = 12  # of one status in one report, which may hold a thousand loadouts
MAX_UNGROUPED = 3  # more gates than this with the same missing evidence share a row
MAX_COLUMN_WIDTH = 30


class _Row(NamedTuple):
    gate: str
    status: str
    measured: str = ""
    required: str = ""
    margin: str = ""
    remark: str = ""


def format_summary_table(reports: Mapping[str, Document], width: int) -> Iterator[tuple[str, str]]:
    """Yield (line, status) pairs."""
    header = _Row("gate", "status", "measured", "required", "margin", "tightest figure")
    rows = [_Row(*map(_escape_cell, row)) for row in (header, *_iterate_rows(reports))]
    widths = [min(max(map(len, column)), MAX_COLUMN_WIDTH) for column in zip(*rows, strict=True)]
    for row in rows:
        # In a row without a measurement, the remark spans the empty columns.
        cells = row[:-1] if row.required else row[:2]
        padded = map(_fit_cell, cells, widths, strict=False)
        line = "  ".join([*padded, row.remark]).rstrip()
        yield line if len(line) <= width else f"{line[: width - 3]}...", row.status


def _iterate_rows(reports: Mapping[str, Document]) -> Iterator[_Row]:
    unrun = group_unrun_gates(list_gates(reports))
    groups = {reason: ids for reason, ids in unrun.items() if len(ids) > MAX_UNGROUPED}
    for name, report in reports.items():
        counts = Counter[str]()
        for gate in report["gates"]:
            if gate["status"] != "not_run" or gate["message"] not in groups:
                counts[gate["status"]] += 1
                if counts[gate["status"]] <= MAX_ROWS:
                    yield _create_row(gate)
        for status, count in counts.items():
            if count > MAX_ROWS:
                yield _Row(f"and {count - MAX_ROWS:,} more", status, remark=f"in {name}")
    for reason, ids in groups.items():
        yield _Row(f"{len(ids):,} gates", "not_run", remark=reason.partition("\n")[0])


def _create_row(gate: Document) -> _Row:
    if not gate["checks"]:
        return _Row(gate["id"], gate["status"], remark=gate["message"].partition("\n")[0])
    check = gate["checks"][0]
    figure = check["shown_measured"], check["shown_threshold"], format_margin(check)
    return _Row(gate["id"], gate["status"], *figure, check["subject"])


def _escape_cell(text: str) -> str:
    return escape_text(text).replace("\n", " ")


def _fit_cell(text: str, size: int) -> str:
    """Pad or truncate `text` to `size`, keeping the end, which distinguishes similar ids."""
    return text.ljust(size) if len(text) <= size else f"...{text[3 - size :]}"
