"""Do the gates pass when nothing is mutated?

The number of controls that were killed. A *control* goes through the same machinery as a mutant
with no change: the universe is rewritten, the runtime is wrapped, or the source is reloaded.

    the universe, rewritten with no change: two_way: rises in heat: 0% (n = 412); ...
"""

from dataclasses import field

from pytest_magicka.gates.model import (
    MAX_LISTED,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
)
from pytest_magicka.gates.mutation.records import MutantRecord
from pytest_magicka.sampling.evidence import Evidence


class ControlEvidence(Evidence):
    records: list[MutantRecord] = field(default_factory=list)


def compute_measurements(context: GateContext, controls: ControlEvidence) -> Findings:
    failed = [record for record in controls.records if record.status != "survived"]
    yield Measurement("unchanged universes that were killed", len(failed), len(controls.records))
    yield from (f"{record.id}: {record.gate}: {record.note}" for record in failed[:MAX_LISTED])


GATE = Gate(
    "mutation_control",
    Report.MUTATION,
    compute_measurements,
    limits={"": at_most(0)},
    advice="A gate that fails with no mutation kills every mutant, so fix that gate first.",
)
