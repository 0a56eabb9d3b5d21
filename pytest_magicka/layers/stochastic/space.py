"""The sample space of rolls: a tier for each item, and a normal score for each slot."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import groupby

import numpy as np

from magicka_runtime.loadout import RarityTier
from magicka_runtime.loadout.distributions import (
    compute_beta_quantile,
    compute_mixing_matrix,
    interpolate_range,
)
from pytest_magicka.layers.analysis.scaling import EquippedSlot
from pytest_magicka.layers.arrays import Floats, Ints

MAX_SCORE = 12.0  # a normal lies beyond it with probability 2e-33
_KNOTS = np.linspace(-MAX_SCORE, MAX_SCORE, 385)


class RollSpace:
    """Tiers with equal distributions for `slots` are merged, and sorted by falling probability.

    `drops` has a row for each item, padded with zeros. The index `wildcard_tier` represents an
    unassigned tier, at which each slot takes its worst-case value over all tiers.
    """

    def __init__(self, slots: Sequence[EquippedSlot]) -> None:
        self.slots = slots
        self._items = [list(group) for _, group in groupby(slots, key=lambda slot: slot.item_index)]
        merged = [_merge_tiers(group) for group in self._items]
        self.wildcard_tier = tier_count = max(map(len, merged))
        self.drops = np.array(
            [[*entry.values(), *[0] * (tier_count - len(entry))] for entry in merged]
        )
        self.drops /= self.drops.sum(axis=1, keepdims=True)
        self.item_indices = np.repeat(np.arange(len(merged)), [len(group) for group in self._items])
        self.risk_sign = np.array([slot.risk_sign for slot in slots], dtype=float)

        padded = [([*entry] * tier_count)[:tier_count] for entry in merged]
        self.tiers = [padded[item] for item in self.item_indices]  # by slot, then by tier index
        pairs = zip(slots, self.tiers, strict=True)
        ranges = np.array(
            [[entry.slot.get_roll(tier).range for tier in tiers] for entry, tiers in pairs]
        )
        self._low, self._high = ranges[:, :, 0], ranges[:, :, 1]
        worst = np.where(self.risk_sign[:, None] > 0, self._high, self._low)
        self.worst = self._append_wildcard_tier(worst)

    @cached_property
    def medians(self) -> Floats:
        every_tier = np.tile(np.arange(self.wildcard_tier), (len(self.drops), 1))
        return self._append_wildcard_tier(self.compute_values(every_tier, np.zeros_like(self._low)))

    @cached_property
    def mixing(self) -> Floats:
        """The matrix that maps independent normals to the slots' correlated scores."""
        mixing = np.eye(len(self.slots))
        for item, group in enumerate(self._items):
            if group[0].template.covariance:
                slot_indices = [slot.slot_index for slot in group]
                rows = np.flatnonzero(self.item_indices == item)
                correlations = group[0].template.correlations[np.ix_(slot_indices, slot_indices)]
                mixing[np.ix_(rows, rows)] = compute_mixing_matrix(correlations)
        return mixing

    def compute_cell_indices(self, tiers: Ints) -> Ints:
        """Return each slot's index in a flattened table of slots by tiers."""
        return tiers[self.item_indices] + self.wildcard_tier * np.arange(len(self.slots))[:, None]

    def get_entries(self, table: Floats, tiers: Ints) -> Floats:
        """Return each slot's entry of `table` (`worst` or `medians`) per column of `tiers`."""
        return np.take_along_axis(table, tiers[self.item_indices], axis=1)

    def compute_values(self, tiers: Ints, normals: Floats) -> Floats:
        """Return the slot values of each roll (column), from its tiers and independent normals."""
        spacing = _KNOTS[1] - _KNOTS[0]
        coordinate = (self.mixing @ normals + MAX_SCORE) / spacing
        coordinate = np.clip(coordinate, 0, len(_KNOTS) - 1 - 1e-9)
        knot = coordinate.astype(np.intp)
        cell = self.compute_cell_indices(tiers)
        entry = cell * len(_KNOTS) + knot
        before = self._logits.take(entry)
        after = self._logits.take(entry + 1)
        shares = 1 / (1 + np.exp(-before - (coordinate - knot) * (after - before)))
        steps = (equipped.slot.step for equipped in self.slots)
        rows = zip(shares, self._low.take(cell), self._high.take(cell), steps, strict=True)
        return np.array([interpolate_range(*row) for row in rows])

    @cached_property
    def _logits(self) -> Floats:
        pairs = zip(self.slots, self.tiers, strict=True)
        shapes = (map(equipped.slot.get_beta, tiers) for equipped, tiers in pairs)
        return np.array([[_compute_logit_table(*shape) for shape in row] for row in shapes])

    def _append_wildcard_tier(self, table: Floats) -> Floats:
        worst_values = self.risk_sign * (table * self.risk_sign[:, None]).max(axis=1)
        return np.column_stack([table, worst_values])


def _merge_tiers(slots: Sequence[EquippedSlot]) -> dict[RarityTier, float]:
    """Return the probability of each class of equivalent tiers, keyed by its most probable one."""
    template = slots[0].template
    equivalent_tiers: dict[object, list[RarityTier]] = {}
    for tier in sorted(template.reachable_tiers, key=lambda tier: -template.drops[tier]):
        rolls = tuple(
            (equipped.slot.get_roll(tier).range, equipped.slot.get_beta(tier)) for equipped in slots
        )
        equivalent_tiers.setdefault(rolls, []).append(tier)
    probabilities = {
        tiers[0]: sum(template.drops[tier] for tier in tiers) for tiers in equivalent_tiers.values()
    }
    return dict(sorted(probabilities.items(), key=lambda entry: -entry[1]))


@lru_cache(maxsize=1024)
def _compute_logit_table(alpha: float, beta: float) -> Floats:
    """Tabulate logit(BetaQuantile(Phi(z))), which is nearly linear and so interpolates well.

    Each half is computed from its own tail, where the quantile keeps its precision.
    """
    below = compute_beta_quantile(alpha, beta, _KNOTS)
    above = compute_beta_quantile(beta, alpha, -_KNOTS)
    upper = _KNOTS > 0
    below, above = np.where(upper, 1 - above, below), np.where(upper, above, 1 - below)
    # scipy returns NaN for a few quantiles that underflow; fmax maps those to the bound.
    below = np.where(upper & np.isnan(below), 1, below)
    above = np.where(~upper & np.isnan(above), 1, above)
    return np.asarray(np.log(np.fmax(below, 1e-300)) - np.log(np.fmax(above, 1e-300)))
