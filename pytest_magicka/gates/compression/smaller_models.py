"""Does a simple model predict the universe?

Each figure is a model's R² on runs that it was not fitted to.

- `sum`: a spell does what each of its runes would do alone, added up.
- `linear` and `quadratic`: each of a rune's changes is a polynomial of the last 12 values that it
  reads, with other coefficients for each executor. Clamped casts and rounding do not count. The
  figure is that of the rune at the lowest quintile, so it is high only if hardly any rune has a
  rule of its own.
- `table`: what a lookup table of 64 entries on those values predicts beyond the quadratic, for the
  rune at the lowest quintile. A designed rune has a trend, and a table of random numbers has none.
- `trees`: a linear regression from the world, the rune counts and the executor, and then boosted
  trees on the 8 main components of its errors.

A write with too few probes to fit may or may not be predictable, which widens the interval.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import show_main_factor
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    MissingFeature,
    Report,
    under,
)
from pytest_magicka.gates.results import ExampleBuilder
from pytest_magicka.sampling.intervals import estimate_ratio
from pytest_magicka.sampling.program_models import BoostedTrees, SumOfRunes, add_up_runes
from pytest_magicka.sampling.rune_models import RuneModels


def _measure_model(
    subject: str, squares: Array, limit: str, example: ExampleBuilder
) -> Measurement:
    loss, (low, high) = estimate_ratio(*squares)
    return Measurement(subject, 1 - loss, squares.shape[1], limit, example, (1 - high, 1 - low))


def compute_measurements(
    context: GateContext, sums: SumOfRunes, runes: RuneModels, trees: BoostedTrees
) -> Findings:
    if context.schema.program_length[1] > 1:
        yield _measure_model(
            "variance that a sum of runes predicts", np.hstack(sums.squares), "sum", show_sum
        )
    yield _measure_model(
        "variance that boosted trees predict", trees.squares, "trees", show_main_factor
    )
    names, lacks = context.schema.rune_names, context.universe.missing_features
    linear, quadratic, table = runes.shares.swapaxes(0, 1)
    for limit, model, (shares, upper_bounds) in (
        ("linear", "a linear formula", linear),
        ("quadratic", "a quadratic formula", quadratic),
        ("table", "only a lookup table", (table - quadratic[::-1].clip(0)).clip(0)),
    ):
        subject = f"variance of nearly every rune that {model} predicts"
        if "reads" in lacks:
            yield MissingFeature(subject, lacks["reads"], limit)
        elif count := np.count_nonzero(~np.isnan(shares)):
            rune = int(np.argsort(shares, kind="stable")[count // 5])
            bounds = shares[rune], np.sort(upper_bounds)[count // 5]
            interval, example = bounds if bounds[0] < bounds[1] else None, partial(show_rune, rune)
            yield Measurement(subject, shares[rune], runes.probe_count, limit, example, interval)
            yield {limit: dict(zip(names, shares.tolist(), strict=True))}


def show_sum(context: ExampleContext) -> Iterator[str]:
    block = context.block.take_first(1)
    batch = context.truncate_programs(3).take([0])
    yield "A spell, and the sum of what its runes do alone:"
    yield context.describe_run(batch, 0)
    yield f"the sum: {context.describe_changes(batch.worlds[0], add_up_runes(block, batch)[0])}"


def show_rune(rune: int, context: ExampleContext) -> Iterator[str]:
    batch = context.block.build_single_cast(rune)
    yield f"Even {context.schema.rune_names[rune]} follows the model:"
    yield from context.describe_contrast(batch, context.block.move_to_unrelated_worlds(batch))


GATE = Gate(
    "smaller_models",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "sum": under(0.95),
        "linear": under(0.90),
        "quadratic": under(0.99),
        "table": under(0.40),
        "trees": under(0.65),
    },
    advice="A table of coefficients would do as well as these rules. Give runes conditions, "
    "thresholds and choices of target, and let each change what the next one does.",
)
