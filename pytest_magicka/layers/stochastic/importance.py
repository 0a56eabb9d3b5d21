"""Adaptive importance sampling: fit a proposal, freeze it, and estimate from new samples.

The samples that fit the mixture or size the run never enter the estimate.
"""

from math import ceil, exp, inf, log1p, sqrt
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from magicka_runtime.loadout.distributions import RandomStream
from magicka_runtime.loadout.fields import Frozen
from pytest_magicka.layers.arrays import Floats
from pytest_magicka.layers.stochastic.crossings import CrossingModes
from pytest_magicka.layers.stochastic.mixture import Mixture
from pytest_magicka.layers.stochastic.proposals import Rolls, compute_features
from pytest_magicka.layers.stochastic.roll_evaluator import RollEvaluator
from pytest_magicka.layers.stochastic.space import RollSpace

_ROUND_SIZE = 1024
_SAFETY_FACTOR = 1.4  # on the predicted sample count, so that a run is seldom extended
_MIN_SAMPLES = 4096
_MIN_HITS = 30  # below this the standard error is unreliable
_BATCH_SIZE = 4096
_MAX_RELATIVE_VARIANCE = 85.0  # needs 50,000 samples at the default precision
_MAX_REFITS = 3
_FIRST_WIDE_SHARE, _LATER_WIDE_SHARE, _FINAL_WIDE_SHARE = 0.5, 0.25, 0.1


class Precision(Frozen):
    """Sampling stops once the interval is within `rel_error` of the estimate."""

    rel_error: Annotated[float, Field(ge=1e-6, le=10)] = 0.1
    confidence: Annotated[float, Field(gt=0, lt=1)] = 0.95
    max_samples: Annotated[int, Field(ge=1)] = 400_000

    @property
    def z_score(self) -> float:
        return -NormalDist().inv_cdf((1 - self.confidence) / 2)

    def compute_sample_count(self, relative_variance: float) -> float:
        return relative_variance * (self.z_score / log1p(self.rel_error)) ** 2


class WeightedSample(NamedTuple):
    """The importance weights of the hits among `samples` rolls from one mixture."""

    samples: int
    weights: Floats

    @property
    def mean(self) -> float:
        return float(self.weights.sum()) / self.samples

    @property
    def relative_variance(self) -> float:
        if not self.mean > 0:
            return inf
        return max(0.0, float(((self.weights / self.mean) ** 2).sum()) / self.samples - 1)

    def compute_interval(self, precision: Precision) -> tuple[float, float]:
        """Return a log-symmetric interval, which suits the mean of skewed weights."""
        factor = exp(precision.z_score * sqrt(self.relative_variance / self.samples))
        return min(1.0, self.mean) / factor, min(1.0, self.mean * factor)

    def is_precise(self, precision: Precision) -> bool:
        has_enough_samples = self.samples >= precision.compute_sample_count(self.relative_variance)
        return has_enough_samples and len(self.weights) >= _MIN_HITS


class Sampler:
    """Draws up to `precision.max_samples` rolls, and keeps the hit of highest nominal density."""

    def __init__(
        self, space: RollSpace, evaluator: RollEvaluator, precision: Precision, random: RandomStream
    ) -> None:
        self._space, self._evaluator = space, evaluator
        self._precision, self._random = precision, random
        self._training_rounds: list[tuple[Floats, Floats]] = []
        self._best_density = -inf
        self.modal_hit: Rolls | None = None
        self.latest_hits: Rolls | None = None
        self.samples = self.hits = 0

    def run(self, modes: CrossingModes) -> WeightedSample:
        mixture = Mixture.create(self._space, modes, _FIRST_WIDE_SHARE)
        variance = inf
        for _ in range(1 + _MAX_REFITS):
            mixture = self._adapt_mixture(mixture)
            if not (count := self._limit_training_count(self._compute_round_size(mixture))):
                break
            weights = self._draw_training_round(mixture, count)
            variance = WeightedSample(count, weights).relative_variance
            if variance <= _MAX_RELATIVE_VARIANCE:
                break
        return self._draw_final_sample(mixture, variance)

    def _adapt_mixture(self, mixture: Mixture) -> Mixture:
        for rounds_left in reversed(range(3 + len(self._space.slots) // 8)):
            if not (count := self._limit_training_count(self._compute_round_size(mixture))):
                break
            self._draw_training_round(mixture, count)
            # Older rounds used worse fits, and their high-variance weights would dominate.
            hits, weights = zip(*self._training_rounds[-3:], strict=True)
            wide_share = _LATER_WIDE_SHARE if rounds_left else _FINAL_WIDE_SHARE
            mixture = mixture.refit(np.hstack(hits), np.concatenate(weights), wide_share)
        return mixture

    def _draw_final_sample(self, mixture: Mixture, variance: float) -> WeightedSample:
        precision = self._precision
        budget = precision.max_samples - self.samples
        sample = WeightedSample(0, np.zeros(0))
        while sample.samples < budget:
            predicted_count = _SAFETY_FACTOR * precision.compute_sample_count(variance)
            requested_count = max(predicted_count, sample.samples + _MIN_SAMPLES)
            total = ceil(min(requested_count, budget))
            batch_starts = range(sample.samples, total, _BATCH_SIZE)
            counts = [min(_BATCH_SIZE, total - start) for start in batch_starts]
            new_weights = [self._draw_hits(mixture, count)[1] for count in counts]
            sample = WeightedSample(total, np.concatenate([sample.weights, *new_weights]))
            if sample.is_precise(precision):
                break
            variance = sample.relative_variance
        return sample

    def _compute_round_size(self, mixture: Mixture) -> int:
        return _ROUND_SIZE * min(8, 1 + len(self._space.slots) // 12 + len(mixture.masses) // 12)

    def _limit_training_count(self, requested_count: int) -> int:
        """Limit `requested_count` so that adaptation uses at most half of `max_samples`."""
        return min(requested_count, self._precision.max_samples // 2 - self.samples)

    def _draw_training_round(self, mixture: Mixture, count: int) -> Floats:
        hits, weights = self._draw_hits(mixture, count)
        self._training_rounds.append((hits, weights))
        return weights

    def _draw_hits(self, mixture: Mixture, count: int) -> tuple[Floats, Floats]:
        """Return the hits' features, and their weights: nominal density over mixture density."""
        rolls = mixture.proposal.draw(count, self._random)
        crosses = self._evaluator.check_crossings(self._space.compute_values(*rolls))
        hits = rolls.select(np.flatnonzero(crosses))
        hit_features = compute_features(self._space, hits)
        weights = 1 / mixture.proposal.compute_ratios(hit_features).sum(axis=0)
        self.samples += count
        self.hits += len(weights)
        if len(weights):
            self._record_hits(hits)
        return hit_features, weights

    def _record_hits(self, hits: Rolls) -> None:
        drops = np.take_along_axis(self._space.drops, hits.tiers, axis=1)
        densities = np.log(drops).sum(axis=0) - (hits.normals**2).sum(axis=0) / 2
        self.latest_hits = hits
        if densities.max() > self._best_density:
            self._best_density = densities.max()
            self.modal_hit = hits.select(densities.argmax(keepdims=True))
