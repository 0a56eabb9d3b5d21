"""The trigger graph: an edge from each emission to each of its listeners."""

from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout import Loadout
from magicka_runtime.loadout.fields import Frozen
from pytest_magicka.layers.analysis.gain_cost import Flow

SOURCE = "source"


class Edge(NamedTuple):
    """`amount` is at the worst roll. It is None on edges from the source, which are unbounded."""

    source: str
    target: str
    token: str | None
    amount: float | None
    condition: str | None
    live: bool


class TriggerGraph(Frozen):
    """A directed multigraph over `source` and one node for each skill."""

    nodes: tuple[str, ...]
    edges: tuple[Edge, ...]


def build_trigger_graph(loadout: Loadout, flow: Flow) -> TriggerGraph:
    ids = loadout.node_ids
    live = flow.live.tolist()
    ambient = loadout.vocabulary.ambient
    conditions = [skill.condition for skill in loadout.skills]
    edges = []
    for node in np.flatnonzero(flow.is_entry).tolist():
        token = next((token for token in loadout.skills[node].triggers if token in ambient), None)
        edges.append(Edge(SOURCE, ids[node], token, None, conditions[node], live[node]))
    listeners = [np.flatnonzero(row).tolist() for row in flow.listener_mask]
    emissions = flow.emitter.tolist(), flow.emitted_token.tolist(), flow.amount.tolist()
    for node, emitted, amount in zip(*emissions, strict=True):
        token, is_active = flow.tokens[emitted], live[node] and amount > 0
        edges += [
            Edge(
                ids[node],
                ids[target],
                token,
                amount,
                conditions[target],
                is_active and live[target],
            )
            for target in listeners[emitted]
        ]
    # Validating these again would take longer than the rest of Layer II on a dense graph.
    return TriggerGraph.model_construct(nodes=(SOURCE, *ids), edges=tuple(edges))
