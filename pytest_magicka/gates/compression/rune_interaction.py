"""Do runes combine, or does a spell only add them up?

For two runes cast one after the other, their *interaction* is the share of the squared effect that
is not the sum of what each does alone. Half of the probes give both the same operands. Clamped
cells, costs and random rolls do not count.

Each rune's best partner, among up to 32, is chosen on some worlds and scored on others. The first
limit applies to the strongest pair, and `typical` to the median rune, so that one planted
combination does not pass.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from pytest_magicka.gates.example_context import ExampleContext, select_run
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.sampling.interactions import Interactions, build_pair_casts
from pytest_magicka.sampling.intervals import estimate_ratio
from pytest_magicka.sampling.statistics import sum_squares


def compute_measurements(context: GateContext, evidence: Interactions) -> Findings:
    names, pairs = context.schema.rune_names, evidence.pairs
    estimates = {pair: estimate_ratio(*sums) for pair, sums in pairs.items()}
    ranked = sorted(pairs, key=lambda pair: -estimates[pair][0])
    best = {rune: pair for pair in reversed(ranked) for rune in pair}
    by_rune = sorted(best.values(), key=ranked.index)
    lows, highs = (np.sort([estimates[pair][1][end] for pair in by_rune])[::-1] for end in (0, 1))
    for limit, words, index in (
        ("", "the strongest pair", 0),
        ("typical", "the median rune's best pair", len(by_rune) // 2),
    ):
        first, second = pair = by_rune[index]
        subject = f"interaction in {words}, {names[first]} {names[second]}"
        example, interval = partial(show_pair, *pair), (lows[index], highs[index])
        yield Measurement(
            subject, estimates[pair][0], pairs[pair].shape[1], limit, example, interval
        )
    yield {
        "interactions": [
            {"runes": [names[a], names[b]], "share": estimates[a, b][0]} for a, b in ranked
        ]
    }


def show_pair(first: int, second: int, context: ExampleContext) -> Iterator[str]:
    batches = build_pair_casts(context.block, first, second)
    sizes = np.min([sum_squares(context.compute_effects(batch)) for batch in batches], axis=0)
    run = select_run(sizes, sizes > 0)
    yield "Even these two do together about what they do apart:"
    yield from (context.describe_run(batch, run) for batch in batches)


GATE = Gate(
    "rune_interaction",
    Report.COMPRESSION,
    compute_measurements,
    limits={"": at_least(0.04), "typical": at_least(0.02)},
    advice="Runes only add up, so their order and their company do not matter. Let a rune change "
    "what the next ones do: modify them, choose their target, or leave something that they use.",
    requires=("runes",),
)
