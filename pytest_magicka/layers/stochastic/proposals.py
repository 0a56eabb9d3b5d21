"""Proposal distributions over rolls, and their density ratios to the nominal distribution."""

from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout.distributions import RandomStream
from pytest_magicka.layers.arrays import Floats, Ints
from pytest_magicka.layers.stochastic.space import RollSpace


class Rolls(NamedTuple):
    """A batch of rolls, one per column."""

    tiers: Ints
    normals: Floats

    def select(self, columns: Ints) -> Rolls:
        return Rolls(self.tiers.take(columns, axis=1), self.normals.take(columns, axis=1))


class Proposal:
    """A mixture. A component draws each item's tier from a table, and then each slot's normal.

    `tables` is indexed by component, item and tier, and `centers` by component, slot and tier: the
    score at which a slot crosses depends on its item's tier.
    """

    def __init__(
        self, space: RollSpace, shares: Floats, tables: Floats, centers: Floats, spreads: Floats
    ) -> None:
        self._space, self._centers, self._spreads = space, centers, spreads
        self._share_bounds = np.cumsum(shares)[:-1]
        totals = np.cumsum(tables, axis=2)
        self._tier_bounds = (totals / totals[:, :, -1:]).T[:-1].copy()
        # A component's log density ratio to the nominal distribution is linear in the features.
        tables = tables / totals[:, :, -1:]
        odds = np.divide(tables, space.drops, out=np.ones_like(tables), where=space.drops > 0)
        precisions = spreads[:, None, None] ** -2
        first_slots = np.searchsorted(space.item_indices, range(len(space.drops)))
        quadratic_terms = np.add.reduceat(centers**2 * precisions / 2, first_slots, axis=1)
        tier_terms = np.log(odds) - quadratic_terms
        self._coefficients = np.column_stack(
            [
                tier_terms.reshape(len(shares), -1),
                (centers * precisions).reshape(len(shares), -1),
                (1 - spreads**-2) / 2,
                np.log(shares) - len(space.slots) * np.log(spreads),
            ]
        )

    def draw(self, count: int, random: RandomStream) -> Rolls:
        space = self._space
        components = np.searchsorted(self._share_bounds, random.draw_uniforms(count))
        tiers = np.zeros((len(space.drops), count), dtype=np.intp)
        if len(self._tier_bounds):
            uniforms = random.draw_uniforms(len(space.drops), count)
            for bound in self._tier_bounds:
                tiers += uniforms > bound.take(components, axis=1)
        offsets = components * self._centers[0].size
        centers = self._centers.take(space.compute_cell_indices(tiers) + offsets)
        noise = random.draw_normals(len(space.slots), count)
        return Rolls(tiers, centers + self._spreads.take(components) * noise)

    def compute_ratios(self, features: Floats) -> Floats:
        """Return each component's (row) weighted density over the nominal one, for each roll."""
        logs = self._coefficients @ features
        return np.asarray(np.exp(np.clip(logs, -600, 600, out=logs), out=logs))


def compute_features(space: RollSpace, rolls: Rolls) -> Floats:
    """Return for each roll (column): tier indicators, each normal at its tier, |u|^2, and 1."""
    count = rolls.tiers.shape[1]
    table = np.empty((space.drops.size + len(space.slots) * space.wildcard_tier + 2, count))
    tier_indicators, normals = split_features(space, table)
    np.equal(rolls.tiers[:, None], np.arange(space.wildcard_tier)[:, None], out=tier_indicators)
    np.multiply(tier_indicators[space.item_indices], rolls.normals[:, None], out=normals)
    table[-2] = np.einsum("sr,sr->r", rolls.normals, rolls.normals)
    table[-1] = 1
    return table


def split_features(space: RollSpace, table: Floats) -> tuple[Floats, Floats]:
    """Return views of a feature `table`: indicators by item and tier, normals by slot and tier."""
    split, roll_count = space.drops.size, table.shape[1]
    return (
        table[:split].reshape(*space.drops.shape, roll_count),
        table[split:-2].reshape(len(space.slots), space.wildcard_tier, roll_count),
    )


def draw_nominal_rolls(space: RollSpace, count: int, random: RandomStream) -> Rolls:
    """Draw `count` rolls from the nominal distribution, which is the game's own."""
    centers = np.zeros((1, len(space.slots), space.wildcard_tier))
    return Proposal(space, np.ones(1), space.drops[None], centers, np.ones(1)).draw(count, random)
