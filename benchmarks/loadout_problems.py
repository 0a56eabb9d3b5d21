"""Loadouts with an independently computed probability of going infinite, and a dense one."""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy.integrate import quad
from scipy.special import betainc, betaincinv

from pytest_magicka.layers import ItemTemplate, Loadout, Modifier, RarityTier, Skill, Vocabulary


class TierDistribution(NamedTuple):
    """One tier of a slot: its drop probability, its range and its Beta shape."""

    probability: float
    low: float
    high: float
    alpha: float
    beta: float


Marginal = Mapping[RarityTier, TierDistribution]

SINGLE_TIER: Marginal = {RarityTier.COMMON: TierDistribution(1, 0, 0.5, 2, 5)}
TIERED: Marginal = {
    RarityTier.COMMON: TierDistribution(0.85, 0, 0.1, 2, 3),
    RarityTier.RARE: TierDistribution(0.14, 0.05, 0.2, 2, 3),
    RarityTier.LEGENDARY: TierDistribution(0.0099, 0.1, 0.35, 2, 3),
    RarityTier.UBER_LEGENDARY: TierDistribution(0.0001, 0.3, 0.6, 2, 3),
}
RELIC: Marginal = {
    RarityTier.COMMON: TierDistribution(0.9999, 0, 0.05, 1, 1),
    RarityTier.UBER_LEGENDARY: TierDistribution(0.0001, 0.6, 1.1, 1, 1),
}


class Loop(NamedTuple):
    """A skill that returns `amount` of its own trigger, scaled by one item for each marginal."""

    amount: float
    layer: str
    marginals: Sequence[Marginal]

    def compute_probability(self) -> float:
        if self.layer == "additive":
            return _compute_sum_survival(self.marginals, 1 / self.amount - 1)
        first, second = self.marginals
        return _compute_mean(
            first, lambda x: _compute_survival(second, 1 / (self.amount * (1 + x)) - 1)
        )


class Problem(NamedTuple):
    """Independent loops, each of which is a separate crossing mode."""

    loops: Sequence[Loop]

    def compute_probability(self) -> float:
        return float(-np.expm1(sum(np.log1p(-loop.compute_probability()) for loop in self.loops)))

    def build_loadout(self) -> Loadout:
        tokens = [f"token_{index}" for index in range(len(self.loops))]
        pairs = list(zip(tokens, self.loops, strict=True))
        return _build_loadout(
            tokens,
            [_build_skill(token, ["cast", token], {token: loop.amount}) for token, loop in pairs],
            [
                _build_item(f"{token}_item_{index}", f"emit.{token}", loop.layer, marginal)
                for token, loop in pairs
                for index, marginal in enumerate(loop.marginals)
            ],
        )


def _build_pair(amount: float, marginal: Marginal) -> Loop:
    return Loop(amount, "multiplicative", [marginal, marginal])


PROBLEMS = {
    "tiers, 1e-3": Problem([_build_pair(0.721, TIERED)]),
    "tiers, 1e-5": Problem([_build_pair(0.609, TIERED)]),
    "tiers, 1e-8": Problem([_build_pair(0.506, TIERED)]),
    "one tier, 1e-5": Problem([_build_pair(0.51, SINGLE_TIER)]),
    "one tier, 1e-8": Problem([_build_pair(0.4755, SINGLE_TIER)]),
    "two ways": Problem([Loop(0.5, "additive", [RELIC]), _build_pair(0.51, SINGLE_TIER)]),
    "five ways": Problem([*[_build_pair(0.5, SINGLE_TIER)] * 2, *[_build_pair(0.58, TIERED)] * 3]),
    "8 items": Problem([Loop(0.43, "additive", [TIERED] * 8)]),
    "24 items": Problem([Loop(0.28, "additive", [TIERED] * 24)]),
}


def build_dense_loadout(skill_count: int, token_count: int) -> Loadout:
    """Build a complete trigger graph with the probability of the "tiers, 1e-3" problem."""
    names = [f"token_{index}" for index in range(token_count)]
    skills = [
        _build_skill(
            f"s{index}", ["cast", *names], {names[index % token_count]: 0.721 / skill_count}
        )
        for index in range(skill_count)
    ]
    slots = [
        [_build_slot(f"emit.{name}", "multiplicative", TIERED) for name in names] for _ in range(2)
    ]
    items = [
        ItemTemplate.model_validate(
            {
                "name": f"item_{index}",
                "drops": _get_drops(TIERED),
                "slots": item_slots,
                "covariance": np.ones((token_count, token_count)).tolist(),
            }
        )
        for index, item_slots in enumerate(slots)
    ]
    return _build_loadout(names, skills, items)


def _compute_survival(marginal: Marginal, value: Any) -> Any:
    def compute_tail(tier: TierDistribution) -> Any:
        remaining = np.clip((tier.high - value) / (tier.high - tier.low), 0, 1)
        return betainc(tier.beta, tier.alpha, remaining)

    return sum(tier.probability * compute_tail(tier) for tier in marginal.values())


def _compute_mean(marginal: Marginal, function: Callable[[float], float]) -> float:
    """Integrate over the logarithm of the upper tail, which resolves rare events."""

    def compute_integrand(log_tail: float, tier: TierDistribution) -> float:
        remaining = betaincinv(tier.beta, tier.alpha, np.exp(log_tail))
        return float(function(tier.high - (tier.high - tier.low) * remaining) * np.exp(log_tail))

    return float(
        sum(
            tier.probability
            * quad(compute_integrand, -50, 0, (tier,), epsabs=0, epsrel=1e-5, limit=200)[0]
            for tier in marginal.values()
        )
    )


def _compute_sum_survival(
    marginals: Sequence[Marginal], threshold: float, cell: float = 5e-4
) -> float:
    """Convolve on a fine grid, with the last term left exact."""
    edges = np.arange(0, 1.2, cell)
    cells = (-np.diff(_compute_survival(marginal, edges)) for marginal in marginals[1:])
    masses = reduce(np.convolve, cells, np.ones(1))
    sums = (np.arange(len(masses)) + (len(marginals) - 1) / 2) * cell
    return float(masses @ _compute_survival(marginals[0], threshold - sums))


def _build_skill(name: str, triggers: Sequence[str], amounts: Mapping[str, float]) -> Skill:
    effects = [{"emit": token, "amount": amount} for token, amount in amounts.items()]
    fields = {"stacking": "additive", "cooldown": 1, "triggers": triggers, "effects": effects}
    return Skill.model_validate(fields | {"name": name})


def _build_slot(target: str, layer: str, marginal: Marginal) -> dict[str, object]:
    rolls = {t: {"range": (p.low, p.high), "beta": (p.alpha, p.beta)} for t, p in marginal.items()}
    modifier = Modifier.model_validate({"name": target, "layer": layer, "target": target})
    return {"modifier": modifier, "rolls": rolls}


def _get_drops(marginal: Marginal) -> dict[RarityTier, float]:
    return {rarity: tier.probability for rarity, tier in marginal.items()}


def _build_item(name: str, target: str, layer: str, marginal: Marginal) -> ItemTemplate:
    slots = [_build_slot(target, layer, marginal)]
    fields = {"name": name, "drops": _get_drops(marginal), "slots": slots}
    return ItemTemplate.model_validate(fields)


def _build_loadout(
    tokens: Sequence[str], skills: Sequence[Skill], items: Sequence[ItemTemplate]
) -> Loadout:
    vocabulary = Vocabulary(triggers=("cast", *tokens), ambient=("cast",))
    return Loadout.model_validate({"vocabulary": vocabulary, "skills": skills, "items": items})
