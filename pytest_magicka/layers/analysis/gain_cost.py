"""The gains, costs and charge of a loadout's skills, per execution."""

from collections.abc import Mapping, Sequence
from math import fsum, inf, prod
from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout import Loadout, Skill, format_node_id
from pytest_magicka.layers.analysis.criticality import CRITICAL
from pytest_magicka.layers.analysis.cycle_detector import find_reachable
from pytest_magicka.layers.analysis.scaling import (
    build_amounts,
    build_extreme_roll,
    build_needs,
    list_equipped_slots,
)
from pytest_magicka.layers.arrays import Bools, Floats, Ints
from pytest_magicka.layers.reports.records import Cycle

BASE_REGENERATION = 1.0

Routing = Mapping[int, Sequence[int]]
"""For some pool tokens, the only nodes that may consume them."""


class TokenRows(NamedTuple):
    """The receivers of a component's tokens, in the form that `criticality.check_radius` takes.

    Each row of `receivers` is one alternative for a token: a pool has one for each listener. M is
    (emitted)(received), so (received)(emitted) has the same radius, and is usually far smaller.
    """

    tokens: Ints
    receivers: Floats
    starts: Ints


class Flow:
    """A loadout as arrays over its nodes, tokens and emissions, with values at the worst roll."""

    def __init__(self, loadout: Loadout, satisfiable: Bools) -> None:
        self.skills = skills = loadout.skills
        emissions = [
            (index, effect.emit) for index, skill in enumerate(skills) for effect in skill.emissions
        ]
        self.tokens = sorted({token for _, token in emissions})
        columns = {token: index for index, token in enumerate(self.tokens)}
        self.pools = frozenset(
            columns[pool] for pool in loadout.vocabulary.pools if pool in columns
        )
        self.emitter = np.array([node for node, _ in emissions], dtype=np.intp)
        self.emitted_token = np.array([columns[token] for _, token in emissions], dtype=np.intp)

        self.slots = list_equipped_slots(loadout)
        self.amounts = build_amounts(skills, self.slots)
        self.needs = build_needs(skills, self.slots)
        worst_roll = build_extreme_roll(self.slots, risk_sign=1)
        self.amount = self.amounts.evaluate(worst_roll)[:, 0]
        self.need = self.needs.evaluate(worst_roll)[:, 0]
        self.emitted_amounts = np.zeros((len(skills), len(columns)))
        np.add.at(self.emitted_amounts, (self.emitter, self.emitted_token), self.amount)

        self.listener_mask = np.zeros((len(columns), len(skills)), dtype=bool)
        for node, skill in enumerate(skills):
            triggers = [columns[token] for token in skill.triggers if token in columns]
            self.listener_mask[triggers, node] = True
        ambient = set(loadout.vocabulary.ambient)
        self.is_entry = np.array(
            [not skill.triggers or not ambient.isdisjoint(skill.triggers) for skill in skills],
            dtype=bool,
        )
        self.live = self.find_reached_nodes(self.amount > 0, node_mask=satisfiable)

    def find_reached_nodes(self, emissions: Bools, node_mask: Bools) -> Bools:
        """Return the nodes reachable from the source through `emissions` within `node_mask`."""
        emission_mask = np.zeros_like(self.emitted_amounts)
        emission_mask[self.emitter[emissions], self.emitted_token[emissions]] = 1
        adjacent = (emission_mask @ self.listener_mask > 0) & node_mask
        return find_reachable(self.is_entry & node_mask, adjacent)

    def find_live_nodes(self, disabled_emissions: Ints) -> Bools:
        active_emissions = self.amount > 0
        active_emissions[disabled_emissions] = False
        return self.find_reached_nodes(active_emissions, node_mask=self.live)

    def get_receivers(self, routing: Routing) -> Bools:
        """Return a mask of tokens by live nodes. A pool not in `routing` reaches every listener."""
        receivers = self.listener_mask & self.live
        for pool, listeners in routing.items():
            receivers[pool] &= np.isin(np.arange(len(self.skills)), listeners)
        return receivers

    def build_matrix(self, routing: Routing) -> Floats:
        """Return M on the live graph: M[i, j] is the executions of j per execution of i."""
        live_amounts = self.emitted_amounts * self.live[:, None]
        return np.asarray(live_amounts @ self.get_receivers(routing) / self.need)

    def build_token_rows(self, nodes: Ints, routing: Routing) -> TokenRows:
        receivers = self.get_receivers(routing)[:, nodes]
        tokens = np.flatnonzero(receivers.any(axis=1) & self.emitted_amounts[nodes].any(axis=0))
        identity = np.eye(len(nodes))
        alternatives = [
            identity[receivers[token]] if token in self.pools else receivers[[token]]
            for token in tokens
        ]
        starts = np.cumsum([0, *map(len, alternatives)])
        return TokenRows(tokens, np.concatenate(alternatives, dtype=float), starts)

    def describe_cycle(self, nodes: Ints, matrix: Floats) -> Cycle:
        successors = np.roll(nodes, -1)
        ratios, needs = matrix[nodes, successors], self.need[successors]
        return Cycle(
            nodes=tuple(map(format_node_id, nodes.tolist())),
            skills=self.get_skill_names(nodes),
            gain=prod((ratios * needs).tolist()),
            cost=prod(needs.tolist()),
            # Use logarithms, because the gain and the cost of a long cycle can both overflow.
            sustains=bool(np.log(ratios).mean() >= np.log(CRITICAL)),
        )

    def get_skill_names(self, nodes: Ints) -> tuple[str, ...]:
        return tuple(self.skills[node].name for node in nodes.tolist())


def compute_charge_efficiency(rated_skills: Sequence[tuple[Skill, float]]) -> float:
    """Return eta: charge recovered per tick over charge consumed, at the given rates."""
    consumption = fsum(rate * max(skill.charge_cost, 0) for skill, rate in rated_skills)
    recovery = fsum(rate * max(-skill.charge_cost, 0) for skill, rate in rated_skills)
    return (recovery + BASE_REGENERATION) / consumption if consumption else inf
