"""Criticality and margins for batches of rolls."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from pytest_magicka.layers.analysis.cycle_detector import find_cyclic_components
from pytest_magicka.layers.analysis.gain_cost import Flow
from pytest_magicka.layers.analysis.scaling import build_extreme_roll
from pytest_magicka.layers.arrays import Bools, Floats, Ints
from pytest_magicka.layers.stochastic.blocks import Block, find_internal_emissions
from pytest_magicka.layers.stochastic.space import RollSpace


class RollEvaluator:
    """Evaluates whether any of several groups of nodes is supercritical.

    `slots` are those that affect a cycle, or that can zero an emission which starts one. `values`
    has a row for each of them, and a column for each roll.
    """

    def __init__(self, flow: Flow, groups: Sequence[Ints]) -> None:
        self._flow, self._groups = flow, groups
        slot_dependencies = flow.amounts.dependencies | flow.needs.dependencies[flow.emitter]
        self._entry_emissions = _find_entry_emissions(flow, np.concatenate(groups))
        on_cycles = np.concatenate([find_internal_emissions(flow, nodes) for nodes in groups])
        entry_dependencies = flow.amounts.dependencies[self._entry_emissions]
        relevant = np.vstack([slot_dependencies[on_cycles], entry_dependencies])
        self._slots = np.flatnonzero(relevant.any(axis=0))
        self.slots = [flow.slots[index] for index in self._slots]
        self._entry_amounts = flow.amounts.select(self._entry_emissions, self._slots)
        self._blocks = [Block(flow, nodes, self._slots) for nodes in groups]
        self._blocks_by_live_nodes = {flow.live.tobytes(): self._blocks}
        # An eigenvalue problem is cubic in the tokens, so large ones are solved for fewer rolls.
        cost = sum(block.size**3 for block in self._blocks)
        self.margin_sample_count = min(max(10_000_000 // cost, 4), 256)

    @cached_property
    def space(self) -> RollSpace:
        return RollSpace(self.slots)

    def check_crossings(self, values: Floats) -> Bools:
        crosses = np.zeros(values.shape[1], dtype=bool)
        for block, rolls in self._iterate_reached_blocks(values):
            crosses[rolls] |= block.check_crossings(values[:, rolls])
        return crosses

    def compute_margins(self, values: Floats) -> Floats:
        radii = np.zeros(values.shape[1])
        for block, rolls in self._iterate_reached_blocks(values):
            radii[rolls] = np.maximum(radii[rolls], block.compute_radii(values[:, rolls]))
        return radii - 1

    def _iterate_reached_blocks(self, values: Floats) -> Iterator[tuple[Block, Ints | slice]]:
        """Yield each block, with the rolls on which the environment reaches it."""
        if not len(self._entry_emissions):
            yield from ((block, slice(None)) for block in self._blocks)
            return
        is_zero = self._entry_amounts.evaluate(values) == 0
        patterns, pattern_indices = np.unique(is_zero, axis=1, return_inverse=True)
        for pattern_index, pattern in enumerate(patterns.T):
            rolls = np.flatnonzero(pattern_indices == pattern_index)
            live = self._flow.find_live_nodes(self._entry_emissions[pattern])
            yield from ((block, rolls) for block in self._get_blocks(live))

    def _get_blocks(self, live: Bools) -> list[Block]:
        if (key := live.tobytes()) not in self._blocks_by_live_nodes:
            adjacent = self._flow.build_matrix({}) > 0
            self._blocks_by_live_nodes[key] = [
                Block(self._flow, nodes[indices], self._slots)
                for nodes in (group[live[group]] for group in self._groups)
                for indices in find_cyclic_components(adjacent[np.ix_(nodes, nodes)])
            ]
        return self._blocks_by_live_nodes[key]


def _find_entry_emissions(flow: Flow, nodes: Ints) -> Ints:
    """Return the emissions that can roll to zero, if any of `nodes` depends on them to run."""
    min_amounts = flow.amounts.evaluate(build_extreme_roll(flow.slots, risk_sign=-1))[:, 0]
    vanishing = np.flatnonzero((min_amounts == 0) & (flow.amount > 0))
    is_required = len(vanishing) and not flow.find_live_nodes(vanishing)[nodes].all()
    return vanishing if is_required else vanishing[:0]
