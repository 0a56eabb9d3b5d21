"""Do the values that runes read affect what they do?

Each rune is cast alone, and each field that it reads is tried with other values. The first limit
applies to each field: the share of tries with an effect, for the rune where that is highest.
`unused` counts a rune's fields that have an effect in under 2% of its tries, so a rare condition
passes and padding does not. `tries` is the fewest tries of any rune and field.

An effect is a different fault, or a difference in a cell that the step changes materially. The
difference must reach the grain, and a fifth of the root-mean-square change that the rune makes to
that cell. The gate does not apply to a `Game`.
"""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    at_most,
    measure_share,
    skip_for_games,
)
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.reads import measure_reads

_MIN_USED_SHARE = 0.02


class ReadEvidence(ProbeEvidence):
    """Each array is [rune, field]."""

    alters_worlds = True
    try_counts: Array
    effect_counts: Array

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        stream = context.seed, "reads"
        return cls(*measure_reads(context.universe, stream, context.volumes.rune_probes))


def compute_measurements(context: GateContext, evidence: ReadEvidence) -> Findings:
    schema, tries, names = (
        context.schema,
        evidence.try_counts,
        np.array(list(context.schema.fields)),
    )
    shares = np.where(tries > 0, evidence.effect_counts / tries.clip(1), np.nan)
    for field in np.flatnonzero(tries.any(axis=0)).tolist():
        read = int(np.nanargmax(shares[:, field])), field
        subject, example = (
            f"tries in which {names[field]} has an effect",
            partial(show_ignored_read, *read),
        )
        yield measure_share(subject, evidence.effect_counts[read], tries[read], example=example)
    for rune in np.flatnonzero(tries.any(axis=1)).tolist():
        unused = names[shares[rune] < _MIN_USED_SHARE]
        subject = f"fields that {schema.rune_names[rune]} reads in vain"
        subject += f" ({', '.join(unused)})" * bool(len(unused))
        example = partial(show_ignored_read, rune, int(np.nanargmin(shares[rune])))
        yield Measurement(subject, len(unused), tries[rune].sum(), "unused", example)
    if tries.any():
        yield Measurement("fewest tries", tries[tries > 0].min(), int((tries > 0).sum()), "tries")


def show_ignored_read(rune: int, field: int, context: ExampleContext) -> Iterator[str]:
    schema, batch = context.schema, context.block.build_single_cast(rune)
    name = list(schema.fields)[field]
    yield f"{schema.rune_names[rune]} reads {name}, and does next to nothing with it:"
    altered = context.redraw_cells(batch, schema.field_indices == field)
    yield from context.describe_contrast(batch, altered)


GATE = Gate(
    "trace_reads_matter",
    Report.CAUSAL,
    compute_measurements,
    limits={"": at_least(0.05), "unused": at_most(2), "tries": at_least(200)},
    advice="That read is padding: its value seldom changes what the step does by a significant "
    "amount. Use it, or remove it.",
    requires=("reads",),
)
GAME_GATE = skip_for_games(GATE)
