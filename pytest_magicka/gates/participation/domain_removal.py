"""Does every domain add variety to what happens in the others?

For each domain, the share of the behaviours concerned that no longer occur when it is pinned to its
medians. A behaviour is what an execution does to the other domains, and it is lost if the run
without the domain does not [reproduce](#attacks) it.
"""

from functools import partial
from typing import Self

from magicka_runtime.arrays import Array
from pytest_magicka.gates.examples import show_redrawn_domain
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.attacks import DOMAIN_REMOVAL
from pytest_magicka.sampling.losses import Losses, count_losses
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample


class RemovalEvidence(SweepEvidence):
    alters_worlds = True
    counts: Array  # [field of Losses, domain]

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        return cls(count_losses(sample, DOMAIN_REMOVAL))


def compute_measurements(context: GateContext, evidence: RemovalEvidence) -> Findings:
    losses = Losses(*evidence.counts)
    for domain, name in enumerate(context.schema.domain_names):
        example = partial(show_redrawn_domain, domain)
        yield estimate_share(
            name, losses.lost_in_kept_domains[domain], losses.get_divisor(domain), example=example
        )


GATE = Gate(
    "domain_removal",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.10)},
    advice="The other domains behave much the same without that one. Let it decide more of what "
    "happens to them.",
    requires=("domains",),
)
