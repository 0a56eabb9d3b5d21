"""Reachability, components and cycles of a graph given as an adjacency matrix."""

__lazy_modules__ = ["networkx"]

from itertools import islice

import networkx
import numpy as np

from magicka_runtime.arrays import compute_transitive_closure
from pytest_magicka.layers.arrays import Bools, Floats, Ints


def find_reachable(sources: Bools, adjacent: Bools) -> Bools:
    """Return a mask of the nodes reachable from `sources`, including `sources`."""
    reached = sources.copy()
    frontier = sources
    while frontier.any():
        frontier = adjacent[frontier].any(axis=0) & ~reached
        reached |= frontier
    return reached


def find_cyclic_components(adjacent: Bools) -> list[Ints]:
    """Return the strongly connected components that contain a cycle, ordered by first node."""
    paths = compute_transitive_closure(adjacent)
    mutual = paths & paths.T
    roots = [node for node in np.flatnonzero(mutual.diagonal()) if mutual[node].argmax() == node]
    return [np.flatnonzero(mutual[root]) for root in roots]


def list_cycles(adjacent: Bools, limit: int) -> list[Ints]:
    """Return up to `limit` simple cycles, enumerated lazily by Johnson's algorithm."""
    if len(adjacent) == 1:
        return [np.array([0])] if adjacent[0, 0] and limit else []

    graph = networkx.DiGraph()
    graph.add_edges_from(np.argwhere(adjacent).tolist())
    return [_rotate_to_min_node(cycle) for cycle in islice(networkx.simple_cycles(graph), limit)]


def find_best_cycle(matrix: Floats) -> Ints:
    """Return the cycle with the largest geometric mean in an irreducible `matrix`.

    Karp's algorithm (1978) on the logarithms, cubic in the number of nodes.
    """
    size = len(matrix)
    weights = np.log(matrix, out=np.full_like(matrix, -np.inf), where=matrix > 0)
    max_weights = np.zeros((size + 1, size))  # of the walks of each length that end at each node
    previous = np.zeros((size + 1, size), dtype=np.intp)
    for length in range(1, size + 1):
        extended = max_weights[length - 1][:, None] + weights
        max_weights[length] = extended.max(axis=0)
        previous[length] = extended.argmax(axis=0)
    means = (max_weights[size] - max_weights[:size]) / np.arange(size, 0, -1)[:, None]
    # Every cycle on the maximum-weight walk to this node has the maximum mean.
    node = int(means.min(axis=0).argmax())
    walk = list[int]()
    while node not in walk:
        walk.append(node)
        node = int(previous[size + 1 - len(walk), node])
    return _rotate_to_min_node(walk[walk.index(node) :][::-1])


def _rotate_to_min_node(cycle: list[int]) -> Ints:
    start = cycle.index(min(cycle))
    return np.array(cycle[start:] + cycle[:start])
