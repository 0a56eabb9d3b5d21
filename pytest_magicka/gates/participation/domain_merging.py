"""Could two domains be one?

For each pair of domains, the loss of accuracy when a run with both set to their cell-wise mean
predicts what an execution does to the other domains: the share of the executions concerned that it
does not [reproduce](#attacks). The mean is taken on a 0..1 scale, over the cells of the shorter
domain.
"""

from functools import partial
from typing import Self

from magicka_runtime.arrays import Array
from pytest_magicka.gates.examples import show_attack
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.attacks import DOMAIN_MERGING, list_pair_names
from pytest_magicka.sampling.losses import Losses, count_losses
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample


class MergingEvidence(SweepEvidence):
    alters_worlds = True
    counts: Array  # [field of Losses, pair]

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        return cls(count_losses(sample, DOMAIN_MERGING))


def compute_measurements(context: GateContext, evidence: MergingEvidence) -> Findings:
    losses = Losses(*evidence.counts)
    for pair, name in enumerate(list_pair_names(context.schema)):
        example = partial(show_attack, DOMAIN_MERGING.name, pair)
        yield estimate_share(
            name, losses.lost_in_kept_domains[pair], losses.get_divisor(pair), example=example
        )


GATE = Gate(
    "domain_merging",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.08)},
    advice="The two domains could be one: their mean predicts the outcome. Let runes treat them "
    "differently.",
    requires=("domains",),
)
