"""Detection of edges that cross a restricted boundary between skill pathways."""

from collections.abc import Mapping

from pydantic.dataclasses import dataclass

from magicka_runtime.loadout import SkillPathway
from pytest_magicka.layers.analysis.graph import SOURCE, TriggerGraph

_Pairs = frozenset[tuple[SkillPathway, SkillPathway]]
_DEFAULT_RESTRICTED_PAIRS: _Pairs = frozenset(
    {
        (SkillPathway.CLASS_SKILL, SkillPathway.ITEM_GRANTED),
        (SkillPathway.INTRINSIC, SkillPathway.ITEM_GRANTED),
    }
)


@dataclass(frozen=True)
class ComboSurface:
    """The ordered (from, to) pairs of pathways that no edge should join."""

    restricted_pairs: _Pairs = _DEFAULT_RESTRICTED_PAIRS


def find_cross_boundary_edges(
    graph: TriggerGraph,
    skill_pathways: Mapping[str, SkillPathway],
    surface: ComboSurface | None = None,
) -> list[tuple[str, str]]:
    """Return the edges that `surface` restricts, in node order. Unmapped nodes are skipped."""
    restricted = (surface or ComboSurface()).restricted_pairs
    pairs = {(edge.source, edge.target) for edge in graph.edges if edge.source != SOURCE}
    crossing = [pair for pair in pairs if tuple(map(skill_pathways.get, pair)) in restricted]
    node_indices = {node: index for index, node in enumerate(graph.nodes)}
    return sorted(crossing, key=lambda pair: (node_indices[pair[0]], node_indices[pair[1]]))
