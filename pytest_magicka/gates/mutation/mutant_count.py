"""Were enough mutants tried?

The number of distinct [structural mutants](#structural-mutants) that ran to a result, as a share of
the planned volume.

    structural mutants that ran, of 500: 62.6% (n = 313); at least 100% is required.
"""

from collections import Counter

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.gates.mutation.records import MutantEvidence


def compute_measurements(context: GateContext, mutants: MutantEvidence) -> Findings:
    if mutants.has_no_structural_mutants:
        yield "No gate of depth that could kill a structural mutant runs."
        return
    count, expected = mutants.structural_count, context.volumes.mutants
    yield Measurement(f"structural mutants that ran, of {expected:,}", count / expected, count)
    yield {"by_family": dict(Counter(record.family for record in mutants.tested))}
    yield {"excluded": [{"id": id_, "reason": text} for id_, text in mutants.exclusions.items()]}


GATE = Gate(
    "mutant_count",
    Report.MUTATION,
    compute_measurements,
    limits={"": at_least(1.0)},
    advice="Structural mutants come from the universe's domains, cells, runes and executors, for "
    "each gate of depth that runs and passes. Fix those that fail, or in a custom profile lower "
    "volumes.mutants.",
)
