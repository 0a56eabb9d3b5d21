"""Does a loaded game continue exactly as if it had not been saved?

The number of moves that differ when a play is saved and loaded before each move, and of saves that
continue differently in another process. It applies to a `Game` with `save_state` and `load_state`.

    A play with a save and a load before each move diverges from the uninterrupted one.
"""

from pytest_magicka.gates.model import (
    Conclusion,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
)
from pytest_magicka.sampling.evidence import Evidence
from pytest_magicka.search.evidence import SearchCounts


class LoadedSaves(Evidence):
    count: int = 0


def compute_measurements(
    context: GateContext, search: SearchCounts, saves: LoadedSaves
) -> Findings:
    if "save" in context.universe.missing_features:
        yield Conclusion("not_applicable", "The game has no save_state and load_state.")
    yield Measurement("moves that differ after a load", 0, search.check_counts.get(GAME_GATE.id, 0))
    yield Measurement("saves that differ in another process", 0, saves.count)


GAME_GATE = Gate(
    "save_load",
    Report.REPLAY,
    compute_measurements,
    limits={"": at_most(0)},
    advice="Save everything that affects play. If no save was made, check that a move is legal.",
)
