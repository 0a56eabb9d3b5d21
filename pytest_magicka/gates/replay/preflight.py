"""Is each runtime a function of its inputs?

The number of runtimes that do not read back the world that they loaded, or whose result changes
when a run is repeated, follows another run, or comes in reverse order. If it fails, the run stops.

    The reference leaks state between runs: A, B, A gives two different results for A.
"""

from dataclasses import field

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.sampling.evidence import Evidence


class PreflightEvidence(Evidence):
    run_count: int = 0
    findings: list[str] = field(default_factory=list)


def compute_measurements(context: GateContext, evidence: PreflightEvidence) -> Findings:
    yield Measurement("faults found by the preflight", len(evidence.findings), evidence.run_count)
    yield from evidence.findings


GATE = Gate(
    "preflight",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_most(0)},
    advice="Fix this first, since no other measurement is reliable until then.",
)
