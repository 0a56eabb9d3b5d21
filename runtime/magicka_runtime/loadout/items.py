"""Item templates, and the items that are rolled from them."""

from collections.abc import Mapping, Sequence
from math import fsum, isclose
from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from magicka_runtime.loadout.distributions import (
    Floats,
    RandomStream,
    compute_beta_quantile,
    compute_correlation,
    compute_mixing_matrix,
    interpolate_range,
)
from magicka_runtime.loadout.fields import Choice, Frozen, Name, Number, Positive, Table, TupleOf
from magicka_runtime.loadout.modifiers import Modifier
from magicka_runtime.loadout.skills import MAX_SKILLS, Skill

MAX_SLOTS = 32


class RarityTier(Choice):
    COMMON = "common"
    UNCOMMON = "uncommon"
    RARE = "rare"
    EPIC = "epic"
    LEGENDARY = "legendary"
    UBER_LEGENDARY = "uber_legendary"


_TIERS = tuple(RarityTier)
DEFAULT_DROPS: Mapping[RarityTier, float] = dict(
    zip(_TIERS, (0.6, 0.25, 0.1, 0.04, 0.0099, 0.0001), strict=True)
)


def _check_drop_total(drops: Mapping[RarityTier, float]) -> Mapping[RarityTier, float]:
    if not isclose(total := fsum(drops.values()), 1, abs_tol=1e-9):
        raise ValueError(f"the drop probabilities sum to {total:.10g}. Make them sum to 1")
    return drops


Drops = Annotated[
    Table[RarityTier, Annotated[Number, Field(ge=0)]], AfterValidator(_check_drop_total)
]


class Roll(Frozen):
    """A slot's distribution at one tier. `[lo, hi]` is short for `{range: [lo, hi]}`."""

    range: tuple[Number, Number]
    beta: tuple[Positive, Positive] | None = None

    @model_validator(mode="before")
    @classmethod
    def _expand_pair(cls, value: object) -> object:
        return {"range": value} if isinstance(value, list | tuple) else value

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        low, high = self.range
        if low > high:
            raise ValueError(f"[{low:g}, {high:g}] is descending. Write [{high:g}, {low:g}]")
        return self


class Slot(Frozen):
    """One rolled modifier. With a `step` it rolls only multiples of that step."""

    modifier: Modifier
    rolls: Table[RarityTier, Roll]
    beta: tuple[Positive, Positive] = (1.0, 1.0)
    step: Positive | None = None

    def get_roll(self, tier: RarityTier) -> Roll:
        """Return the roll of `tier`, or that of the nearest listed tier below it."""
        for candidate in _TIERS[_TIERS.index(tier) :: -1]:
            if candidate in self.rolls:
                return self.rolls[candidate]
        raise ValueError(
            f"the {self.modifier.name!r} slot has no roll for {tier}, which can drop. "
            f"Add rolls.{tier}, or remove that tier from drops"
        )

    def get_beta(self, tier: RarityTier) -> tuple[float, float]:
        return self.get_roll(tier).beta or self.beta

    def interpolate_value(self, tier: RarityTier, fraction: float) -> float:
        """Return the value at `fraction` of the range of `tier`."""
        return float(interpolate_range(fraction, *self.get_roll(tier).range, self.step))

    def compute_value(self, tier: RarityTier, z: float) -> float:
        """Return the value for the normal score `z`, where 0 gives the median."""
        return self.interpolate_value(tier, float(compute_beta_quantile(*self.get_beta(tier), z)))

    @model_validator(mode="after")
    def _check_steps(self) -> Self:
        for bound in (bound for roll in self.rolls.values() for bound in roll.range):
            if self.step and not isclose(bound / self.step, round(bound / self.step), abs_tol=1e-9):
                raise ValueError(f"a range ends at {bound:g}. Use multiples of step {self.step:g}")
        return self


class ItemTemplate(Frozen):
    """The distribution of an item. `covariance` correlates its slots by a Gaussian copula."""

    name: Name
    drops: Drops = Field(default=DEFAULT_DROPS, validate_default=True)
    slots: Annotated[TupleOf[Slot], Field(max_length=MAX_SLOTS)] = ()
    skills: Annotated[TupleOf[Skill], Field(max_length=MAX_SKILLS)] = ()
    covariance: TupleOf[TupleOf[Number]] | None = None

    @property
    def reachable_tiers(self) -> tuple[RarityTier, ...]:
        return _get_reachable_tiers(self.drops)

    @property
    def correlations(self) -> Floats:
        return compute_correlation(self.covariance) if self.covariance else np.eye(len(self.slots))

    def create_instance(self, tier: RarityTier, slot_values: Sequence[float]) -> ItemInstance:
        """Return the item with one value for each slot, merged by modifier type."""
        rolled: dict[Modifier, list[float]] = {}
        for slot, value in zip(self.slots, slot_values, strict=True):
            rolled.setdefault(slot.modifier, []).append(value)
        merged = {
            modifier.name: modifier.layer.merge(values) for modifier, values in rolled.items()
        }
        return ItemInstance(template=self, tier=tier, modifier_values=merged)

    def create_default_instance(self) -> ItemInstance:
        """Return the item at its lowest reachable tier, with each slot at its midpoint."""
        tier = self.reachable_tiers[0]
        midpoints = [slot.interpolate_value(tier, 0.5) for slot in self.slots]
        return self.create_instance(tier, midpoints)

    def roll(self, seed: int, *, tier: RarityTier | None = None) -> ItemInstance:
        """Roll an instance from `seed`, at a random tier unless `tier` is given."""
        random = RandomStream(seed)
        tiers = self.reachable_tiers
        bounds = np.cumsum([self.drops[candidate] for candidate in tiers])[:-1]
        tier = tier or tiers[np.searchsorted(bounds, random.draw_uniforms(1)[0])]
        scores = compute_mixing_matrix(self.correlations) @ random.draw_normals(len(self.slots))
        pairs = zip(self.slots, scores, strict=True)
        return self.create_instance(tier, [slot.compute_value(tier, z) for slot, z in pairs])

    @field_validator("slots")
    @classmethod
    def _check_tier_coverage(
        cls, slots: tuple[Slot, ...], info: ValidationInfo
    ) -> tuple[Slot, ...]:
        if "drops" in info.data:
            for slot in slots:
                slot.get_roll(_get_reachable_tiers(info.data["drops"])[0])
        return slots


class ItemInstance(Frozen):
    """One rolled item. Verdicts depend on `template`, never on `modifier_values`."""

    template: ItemTemplate
    tier: RarityTier
    modifier_values: Table[Name, float]

    def reroll(self, seed: int) -> ItemInstance:
        """Roll new values from `seed` at the same tier."""
        return self.template.roll(seed, tier=self.tier)


def _get_reachable_tiers(drops: Mapping[RarityTier, float]) -> tuple[RarityTier, ...]:
    return tuple(tier for tier in _TIERS if drops.get(tier, 0) > 0)
