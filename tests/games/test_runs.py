"""End-to-end runs: Emberfall in each profile, a budget on a slow engine, and a cell universe."""

import re
import shutil
import tracemalloc

from magicka_runtime import Invariant
from magicka_runtime.games.universe import create_universe, survey_universe
from pytest_magicka.gates.registry import ENGINE_GATES, GATES, REPORTS
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.guided.engine import GuidedSearch
from tests.engines.projects import ROOT
from tests.games.projects import GameProject
from tests.games.skirmish import create_game
from tests.plugin.host import HostProject

DEPTH_VOLUMES = """
[tool.magicka.volumes]
executions = 1_200
calibration_runs = 96
rune_probes = 4
balance_states = 8
mutants = 10
mutant_executions = 36
moves = 10_000
replay_cases = 100
adversarial_cases = 20
"""
SLOW_GAME = """
def create_slowly(rng):
    time.sleep(0.048)
    return create_state(rng)

def slow_down(callback):
    return lambda *arguments: time.sleep(0.001) or callback(*arguments)

universe = create_game(
    create_state=create_slowly,
    cast_spell=slow_down(cast_spell),
    advance_turn=slow_down(advance_turn),
    **SAVES,
)
"""


def test_emberfall_passes_as_an_engine_and_gets_every_report_of_depth(tmp_path):
    project = GameProject(shutil.copytree(ROOT / "tests/games/emberfall", tmp_path / "emberfall"))
    project.write(
        "pyproject.toml", (project.directory / "pyproject.toml").read_text() + DEPTH_VOLUMES
    )
    project.run_magicka("corpus", "record")
    result = project.run_fast()
    own_gates = {"invariant::no free mana", "objective::damage"}

    assert project.read_report("run")["verdict"] in ("failed", "incomplete"), result.stdout
    assert all(project.read_report(name)["gates"] for name in REPORTS)
    for gate in project.get_gate_ids("not_run"):
        assert "too small to decide" in project.get_gate(gate)["message"]
    assert "error in pytest-magicka" not in result.stdout
    assert "No example can be shown" not in result.stdout
    assert own_gates | {"causal_edges", "replay_drift", "no_crashes"} <= project.get_gate_ids(
        "passed"
    )
    subjects = [check["subject"] for check in project.get_gate("cell_influence")["checks"]]
    assert "creatures.*.ward" in subjects
    case = project.get_gate("semantic_contract")["details"]["missed_cases"][0]
    explanation = project.run_magicka("explain", case)
    assert "Its world is the state after this play" in explanation
    assert "does not explain" not in explanation

    project.edit("pyproject.toml", '"custom"', '"engine"')
    assert project.run_pytest("--magicka-full", "-n0").returncode == 0
    ran = project.get_gate_ids("passed") | project.get_gate_ids("not_applicable")
    assert ran == ENGINE_GATES | own_gates
    project.run_magicka("verify-reports")


def test_gates_report_the_features_that_a_state_does_not_support(tmp_path):
    source = """
        universe = create_game(
            get_snapshot=lambda state: {"warmth": state.heat, "power": state.mana},
            domains={"heat": ["warmth"], "mana": ["power"]},
        )
        """
    project = GameProject.create(
        tmp_path,
        source,
        "volumes.executions = 1_000",
        "volumes.calibration_runs = 64",
        profile="custom",
    )
    project.run_fast("-k", "causal_rank or domain_influence or domain_mutation")

    assert project.get_gate_ids("passed") == {"domain_mutation"}
    assert "log of reads" in project.get_gate("causal_rank")["message"]
    assert "can be perturbed" in project.get_gate("domain_influence")["message"]


def test_an_exhausted_budget_still_gives_a_verdict_on_what_was_measured(tmp_path):
    """Nothing is timed here: the volumes show that the deadline, not the plan, ended each job."""
    project = GameProject.create(tmp_path, "universe = create_game()", "volumes.moves = 10_000_000")
    project.run_magicka("corpus", "record")
    project.write_game(SLOW_GAME)
    result = project.run_fast("--magicka-budget=1s")
    run = project.read_report("run")

    assert run["verdict"] == "passed", result.stdout
    assert 0 < run["volumes"]["moves"] < run["planned_volumes"]["moves"]
    assert "The budget cut these jobs short" in result.stdout


def test_memory_does_not_grow_with_the_number_of_plays():
    game = create_game(
        invariants=[Invariant("any", lambda before, after: before.creatures is not None)]
    )
    universe = create_universe(game.drivers, survey_universe(game.drivers, with_cells=False))

    def measure_peak(move_count):
        tracemalloc.start()
        GuidedSearch(universe, ["invariant::any"], 0, move_count).run(EvidenceSet())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    measure_peak(2_000)
    assert measure_peak(20_000) < 2 * measure_peak(2_000)


def test_a_universe_of_cells_has_invariants_objectives_and_the_engine_profile(tmp_path):
    arguments = """
        invariants=[
            Invariant("sand stays", lambda a, b: sum(a.sand) == sum(b.sand)),
            Invariant("calm", lambda a, b: b.wind[1] <= max(a.wind[1], 60)),
        ],
        objectives=[
            Objective("dune", lambda a, b: b.sand[0], max_score=40),
            Objective("breeze", lambda a, b: a.wind[0], max_score=0),
        ],
    """
    host = HostProject.create_with_game(tmp_path, arguments)
    host.edit("pyproject.toml", '"custom"', '"engine"')
    host.run_magicka("corpus", "record")
    result = host.run_fast()

    assert {"invariant::calm", "objective::dune"} <= host.get_gate_ids("failed"), result.stdout
    assert {"invariant::sand stays", "objective::breeze"} <= host.get_gate_ids("passed")
    assert not (GATES.keys() - ENGINE_GATES) & (
        host.get_gate_ids("passed") | host.get_gate_ids("failed")
    )
    assert re.search(r"(?s)invariant::calm failed.*?program: gust\(1\)\n", result.stdout)
    assert "gust(site=1)" in host.run_magicka(
        "explain", re.search(r"(?s)::calm failed.*?explain (\w+)", result.stdout)[1]
    )


def test_the_game_in_the_manual_passes(tmp_path):
    manual = (ROOT / "docs/how-to/games.md").read_text(encoding="utf-8")
    game, port, test = re.findall(r"(?s)```python\n(.*?)```", manual)
    project = GameProject.create(
        tmp_path, f"{game}\n{port}\noriginal, universe = universe, compared"
    )
    project.write("test_arena.py", f"from game import universe\n{test}")
    project.run_magicka("corpus", "record")
    result = project.run_fast()

    assert result.returncode == 0, result.stdout
    assert {"runtime_equivalence", "objective::army"} <= project.get_gate_ids("passed")
