"""Do casts change every domain?

For each domain, the share of base runs whose cast changes it materially.
"""

from functools import partial

from pytest_magicka.gates.examples import show_domain_use
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, estimate_share
from pytest_magicka.sampling.structure import MaterialChanges


def compute_measurements(context: GateContext, changes: MaterialChanges) -> Findings:
    for domain, name in enumerate(context.schema.domain_names):
        count, example = changes.by_domain[domain], partial(show_domain_use, domain)
        yield estimate_share(name, count, context.execution_count, example=example)


GATE = Gate(
    "domain_mutation",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.20)},
    advice="Casts seldom change that domain materially. Let more runes write to it, or by more.",
)
