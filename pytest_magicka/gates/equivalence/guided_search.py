"""Was the game searched by long play?

The number of moves that the [guided search](../explanation/search.md) made. What it finds fails the
gate of that property, such as `no_crashes` or an invariant. This gate keeps a run without the
search from passing.

    moves that the search made: 0 (n = 0); at least 1 is required.
"""

from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.search.evidence import GuidedCounts


def compute_measurements(context: GateContext, counts: GuidedCounts) -> Findings:
    yield Measurement("moves that the search made", counts.move_count, counts.move_count)
    yield {"plays": counts.play_count, "features": counts.feature_counts}


GATE = Gate(
    "guided_search",
    Report.EQUIVALENCE,
    compute_measurements,
    limits={"": at_least(1)},
    advice="No move could be made. Check that a new game is not over, and has a legal token.",
)
