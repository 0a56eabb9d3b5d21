"""Does one domain, or one pair, decide the outcome?

For each domain (`one`) and each `pair`, the share of the outcomes' variance that it explains once
the program and the executor are known: `(distance² with all cells redrawn - distance² with all
other cells redrawn) / (2 * variance)`.

In long programs the runes cause most of that variance, whatever the domains do. `world` is
therefore one domain's share of only the variance that is left once the program and the executor are
known.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime import Schema
from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.sampling.attacks import get_domain_masks, get_domain_pairs
from pytest_magicka.sampling.intervals import compute_interval
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.probes import replace_cells
from pytest_magicka.sampling.sample import Sample, sum_by_variant


def _list_groups(schema: Schema) -> list[tuple[int, ...]]:
    return [*((domain,) for domain in range(len(schema.domains))), *schema.domain_pairs]


class DominanceEvidence(SweepEvidence):
    """Sums for each domain, and then for each pair."""

    alters_worlds = True
    explained: Array
    explained_squares: Array
    world_variances: Array
    variances: Array
    probe_counts: Array

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        singles = get_domain_masks(sample.schema)
        masks = np.concatenate([singles, get_domain_pairs(sample.schema) @ singles])
        variants = sample.assign_variants(len(masks))
        probe = sample.run_probe(
            replace_cells(sample.unrelated, masks[variants], sample.base.worlds)
        )
        explained = (sample.unrelated_distances - sample.measure_distances(probe)) / 2
        columns = explained, explained**2, sample.unrelated_distances / 2, sample.squared_sizes
        return cls(*sum_by_variant(variants, len(masks), probe, *columns))


def compute_measurements(context: GateContext, evidence: DominanceEvidence) -> Findings:
    for index, domains in enumerate(_list_groups(context.schema)):
        subject = " + ".join(context.schema.domain_names[domain] for domain in domains)
        count = evidence.probe_counts[index]
        total = count * evidence.variances.sum() / evidence.probe_counts.sum() or math.nan
        squares = evidence.explained_squares[index] - evidence.explained[index] ** 2 / max(count, 1)
        # The executions of one case share a world and a program, so they are not independent.
        error = math.sqrt(max(squares, 0) * len(context.schema.executors))
        example = partial(show_kept_domains, domains)
        world_total = evidence.world_variances[index] or math.inf
        divisors = {"one": total, "world": world_total} if len(domains) == 1 else {"pair": total}
        for limit, divisor in divisors.items():
            share = evidence.explained[index] / divisor
            interval = compute_interval(share, error / divisor)
            yield Measurement(subject, share, count, limit, example, interval)


def show_kept_domains(domains: tuple[int, ...], context: ExampleContext) -> Iterator[str]:
    schema, batch = context.schema, context.truncate_programs()
    yield f"Keep {' and '.join(schema.domain_names[d] for d in domains)}, and replace all the rest:"
    altered = context.redraw_cells(batch, ~np.isin(schema.domain_of, domains))
    yield from context.describe_contrast(batch, altered)


GATE = Gate(
    "domain_dominance",
    Report.COMPRESSION,
    compute_measurements,
    limits={"one": at_most(0.30), "pair": at_most(0.55), "world": at_most(0.75)},
    advice="That much of the outcome follows from so little of the world. "
    "Let the other domains decide more.",
    requires=("domains",),
)
