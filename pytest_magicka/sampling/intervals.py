"""95% confidence intervals, on which gates are decided."""

import math

import numpy as np

from magicka_runtime.arrays import Array

type Interval = tuple[float, float]

_Z = 1.96
_MIN_SAMPLE = 8  # the spread of fewer values says too little


def compute_interval(value: float, standard_error: float) -> Interval:
    return value - _Z * standard_error, value + _Z * standard_error


def compute_share_interval(count: float, total: float) -> Interval:
    """Return Wilson's score interval, which is also valid at a share of 0 or 1."""
    centre = count + _Z**2 / 2
    radius = _Z * math.sqrt(count * (total - count) / total + _Z**2 / 4)
    return max(centre - radius, 0) / (total + _Z**2), min((centre + radius) / (total + _Z**2), 1)


def estimate_ratio(numerators: Array, denominators: Array) -> tuple[float, Interval]:
    """Return the ratio of the sums of paired values, and its interval by the delta method."""
    count, total = int(np.count_nonzero(denominators)), float(denominators.sum(dtype=float))
    ratio = float(numerators.sum(dtype=float)) / total if total else 0.0
    if count < _MIN_SAMPLE or not total:
        return ratio, (min(ratio, -1), max(ratio, 2))
    error = float(np.linalg.norm(numerators - ratio * denominators)) / abs(total)
    return ratio, compute_interval(ratio, error * (1 + 2 / count))  # approximates Student's t


def compute_prevalence_interval(counts: Array, totals: Array, min_share: float) -> Interval:
    """Return the interval of the fraction of subjects whose share is at least `min_share`."""
    ends = np.array(list(map(compute_share_interval, counts, totals, strict=True)))
    low, high = (ends >= min_share).mean(axis=0)
    return low, high
