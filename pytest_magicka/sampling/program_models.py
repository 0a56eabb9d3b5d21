"""Two models of whole programs, scored on held-out runs: a sum of runes, and boosted trees."""

__lazy_modules__ = ["sklearn.ensemble"]

from dataclasses import replace
from typing import Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from magicka_runtime import Batch
from magicka_runtime.arrays import Array
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import CastEvidence, ProbeEvidence
from pytest_magicka.sampling.statistics import (
    compute_principal_components,
    fit_regression,
    sum_squares,
)

_MAX_SUM_STEPS = 32
_TREE_RUNS_PER_PROBE = 3
_MIN_TREE_RUNS = 128
_TRAINING_SHARE = 3 / 4
_TREE_OUTPUTS = 8  # principal components of what a linear model leaves
_MAX_TREE_FEATURES = 128  # those of the highest variance


class SumOfRunes(CastEvidence):
    probe_bounds = 64, 1_024
    squares: list[Array]  # [error or centred outcome, probe]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        batch = replace(block.truncate_first_spells(_MAX_SUM_STEPS), reroll=1)
        encode = calibration.effects
        states = block.run(batch).states
        outcomes = encode(batch.worlds, states)
        errors = encode(add_up_runes(block, batch), states)
        return cls([sum_squares(np.array([errors, outcomes - outcomes.mean(axis=0)]))])


def add_up_runes(block: CastBlock, batch: Batch) -> Array:
    """Return the cells after each program, if each token did what it does alone at the start."""
    schema, cells = batch.schema, batch.worlds
    for step in range(batch.lengths.max()):
        lengths = (batch.lengths > step).astype(np.int32)
        after = block.run(
            replace(batch, tokens=batch.tokens[:, [step]].copy(), lengths=lengths)
        ).after_cast
        overwritten = np.where(after != batch.worlds, after, cells)
        cells = schema.fit(
            np.where(schema.ordered, cells + (after - batch.worlds.astype(float)), overwritten)
        )
    return cells


class BoostedTrees(ProbeEvidence):
    """They predict from the world, the rune counts and the executor."""

    squares: Array  # [error or centred outcome, held-out run]

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        features, outcomes = context.calibration.take_runs(
            max(_TREE_RUNS_PER_PROBE * context.volumes.rune_probes, _MIN_TREE_RUNS)
        )
        split = int(len(features) * _TRAINING_SHARE)
        outcomes = outcomes - outcomes[:split].mean(axis=0)
        columns = np.argsort(-features[:split].var(axis=0), kind="stable")[
            : min(_MAX_TREE_FEATURES, split // 4)
        ]
        features = np.hstack([features[:, columns], np.ones((len(features), 1), np.float32)])
        residuals = outcomes - features @ fit_regression(features[:split], outcomes[:split])
        for direction in compute_principal_components(residuals[:split], _TREE_OUTPUTS).T:
            trees = HistGradientBoostingRegressor(
                learning_rate=0.3, max_iter=20, max_depth=4, max_bins=16, early_stopping=False
            )
            trees.fit(features[:split], residuals[:split] @ direction)
            residuals[split:] -= np.outer(trees.predict(features[split:]), direction)
        return cls(sum_squares(np.array([residuals[split:], outcomes[split:]])))
