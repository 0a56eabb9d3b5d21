"""Does a cast involve several domains?

`median` is the median number of domains that an execution reads or writes. `three` is the share of
executions for which that number is 3 or more.
"""

from pytest_magicka.gates.examples import show_typical_causes
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    estimate_share,
)
from pytest_magicka.sampling.structure import CausalStructure, compute_median


def compute_measurements(context: GateContext, structure: CausalStructure) -> Findings:
    counts, example = structure.touched_histogram, show_typical_causes
    total = counts.sum()
    yield Measurement("median domains touched", compute_median(counts), total, "median", example)
    yield estimate_share("executions touching 3 or more", counts[3:].sum(), total, "three", example)


GATE = Gate(
    "touched_domains",
    Report.CAUSAL,
    compute_measurements,
    limits={"median": at_least(4), "three": at_least(0.95)},
    advice="Programs stay within a few domains. Let runes reach across them.",
    requires=("reads",),
)
