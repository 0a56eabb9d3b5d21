"""Does the runtime under test do exactly what the reference does?

The number of base and perturbed runs whose two records differ in the log, the faults or any state.
Floats may differ by their cell's tolerance, and NaN equals NaN. For a `Game`, it is the number of
moves after which the port differs. `runtimes` is the number of different implementations, since
comparing one with itself is no evidence.

    1 failing case.
    Shrunk to:
      program: kindle(0, 0)
      world:   heat[0]=97, all else lowest
"""

from dataclasses import replace

from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    at_most,
)
from pytest_magicka.sampling.properties import Equivalence
from pytest_magicka.search.evidence import SearchCounts


def compute_measurements(context: GateContext, runs: Equivalence) -> Findings:
    yield Measurement("runs that differ", runs.failed_count, runs.checked_count)
    runtimes = context.universe.runtimes.values()
    if len({collect_dependencies(runtime.definition).digest for runtime in runtimes}) == 1:
        yield Measurement("different runtimes", 1, 1, "runtimes")


def measure_plays(context: GateContext, search: SearchCounts) -> Findings:
    assert isinstance(context.universe, GameUniverse)
    game = context.universe.game
    yield Measurement("moves that differ", 0, search.check_counts.get(GATE.id, 0))
    if game.under_test and game.callbacks == game.under_test.callbacks:
        yield Measurement("different runtimes", 1, 1, "runtimes")


GATE = Gate(
    "runtime_equivalence",
    Report.EQUIVALENCE,
    compute_measurements,
    limits={"": at_most(0), "runtimes": at_least(2)},
    advice="Fix the implementation that is wrong. One runtime given twice is no evidence: give an "
    "independent implementation as under_test.",
    requires=("under_test",),
)
GAME_GATE = replace(GATE, compute_measurements=measure_plays)
