"""Does the world have enough domains to interact?

The number of declared domains.
"""

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least


def compute_measurements(context: GateContext) -> Findings:
    yield Measurement("domains", len(context.schema.domains), 1)


GATE = Gate(
    "domain_count",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(8)},
    advice="Few domains leave few ways to interact. Add more.",
)
