"""Has the behaviour changed since the baseline was recorded?

For each runtime, the number of stored cases whose hashes of the trace, the delta or the future
differ from the stored ones.

    cases that drifted in the reference: 412 (n = 1,000); at most 0 is required.
"""

from dataclasses import field
from typing import NamedTuple

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.sampling.evidence import Evidence

_MAX_REPORTED_CASES = 100


class RuntimeDrift(NamedTuple):
    runtime: str
    replayed_count: int
    drifted: dict[str, list[str]]  # by case id, the names of the hashes that differ


class DriftEvidence(Evidence):
    runtimes: list[RuntimeDrift] = field(default_factory=list)


def compute_measurements(context: GateContext, evidence: DriftEvidence) -> Findings:
    notes = []
    for runtime, replayed_count, drifted in evidence.runtimes:
        yield Measurement(f"cases that drifted in {runtime}", len(drifted), replayed_count)
        yield {f"drifted in {runtime}": list(drifted)[:_MAX_REPORTED_CASES]}
        if case := next(iter(drifted), None):
            notes.append(f"The first, in its {' and '.join(drifted[case])}: magicka explain {case}")
    yield from dict.fromkeys(notes)  # both runtimes often drift in the same case


GATE = Gate(
    "replay_drift",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_most(0)},
    advice="If the change is intended, record it: magicka corpus migrate --reason 'why'. Otherwise "
    "fix the runtime.",
)
