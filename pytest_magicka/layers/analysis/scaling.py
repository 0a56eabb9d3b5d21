"""The effective amounts and needs of skills, after stacking and rolled modifiers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from magicka_runtime.loadout import ItemTemplate, Loadout, ModifierLayer, Skill, Slot, StackBehavior
from pytest_magicka.layers.arrays import Bools, Floats, Ints

MIN_NEED_FACTOR = 1e-6
# Caps compounded values, which could otherwise overflow a float.
SATURATION = 1e100


class EquippedSlot(NamedTuple):
    """A slot that has a target, identified by `item_index` in the loadout and `slot_index`."""

    item_index: int
    slot_index: int
    template: ItemTemplate

    @property
    def slot(self) -> Slot:
        return self.template.slots[self.slot_index]

    @property
    def risk_sign(self) -> int:
        """1 if a higher roll increases the spectral radius, and -1 if a lower one does."""
        target = self.slot.modifier.parsed_target
        return 1 if target and target.token else -1

    def get_extreme_value(self, direction: int) -> float:
        """Return the maximum (`direction` 1) or minimum (-1) value over all reachable tiers."""
        ranges = (self.slot.get_roll(tier).range for tier in self.template.reachable_tiers)
        return direction * max(direction * bound for bounds in ranges for bound in bounds)


def build_extreme_roll(slots: Sequence[EquippedSlot], *, risk_sign: int) -> Floats:
    """Return a column with each slot at its worst-case (`risk_sign` 1) or best-case (-1) value."""
    values = [slot.get_extreme_value(risk_sign * slot.risk_sign) for slot in slots]
    return np.array(values).reshape(-1, 1)


def list_equipped_slots(loadout: Loadout) -> tuple[EquippedSlot, ...]:
    return tuple(
        EquippedSlot(item_index, slot_index, item.template)
        for item_index, item in enumerate(loadout.items)
        for slot_index, slot in enumerate(item.template.slots)
        if slot.modifier.target
    )


class _ActiveSteps(NamedTuple):
    """Which arithmetic steps apply, precomputed because sampling evaluates many batches."""

    flat: bool
    additive: bool
    multiplicative: list[tuple[int, Ints]]
    compounding: bool


@dataclass(frozen=True)
class Quantities:
    """Amounts or needs, as non-decreasing functions of the slot values.

    `flat`, `additive` and `multiplicative` hold a 1 where a slot (column) acts on a quantity (row).
    """

    base: Floats
    floor: Floats
    compounding_copies: Floats
    flat: Floats
    additive: Floats
    multiplicative: Floats
    min_factor: float

    @cached_property
    def dependencies(self) -> Bools:
        return (self.flat + self.additive + self.multiplicative) > 0

    def evaluate(self, values: Floats) -> Floats:
        """Return each quantity (row) for each roll (column), or one column if all are constant."""
        steps = self._active_steps
        base = self.base[:, None]
        if steps.flat:
            base = np.maximum(self.floor[:, None], base + self.flat @ values)
        if steps.compounding:
            base = self._compound(base)
        if not steps.additive and not steps.multiplicative:
            return base
        factor = np.ones((len(base), values.shape[1]))
        if steps.additive:
            factor = np.maximum(0, factor + self.additive @ values)
        for slot, rows in steps.multiplicative:
            factor[rows] = np.minimum(factor[rows] * np.maximum(0, 1 + values[slot]), SATURATION)
        return np.asarray(np.minimum(base * np.maximum(factor, self.min_factor), SATURATION))

    def select(self, rows: Ints, slots: Ints) -> Quantities:
        """Return the quantities in `rows`, as functions of `slots` only."""
        return replace(
            self,
            base=self.base[rows],
            floor=self.floor[rows],
            compounding_copies=self.compounding_copies[rows],
            flat=self.flat[rows][:, slots],
            additive=self.additive[rows][:, slots],
            multiplicative=self.multiplicative[rows][:, slots],
        )

    @cached_property
    def _active_steps(self) -> _ActiveSteps:
        columns = enumerate(map(np.flatnonzero, self.multiplicative.T))
        return _ActiveSteps(
            flat=bool(self.flat.any()),
            additive=bool(self.additive.any()),
            multiplicative=[(slot, rows) for slot, rows in columns if len(rows)],
            compounding=bool((self.compounding_copies > 1).any()),
        )

    def _compound(self, base: Floats) -> Floats:
        copies = self.compounding_copies[:, None]
        exponent = np.minimum(copies * np.log1p(base), np.log(SATURATION))
        return np.where(copies == 1, base, np.expm1(exponent) / copies)


class _DeclaredValue(NamedTuple):
    """A number declared in a skill: an amount of `token`, or the need if `token` is None."""

    skill: str | None
    token: str | None
    base: float
    compounding_copies: int = 1


def build_amounts(skills: Sequence[Skill], slots: Sequence[EquippedSlot]) -> Quantities:
    """Return one quantity for each emission, in skill order."""
    copies = Counter(skill.name for skill in skills)
    seen: set[str] = set()
    declared: list[_DeclaredValue] = []
    for skill in skills:
        if skill.stacking is StackBehavior.EXCLUSIVE and skill.name in seen:
            # Without a name or token, no flat modifier matches a suppressed copy.
            declared += [_DeclaredValue(None, None, 0.0)] * len(skill.emissions)
            continue
        count = copies[skill.name] if skill.stacking is StackBehavior.MULTIPLICATIVE else 1
        declared += [
            _DeclaredValue(skill.name, effect.emit, effect.amount, count)
            for effect in skill.emissions
        ]
        seen.add(skill.name)
    return _build_quantities(declared, slots, min_factor=0.0)


def build_needs(skills: Sequence[Skill], slots: Sequence[EquippedSlot]) -> Quantities:
    declared = [_DeclaredValue(skill.name, None, skill.need) for skill in skills]
    return _build_quantities(declared, slots, min_factor=MIN_NEED_FACTOR)


def _build_quantities(
    declared: Sequence[_DeclaredValue], slots: Sequence[EquippedSlot], min_factor: float
) -> Quantities:
    base = np.array([value.base for value in declared], dtype=float)
    floor = base * min_factor
    flat, additive, multiplicative = np.zeros((3, len(declared), len(slots)))
    for column, equipped in enumerate(slots):
        modifier = equipped.slot.modifier
        token, skill = modifier.parsed_target or (None, None)
        rows = [
            row
            for row, value in enumerate(declared)
            if value.token == token and skill in (None, value.skill)
        ]
        scales = additive if modifier.layer is ModifierLayer.ADDITIVE else multiplicative
        (flat if modifier.flat else scales)[rows, column] = 1
        if modifier.floor is not None:
            # A floor limits a reduction. It does not raise a base that is already below it.
            floor[rows] = np.maximum(floor[rows], np.minimum(base[rows], modifier.floor))
    copies = np.array([value.compounding_copies for value in declared], dtype=float)
    return Quantities(base, floor, copies, flat, additive, multiplicative, min_factor)
