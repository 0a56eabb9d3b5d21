"""Can any case crash the game?

The number of exceptions, process crashes, hangs and invalid records, in either runtime.

    1 failing case.
    Cast by scholar: The reference raised ZeroDivisionError: division by zero
"""

from dataclasses import replace

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.gates.user_gates import list_perturbed_findings
from pytest_magicka.sampling.properties import Equivalence, LogConsistency
from pytest_magicka.search.evidence import SearchCounts


def compute_measurements(context: GateContext, _: Equivalence, runs: LogConsistency) -> Findings:
    """A crash is a failing case, so this runs only if there was none."""
    yield Measurement("crashes, hangs and illegal records", 0, runs.checked_count)


def measure_plays(context: GateContext, search: SearchCounts) -> Findings:
    yield Measurement("moves that crash or hang", 0, search.move_count)
    yield Measurement("casts that crash or hang", 0, search.cast_count)
    yield list_perturbed_findings(context, GATE.id)


GATE = Gate(
    "no_crashes",
    Report.EQUIVALENCE,
    compute_measurements,
    limits={"": at_most(0)},
    advice="Fix the runtime. `magicka explain` shows the failing case step by step.",
)
GAME_GATE = replace(
    GATE,
    compute_measurements=measure_plays,
    advice="No spell was cast. Check that is_terminal is false at the start, and that "
    "get_legal_tokens returns tokens.",
)
