"""Random numbers and distribution functions for item rolls.

scipy is imported lazily, because verifying a loadout rarely requires sampling.
"""

__lazy_modules__ = ["scipy.special"]

from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtr, ndtri

Floats = NDArray[np.float64]


class RandomStream:
    """A seeded stream built on raw Philox bits, because numpy may change its distributions."""

    def __init__(self, seed: int, stream: int = 0) -> None:
        self._bits = np.random.Philox(key=seed % 2**64 + (stream << 64))

    def draw_uniforms(self, *shape: int) -> Floats:
        """Draw from the open interval (0, 1)."""
        bits = self._bits.random_raw(prod(shape)) >> np.uint64(12)
        return ((bits + 0.5) * 2.0**-52).reshape(shape)

    def draw_normals(self, *shape: int) -> Floats:
        return np.asarray(ndtri(self.draw_uniforms(*shape)))


def compute_beta_quantile(alpha: ArrayLike, beta: ArrayLike, z: ArrayLike) -> Floats:
    """Return BetaQuantile(Phi(z)): the fraction of its range at which a slot with score z rolls."""
    return np.asarray(betaincinv(alpha, beta, ndtr(z)))


def interpolate_range(
    fraction: Floats | float, low: Floats | float, high: Floats | float, step: float | None
) -> Floats:
    """Return the value at `fraction` of the range. With `step`, all values are equally wide."""
    width = np.subtract(high, low)
    if step is None:
        return np.asarray(low + width * fraction)
    step_count = np.rint(width / step)
    return np.asarray(low + step * np.minimum(np.floor((step_count + 1) * fraction), step_count))


def compute_correlation(covariance: ArrayLike) -> Floats:
    """Scale `covariance` to a unit diagonal. A row of zero variance becomes uncorrelated."""
    matrix = np.array(covariance, dtype=float)
    variances = np.diag(matrix)
    deviations = np.sqrt(np.where(variances > 0, variances, np.inf))
    matrix = np.clip(matrix / np.outer(deviations, deviations), -1, 1)
    np.fill_diagonal(matrix, 1)
    return np.asarray(matrix)


def compute_mixing_matrix(correlations: Floats) -> Floats:
    """Return A such that A u has `correlations` for independent normals u.

    The symmetric root is unique, and unlike Cholesky's it exists for singular matrices.
    """
    values, vectors = np.linalg.eigh(correlations)
    root = (vectors * np.sqrt(np.where(values > 1e-12, values, 0))) @ vectors.T
    return np.asarray(root / np.linalg.norm(root, axis=1, keepdims=True))
