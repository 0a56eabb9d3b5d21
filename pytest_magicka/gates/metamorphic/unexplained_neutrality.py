"""When a perturbation changes nothing, is there a good reason?

The share of perturbed runs that contradict their axis's `expected_trace_difference()`, or that
alter neither the trace, the delta nor the future although a perturbed value was read by a rune on
which its field seldom has an effect. It does not apply to a `Game`.
"""

from pytest_magicka.gates.metamorphic.responses import ResponseCounts
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_most, skip_for_games


def compute_measurements(context: GateContext, counts: ResponseCounts) -> Findings:
    return counts.measure(context, counts.unexplained, is_high_bad=True)


GATE = Gate(
    "unexplained_neutrality",
    Report.METAMORPHIC,
    compute_measurements,
    limits={"": at_most(0.05)},
    advice="Perturbed values are read and then ignored, or runs contradict what their axis "
    "expects. See trace_reads_matter, and each axis's expected_trace_difference().",
    requires=("reads",),
)
GAME_GATE = skip_for_games(GATE)
