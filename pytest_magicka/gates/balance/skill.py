"""Does it pay to think?

For each objective, what two simple players gain, as a share of what [the
planner](#balance_dominance) gains in the same states.

- `random`: the mean of random spells.
- `greedy`: a player who appends the token that scores best at once, and never looks at later tokens
  or turns.

    damage: share of the best gain that greedy play gets: 99.1% (98.2% to 100%, n = 64); ...
"""

from typing import Any

from pytest_magicka.balance.evidence import BalanceEvidence
from pytest_magicka.gates.balance.shares import (
    describe_play,
    measure_gains,
    require_gain,
    summarize_share,
)
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_most


def compute_measurements(context: GateContext, evidence: BalanceEvidence) -> Findings:
    details: dict[str, Any] = {}
    for objective, states in evidence.states.items():
        yield from require_gain(objective, states)
        subject = f"{objective}: share of the best gain that"
        random = measure_gains(
            f"{subject} random play gets", (s.random for s in states), states, "random"
        )
        greedy = measure_gains(
            f"{subject} greedy play gets", (s.greedy for s in states), states, "greedy"
        )
        state = max(states, key=lambda state: state.best - state.greedy)
        planned = describe_play(state, state.best_move, state.best)
        examples = (
            f"{planned} Random spells gain {state.random:g}.",
            f"{planned} Greedily, {state.greedy_move} and gains {state.greedy:g}.",
        )
        yield from (random, greedy, f"Where planning helps most: {examples[1]}")
        details[objective] = {
            "random": summarize_share(random, examples[0]),
            "greedy": summarize_share(greedy, examples[1]),
        }
    yield {"objectives": details}


GATE = Gate(
    "balance_skill",
    Report.COMPRESSION,
    compute_measurements,
    limits={"random": at_most(0.70), "greedy": at_most(0.95)},
    advice="Planning gains next to nothing. Let runes set up later ones, and let effects come due "
    "in later turns.",
)
