"""Does one resource or one formula set the amounts of most runes?

Each rune is cast in the same world, after a prefix and with operands of its own, and its *size* is
its largest change. The value is the share of the sizes' correlation that the first principal
component explains. `same_operands` gives every rune the same operands, to find a resource per site.

For `field`, each rune's variance in other fields is divided among its causes by redrawing each. The
value is the largest share, averaged over the runes. A cause that only chooses which cells change,
such as a position, sets no amount. `fields` is the sum of the two largest.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext, select_run
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, under
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.causes import CauseEvidence, list_cause_names, redraw_causes
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.statistics import (
    compute_correlation_spectrum,
    compute_covariance,
    compute_moments,
)

_PREFIX_LENGTH = 4
_MIN_ACTIVE_SHARE = 0.25


class SizeMoments(CastEvidence):
    probe_bounds = 64, 2_048
    own_operands: Array
    same_operands: Array

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        moments, spells = (list[Array](), list[Array]()), block.build_prefixes(_PREFIX_LENGTH)
        for rune in range(len(block.batch.schema.runes)):
            # A prefix of its own, so that a value which runes pass on is not taken for a pool.
            tokens, lengths = (np.roll(rows, rune, 0) for rows in (spells.tokens, spells.lengths))
            prefix = replace(spells, tokens=tokens, lengths=lengths)
            before = block.run(prefix).after_cast
            for sizes, operands in zip(moments, (f"operands {rune}", "operands"), strict=True):
                states = block.run(block.append_rune(prefix, rune, operands)).states
                sizes.append(np.abs(calibration.effects(before, states)).max(axis=1))
        # Where most runes do nothing, as for a fallen caster, no amount was set at all.
        tables = (np.array(sizes).T for sizes in moments)
        return cls(
            *(compute_moments(rows[(rows > 0).mean(axis=1) > _MIN_ACTIVE_SHARE]) for rows in tables)
        )


def compute_measurements(
    context: GateContext, sizes: SizeMoments, causes: CauseEvidence
) -> Findings:
    for limit, words, moments in (
        ("", "rune sizes", sizes.own_operands),
        ("same_operands", "rune sizes at the same operands", sizes.same_operands),
    ):
        spectrum = compute_correlation_spectrum(compute_covariance(moments))
        share = spectrum[0] if len(spectrum) else 1  # constant sizes are wholly shared
        subject = f"variance of {words} that one component explains"
        yield Measurement(subject, share, max(moments[0, 0], 1), limit, show_extreme_worlds)
    probe_counts = causes.by_rune.probe_counts
    variances = causes.by_rune.other_field_squares / probe_counts.clip(1)
    amounts = causes.by_rune.amount_squares / probe_counts.clip(1)
    shares = (amounts / variances.sum(axis=1, keepdims=True).clip(1e-12)).mean(axis=0)
    names, order = list_cause_names(context.schema), np.argsort(-shares, kind="stable").tolist()
    for limit, largest in ("field", order[:1]), ("fields", order[:2]):
        subject = f"share of {', '.join(names[cause] for cause in largest)} in what sets amounts"
        example = partial(show_redrawn_causes, largest)
        yield Measurement(subject, shares[largest].sum(), probe_counts.sum(), limit, example)
    yield {"shares": {names[cause]: shares[cause] for cause in order[:64]}}


def show_extreme_worlds(context: ExampleContext) -> Iterator[str]:
    batches = list(map(context.block.build_single_cast, range(len(context.schema.runes))[:3]))
    sizes = np.array([np.abs(context.compute_effects(batch)).max(axis=1) for batch in batches])
    yield "Different runes, at the same operands:"
    for words, scores in ("in one world", sizes.min(axis=0)), ("in another", -sizes.max(axis=0)):
        run = select_run(scores, context.block.batch.executors == 0, 0.95)
        yield from (f"{words}, {context.describe_run(batch, run)}" for batch in batches)


def show_redrawn_causes(causes: list[int], context: ExampleContext) -> Iterator[str]:
    names = list_cause_names(context.schema)
    yield f"Changing only {', '.join(names[c] for c in causes)} changes what different runes do:"
    for rune in range(len(context.schema.runes))[:2]:
        altered = batch = context.block.build_single_cast(rune)
        for cause in causes:
            altered = redraw_causes(context.block, altered, np.full(len(batch), cause))
        yield from context.describe_contrast(batch, altered, quantile=0.75)


GATE = Gate(
    "shared_size",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "": under(0.40),
        "same_operands": under(0.45),
        "field": under(0.35),
        "fields": under(0.45),
    },
    advice="One pool or one formula, or a few, set the amounts of most runes. Let each take its "
    "size from cells of its own.",
    requires=("runes",),
)
