"""The analysis of a loadout that Layers II and III share, computed lazily and cached."""

from functools import cached_property

import numpy as np

from magicka_runtime.loadout import Dormancy, Loadout
from pytest_magicka.layers.analysis.components import Component, Region, find_loops, find_regions
from pytest_magicka.layers.analysis.conditions import check_condition, collect_available_tokens
from pytest_magicka.layers.analysis.gain_cost import Flow, Routing
from pytest_magicka.layers.analysis.graph import TriggerGraph, build_trigger_graph
from pytest_magicka.layers.arrays import Bools


class Analysis:
    """The derived properties of a loadout whose templates have passed Layer I."""

    def __init__(self, loadout: Loadout) -> None:
        self.loadout = loadout
        tokens = loadout.vocabulary.tokens
        available_tokens = collect_available_tokens(loadout)
        self.condition_results = [
            check_condition(skill.condition, tokens, available_tokens) for skill in loadout.skills
        ]
        self.satisfiable = np.array(
            [result.is_satisfiable for result in self.condition_results], dtype=bool
        )
        self.flow = Flow(loadout, self.satisfiable)

    @cached_property
    def graph(self) -> TriggerGraph:
        return build_trigger_graph(self.loadout, self.flow)

    @cached_property
    def reachable(self) -> Bools:
        """A mask of the nodes with a path from the source, ignoring conditions and amounts."""
        all_nodes = np.ones_like(self.satisfiable)
        return self.flow.find_reached_nodes(self.flow.amount >= 0, node_mask=all_nodes)

    @cached_property
    def excluded(self) -> Bools:
        """A mask of the dormant skills that the loadout's `allow` permits."""
        allow = self.loadout.allow
        unreachable = ~self.reachable & (Dormancy.UNREACHABLE_SKILL in allow)
        unsatisfiable = ~self.satisfiable & (Dormancy.UNSATISFIABLE_CONDITION in allow)
        return np.asarray(unreachable | unsatisfiable)

    @property
    def is_well_formed(self) -> bool:
        allow = self.loadout.allow
        return bool(
            (self.reachable.all() or Dormancy.UNREACHABLE_SKILL in allow)
            and (self.satisfiable.all() or Dormancy.UNSATISFIABLE_CONDITION in allow)
        )

    @cached_property
    def regions(self) -> list[Region]:
        return find_regions(self.flow)

    @property
    def supercritical_regions(self) -> list[Region]:
        return [region for region in self.regions if region.dominant.is_supercritical]

    @property
    def routing(self) -> Routing:
        """For each pool on a cycle, the listener that maximizes the spectral radius."""
        routings = (region.dominant.routing for region in self.regions)
        return {pool: listener for routing in routings for pool, listener in routing.items()}

    @property
    def loops(self) -> list[Component]:
        return [loop for _, loops, _ in self._loops_by_region for loop in loops]

    @property
    def truncated_regions(self) -> list[Region]:
        """The regions that have more loops than `loops` lists."""
        return [region for region, _, is_complete in self._loops_by_region if not is_complete]

    def find_accept_reason(self, loop: Component) -> str | None:
        names = self.flow.get_skill_names(loop.nodes)
        return next((entry.reason for entry in self.loadout.accept if entry.matches(names)), None)

    @cached_property
    def _loops_by_region(self) -> list[tuple[Region, list[Component], bool]]:
        return [(region, *find_loops(self.flow, region)) for region in self.supercritical_regions]
