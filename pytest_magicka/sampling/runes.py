"""The changes that each rune makes, at once and through the rest of its spell."""

import sys
from typing import Self

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.margins import SpellContexts
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.statistics import sum_squares

_MIN_DIRECT_SHARE = 0.1  # of the squared marginal effect; below it, a rune is a modifier


class RuneEffects(CastEvidence):
    """Every rune is inserted at the same step of the same spells, with the same operands."""

    probe_bounds = 48, sys.maxsize
    direct_products: Array  # [rune, rune]: inner products of the changes in that step, to any cell
    marginal_products: Array  # the same for the domains, after the spell and after three turns
    direct_squares: Array  # [rune]: of the changes in that step to the domains
    marginal_squares: list[Array]  # [rune, probe]: after the spell or the turns, whichever is more

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        contexts, encode = SpellContexts(block), calibration.effects
        before = contexts.after_prefix
        direct, marginal, direct_squares = [], [], []
        for rune in range(len(block.batch.schema.runes)):
            states = block.run(contexts.build_spells(rune, has_suffix=False)).states
            direct.append(calibration.effects_on_all_cells(before, states))
            records, baseline, is_comparable = contexts.compare(rune)
            direct_squares.append(sum_squares(encode(before, states)) @ is_comparable)
            changes = [encode(baseline.states[:, turn], records.states, turn) for turn in (0, -1)]
            marginal.append(np.array(changes) * is_comparable[:, None])
        products = (compute_inner_products(np.array(rows)) for rows in (direct, marginal))
        sizes = sum_squares(np.array(marginal)).max(axis=1)
        return cls(next(products), next(products), np.array(direct_squares, float), [sizes])

    @property
    def is_modifier(self) -> Array:
        """[rune]: whether nearly all of its effect shows in later runes or turns."""
        totals = np.hstack(self.marginal_squares).sum(axis=1)
        mask: Array = self.direct_squares <= _MIN_DIRECT_SHARE * totals
        return mask


def compute_outcomes(block: CastBlock, encode: Encoding, batch: Batch) -> Array:
    return encode(batch.worlds, block.run(batch).states)


def compute_inner_products(changes: Array) -> Array:
    """Return the Gram matrix of `changes`, with each entry of its first axis flattened."""
    rows = changes.reshape(len(changes), -1)
    products: Array = (rows @ rows.T).astype(float)
    return products
