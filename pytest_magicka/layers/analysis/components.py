"""The components of the live graph, each under the routing that maximizes its spectral radius."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pytest_magicka.layers.analysis.criticality import (
    CRITICAL,
    compute_spectral_radius,
    maximize_radius,
)
from pytest_magicka.layers.analysis.cycle_detector import find_cyclic_components
from pytest_magicka.layers.analysis.gain_cost import Flow, Routing
from pytest_magicka.layers.arrays import Ints

MAX_LOOPS_PER_REGION = 16
MAX_REROUTINGS = 256


class Component(NamedTuple):
    """A strongly connected component, with each pool consumed by its listener in `routing`."""

    nodes: Ints
    routing: Routing
    rho: float

    @property
    def is_supercritical(self) -> bool:
        return self.rho >= CRITICAL

    @property
    def margin(self) -> float:
        """`rho` - 1, rounded so that a break-even loop gives 0 and not 2e-16."""
        return round(self.rho - 1, 12) + 0.0


class Region(NamedTuple):
    """A strongly connected component over all routings. Without pools, it equals `dominant`."""

    nodes: Ints
    dominant: Component


def find_regions(flow: Flow) -> list[Region]:
    return _find_regions(flow, np.arange(len(flow.skills)), _deduplicate_listeners(flow))


def find_loops(flow: Flow, region: Region) -> tuple[list[Component], bool]:
    """Return the supercritical components of `region` over all routings, and a completeness flag.

    An accepted loop must not mask a weaker one that consumes the same pool. After each loop the
    remaining routings are therefore partitioned, as in Lawler's k-best method, and searched again.
    """
    loops: list[Component] = []
    pending = deque([(region, _deduplicate_listeners(flow))])
    for _ in range(MAX_REROUTINGS):
        if not pending or len(loops) == MAX_LOOPS_PER_REGION:
            break
        current, allowed = pending.popleft()
        dominant = current.dominant
        if not any(np.isin(dominant.nodes, loop.nodes).all() for loop in loops):
            loops.append(dominant)
        for nodes, narrower in _partition_routings(flow, current, allowed):
            subregions = _find_regions(flow, nodes, narrower)
            pending += [
                (other, narrower) for other in subregions if other.dominant.is_supercritical
            ]
    return loops, not pending


def _deduplicate_listeners(flow: Flow) -> Routing:
    """Keep the first copy of each pool listener: later copies are equivalent or emit nothing."""
    routing = {}
    for pool in flow.pools:
        first_copies: dict[str, int] = {}
        for node in np.flatnonzero(flow.listener_mask[pool]).tolist():
            first_copies.setdefault(flow.skills[node].name, node)
        routing[pool] = tuple(first_copies.values())
    return routing


def _find_regions(flow: Flow, node_subset: Ints, allowed: Routing) -> list[Region]:
    matrix = flow.build_matrix(allowed)[np.ix_(node_subset, node_subset)]
    regions = []
    for indices in find_cyclic_components(matrix > 0):
        nodes = node_subset[indices]
        if routing := _find_worst_routing(flow, nodes, allowed):
            regions.append(Region(nodes, _find_dominant_component(flow, nodes, allowed, routing)))
        else:
            rho = compute_spectral_radius(matrix[np.ix_(indices, indices)])
            regions.append(Region(nodes, Component(nodes, {}, rho)))
    return regions


def _find_worst_routing(flow: Flow, nodes: Ints, allowed: Routing) -> Routing:
    if not flow.pools:
        return {}
    tokens, receivers, starts = flow.build_token_rows(nodes, allowed)
    rows = receivers @ (flow.emitted_amounts[np.ix_(nodes, tokens)] / flow.need[nodes, None])
    _, choice = maximize_radius(rows[:, :, None], starts)
    chosen = zip(tokens.tolist(), choice[:, 0], strict=True)
    return {
        pool: (int(nodes[receivers[row].argmax()]),) for pool, row in chosen if pool in flow.pools
    }


def _find_dominant_component(
    flow: Flow, nodes: Ints, allowed: Routing, routing: Routing
) -> Component:
    matrix = flow.build_matrix({**allowed, **routing})[np.ix_(nodes, nodes)]
    components = (
        Component(
            nodes[indices], routing, compute_spectral_radius(matrix[np.ix_(indices, indices)])
        )
        for indices in find_cyclic_components(matrix > 0)
    )
    return max(components, key=lambda component: component.rho)


def _partition_routings(
    flow: Flow, region: Region, allowed: Routing
) -> Iterator[tuple[Ints, Routing]]:
    """Yield disjoint sets of routings that cover every loop of `region` but the dominant one."""
    loop = region.dominant
    remaining = dict(allowed)
    for pool, (listener,) in loop.routing.items():
        if listener in loop.nodes and flow.emitted_amounts[loop.nodes, pool].any():
            other_listeners = [node for node in remaining[pool] if node != listener]
            yield region.nodes, remaining | {pool: other_listeners}
            remaining[pool] = (listener,)
    if len(loop.nodes) < len(region.nodes):
        yield np.setdiff1d(region.nodes, loop.nodes), remaining
