"""Does a case give the same result in every process?

The number of stored cases whose hashes differ in a second process, which has another hash seed and
replays them in another order.

    The reference gives another result for this case in another process.
"""

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.sampling.evidence import Evidence


class DeterminismEvidence(Evidence):
    replayed_count: int
    differing_count: int
    notes: list[str]


def compute_measurements(context: GateContext, evidence: DeterminismEvidence) -> Findings:
    subject = "cases that differ in a second process"
    yield Measurement(subject, evidence.differing_count, evidence.replayed_count)
    yield from evidence.notes


GATE = Gate(
    "replay_determinism",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_most(0)},
    advice="A result must depend on its case alone, not on the process or on earlier runs.",
)
