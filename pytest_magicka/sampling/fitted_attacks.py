"""The three attacks that fit a model to the calibration's outcomes and score it on the sweep."""

from typing import ClassVar, Self

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.sampling.statistics import (
    compute_squared_distances,
    find_nearest_centres,
    sum_squares,
)

CLUSTER_RADIUS = 1 / 5  # of the distance between two unrelated outcomes


class FittedModel(SweepEvidence):
    name: ClassVar[str]
    squared_error: float
    squared_size: float  # of the centred outcomes

    def compute_loss(self) -> float:
        """Return 1 - R², or 0 if the outcomes never vary."""
        return self.squared_error / self.squared_size if self.squared_size > 0 else 0


def _sum_values(values: Array) -> float:
    return float(values.sum(dtype=float))


class FactorModels(SweepEvidence):
    """PCA and residual vector quantisers, since PCA alone misses a nonlinear formula."""

    squared_size: float
    linear_errors: Array  # [factor]
    quantiser_errors: Array
    chance_errors: Array  # of quantisers on outcomes whose cells are independent

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        calibration, residuals = sample.context.calibration, sample.centred_outcomes
        total, errors = _sum_values(sample.squared_sizes), []
        explained = ((residuals @ calibration.principal) ** 2).sum(axis=0, dtype=float).cumsum()
        for codebook in calibration.quantisers:
            residuals = residuals - codebook.take(find_nearest_centres(residuals, codebook), axis=0)
            errors.append(_sum_values(sum_squares(residuals)))
        return cls(total, total - explained, np.array(errors), total * calibration.chance_errors)


class Clusters(FittedModel):
    """Each outcome is replaced by the nearest k-means centre."""

    name = "behaviour clustering"
    sizes: Array  # [centre]: the number of executions within CLUSTER_RADIUS of it

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        calibration, outcomes = sample.context.calibration, sample.centred_outcomes
        centres = calibration.centres
        errors = compute_squared_distances(
            outcomes, centres, find_nearest_centres(outcomes, centres)
        )
        # Two unrelated outcomes are about twice as far apart, squared, as one is from the mean.
        max_distance = CLUSTER_RADIUS**2 * 2 * calibration.typical_size + 1e-4
        members = outcomes[errors <= max_distance]
        distances = (
            np.add.outer(sum_squares(members), sum_squares(centres)) - 2 * members @ centres.T
        )
        sizes = (distances <= max_distance).sum(axis=0)
        return cls(_sum_values(errors), _sum_values(sample.squared_sizes), sizes)


class Surrogate(FittedModel):
    """A linear regression from the world, the token counts and the executor."""

    name = "surrogate prediction"

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        calibration = sample.context.calibration
        predicted = calibration.compute_features(sample.base) @ calibration.surrogate
        error = _sum_values(compute_squared_distances(sample.centred_outcomes, predicted))
        return cls(error, _sum_values(sample.squared_sizes))
