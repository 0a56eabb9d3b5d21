"""Searches that precede sampling: the tiers that can cross, and the crossing modes."""

from math import erfc, fsum, sqrt
from sys import float_info
from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout.distributions import RandomStream
from pytest_magicka.layers.arrays import Bools, Floats, Ints
from pytest_magicka.layers.stochastic.roll_evaluator import RollEvaluator
from pytest_magicka.layers.stochastic.space import MAX_SCORE, RollSpace

MAX_SEARCH_STEPS = 400
_SEARCH_BATCH_SIZE = 128
_ORDERS_PER_VARIABLE, _MAX_ORDERS = 12, 256
_TIER_SEEDS = 16
_DISTANCES = np.linspace(0, MAX_SCORE, 37)


class TierSearchResult(NamedTuple):
    """Tier vectors (columns) whose worst case crosses, and the probability of those not pruned."""

    crossing: Ints
    bound: float


class CrossingModes(NamedTuple):
    """For each crossing mode (row): its tiers, its normals and a rough estimate of its mass."""

    tiers: Ints
    centers: Floats
    probabilities: Floats


def search_tiers(
    space: RollSpace, evaluator: RollEvaluator, *, exhaustive: bool = False
) -> TierSearchResult:
    """Branch and bound over the items, most probable tiers first. A `bound` of 0 proves safety.

    Unless `exhaustive`, the search stops at the first crossing vectors.
    """
    item_count, tier_count = space.drops.shape
    pending = [(0, np.full((item_count, 1), space.wildcard_tier), np.ones(1))]
    crossing = np.empty((item_count, 0), dtype=np.intp)
    crossing_mass = 0.0
    for _ in range(MAX_SEARCH_STEPS):
        if not pending or (crossing.size and not exhaustive):
            break
        item, tiers, probabilities = pending.pop()
        tiers = np.repeat(tiers, tier_count, axis=1)
        tiers[item] = np.tile(np.arange(tier_count), len(probabilities))
        drops = space.drops[item, tiers[item]]
        # Clamped, so that underflow cannot produce a bound of 0.
        probabilities = np.maximum(np.repeat(probabilities, tier_count) * drops, float_info.min)
        crosses = evaluator.check_crossings(space.get_entries(space.worst, tiers))
        kept = np.flatnonzero(crosses & (drops > 0))
        kept = kept[np.argsort(-probabilities[kept], kind="stable")]
        if item == item_count - 1:
            crossing = np.hstack([crossing, tiers[:, kept]])
            crossing_mass += probabilities[kept].sum()
            continue
        for start in reversed(range(0, len(kept), _SEARCH_BATCH_SIZE)):
            batch = kept[start : start + _SEARCH_BATCH_SIZE]
            pending.append((item + 1, tiers[:, batch], probabilities[batch]))
    bound = fsum([crossing_mass, *(masses.sum() for _, _, masses in pending)])
    return TierSearchResult(crossing, min(1.0, bound))


def find_crossing_modes(
    space: RollSpace, evaluator: RollEvaluator, tier_search: TierSearchResult, random: RandomStream
) -> CrossingModes:
    """Return minimal sets of raised tiers and slots, and searched tiers with all slots raised."""
    tiers, raised = _relax_worst_case(space, evaluator, random)
    searched_tiers = tier_search.crossing[:, :_TIER_SEEDS]
    all_raised = np.ones((len(raised), searched_tiers.shape[1]), dtype=bool)
    candidates = np.vstack([np.hstack([tiers, searched_tiers]), np.hstack([raised, all_raised])])
    distinct = np.array(sorted(set(map(tuple, candidates.T.tolist()))), dtype=np.intp)
    tiers, is_raised = np.vsplit(distinct.reshape(-1, len(candidates)).T, [len(tiers)])
    if not distinct.size:
        return CrossingModes(tiers.T, np.zeros((0, len(raised))), np.zeros(0))
    directions = space.mixing.T @ (is_raised * space.risk_sign[:, None])
    directions /= np.maximum(np.linalg.norm(directions, axis=0), 1e-9)
    distances = _find_crossing_distances(space, evaluator, tiers, directions)
    tails = np.array([erfc(distance / sqrt(2)) / 2 for distance in distances])
    probabilities = np.take_along_axis(space.drops, tiers, axis=1).prod(axis=0) * tails
    return CrossingModes(tiers.T, (directions * distances).T, probabilities)


def _relax_worst_case(
    space: RollSpace, evaluator: RollEvaluator, random: RandomStream
) -> tuple[Ints, Bools]:
    """Relax the worst case one variable at a time, in random orders, while the roll crosses.

    A slot is lowered to its median, and an item to its most probable tier that still crosses.
    """
    item_count, tier_count = space.drops.shape
    slot_count = len(space.slots)
    order_count = min(_ORDERS_PER_VARIABLE * (item_count + slot_count), _MAX_ORDERS)
    tiers = np.full((item_count, order_count), space.wildcard_tier)
    raised = np.ones((slot_count, order_count), dtype=bool)
    options = np.tile(np.arange(tier_count), order_count)
    for variable in np.argsort(random.draw_uniforms(item_count + slot_count, order_count), axis=0):
        is_selected = np.arange(item_count + slot_count)[:, None] == np.repeat(variable, tier_count)
        current_tiers = np.repeat(tiers, tier_count, axis=1)
        tried_tiers = np.where(is_selected[:item_count], options, current_tiers)
        tried_raised = np.repeat(raised, tier_count, axis=1) & ~is_selected[item_count:]
        worst = space.get_entries(space.worst, tried_tiers)
        median = space.get_entries(space.medians, tried_tiers)
        exists = ~(is_selected[:item_count] & (space.drops[:, options] == 0)).any(axis=0)
        is_feasible = evaluator.check_crossings(np.where(tried_raised, worst, median)) & exists
        is_feasible = is_feasible.reshape(order_count, tier_count)
        moved = np.flatnonzero(is_feasible.any(axis=1))
        first = moved * tier_count + is_feasible[moved].argmax(axis=1)
        tiers[:, moved], raised[:, moved] = tried_tiers[:, first], tried_raised[:, first]
    survived = (tiers != space.wildcard_tier).all(axis=0)
    return tiers[:, survived], raised[:, survived]


def _find_crossing_distances(
    space: RollSpace, evaluator: RollEvaluator, tiers: Ints, directions: Floats
) -> Floats:
    """Return the first crossing distance along each direction, or `MAX_SCORE` / 2 if none."""
    normals = (directions[:, :, None] * _DISTANCES).reshape(len(directions), -1)
    values = space.compute_values(np.repeat(tiers, len(_DISTANCES), axis=1), normals)
    crosses = evaluator.check_crossings(values).reshape(-1, len(_DISTANCES))
    return np.where(crosses.any(axis=1), _DISTANCES[crosses.argmax(axis=1)], MAX_SCORE / 2)
