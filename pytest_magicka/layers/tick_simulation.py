"""A tick-by-tick simulation of one concrete roll, as an oracle for the verifier.

It shares none of the verifier's arithmetic: it uses inboxes and exact fractions, and no matrix.
Only timed conditions are delegated to their registered evaluators.
"""

from collections.abc import Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import product
from math import lcm
from typing import NamedTuple

from magicka_runtime.loadout import (
    CHARGE_AVAILABLE,
    Loadout,
    Modifier,
    ModifierLayer,
    Skill,
    StackBehavior,
)
from pytest_magicka.layers.analysis.conditions import check_condition

BURST_SIZE = 10**12
MAX_TURNS = 2000

_RolledModifiers = Sequence[tuple[Modifier, Fraction]]


class _Node(NamedTuple):
    skill: Skill
    need: Fraction
    emissions: list[tuple[str, Fraction]]


def is_nonterminating(
    loadout: Loadout, modifier_values: Sequence[Mapping[str, float]]
) -> bool | None:
    """Return whether a large burst starts an infinite chain, given each item's `modifier_values`.

    True means that every inbox returned to at least an earlier level. False means that the chain
    terminated. None means that neither happened within `MAX_TURNS`, as very near break-even.
    """
    rolled = [
        (modifier, _make_exact(values[modifier.name]))
        for item, values in zip(loadout.items, modifier_values, strict=True)
        for modifier in {slot.modifier for slot in item.template.slots}
    ]
    nodes = [node for node in _build_nodes(loadout, rolled) if _can_run(node.skill, loadout)]
    results = {_simulate(loadout, nodes, routing) for routing in _iterate_routings(loadout, nodes)}
    return True if True in results else None if None in results else False


def _simulate(loadout: Loadout, nodes: Sequence[_Node], routing: Mapping[str, int]) -> bool | None:
    """Each turn spans twice the ticks of the last, so that every cooldown eventually expires."""
    amounts = [amount for node in nodes for _, amount in node.emissions]
    numbers = [*amounts, *(node.need for node in nodes)]
    unit = lcm(*(number.denominator for number in numbers))

    def find_listeners(token: str) -> list[int]:
        listening = (index for index, node in enumerate(nodes) if token in node.skill.triggers)
        return [index for index in listening if routing.get(token, index) == index]

    needs = [int(node.need * unit) for node in nodes]
    deliveries = [
        [
            (index, int(amount * unit))
            for token, amount in node.emissions
            for index in find_listeners(token)
        ]
        for node in nodes
    ]
    source_targets = {
        index for token in loadout.vocabulary.ambient for index in find_listeners(token)
    }
    source_targets |= {index for index, node in enumerate(nodes) if not node.skill.triggers}
    inboxes = [BURST_SIZE * need * (index in source_targets) for index, need in enumerate(needs)]
    checkpoint = list(inboxes)
    charge = Fraction(0)
    for turn in range(1, MAX_TURNS):
        if all(level < need for level, need in zip(inboxes, needs, strict=True)):
            return False
        ticks = 2**turn
        executed = False
        charge += ticks
        for index, node in enumerate(nodes):
            count = _count_executions(node.skill, inboxes[index] // needs[index], ticks, charge)
            charge -= count * Fraction(node.skill.charge_cost)
            inboxes[index] -= count * needs[index]
            for listener, amount in deliveries[index]:
                inboxes[listener] += count * amount
            executed |= count > 0
        if not executed:
            checkpoint = list(inboxes)  # an idle turn is not a recurrence
        elif all(level >= saved for level, saved in zip(inboxes, checkpoint, strict=True)):
            return True
        elif turn.bit_count() == 1:
            checkpoint = list(inboxes)
    return None


def _count_executions(skill: Skill, pending_count: int, ticks: int, charge: Fraction) -> int:
    by_cooldown = ticks // skill.cooldown if skill.cooldown else pending_count
    by_charge = charge // Fraction(skill.charge_cost) if skill.charge_cost > 0 else pending_count
    return min(pending_count, by_cooldown, by_charge)


def _iterate_routings(loadout: Loadout, nodes: Sequence[_Node]) -> Iterator[dict[str, int]]:
    pools = loadout.vocabulary.pools
    listeners = (
        [index for index, node in enumerate(nodes) if pool in node.skill.triggers] for pool in pools
    )
    for choice in product(*(indices or [-1] for indices in listeners)):
        yield dict(zip(pools, choice, strict=True))


def _can_run(skill: Skill, loadout: Loadout) -> bool:
    if skill.condition in (None, CHARGE_AVAILABLE, *loadout.vocabulary.ambient):
        return True
    if skill.condition in loadout.vocabulary.tokens:
        return any(skill.condition in other.produced_tokens for other in loadout.skills)
    return check_condition(skill.condition, set(), set()).is_satisfiable


def _build_nodes(loadout: Loadout, rolled: _RolledModifiers) -> Iterator[_Node]:
    names = [skill.name for skill in loadout.skills]
    for index, skill in enumerate(loadout.skills):
        emissions = []
        for effect in skill.emissions:
            targets = f"emit.{effect.emit}", f"emit.{effect.emit}@{skill.name}"
            base, factor = _apply_modifiers(effect.amount, targets, rolled, min_factor=Fraction(0))
            if skill.stacking is StackBehavior.MULTIPLICATIVE:
                base = ((1 + base) ** names.count(skill.name) - 1) / names.count(skill.name)
            elif skill.stacking is StackBehavior.EXCLUSIVE and names.index(skill.name) < index:
                base = Fraction(0)
            emissions.append((effect.emit, base * factor))
        need_targets = [f"need.{skill.name}"]
        base, factor = _apply_modifiers(skill.need, need_targets, rolled, Fraction(1, 10**6))
        yield _Node(skill, base * factor, emissions)


def _apply_modifiers(
    declared: float, targets: Sequence[str], rolled: _RolledModifiers, min_factor: Fraction
) -> tuple[Fraction, Fraction]:
    """Return the base after flat modifiers, and the factor F."""
    applicable = [(modifier, value) for modifier, value in rolled if modifier.target in targets]
    base = _make_exact(declared)
    floors = [
        min(base, _make_exact(modifier.floor))
        for modifier, _ in applicable
        if modifier.floor is not None
    ]
    flat_total = sum(value for modifier, value in applicable if modifier.flat)
    base = max(base + flat_total, base * min_factor, *floors)
    added = sum(
        value
        for modifier, value in applicable
        if modifier.layer is ModifierLayer.ADDITIVE and not modifier.flat
    )
    factor = max(Fraction(0), Fraction(1 + added))
    for modifier, value in applicable:
        if modifier.layer is ModifierLayer.MULTIPLICATIVE:
            factor *= max(Fraction(0), 1 + value)
    return base, max(min_factor, factor)


def _make_exact(number: float) -> Fraction:
    """Convert the decimal representation of `number`, so that ten times 0.1 is exactly 1."""
    return Fraction(repr(float(number)))
