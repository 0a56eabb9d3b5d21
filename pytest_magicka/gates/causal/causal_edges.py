"""Does a typical cast connect many cells?

The median number of causal edges in an execution. A *causal edge* is a distinct pair of different
cells, of which one step reads the first and changes the second.
"""

from pytest_magicka.gates.examples import show_typical_causes
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.sampling.structure import CausalStructure, compute_median, trim_histogram


def compute_measurements(context: GateContext, structure: CausalStructure) -> Findings:
    median, count = compute_median(structure.edge_histogram), context.execution_count
    yield Measurement("median causal edges", median, count, example=show_typical_causes)
    yield {"histogram": trim_histogram(structure.edge_histogram)}


GATE = Gate(
    "causal_edges",
    Report.CAUSAL,
    compute_measurements,
    limits={"": at_least(24)},
    advice="Few cells bear on other cells. Let runes read more than what they change.",
    requires=("reads",),
)
