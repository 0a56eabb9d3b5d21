"""Play many positions, and record what each kind of play scores in each."""

from collections import Counter
from collections.abc import Sequence
from itertools import batched
from random import Random
from typing import NamedTuple, Self

from magicka_runtime import Move, Objective, Token
from magicka_strategies.choices import derive_seed
from pytest_magicka.balance.players import Planner
from pytest_magicka.balance.positions import iterate_positions
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence

SPELLS_PER_STATE = 400  # approximately, for estimates of the cost
_GENERATIONS = 5  # before the planners exchange their best spells, and again after it
_BAN_GENERATIONS = 2
_MAX_BANS = 6  # the most frequent runes of a best spell
_SHARED_SPELLS = 16
_GROUP_SIZE = 64  # of planners that are in memory together

type Spell = tuple[Token, ...]


class StateOutcome(NamedTuple):
    """Gains over casting nothing, in one state."""

    description: str
    best_move: Move
    best: float
    greedy_move: Move
    greedy: float
    random: float
    fixed_spell: Spell  # chosen on other states
    fixed: float
    banned: dict[str, float]  # the best gain without each rune that a best spell used
    alone: dict[str, float]  # the best gain with no other rune, for those runes

    def compute_ban_loss(self, rune: str) -> float:
        return self.best - self.banned.get(rune, self.best)


class BalanceEvidence(ProbeEvidence):
    states: dict[str, list[StateOutcome]]  # by objective

    @classmethod
    def calibrate(cls, calibration: Calibration) -> None:
        """It needs no scales."""

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        return cls({o.name: _play_states(context, o) for o in context.universe.objectives})


def _play_states(context: SamplingContext, objective: Objective) -> list[StateOutcome]:
    universe, random = context.universe, Random(derive_seed(context.seed, "balance"))
    positions = iterate_positions(universe, objective, context.seed, context.volumes.balance_states)
    outcomes = []
    for group in batched(positions, _GROUP_SIZE, strict=False):
        planners = [Planner(universe.schema, position, random) for position in group]
        outcomes += _play_group(planners, universe.schema.executors)
    return outcomes


def _play_group(planners: list[Planner], executors: Sequence[str]) -> list[StateOutcome]:
    baselines = [(*planner.play_greedily(), planner.play_randomly()) for planner in planners]
    for planner in planners:
        planner.improve(_GENERATIONS)
    # Each half plays the fixed spell that the other half chose, so its score is held out.
    halves = planners[::2], planners[1::2] or planners
    fixed_spells = [_choose_fixed_spell(half) for half in halves][::-1]
    outcomes = []
    for index, (planner, baseline) in enumerate(zip(planners, baselines, strict=True)):
        spell = fixed_spells[index % 2]
        fixed = max(planner.compute_gains([Move(executor, spell) for executor in executors]))
        banned_runes = _search_without_each_rune(planner)
        alone = {rune: planner.repeat_rune(rune) for rune in banned_runes}
        best_move, best = planner.list_best(1)[0]
        banned = {rune: planner.list_best(1, rune)[0][1] for rune in banned_runes}
        description = planner.position.description
        outcomes.append(
            StateOutcome(description, best_move, best, *baseline, spell, fixed, banned, alone)
        )
    return outcomes


def _choose_fixed_spell(planners: list[Planner]) -> Spell:
    """Try the planners' best moves in all of their states, and return the best spell in total."""
    moves = list(dict.fromkeys(planner.list_best(1)[0][0] for planner in planners))[:_SHARED_SPELLS]
    gains = [planner.compute_gains(moves) for planner in planners]
    for planner in planners:
        planner.improve(_GENERATIONS)
    totals = dict(zip(moves, map(sum, zip(*gains, strict=True)), strict=True))
    return max(moves, key=lambda move: (totals[move], -len(move.spell))).spell


def _search_without_each_rune(planner: Planner) -> list[str]:
    counts = Counter(token.rune for token in planner.list_best(1)[0][0].spell)
    runes = [rune for rune, _ in counts.most_common(_MAX_BANS)]
    for rune in runes:
        planner.improve(_BAN_GENERATIONS, rune)
    return runes
