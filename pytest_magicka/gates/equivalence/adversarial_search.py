"""Does the game survive extreme inputs?

The number of edge cases that crash, differ between the runtimes or have an inconsistent log.
Hypothesis tries empty, overlong and malformed programs, and worlds with cells at their bounds.

    1 failing case.
    Cast by scholar: The reference raised IndexError: list index out of range
"""

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.search.evidence import EdgeCases


def compute_measurements(context: GateContext, cases: EdgeCases) -> Findings:
    yield Measurement("failing cases at the edges", 0, cases.count)


GATE = Gate(
    "adversarial_search",
    Report.EQUIVALENCE,
    compute_measurements,
    limits={"": at_most(0)},
    advice="Make the runtimes handle the failing case. If no case was tried, check that the "
    "universe's `valid` accepts some worlds with cells at their bounds.",
)
