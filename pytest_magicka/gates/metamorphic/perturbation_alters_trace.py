"""Does a cast notice a change to the world?

The share of perturbed runs whose trace differs from their base run's: in a cell accessed, in a
value read or written, or in a cell that was not perturbed within 3 turns. `unexplained_neutrality`
finds values that are read and ignored.
"""

from pytest_magicka.gates.metamorphic.responses import ResponseCounts
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least


def compute_measurements(context: GateContext, counts: ResponseCounts) -> Findings:
    return counts.measure(context, counts.altered_trace)


GATE = Gate(
    "perturbation_alters_trace",
    Report.METAMORPHIC,
    compute_measurements,
    limits={"": at_least(0.90)},
    advice="Casts often do the same in a perturbed world. Let runes depend on more of it.",
)
