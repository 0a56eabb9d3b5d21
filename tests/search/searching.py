"""Run one guided search in this process."""

from magicka_runtime import Game
from magicka_runtime.games.universe import create_universe, survey_universe
from pytest_magicka.gates.registry import SPECIFICATION, build_gates
from pytest_magicka.guards.runtime import guard_runtimes
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.guided.engine import GuidedSearch
from pytest_magicka.search.guided.inputs import Strategy


def prepare_universe(declared):
    """Return the universe as a sandbox has it."""
    if isinstance(declared, Game):
        drivers = declared.drivers
        return create_universe(drivers, survey_universe(drivers, with_cells=False))
    return guard_runtimes(declared)


def run_search(universe, volume, *, seed=0, cause_count=None, **switches):
    """Return the evidence. The search stops early once it has found `cause_count` causes."""
    gates = build_gates(universe, SPECIFICATION)
    search, output = (
        GuidedSearch(universe, gates, seed, volume, Strategy(**switches)),
        EvidenceSet(),
    )
    log = search.target.checker.failure_log
    search.run(output, lambda: cause_count is not None and len(log) >= cause_count)
    return output


def list_causes(output):
    return sorted(failure.cause for failure in output.failures)
