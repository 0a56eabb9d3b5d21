"""Regularized fitting of a mixture's components to weighted hits."""

from typing import NamedTuple

import numpy as np

from pytest_magicka.layers.arrays import Floats, Ints
from pytest_magicka.layers.stochastic.proposals import split_features
from pytest_magicka.layers.stochastic.space import RollSpace

TINY = 1e-300
_PRIOR_HITS = 5.0  # the effective sample size at which a fit moves halfway to its hits
_NOISE_THRESHOLD = 3.0  # a chi-square statistic below this is treated as noise


class Fits(NamedTuple):
    """Components (rows) as tier tables and centers, in the layout of `Proposal`."""

    tables: Floats
    centers: Floats

    def select(self, rows: Ints | slice) -> Fits:
        return Fits(self.tables[rows], self.centers[rows])

    def concatenate(self, other: Fits) -> Fits:
        return Fits(*map(np.concatenate, zip(self, other, strict=True)))


def refit_components(
    space: RollSpace, previous: Fits, hits: Floats, responsibilities: Floats
) -> Fits:
    """Return each component's weighted means, shrunk toward `previous` by effective sample size.

    Component 0 is the overall fit. The others are crossing modes, which involve few items each, so
    their insignificant parameters revert to the nominal distribution.
    """
    responsibilities = responsibilities / (responsibilities.sum(axis=1, keepdims=True) + TINY)
    effective_size = responsibilities.sum(axis=1) ** 2 / (
        np.einsum("ch,ch->c", responsibilities, responsibilities) + TINY
    )
    effective_size = effective_size[:, None, None]
    tier_shares, sums = (
        part.transpose(2, 0, 1) for part in split_features(space, hits @ responsibilities.T)
    )

    def shrink_to_prior(total: Floats, share: Floats | float, prior: Floats) -> Floats:
        support = effective_size * share + _PRIOR_HITS
        return np.asarray((effective_size * total + _PRIOR_HITS * prior) / support)

    def apply_garrote(change: Floats, distance: Floats, share: Floats | float = 1) -> Floats:
        """Apply the non-negative garrote: zero small changes, and barely shrink large ones."""
        statistic = np.maximum(distance * (effective_size * share + _PRIOR_HITS), _NOISE_THRESHOLD)
        shrinkage = 1 - _NOISE_THRESHOLD / statistic
        shrinkage[0] = 1
        return np.asarray(change * shrinkage)

    previous_means = (previous.centers * previous.tables[:, space.item_indices]).sum(
        axis=2, keepdims=True
    )
    centers = shrink_to_prior(sums.sum(axis=2, keepdims=True), 1, previous_means)
    # A tier with few hits is shrunk toward the slot's mean over all tiers.
    slot_shares = tier_shares[:, space.item_indices]
    offsets = shrink_to_prior(sums, slot_shares, centers) - centers
    tables = shrink_to_prior(tier_shares, 1, previous.tables)
    divergence = (tables * np.log((tables + TINY) / (space.drops + TINY))).sum(
        axis=2, keepdims=True
    )
    return Fits(
        space.drops + apply_garrote(tables - space.drops, 2 * divergence),
        apply_garrote(centers, centers**2) + apply_garrote(offsets, offsets**2, slot_shares),
    )


def create_fits(space: RollSpace, tiers: Ints, centers: Floats) -> Fits:
    """Center components on the given rolls (rows). An item at its modal tier may be irrelevant."""
    one_hot = (tiers[:, :, None] == np.arange(space.wildcard_tier)).astype(float)
    tables = np.where(tiers[:, :, None] == 0, (one_hot + space.drops) / 2, one_hot)
    return Fits(tables, np.repeat(centers[:, :, None], space.wildcard_tier, axis=2))


def create_unshifted_fits(space: RollSpace, *tables: Floats) -> Fits:
    probabilities = np.array(tables)
    centers = np.zeros((len(tables), len(space.slots), space.wildcard_tier))
    return Fits(probabilities / probabilities.sum(axis=2, keepdims=True), centers)
