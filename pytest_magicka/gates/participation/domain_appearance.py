"""Do casts use every domain?

For each domain, the share of base runs that read or write it.
"""

from functools import partial

from pytest_magicka.gates.examples import show_domain_use
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.structure import CausalStructure


def compute_measurements(context: GateContext, structure: CausalStructure) -> Findings:
    for domain, name in enumerate(context.schema.domain_names):
        count, example = structure.appearances[domain], partial(show_domain_use, domain)
        yield estimate_share(name, count, context.execution_count, example=example)


GATE = Gate(
    "domain_appearance",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.35)},
    advice="Casts seldom read or write that domain, so it is decoration. Let more runes use it.",
    requires=("reads",),
)
