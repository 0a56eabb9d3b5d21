"""Each example is copied to a temporary directory and run as its README describes."""

import re
import shutil

import pytest

from magicka_runtime import Batch, RuneProgram, Token, WorldSnapshot
from magicka_runtime.trace.steps import decode_steps
from tests.engines.projects import ROOT, Project

needs_cargo = pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")
RUN_ARTIFACTS = shutil.ignore_patterns("target", "magicka-*", "__pycache__")


def copy_example(name, directory):
    return Project(
        shutil.copytree(ROOT / "examples" / name, directory / name, ignore=RUN_ARTIFACTS)
    )


@pytest.fixture(scope="module")
def hearth(tmp_path_factory):
    """The Rust example, shared so that it is compiled once."""
    project = copy_example("rust_engine", tmp_path_factory.mktemp("rust"))
    project.run_magicka("corpus", "record")
    return project


@needs_cargo
def test_the_rust_engine_conforms_and_equals_its_python_reference(hearth):
    checks = hearth.run_magicka("conformance")
    result = hearth.run_fast()

    assert checks in (ROOT / "docs/how-to/engines.md").read_text(encoding="utf-8")
    assert result.returncode == 0, result.stdout
    assert hearth.read_report("run")["verdict"] == "passed"
    assert hearth.read_gate("runtime_equivalence_report", "runtime_equivalence")["n"] == 110_000


@needs_cargo
def test_the_injected_bug_is_found_shrunk_and_promoted(hearth):
    result = Project(hearth.directory, {"PLANT_BUG": "1"}).run_fast("-m", "equivalence")
    message = hearth.read_gate("runtime_equivalence_report", "runtime_equivalence")["message"]

    assert result.returncode == 1
    assert re.search(
        r"program: conduct\(\d, \d\)\n +world: +heat\[\d\]=\d+, all else lowest", message
    )
    assert list(hearth.directory.glob("magicka-corpus/failures/*"))


def test_cartpole_passes_as_an_engine_and_its_cart_never_moves_the_pole(tmp_path):
    project = copy_example("cartpole", tmp_path)
    project.run_magicka("corpus", "record")
    assert project.run_fast().returncode == 0

    settings = tmp_path / "cartpole" / "pyproject.toml"
    custom = '"custom"\nvolumes.executions = 1_500\nvolumes.calibration_runs = 100'
    settings.write_text(settings.read_text().replace('"engine"', custom))
    project.run_fast("-k", "domain_influence")
    table = project.read_gate("domain_participation_report", "domain_influence")["details"][
        "influence"
    ]

    assert project.get_gate_ids("failed") == {"domain_influence"}
    assert table["position"]["angle"] == table["speed"]["angle"] == 0
    assert min(table["speed"]["position"], table["spin"]["angle"]) > 0.5


def test_chess_passes_on_a_budget(tmp_path):
    project = copy_example("chess", tmp_path)
    project.run_magicka("corpus", "record")
    result = project.run_fast("--magicka-budget=2s")

    assert result.returncode == 0, result.stdout
    assert project.read_report("run")["verdict"] == "passed"
    assert 0 < project.read_report("run")["volumes"]["moves"] < 100_000


def test_the_glade_passes(tmp_path):
    project = copy_example("glade", tmp_path)
    project.run_magicka("corpus", "record")
    result = project.run_fast()

    assert result.returncode == 0, result.stdout
    assert not project.get_gate_ids("not_run")


def test_the_black_box_in_the_manual_runs():
    manual = (ROOT / "docs/how-to/engines.md").read_text(encoding="utf-8")
    exec(re.search(r"(?s)```python(.*?)```", manual)[1], names := {})
    universe = names["universe"]
    world = WorldSnapshot.of(universe.schema, {"ore": (50, 0, 0), "gold": 998})
    program = RuneProgram(tuple(Token("dig", (shaft,)) for shaft in (1, 0, 0)))
    batch = Batch.of(world, program, "caster")

    assert [
        s.format(world.schema) for s in decode_steps(batch, universe.reference.run(batch), 0)
    ] == [
        "fault dry",
        "write ore[0]=49, write gold=999",
        "fault game_over",
    ]
