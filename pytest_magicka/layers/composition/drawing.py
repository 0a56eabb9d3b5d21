"""The trigger graph for the report page: with names, margins and loops, and bounded in size."""

from heapq import nsmallest

from pytest_magicka.layers.analysis.graph import SOURCE, Edge
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.reports.records import Drawing, DrawnEdge, DrawnNode

MAX_DRAWN_EDGES = 2000


def build_drawing(analysis: Analysis) -> Drawing:
    """Keep up to `MAX_DRAWN_EDGES` edges: first those from the source, then those among loops."""
    nodes = _build_nodes(analysis)
    loops_by_node = {node.id: node.loops for node in nodes}
    ids, tokens = analysis.loadout.node_ids, analysis.flow.tokens
    pool_listeners = [
        {tokens[pool]: ids[listener] for pool, (listener,) in loop.routing.items()}
        for loop in analysis.loops
    ]

    def rank_edge(edge: Edge) -> tuple[bool, bool]:
        is_among_loops = loops_by_node[edge.source] and loops_by_node[edge.target]
        return edge.source != SOURCE, not is_among_loops

    def build_edge(edge: Edge) -> DrawnEdge:
        loops = tuple(
            index
            for index in loops_by_node[edge.source]
            if edge.live
            and index in loops_by_node[edge.target]
            and pool_listeners[index].get(edge.token or "", edge.target) == edge.target
        )
        return DrawnEdge(**edge._asdict(), loops=loops)

    edges = analysis.graph.edges
    kept = nsmallest(MAX_DRAWN_EDGES, edges, key=rank_edge)
    drawn_edges = tuple(map(build_edge, kept))
    return Drawing(nodes=nodes, edges=drawn_edges, edges_omitted=len(edges) - len(kept))


def _build_nodes(analysis: Analysis) -> tuple[DrawnNode, ...]:
    flow = analysis.flow
    margins = {
        index: region.dominant.margin
        for region in analysis.regions
        for index in region.nodes.tolist()
    }
    members = [set(loop.nodes.tolist()) for loop in analysis.loops]
    skills = (
        DrawnNode(
            id=node,
            skill=flow.skills[index].name,
            live=bool(flow.live[index]),
            need=float(flow.need[index]),
            margin=margins.get(index),
            loops=tuple(loop_index for loop_index, nodes in enumerate(members) if index in nodes),
        )
        for index, node in enumerate(analysis.loadout.node_ids)
    )
    return DrawnNode(id=SOURCE, skill=None, live=True, need=None, margin=None, loops=()), *skills
