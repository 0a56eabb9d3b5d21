"""A loop's maximum execution rate under cooldowns and charge, and the token that it accumulates.

In a steady state each skill's rate is bounded by its inflow and its cooldown, and charge
consumption is bounded by recovery. These bounds are linear, so the maximum rate is a linear
program. It also covers a zero-cost loop inside a costly one, and refunds from other skills.
"""

__lazy_modules__ = ["scipy.optimize"]

from math import inf, isclose
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp

from pytest_magicka.layers.analysis.criticality import CRITICAL, TOLERANCE
from pytest_magicka.layers.analysis.cycle_detector import find_reachable
from pytest_magicka.layers.analysis.gain_cost import BASE_REGENERATION, Flow, Routing
from pytest_magicka.layers.arrays import Floats, Ints
from pytest_magicka.layers.reports.records import Pace

_MAX_COEFFICIENT = 1e9  # the solver rejects much larger ones


class Speed(NamedTuple):
    """`rates` are the executions per tick of the loop's nodes, or None for an instant loop."""

    pace: Pace
    rates: Floats | None

    @property
    def executions_per_tick(self) -> float:
        return inf if self.rates is None else float(f"{self.rates.sum():.6g}")


def compute_max_speed(flow: Flow, nodes: Ints, matrix: Floats) -> Speed:
    rates = _maximize_rates(flow, nodes, matrix, BASE_REGENERATION)
    if rates is None:
        return Speed(Pace.INSTANT, None)
    if any(skill.charge_cost > 0 for skill in flow.skills):
        unlimited_rates = _maximize_rates(flow, nodes, matrix, inf)
        if unlimited_rates is None or not isclose(unlimited_rates.sum(), rates.sum(), rel_tol=1e-6):
            return Speed(Pace.CHARGE_LIMITED, rates)
    return Speed(Pace.COOLDOWN_LIMITED, rates)


def find_accumulating_token(
    flow: Flow, nodes: Ints, routing: Routing, rates: Floats | None, *, is_growing: bool
) -> str | None:
    """Return the token of the fastest-growing inbox, or else a pool that is never consumed."""
    emitted_amounts = flow.emitted_amounts[nodes]
    receivers = flow.get_receivers(routing)[:, nodes]
    if not is_growing:
        is_unconsumed = emitted_amounts.any(axis=0) & ~receivers.any(axis=1)
        unconsumed = [pool for pool in flow.pools if is_unconsumed[pool]]
        return flow.tokens[min(unconsumed)] if unconsumed else None
    if rates is None:
        # Without rate limits, the executions converge to the left Perron vector's proportions.
        values, vectors = np.linalg.eig((emitted_amounts @ receivers / flow.need[nodes]).T)
        rates = np.abs(vectors[:, values.real.argmax()])
    inflow = (rates @ emitted_amounts)[:, None] * receivers
    backlog = inflow.sum(axis=0) - rates * flow.need[nodes]
    return flow.tokens[int(inflow[:, backlog.argmax()].argmax())]


def _maximize_rates(flow: Flow, nodes: Ints, matrix: Floats, regeneration: float) -> Floats | None:
    size = len(flow.skills)
    # A loop within the tolerance of break-even counts as break-even here too.
    inflow = np.minimum(matrix, _MAX_COEFFICIENT).T / (CRITICAL - TOLERANCE)
    charge_costs = [skill.charge_cost for skill in flow.skills]
    constraint_matrix = np.vstack([np.eye(size) - inflow, charge_costs])
    max_rates = [1 / skill.cooldown if skill.cooldown else inf for skill in flow.skills]
    objective = np.zeros(size)
    objective[nodes] = -1
    result = milp(
        objective,
        constraints=LinearConstraint(constraint_matrix, ub=np.append(np.zeros(size), regeneration)),
        # Only nodes reachable from the loop may run, so an upstream loop adds no inflow.
        bounds=Bounds(0, np.where(find_reachable(objective < 0, matrix > 0), max_rates, 0)),
        options={"presolve": False},
    )
    # Zero rates are always feasible, so a program without an optimum is unbounded.
    return np.asarray(result.x[nodes]) if result.success else None
