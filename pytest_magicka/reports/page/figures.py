"""Plotly figures as JSON, in colours that suit both light and dark themes.

Names are tick labels and never coordinates, which plotly would parse as numbers or dates. They are
escaped, since plotly interprets some HTML in any text.
"""

import html
import math
from collections.abc import Iterable, Mapping, Sequence

from pytest_magicka.reports.documents import Document

SERIES_COLOURS = "#4c8ddb", "#d9962b", "#2fa58d", "#a479dc"
PASS_COLOUR = SERIES_COLOURS[0]
FAIL_COLOUR = "#e5534b"
MAX_LABEL_LENGTH = 40
MAX_HEATMAP_LABEL_LENGTH = 20  # in a heatmap, which has names along two sides
MAX_ANNOTATED_ROWS = 10  # rows of a heatmap whose cells have room for their values
_COLOUR_SCALE = [[0, "rgba(76,141,219,0.04)"], [1, "rgba(76,141,219,0.85)"]]
_ROW_HEIGHT = 18


def _escape_label(name: str) -> str:
    return html.escape(name, quote=False)


def _create_axis(
    names: Sequence[str], max_length: int = MAX_LABEL_LENGTH, *, is_reversed: bool = False
) -> Document:
    half = max_length // 2
    labels = (n if len(n) <= max_length else f"{n[: half - 1]}…{n[-half:]}" for n in names)
    return {
        "tickvals": list(range(len(names))),
        "ticktext": list(map(_escape_label, labels)),
        "range": [-0.5, len(names) - 0.5][:: -1 if is_reversed else 1],
        "showgrid": False,
    }


def _create_hover(lines: Iterable[str]) -> Document:
    return {"hovertext": list(map(_escape_label, lines)), "hoverinfo": "text"}


def _create_limit_markers(x: Sequence[float], y: Sequence[float], symbol: str) -> Document:
    marker = {"symbol": symbol, "size": 16, "line": {"color": FAIL_COLOUR, "width": 2}}
    return {"x": x, "y": y, "mode": "markers", "marker": marker, "name": "limit"}


def create_heatmap(
    names: Sequence[str],
    shares: Sequence[Sequence[float | None]],
    relation: str,
    limit: float = math.inf,
) -> Document:
    """`relation` joins a row's name to a column's. Cells at or over `limit` are outlined."""
    hover = [
        [
            "" if share is None else _escape_label(f"{row} {relation} {column}: {share:.1%}")
            for column, share in zip(names, values, strict=True)
        ]
        for row, values in zip(names, shares, strict=True)
    ]
    trace = {
        "type": "heatmap",
        "z": shares,
        "zmin": 0,
        "zmax": 1,
        "colorscale": _COLOUR_SCALE,
        "colorbar": {"tickformat": ".0%", "thickness": 10, "outlinewidth": 0},
        "xgap": 2,
        "ygap": 2,
        "hovertext": hover,
        "hoverinfo": "text",
        "hoverongaps": False,
    }
    if len(names) <= MAX_ANNOTATED_ROWS:
        trace["text"] = [["" if s is None else f"{s:.0%}" for s in row] for row in shares]
        trace |= {"texttemplate": "%{text}", "showscale": False}
    layout = {
        "height": max(360, 140 + 16 * len(names)),
        "xaxis": _create_axis(names, MAX_HEATMAP_LABEL_LENGTH),
        "yaxis": _create_axis(names, MAX_HEATMAP_LABEL_LENGTH, is_reversed=True),
        "showlegend": False,
    }
    return {"data": [trace, _create_outlines(shares, limit)], "layout": layout}


def _create_outlines(shares: Sequence[Sequence[float | None]], limit: float) -> Document:
    """Return one line with gaps, which plotly draws much faster than a shape per cell."""
    cells = [
        (x, y)
        for y, values in enumerate(shares)
        for x, share in enumerate(values)
        if share is not None and share >= limit
    ]
    return {
        "name": "over the limit",
        "x": [dx and x + dx for x, _ in cells for dx in (-0.5, 0.5, 0.5, -0.5, -0.5, None)],
        "y": [dy and y + dy for _, y in cells for dy in (-0.5, -0.5, 0.5, 0.5, -0.5, None)],
        "mode": "lines",
        "line": {"color": FAIL_COLOUR},
        "hoverinfo": "skip",
    }


def create_bar_chart(checks: Sequence[Document]) -> Document:
    rows = list(range(len(checks)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [check["measured"] for check in checks],
        "y": rows,
        "marker": {"color": [PASS_COLOUR if check["passed"] else FAIL_COLOUR for check in checks]},
        **_create_hover(
            f"{c['subject']}: {c['shown_measured']}; {c['shown_threshold']}" for c in checks
        ),
    }
    limits = _create_limit_markers([check["threshold"] for check in checks], rows, "line-ns")
    layout = {
        "height": 50 + _ROW_HEIGHT * max(len(checks), 4),
        "xaxis": {"tickformat": ".0%", "rangemode": "tozero"},
        "yaxis": _create_axis([check["subject"] for check in checks], is_reversed=True),
        "showlegend": False,
    }
    return {"data": [bars, limits | {"hoverinfo": "skip"}], "layout": layout}


def create_line_chart(
    series: Mapping[str, Sequence[float]], limits: Mapping[int, float], x_title: str
) -> Document:
    """Each series holds shares, for x = 1, 2 and so on."""
    lines = [
        {"x0": 1, "y": shares, "name": name, "mode": "lines+markers", "line": {"color": colour}}
        for (name, shares), colour in zip(series.items(), SERIES_COLOURS, strict=False)
    ]
    layout = {
        "height": 360,
        "xaxis": {"title": {"text": x_title}, "dtick": 1, "showgrid": False},
        "yaxis": {"tickformat": ".0%", "hoverformat": ".1%", "range": [0, 1.02]},
    }
    markers = _create_limit_markers(list(limits), list(limits.values()), "line-ew")
    return {"data": [*lines, markers], "layout": layout}


def create_histogram(counts: Sequence[int], minimum: float, x_title: str) -> Document:
    """`counts[n]` executions measured n. Values below `minimum` are highlighted."""
    colours = [FAIL_COLOUR if value < minimum else PASS_COLOUR for value in range(len(counts))]
    bars = {"type": "bar", "y": counts, "marker": {"color": colours}, "hoverinfo": "x+y"}
    boundary = minimum - 0.5
    line = {"type": "line", "x0": boundary, "x1": boundary, "yref": "paper", "y0": 0, "y1": 1}
    layout = {
        "height": 260,
        "bargap": 0.1 if len(counts) < 80 else 0,
        "xaxis": {"title": {"text": x_title}, "range": [-0.5, max(len(counts), minimum) + 0.5]},
        "yaxis": {"title": {"text": "executions"}},
        "shapes": [line | {"line": {"color": FAIL_COLOUR, "width": 2, "dash": "dot"}}],
    }
    return {"data": [bars], "layout": layout}


def create_stacked_bar_chart(names: Sequence[str], series: Mapping[str, Sequence[int]]) -> Document:
    bars = [
        {
            "type": "bar",
            "orientation": "h",
            "x": counts,
            "name": _escape_label(part),
            "marker": {"color": SERIES_COLOURS[index % len(SERIES_COLOURS)]},
            **_create_hover(
                f"{name}, {part}: {n:,}" for name, n in zip(names, counts, strict=True)
            ),
        }
        for index, (part, counts) in enumerate(series.items())
    ]
    layout = {
        "height": 90 + _ROW_HEIGHT * max(len(names), 4),
        "barmode": "stack",
        "xaxis": {"dtick": 1} if sum(map(sum, series.values())) < 12 else {},  # integer ticks
        "showlegend": True,
        "yaxis": _create_axis(names, is_reversed=True),
    }
    return {"data": bars, "layout": layout}
