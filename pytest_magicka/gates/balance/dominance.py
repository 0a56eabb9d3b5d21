"""Does one spell, or one rune, win in every state?

For each objective, a planner searches for the best spell in each of many states, in about 400
tries. A *gain* is a score less that of casting nothing. Each figure is a share of the planner's
total gain.

- `spell`: what one fixed spell gains, cast by the best executor. It is chosen on half of the states
  and scored on the others.
- `rune`: what a rune gains when it is only repeated, in the states whose best spell has it.

The report also gives what the planner loses when each rune is banned, and the share of the best
spells that use it. A large loss is no failure, since every plan may end in one rune that needs the
others.

The planner knows the random rolls that follow a spell, which a player does not.

    damage: share of the best gain that "amplify spark" gets: 98.5% (96.9% to 100%, n = 64); ...
    In seed 81, after 6 random moves: warden casts amplify spark and gains 71.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from pytest_magicka.balance.evidence import BalanceEvidence, StateOutcome
from pytest_magicka.gates.balance.shares import (
    describe_play,
    measure_gains,
    require_gain,
    summarize_share,
)
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most


def compute_measurements(context: GateContext, evidence: BalanceEvidence) -> Findings:
    details: dict[str, Any] = {}
    for objective, states in evidence.states.items():
        yield from require_gain(objective, states)
        spell = Counter(state.fixed_spell for state in states).most_common(1)[0][0]
        subject = f'{objective}: share of the best gain that "{" ".join(map(str, spell))}" gets'
        yield (fixed := measure_gains(subject, (state.fixed for state in states), states, "spell"))
        by_gain = sorted((s for s in states if s.fixed_spell == spell), key=lambda s: s.fixed)
        typical = by_gain[len(by_gain) // 2]
        example = f"In {typical.description}, it gains {typical.fixed:g} of {typical.best:g}."
        yield example
        runes = {}
        for rune in context.schema.rune_names:
            measurement, runes[rune] = _measure_rune(objective, rune, states)
            yield measurement
        details[objective] = {"spell": summarize_share(fixed, example), "runes": runes}
    yield {"objectives": details}


def _measure_rune(
    objective: str, rune: str, states: Sequence[StateOutcome]
) -> tuple[Measurement, dict[str, Any]]:
    losses = [state.compute_ban_loss(rune) for state in states]
    ban = measure_gains(
        f"{objective}: share of the best gain that a ban on {rune} loses", losses, states, "rune"
    )
    gains = (max(state.alone.get(rune, 0), 0) for state in states)
    alone = measure_gains(
        f"{objective}: share of the best gain that {rune} alone gets", gains, states, "rune"
    )
    worst = states[losses.index(max(losses))]
    example = describe_play(worst, worst.best_move, worst.best) if max(losses) else ""
    usage = sum(any(token.rune == rune for token in state.best_move.spell) for state in states)
    figures = {"ban_loss": summarize_share(ban, example), "alone": summarize_share(alone, "")}
    return alone, figures | {"usage": usage / len(states)}


GATE = Gate(
    "balance_dominance",
    Report.COMPRESSION,
    compute_measurements,
    limits={"spell": at_most(0.85), "rune": at_most(0.70)},
    advice="Players will cast this and nothing else. Weaken it, make it depend on the state, or "
    "give it rivals.",
)
