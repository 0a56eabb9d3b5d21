"""Does every domain affect what happens to the others?

For each domain, the share of the runs that perturb it in which another domain differs materially
from the base run, after the cast or after 3 turns.
"""

from functools import partial
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from pytest_magicka.gates.examples import show_redrawn_domain
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample, compare_with_base_runs


class InfluenceEvidence(SweepEvidence):
    """Counts of perturbed runs, by the perturbed domain."""

    alters_worlds = True
    part_summaries = (compare_with_base_runs,)
    by_target: Array  # [source, target]: the target domain differs
    any_target: Array  # another domain than the source differs
    totals: Array

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        count, axes = len(sample.schema.domains), sample.context.generator.axes
        by_target, any_target, totals = np.zeros((count, count), int), *np.zeros((2, count), int)
        sources = np.where(sample.is_perturbed, axes.domains[sample.axes], -1).ravel()
        has_moved = sample.compute_once(compare_with_base_runs).moved_domains.reshape(
            len(sources), -1
        )
        _count_influence(sources, has_moved, by_target, any_target, totals)
        return cls(by_target, any_target, totals)


@kernel
def _count_influence(
    sources: Array, has_moved: Array, by_target: Array, any_target: Array, totals: Array
) -> None:
    for run, source in enumerate(sources):
        if source >= 0:
            has_moved_other = False
            for target in range(has_moved.shape[1]):
                by_target[source, target] += has_moved[run, target]
                has_moved_other |= has_moved[run, target] & (target != source)
            any_target[source] += has_moved_other
            totals[source] += 1


def compute_measurements(context: GateContext, evidence: InfluenceEvidence) -> Findings:
    names, matrix = context.schema.domain_names, {}
    for domain, (name, total) in enumerate(zip(names, evidence.totals, strict=True)):
        example = partial(show_redrawn_domain, domain)
        yield estimate_share(name, evidence.any_target[domain], total, example=example)
        shares = evidence.by_target[domain] / max(total, 1)
        matrix[name] = dict(zip(names, shares.tolist(), strict=True))
    yield {"influence": matrix}


GATE = Gate(
    "domain_influence",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.20)},
    advice="Changing that domain seldom changes what happens to any other. Let runes read it to "
    "decide what they do elsewhere.",
    requires=("domains",),
)
