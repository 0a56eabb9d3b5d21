"""Do the amounts of a cast depend on the world?

The share of perturbed runs whose cast changes the world by other amounts than their base run,
among those that perturb the cast's own read or write surface: a cell that it accesses.
"""

from pytest_magicka.gates.metamorphic.responses import ResponseCounts
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least


def compute_measurements(context: GateContext, counts: ResponseCounts) -> Findings:
    return counts.measure(context, counts.altered_delta, only_accessed=True)


GATE = Gate(
    "perturbation_alters_delta",
    Report.METAMORPHIC,
    compute_measurements,
    limits={"": at_least(0.75)},
    advice="Casts often change a perturbed world by the same amounts. Let amounts depend on the "
    "world.",
)
