"""Loadouts for the report page, failures first, each with a size-limited graph."""

from collections.abc import Iterable
from typing import NamedTuple

from pytest_magicka.reports.documents import Document
from pytest_magicka.reports.overview import sort_by_severity

MAX_NODES = 80
MAX_EDGES = 300


class LoadoutView(NamedTuple):
    gate: Document
    graph: Document | None
    note: str = ""


def is_loadout(gate: Document) -> bool:
    """Distinguish loadouts from the laws and users' tests in the same report."""
    return "name" in gate["details"] and "verdict" in gate["details"]


def build_loadout_views(gates: Iterable[Document]) -> list[LoadoutView]:
    looping_first = sorted(
        filter(is_loadout, gates), key=lambda gate: not gate["details"].get("loops")
    )
    return [_build_view(gate) for gate in sort_by_severity(looping_first)]


def _build_view(gate: Document) -> LoadoutView:
    if "graph" not in gate["details"]:  # an invalid loadout has none
        return LoadoutView(gate, None)
    try:
        return LoadoutView(gate, *_truncate_graph(gate["details"]["graph"]))
    except Exception as error:
        return LoadoutView(gate, None, f"Its graph could not be drawn: {error!r}.")


def _truncate_graph(graph: Document) -> tuple[Document, str]:
    """Keep the source and the loops first. Rows are arrays, which keeps the page small."""
    nodes = sorted(graph["nodes"], key=lambda node: (node["skill"] is not None, not node["loops"]))
    indices = {node["id"]: index for index, node in enumerate(nodes[:MAX_NODES])}
    edges = [e for e in graph["edges"] if e["source"] in indices and e["target"] in indices]
    edges = sorted(edges, key=lambda edge: not edge["loops"])[:MAX_EDGES]
    rows = {
        "nodes": [[n["skill"], _get_role(n), n["margin"], n["need"]] for n in nodes[:MAX_NODES]],
        "edges": [
            [indices[e["source"]], indices[e["target"]], _get_role(e), _format_edge_label(e)]
            for e in edges
        ],
    }
    omitted_skills = len(nodes) - len(indices)
    omitted_triggers = len(graph["edges"]) + graph["edges_omitted"] - len(edges)
    counts = f"{omitted_skills:,} skills and {omitted_triggers:,} triggers"
    note = f"Too large to draw whole: {counts} are left out."
    return rows, note if omitted_skills or omitted_triggers else ""


def _get_role(element: Document) -> str:
    return "loop" if element["loops"] else "live" if element["live"] else "dormant"


def _format_edge_label(edge: Document) -> str:
    amount = "" if edge["amount"] in (None, 1) else f" x{edge['amount']:g}"
    condition = f" if {edge['condition']}" if edge["condition"] else ""
    return f"{edge['token'] or ''}{amount}{condition}".strip()
