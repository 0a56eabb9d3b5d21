"""Estimation of the probability that any of several groups of nodes is supercritical."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout import ItemTemplate, Loadout, RarityTier
from magicka_runtime.loadout.distributions import RandomStream
from pytest_magicka.layers.analysis.scaling import build_extreme_roll
from pytest_magicka.layers.arrays import Floats
from pytest_magicka.layers.reports.records import Estimate, RolledItem, Status, Witness
from pytest_magicka.layers.stochastic.crossings import find_crossing_modes, search_tiers
from pytest_magicka.layers.stochastic.importance import Precision, Sampler
from pytest_magicka.layers.stochastic.roll_evaluator import RollEvaluator
from pytest_magicka.layers.stochastic.space import RollSpace

IMPOSSIBLE = Estimate.model_construct(status=Status.EXACT, probability=0.0, interval=(0.0, 0.0))


class EstimationResult(NamedTuple):
    estimate: Estimate
    largest_margin: float | None = None


def estimate_probability(
    loadout: Loadout, evaluator: RollEvaluator, precision: Precision, seed: int
) -> EstimationResult:
    if evaluator.check_crossings(build_extreme_roll(evaluator.slots, risk_sign=-1))[0]:
        return _build_certain_result(loadout, evaluator)
    if not evaluator.slots:
        return EstimationResult(IMPOSSIBLE)
    space = evaluator.space
    tier_search = search_tiers(space, evaluator)
    if tier_search.bound == 0:
        return EstimationResult(IMPOSSIBLE)
    random = RandomStream(seed)
    sampler = Sampler(space, evaluator, precision, random)
    sample = sampler.run(find_crossing_modes(space, evaluator, tier_search, random))
    witness, largest_margin = _select_witness(loadout, space, evaluator, sampler)
    if sample.mean > 0:
        probability = min(1.0, sample.mean)
        interval = sample.compute_interval(precision)
    else:
        probability = None
        interval = (0.0, search_tiers(space, evaluator, exhaustive=True).bound)
    estimate = Estimate(
        status=Status.ESTIMATED if sample.is_precise(precision) else Status.IMPRECISE,
        probability=probability,
        interval=interval,
        samples=sampler.samples,
        hits=sampler.hits,
        witness=witness,
    )
    return EstimationResult(estimate, largest_margin)


def _build_certain_result(loadout: Loadout, evaluator: RollEvaluator) -> EstimationResult:
    midpoints = [
        equipped.slot.interpolate_value(_get_modal_tier(equipped.template), 0.5)
        for equipped in evaluator.slots
    ]
    witness = _build_witness(loadout, evaluator, {}, np.array(midpoints).reshape(-1, 1))
    estimate = Estimate(status=Status.EXACT, probability=1, interval=(1, 1), witness=witness)
    return EstimationResult(estimate, witness.margin)


def _select_witness(
    loadout: Loadout, space: RollSpace, evaluator: RollEvaluator, sampler: Sampler
) -> tuple[Witness | None, float | None]:
    """Return the most probable hit, and the largest margin among it and a subset of the hits."""
    best, hits = sampler.modal_hit, sampler.latest_hits
    if best is None or hits is None:
        return None, None
    slot_tiers = zip(space.slots, space.tiers, best.tiers[space.item_indices, 0], strict=True)
    tiers = {slot.item_index: tier_names[tier_index] for slot, tier_names, tier_index in slot_tiers}
    witness = _build_witness(loadout, evaluator, tiers, space.compute_values(*best))
    subset = hits.select(np.arange(min(hits.tiers.shape[1], evaluator.margin_sample_count // 4)))
    margins = evaluator.compute_margins(space.compute_values(*subset))
    return witness, float(margins.max(initial=witness.margin))


def _build_witness(
    loadout: Loadout, evaluator: RollEvaluator, tiers: Mapping[int, RarityTier], values: Floats
) -> Witness:
    """Build a witness from `values`. Other items and slots get their modal tier and midpoint."""
    keys = ((slot.item_index, slot.slot_index) for slot in evaluator.slots)
    rolled = dict(zip(keys, values[:, 0], strict=True))
    items = []
    for item_index, item in enumerate(loadout.items):
        tier = tiers.get(item_index) or _get_modal_tier(item.template)
        slots = enumerate(item.template.slots)
        slot_values = [
            rolled.get((item_index, slot_index), slot.interpolate_value(tier, 0.5))
            for slot_index, slot in slots
        ]
        merged = item.template.create_instance(tier, slot_values).modifier_values
        items.append(RolledItem(item=item.template.name, tier=tier, modifier_values=merged))
    margin = round(float(evaluator.compute_margins(values)[0]), 12) + 0.0
    return Witness(items=tuple(items), margin=margin)


def _get_modal_tier(template: ItemTemplate) -> RarityTier:
    return max(template.reachable_tiers, key=template.drops.__getitem__)
