"""The proposal mixture for importance sampling, and its adaptation to hits."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt

import numpy as np

from pytest_magicka.layers.arrays import Floats, Ints
from pytest_magicka.layers.stochastic.crossings import CrossingModes
from pytest_magicka.layers.stochastic.fitting import (
    TINY,
    Fits,
    create_fits,
    create_unshifted_fits,
    refit_components,
)
from pytest_magicka.layers.stochastic.proposals import Proposal, split_features
from pytest_magicka.layers.stochastic.space import RollSpace

MAX_COMPONENTS = 32
NOMINAL_SHARE = 0.05  # so that no weight can exceed 20
_NEW_MODES_PER_ROUND = 4
_MIN_NEW_MODE_WEIGHT = 0.02
_OVERALL_FRACTIONS = np.array([0.1, 0.3, 0.5, 0.75])
_MIN_RELATIVE_MASS = 1e-9
_OVERALL, _FIRST_MODE = 2, 3  # component indices; the nominal and wide ones come first
_MASS_DECAY = 0.1  # the fraction of its mass that a mode keeps after a round without hits


@dataclass(frozen=True)
class Mixture:
    """The nominal distribution, a wide one, an overall fit, and a fit for each crossing mode.

    A single fit would miss a second mode and still report a narrow interval. Per-mode fits alone
    are noisy when many slots each contribute a little, which is where the overall fit is best.
    """

    space: RollSpace
    overall: Fits
    modes: Fits
    masses: Floats
    wide_share: float
    overall_fraction: float = 0.5

    @classmethod
    def create(cls, space: RollSpace, modes: CrossingModes, wide_share: float) -> Mixture:
        best = _select_largest(modes.probabilities)
        # The initial masses are rough, so every mode starts with a minimum mass.
        masses = modes.probabilities[best] + modes.probabilities.max(initial=0) / 25 + TINY
        fits = create_fits(space, modes.tiers[best], modes.centers[best])
        overall = (
            fits.select(slice(1)) if len(best) else create_unshifted_fits(space, space.drops**0.25)
        )
        return cls(space, overall, fits, masses, wide_share)

    @cached_property
    def proposal(self) -> Proposal:
        space = self.space
        slot_count = len(space.slots)
        fitted = self.overall.concatenate(self.modes)
        # Smoothing keeps every tier's probability positive in every component.
        exists = space.drops > 0
        smoothing = 0.3 / len(space.drops)
        tier_counts = exists.sum(axis=1, keepdims=True)
        tables = (1 - smoothing) * fitted.tables + smoothing * exists / tier_counts
        fixed = create_unshifted_fits(space, space.drops, space.drops**0.25)
        spreads = np.concatenate([[1, sqrt(1 + 4 / sqrt(slot_count))], np.ones(len(tables))])
        components = fixed.concatenate(fitted._replace(tables=tables))
        return Proposal(space, self._compute_shares(), *components, spreads)

    def refit(self, hits: Floats, weights: Floats, wide_share: float) -> Mixture:
        """Run one weighted EM step on the features in `hits`, shrunk toward the current fit."""
        if not weights.sum() > 0:
            return self
        weights = weights / weights.sum()
        ratios = self.proposal.compute_ratios(hits)
        fraction = self._optimize_overall_fraction(weights, ratios)
        extended = self._add_missing_modes(hits, weights, ratios)
        if extended is not self:
            ratios = extended.proposal.compute_ratios(hits)
        ratios = ratios[_FIRST_MODE:]
        responsibilities = np.vstack([weights, ratios * (weights / ratios.sum(axis=0))])
        previous = self.overall.concatenate(extended.modes)
        fits = refit_components(self.space, previous, hits, responsibilities)
        decayed_masses = _MASS_DECAY * extended.masses / extended.masses.sum()
        masses = np.maximum(responsibilities[1:].sum(axis=1), decayed_masses)
        best = _select_largest(masses)
        overall = fits.select(slice(1))
        modes = fits.select(best + 1)
        return Mixture(self.space, overall, modes, masses[best], wide_share, fraction)

    def _compute_shares(self) -> Floats:
        fitted = 1 - NOMINAL_SHARE - self.wide_share
        overall = fitted * self.overall_fraction if len(self.masses) else fitted
        roots = np.sqrt(self.masses + TINY)
        modes = (fitted - overall) * roots / (roots.sum() + TINY)
        return np.concatenate([[NOMINAL_SHARE, self.wide_share, overall], modes])

    def _optimize_overall_fraction(self, weights: Floats, ratios: Floats) -> float:
        """Return the overall fit's fraction, versus the modes, that minimizes the variance."""
        fractions = _OVERALL_FRACTIONS[:, None]
        overall = ratios[_OVERALL] * (fractions / self.overall_fraction)
        modes = ratios[_FIRST_MODE:].sum(axis=0) * ((1 - fractions) / (1 - self.overall_fraction))
        second_moments = (1 / (ratios[:_OVERALL].sum(axis=0) + overall + modes)) @ weights
        return float(_OVERALL_FRACTIONS[second_moments.argmin()])

    def _add_missing_modes(self, hits: Floats, weights: Floats, ratios: Floats) -> Mixture:
        """Add a mode at each high-weight hit that has low density under the fitted components."""
        unexplained = ratios[_OVERALL:].sum(axis=0) < ratios[:_OVERALL].sum(axis=0)
        is_new_mode = unexplained & (weights > _MIN_NEW_MODE_WEIGHT) | (len(self.masses) == 0)
        indices = np.flatnonzero(is_new_mode)
        if not len(indices):
            return self
        indices = indices[np.argsort(-weights[indices], kind="stable")[:_NEW_MODES_PER_ROUND]]
        tier_indicators, by_slot = split_features(self.space, hits[:, indices])
        normals = by_slot.sum(axis=1).T
        # A normal within one standard deviation is mostly noise, so the new center drops it.
        centers = np.where(abs(normals) > 1, normals, 0)
        new_modes = create_fits(self.space, tier_indicators.argmax(axis=1).T, centers)
        masses = np.concatenate([self.masses / (self.masses.sum() + TINY), weights[indices]])
        return replace(self, modes=self.modes.concatenate(new_modes), masses=masses)


def _select_largest(masses: Floats) -> Ints:
    best = np.argsort(-masses, kind="stable")[:MAX_COMPONENTS]
    return np.asarray(best[masses[best] >= _MIN_RELATIVE_MASS * masses.max(initial=0)])
