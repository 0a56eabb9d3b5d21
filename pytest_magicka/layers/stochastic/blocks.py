"""A group of nodes as a matrix over its tokens, evaluated for batches of rolls."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from pytest_magicka.layers.analysis.criticality import (
    CRITICAL,
    check_radius,
    eliminate_columns,
    maximize_radius,
)
from pytest_magicka.layers.analysis.gain_cost import Flow
from pytest_magicka.layers.arrays import Bools, Floats, Ints

_MAX_CHUNK_ELEMENTS = 1 << 20


class _Layout(NamedTuple):
    """Token rows as `fixed` plus `weights` times the rolled terms, each in one of `columns`."""

    fixed: Floats
    weights: Floats
    columns: Ints
    starts: Ints
    compute_terms: Callable[[Floats], Floats]

    def iterate_rows(self, values: Floats) -> Iterator[Floats]:
        """Yield the rows for each roll in `values`, in chunks of bounded memory."""
        chunk_size = max(1, _MAX_CHUNK_ELEMENTS // max(1, self.fixed.size, len(self.columns)))
        for start in range(0, values.shape[1], chunk_size):
            chunk = values[:, start : start + chunk_size]
            terms = self.compute_terms(chunk)
            rows = np.repeat(self.fixed[:, :, None], chunk.shape[1], axis=2)
            for column in set(self.columns.tolist()):
                in_column = self.columns == column
                # np.dot, because @ is many times slower when there is a single term.
                rows[:, column] += np.dot(self.weights[:, in_column], terms[in_column])
            yield rows


class Block:
    """`slots` are the indices of the loadout's slots that form the rows of `values`."""

    def __init__(self, flow: Flow, nodes: Ints, slots: Ints) -> None:
        self._full = _build_layout(flow, nodes, slots, relayed=np.zeros(len(nodes), dtype=bool))
        self.size = self._full.fixed.shape[1]
        # A rolled need changes every token that its skill emits. Relayed, it changes one.
        token_counts = np.count_nonzero(flow.emitted_amounts[nodes], axis=1)
        relayed = flow.needs.dependencies[nodes].any(axis=1) & (token_counts > 2)
        layout = _build_layout(flow, nodes, slots, relayed) if relayed.any() else self._full
        self._reduced = _eliminate_constant_tokens(layout)

    def check_crossings(self, values: Floats) -> Bools:
        if (layout := self._reduced) is None:
            return np.ones(values.shape[1], dtype=bool)
        chunks = layout.iterate_rows(values)
        return np.concatenate([check_radius(rows, layout.starts)[0] for rows in chunks])

    def compute_radii(self, values: Floats) -> Floats:
        starts = self._full.starts
        chunks = self._full.iterate_rows(values)
        return np.concatenate([maximize_radius(rows, starts)[0] for rows in chunks])


def find_internal_emissions(flow: Flow, nodes: Ints) -> Ints:
    is_member = np.zeros(len(flow.skills), dtype=bool)
    is_member[nodes] = True
    is_received = np.asarray(flow.listener_mask[:, nodes].any(axis=1))
    is_internal = is_member[flow.emitter] & is_received[flow.emitted_token]
    return np.flatnonzero(is_internal & (flow.amount > 0))


def _build_layout(flow: Flow, nodes: Ints, slots: Ints, relayed: Bools) -> _Layout:
    """Give each `relayed` node an auxiliary token that represents one execution.

    That changes the radius, but not which side of `CRITICAL` it is on.
    """
    tokens, receivers, starts = flow.build_token_rows(nodes, {})
    relays = np.arange(np.count_nonzero(relayed))
    relay_inputs = np.vstack([receivers[:, relayed], np.zeros((len(relays), len(relays)))])
    receivers = np.vstack([receivers * ~relayed, np.eye(len(nodes))[relayed]])

    emissions = find_internal_emissions(flow, nodes)
    emitters = np.searchsorted(nodes, flow.emitter[emissions])
    columns = np.searchsorted(tokens, flow.emitted_token[emissions])
    is_direct = ~relayed[emitters]
    has_rolled_need = np.any(flow.needs.dependencies[nodes][emitters], axis=1) & is_direct
    is_variable = np.any(flow.amounts.dependencies[emissions], axis=1) | has_rolled_need
    gains = flow.amount[emissions] / np.where(is_direct, flow.need[nodes][emitters], 1)
    constant = np.zeros((len(nodes), len(tokens) + len(relays)))
    np.add.at(constant, (emitters[~is_variable], columns[~is_variable]), gains[~is_variable])

    amounts = flow.amounts.select(emissions[is_variable], slots)
    needs = flow.needs.select(nodes[emitters[is_variable]], slots)
    relay_needs = flow.needs.select(nodes[relayed], slots)

    def compute_terms(values: Floats) -> Floats:
        if not len(relays):
            return amounts.evaluate(values) / needs.evaluate(values)
        divisors = np.where(is_direct[is_variable, None], needs.evaluate(values), 1)
        rolled = amounts.evaluate(values) / divisors
        rolled = np.broadcast_to(rolled, (len(rolled), values.shape[1]))
        executions = CRITICAL / relay_needs.evaluate(values)
        return np.vstack([rolled, np.broadcast_to(executions, (len(relays), values.shape[1]))])

    return _Layout(
        fixed=receivers @ constant,
        weights=np.hstack([receivers[:, emitters[is_variable]], relay_inputs]),
        columns=np.concatenate([columns[is_variable], len(tokens) + relays]),
        starts=np.concatenate([starts, starts[-1] + 1 + relays]),
        compute_terms=compute_terms,
    )


def _eliminate_constant_tokens(layout: _Layout) -> _Layout | None:
    """Precompute the elimination steps that are the same for every roll: a Schur complement.

    The result has a row for each pool and each token with a rolled supply, independent of the skill
    count. Returns None if the constant part is supercritical by itself.
    """
    row_counts = np.diff(layout.starts)
    kept = row_counts > 1
    kept[layout.columns] = True
    constant = np.flatnonzero(~kept)
    variable = np.flatnonzero(kept)
    rows = np.concatenate([layout.starts[constant], np.flatnonzero(np.repeat(kept, row_counts))])
    reordered = np.hstack([layout.fixed[:, constant], layout.fixed[:, variable], layout.weights])
    system = -reordered[rows]
    count = len(constant)
    system[range(count), range(count)] += CRITICAL
    if not eliminate_columns(system[:, :, None], count)[0]:
        return None
    fixed, weights = np.hsplit(-system[count:, count:], [len(variable)])
    starts = np.concatenate([[0], np.cumsum(row_counts[variable])])
    columns = np.searchsorted(variable, layout.columns)
    return _Layout(fixed, weights, columns, starts, layout.compute_terms)
