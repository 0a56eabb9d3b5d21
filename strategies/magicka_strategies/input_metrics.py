"""Metrics that detect trivial cases from their inputs alone."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from magicka_runtime import Schema
from magicka_runtime.arrays import Array, is_different

BINS = 8
_ONE_SIDED_Z = 1.645


@dataclass(frozen=True)
class Footprints:
    reads: Array  # [rune, cell]: what each rune can read
    writes: Array
    effect_rates: Array  # [rune]: the share of its casts that read one cell and change another


def estimate_rank(footprints: Footprints, tokens: Array, lengths: Array) -> Array:
    """Return the causal rank that each program can be expected to reach.

    It is the minimum of the cells that its steps can read, the cells that they can write, and the
    number of steps that have an effect in 19 worlds of 20.
    """
    rates = footprints.effect_rates
    counts = (count_runes(len(rates), tokens, lengths) * (rates > 0)).astype(np.float32)
    readable = np.count_nonzero(counts @ footprints.reads, axis=1)
    writable = np.count_nonzero(counts @ footprints.writes, axis=1)
    steps = counts @ rates - _ONE_SIDED_Z * np.sqrt(counts @ (rates * (1 - rates)))
    rank: Array = np.minimum(np.rint(steps).clip(0), np.minimum(readable, writable))
    return rank


def count_runes(rune_count: int, tokens: Array, lengths: Array) -> Array:
    """Return [program, rune]: the number of tokens of each rune."""
    is_declared = (tokens[..., 0] >= 0) & (tokens[..., 0] < rune_count)
    rune_indices = np.where(
        is_declared & (np.arange(tokens.shape[1]) < lengths[:, None]), tokens[..., 0], rune_count
    )
    return _count_per_row(rune_indices, rune_count + 1)[:, :rune_count]


def compute_world_metrics(schema: Schema, worlds: Array) -> dict[str, Array]:
    """Return each metric for each world, omitting metrics for features that `schema` lacks."""
    normalized = np.nan_to_num((worlds - schema.draw_low) / schema.span)[
        :, : schema.domain_cell_count
    ]
    metrics = {"entropy": _compute_entropy(schema, normalized)}
    if len(beliefs := schema.group_cells["observation"]):
        metrics["false_beliefs"] = is_different(worlds[:, beliefs], worlds[:, schema.observed]).sum(
            1
        )
    if len(schema.domains) > 1:
        first, *others = np.split(normalized, schema.domain_starts[1:-1], axis=1)
        is_unlike_first: list[ArrayLike] = [
            (first != other).any(axis=1) if first.shape == other.shape else [True] * len(worlds)
            for other in others
        ]
        metrics["unlike_domains"] = np.array(is_unlike_first).sum(axis=0)
    return metrics


def _compute_entropy(schema: Schema, normalized: Array) -> Array:
    """Return how evenly the domains share the world's variety, as a fraction of the maximum.

    A domain's variety is the log of 1 + its occupied bins above the lowest, so it does not depend
    on how many cells of a sparse map are empty.
    """
    count = len(schema.domains)
    if count == 1:
        return np.ones(len(normalized))
    bins = np.ceil(normalized * BINS).clip(0, BINS).astype(np.int64)
    slots = schema.domain_of[: bins.shape[1]] * (BINS + 1) + bins
    occupied = _count_per_row(slots, count * (BINS + 1)).reshape(-1, count, BINS + 1)[..., 1:] > 0
    variety = np.log1p(occupied.sum(axis=2))
    shares = variety / variety.sum(axis=1, keepdims=True).clip(1e-9)
    nats = -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1)
    entropy: Array = nats / np.log(count)
    return entropy


def _count_per_row(values: Array, size: int) -> Array:
    indices = values + size * np.arange(len(values))[:, None]
    return np.bincount(indices.ravel(), minlength=size * len(values)).reshape(-1, size)
