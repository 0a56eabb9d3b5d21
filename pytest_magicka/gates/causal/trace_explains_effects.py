"""Does the log account for everything that a run did?

The number of runs whose logged writes do not give the values read and the state returned, or in
which a step read the same values as in the base run and yet wrote or faulted differently. It does
not apply to a `Game`, whose log is observed from its state.
"""

from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
    skip_for_games,
)
from pytest_magicka.sampling.properties import LogConsistency


def compute_measurements(context: GateContext, runs: LogConsistency) -> Findings:
    yield Measurement("unexplained runs", runs.failed_count, runs.checked_count)


GATE = Gate(
    "trace_explains_effects",
    Report.CAUSAL,
    compute_measurements,
    limits={"": at_most(0)},
    advice="The log does not account for what the run did. Log every read and every write.",
)
GAME_GATE = skip_for_games(GATE)
