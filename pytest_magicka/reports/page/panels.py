"""The gates that have a chart, and the function that builds each chart."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pytest_magicka.gates.causal.causal_rank import MIN_RANK
from pytest_magicka.reports.documents import Document
from pytest_magicka.reports.page import figures

MAX_BARS = 28  # every pair of eight domains
MAX_NAMES = 32  # on each side of a heatmap
_FACTOR_COUNTS = {"one": 1, "two": 2, "four": 4}

type _Chart = tuple[Document, str]  # a figure, and a note on omitted data


class Panel(NamedTuple):
    gate: Document
    title: str
    caption: str
    figure: Document | None
    note: str


def _plot_matrix(
    names: Sequence[str],
    rows: Sequence[Sequence[float | None]],
    relation: str,
    limit: float = math.inf,
) -> _Chart:
    """Plot a heatmap with a blank diagonal, of the `MAX_NAMES` rows nearest to failing.

    Those have the highest values if `limit` is finite, and otherwise the lowest.
    """

    def get_row_maximum(index: int) -> float:
        return max((s or 0 for other, s in enumerate(rows[index]) if other != index), default=0)

    ranked = sorted(range(len(names)), key=get_row_maximum, reverse=math.isfinite(limit))
    kept = sorted(ranked[:MAX_NAMES])
    shares = [[None if a == b else rows[a][b] for b in kept] for a in kept]
    note = f"Only the {MAX_NAMES} nearest to failing of {len(names):,} are drawn."
    figure = figures.create_heatmap([names[index] for index in kept], shares, relation, limit)
    return figure, note * (len(names) > MAX_NAMES)


def _plot_influence(gate: Document) -> _Chart:
    table = gate["details"]["influence"]
    rows = [[row[name] for name in table] for row in table.values()]
    return _plot_matrix(list(table), rows, "sways")


def _plot_similarity(gate: Document) -> _Chart:
    details = gate["details"]
    limits = (check["threshold"] for check in gate["checks"] if check["name"] in ("", "likeness"))
    return _plot_matrix(details["names"], details["likeness"], "is like", next(limits, 1))


def _plot_worst_checks(gate: Document) -> _Chart:
    checks = gate["checks"]
    note = f"Only the {MAX_BARS} tightest of {len(checks):,} are drawn."
    return figures.create_bar_chart(checks[:MAX_BARS]), note * (len(checks) > MAX_BARS)


def _plot_factors(gate: Document) -> _Chart:
    explained = gate["details"]["explained"]
    series = {"linear (PCA)": explained["pca"], "non-linear (quantiser)": explained["quantiser"]}
    checks = (check for check in gate["checks"] if check["name"] in _FACTOR_COUNTS)
    limits = {_FACTOR_COUNTS[check["name"]]: check["threshold"] for check in checks}
    return figures.create_line_chart(series, limits, "factors"), ""


def _plot_ranks(gate: Document) -> _Chart:
    return figures.create_histogram(gate["details"]["histogram"], MIN_RANK, "causal rank"), ""


def _plot_edges(gate: Document) -> _Chart:
    counts = gate["details"]["histogram"]
    return figures.create_histogram(counts, gate["threshold"], "causal edges"), ""


def _plot_mutants(gate: Document) -> _Chart:
    outcomes = [
        (mutant["gate"] if mutant["status"] == "killed" else "(not killed)", mutant["family"])
        for mutant in gate["details"]["mutants"]
        if mutant["status"] != "left out"
    ]
    counts = Counter(outcomes)
    names = [name for name, _ in Counter(n for n, _ in outcomes).most_common()]
    families = sorted({family for _, family in outcomes})
    series = {family: [counts[name, family] for name in names] for family in families}
    return figures.create_stacked_bar_chart(names, series), ""


_CHARTS: dict[str, tuple[str, Callable[[Document], _Chart], str]] = {
    "domain_influence": (
        "Influence between domains",
        _plot_influence,
        "How often perturbing the row's domain changes what a cast does to the column's. A faint "
        "row is a domain that nothing depends on.",
    ),
    "factor_models": (
        "Factor curve",
        _plot_factors,
        "How much of all that casts do a few hidden numbers explain. Both curves must stay under "
        "the red limits.",
    ),
    "domain_merging": (
        "Merging losses",
        _plot_worst_checks,
        "What is lost when two domains share their mean. A bar short of the red limit is a pair "
        "that could be one domain.",
    ),
    "information_loss": (
        "Compression losses",
        _plot_worst_checks,
        "What each smaller model fails to reproduce. A bar short of the red limit is a part that "
        "the universe does not need.",
    ),
    "causal_rank": (
        "Causal rank",
        _plot_ranks,
        "How many independent sets of causes a cast has. Nearly all must lie right of the line.",
    ),
    "causal_edges": (
        "Causal edges",
        _plot_edges,
        "How many links a cast makes from a cell read to a cell changed. The median must lie "
        "right of the line.",
    ),
    "distinct_runes": (
        "Rune likeness",
        _plot_similarity,
        "How alike two runes' effects are in the same place. Faint is good; near copies are "
        "outlined in red.",
    ),
    "distinct_executors": (
        "Executor likeness",
        _plot_similarity,
        "How alike two executors' casts of the same rune are. Near copies are outlined in red.",
    ),
    "no_survivors": (
        "Mutants by killing gate",
        _plot_mutants,
        "Each mutant is a deliberately worse universe or runtime, which some gate must notice.",
    ),
}


def build_panels(gates: Mapping[str, Document]) -> list[Panel]:
    """Return a panel for each gate that has a chart and measurements."""
    measured = (gates[name] for name in _CHARTS if name in gates and gates[name]["checks"])
    return [_build_panel(gate) for gate in measured]


def _build_panel(gate: Document) -> Panel:
    title, plot, caption = _CHARTS[gate["id"]]
    try:
        return Panel(gate, title, caption, *plot(gate))
    except Exception as error:  # an error must not affect the other charts
        return Panel(gate, title, caption, None, f"This chart could not be drawn: {error!r}.")
