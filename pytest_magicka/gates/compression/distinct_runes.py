"""Does every rune offer a choice that no other does?

Each rune is inserted at the same step of the same short spells. Its *marginal effect* is the
difference that this makes to the domains, after the spell and after three turns. Paying its cost is
no effect. A *modifier* has under a tenth of that effect in its own step.

- `likeness`: of each two runes' changes in their own step, or of two modifiers' marginal effects.
  Opposite runes have a likeness of 0.
- `twins`: the same for runes cast alone, with each token of one matched to the other's most similar
  token. It matches 16 tokens among up to 256, in 48 worlds, so a twin among more can be missed.
- `blend`: for each rune but a modifier, the R² of the best sum of positive multiples of the others.
- `strength`: each rune's marginal effect at its best, as a share of the median rune's. *At its
  best* is the 95th percentile of the probes in which it has an effect, so a situational rune is not
  weak. `modifiers` is the same figure for a modifier.
- `fixed`: the share of a rune's squared change that is the same in every world, for the rune at the
  lower quartile. It is high only if three runes in four ignore the world.
"""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np

from pytest_magicka.gates.compression.pairs import measure_pairs, measure_twins
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import describe_nearest_token, show_marginal_effects
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    at_most,
    under,
)
from pytest_magicka.sampling.causes import CauseEvidence, Causes
from pytest_magicka.sampling.runes import RuneEffects
from pytest_magicka.sampling.statistics import compute_blend_shares, compute_likeness
from pytest_magicka.sampling.twins import TwinEvidence

_BEST_QUANTILE = 0.95
_MIN_EFFECTIVE_PROBES = 16  # for the strength of a rune


def measure_likeness(context: GateContext, effects: RuneEffects) -> Findings:
    is_modifier, names = effects.is_modifier, context.schema.rune_names
    direct, marginal = map(compute_likeness, (effects.direct_products, effects.marginal_products))
    likeness = np.where(np.logical_or.outer(is_modifier, is_modifier), marginal, direct)
    return measure_pairs(names, likeness, context.volumes.rune_probes, "likeness", show_copy)


def compute_measurements(
    context: GateContext, effects: RuneEffects, twins: TwinEvidence, causes: CauseEvidence
) -> Findings:
    names, direct = context.schema.rune_names, np.flatnonzero(~effects.is_modifier).tolist()
    yield from measure_likeness(context, effects)
    pairs = combinations(direct, 2)
    yield from measure_twins(names, pairs, twins.runes, twins.world_count, show_copy)
    yield from _measure_strengths(context, effects)
    yield {"modifiers": [name for rune, name in enumerate(names) if rune not in direct]}
    if direct:
        yield from _measure_blends(context, effects, direct)
        yield from _measure_fixed_effects(context, causes, direct)


def _measure_blends(context: GateContext, effects: RuneEffects, runes: list[int]) -> Findings:
    names, likeness = context.schema.rune_names, compute_likeness(effects.direct_products)
    shares = compute_blend_shares(effects.direct_products[np.ix_(runes, runes)])
    for rune, share in zip(runes, shares, strict=True):
        others = (other for other in np.lexsort((names, -likeness[rune])).tolist() if other != rune)
        subject = f"share of {names[rune]} that a blend of other runes gives"
        example = partial(show_runes, [rune, *others][:3])
        yield Measurement(subject, share, context.volumes.rune_probes, "blend", example)


def _measure_strengths(context: GateContext, effects: RuneEffects) -> Findings:
    """A rune with too few effects to measure is left to `rune_usefulness`."""
    sizes = {rune: row[row > 0] for rune, row in enumerate(np.hstack(effects.marginal_squares))}
    strengths = {
        rune: float(np.quantile(row, _BEST_QUANTILE)) ** 0.5
        for rune, row in sizes.items()
        if len(row) >= _MIN_EFFECTIVE_PROBES
    }
    names, order = context.schema.rune_names, sorted(strengths, key=strengths.__getitem__)
    is_modifier = effects.is_modifier
    for rune, strength in strengths.items():
        median = order[len(order) // 2]
        subject = f"strength of {names[rune]} beside {names[median]}"
        example = partial(show_marginal_effects, [rune, median])
        limit = "modifiers" if is_modifier[rune] else "strength"
        yield Measurement(subject, strength / strengths[median], len(sizes[rune]), limit, example)


def _measure_fixed_effects(
    context: GateContext, causes: CauseEvidence, runes: list[int]
) -> Findings:
    totals = Causes(*(sums.sum(axis=1) for sums in causes.by_rune))
    fixed = 1 - totals.unrelated_squares / (2 * totals.effect_squares).clip(1e-12)
    rune = sorted(runes, key=fixed.__getitem__)[len(runes) // 4]
    subject = "share of most runes' effect that is the same in any world"
    example = partial(show_fixed_effect, rune)
    yield Measurement(subject, fixed[rune], totals.probe_counts.sum(), "fixed", example)
    yield {"fixed": {context.schema.rune_names[rune]: fixed[rune] for rune in runes}}


def show_copy(rune: int, other: int, context: ExampleContext) -> Iterator[str]:
    if not context.compute_effects(context.block.build_single_cast(rune)).any():
        yield from show_marginal_effects([rune, other], context)
        return
    yield "In the same world:"
    yield from describe_nearest_token(context, rune, [other], (0, 0))


def show_runes(runes: list[int], context: ExampleContext) -> Iterator[str]:
    yield "In the same world:"
    yield from context.describe_together(*map(context.block.build_single_cast, runes))


def show_fixed_effect(rune: int, context: ExampleContext) -> Iterator[str]:
    batch = context.block.build_single_cast(rune)
    yield "A whole new world makes little difference:"
    yield from context.describe_contrast(batch, context.block.move_to_unrelated_worlds(batch))


GATE = Gate(
    "distinct_runes",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "likeness": under(0.90),
        "twins": under(0.95),
        "blend": under(0.95),
        "strength": at_least(0.28),
        "modifiers": at_least(0.10),
        "fixed": at_most(0.70),
    },
    advice="A rune that is a copy or a blend of others, or far weaker than the rest, adds no "
    "choice, and runes that do the same in any world are a spell list. Give each an effect of its "
    "own that depends on the world, or remove it.",
    requires=("runes",),
    compute_cheap_measurements=measure_likeness,
)
