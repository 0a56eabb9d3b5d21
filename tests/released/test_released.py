"""Programs and files from release 0.1.0 (commit 99c3b09) still work. Never edit or regenerate them.

`programs/` holds the examples of that release's manual, and the files that its `magicka init`
wrote. The `.txt` suffix keeps formatters and pytest away from them.

That release's code wrote `corpus/` for those programs: a baseline, the mismatches of the tutorial's
bug, a migration, a relation's counterexample and a test's example. It wrote `events.jsonl` for the
loadout `duelist`.

These tests use only names that the manual shows.
"""

import json
import re
import runpy
import shutil
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
from click.testing import CliRunner

import magicka_runtime
from magicka_runtime import (
    Domain,
    GeneratedCase,
    Integer,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    Token,
    WorldSnapshot,
    resolve,
)
from pytest_magicka.layers import dump_events, load_events, replay, resume

RELEASED = Path(__file__).parent
TIMEOUT_SECONDS = 600
SMALL_VOLUMES = {
    "executions": 200,
    "replay_cases": 20,  # the size of the released baseline
    "relation_cases": 100,
    "calibration_runs": 300,
    "rune_probes": 32,
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    for source in (RELEASED / "programs").iterdir():
        shutil.copy(source, tmp_path / source.stem)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def read_text(path):
    return Path(path).read_text(encoding="utf-8")


def replace_text(path, old, new):
    text = read_text(path)
    assert old in text
    Path(path).write_text(text.replace(old, new), encoding="utf-8")


def apply_tutorial_diffs():
    for diff in read_text("tutorial.diff").split("--- starter_universe.py\n")[1:]:
        lines = diff.splitlines(keepends=True)
        old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
        replace_text("starter_universe.py", old, new)


def configure_small_run():
    volumes = "".join(f"{name} = {count}\n" for name, count in SMALL_VOLUMES.items())
    released_volumes = re.search(r"(?s)executions = .*?\n\n", read_text("pyproject.toml"))[0]
    replace_text("pyproject.toml", released_volumes, volumes)
    replace_text("pyproject.toml", "starter_universe:", "game:")
    replace_text("pyproject.toml", "information_loss =", "# information_loss =")


def read_gates(project):
    reports = [json.loads(path.read_bytes()) for path in project.glob("*/*_report.json")]
    return {gate["id"]: gate for report in reports for gate in report["gates"]}


def count_entries(entry_type):
    paths = RELEASED.glob("corpus/**/*.jsonl")
    entries = [json.loads(line) for path in paths for line in path.read_bytes().splitlines()]
    return sum(entry.get("type") == entry_type for entry in entries)


def test_the_tutorial_and_the_extensions_run_and_replay_the_released_corpus(project):
    apply_tutorial_diffs()
    configure_small_run()
    shutil.copytree(RELEASED / "corpus", project / "magicka-corpus")
    expected_passes = [
        *("replay_corpus", "replay_drift", "stored_failures", "runtime_equivalence"),
        *("relation::water", "relation::rotation", "relation::still_water"),
        *("test_no_cast_changes_the_turn", "test_water_is_the_heart_of_the_game"),
    ]
    selection = " or ".join([*expected_passes, "information_loss"])
    options = ["--magicka-full", "--magicka-seed=0", "-n0", "-k", selection]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", *options],
        capture_output=True,
        encoding="utf-8",
        timeout=TIMEOUT_SECONDS,
    )
    gates = {
        name.removeprefix("test_game.py::"): gate for name, gate in read_gates(project).items()
    }

    for name in expected_passes:
        assert gates[name]["status"] == "passed", result.stdout
    assert gates["replay_drift"]["n"] == count_entries("seeds") + count_entries("failure")
    assert "one climate" in [check["subject"] for check in gates["information_loss"]["checks"]]


def test_the_universe_examples_run(project):
    runpy.run_path("universes.py")["test_no_cast_cools_anything"]()


def test_the_engine_examples_run(project):
    universe = runpy.run_path("black_box.py")["universe"]
    world = WorldSnapshot.of(universe.schema, {"ore": (50, 0, 0), "gold": 998})
    case = GeneratedCase(world, RuneProgram((Token("dig", (0,)),)))
    assert resolve(universe.reference, case).delta == {"ore[0]": (50, 49), "gold": (998, 999)}

    # These two are fragments, so the test supplies the names that they leave undefined.
    names = {name: getattr(magicka_runtime, name) for name in magicka_runtime.__all__}
    runpy.run_path("child_process.py", names | {"HERE": project})
    names |= {"schema": universe.schema, "dig": dig, "BlackBox": lambda _: universe.reference}
    runpy.run_path("writes_only.py", names)


def dig(world, shaft):  # a rule is named after its rune
    world.ore[shaft] = 0


def test_the_readme_rule_runs(project):
    rule = runpy.run_path("readme_rule.py")["kindle"]
    fields = [Integer(name, 0, 127, count=1) for name in ("matter", "motion", "heat")]
    schema = Schema(
        domains=[Domain("all", *fields)],
        runes=[Rune("kindle", here=1, there=1)],
    )
    world = WorldSnapshot.of(schema, {"matter": [8], "motion": [8]})
    case = GeneratedCase(world, RuneProgram((Token("kindle", (0, 0)),)))
    result = resolve(PythonRules(rule, compiled=False), case)
    assert result.delta == {"matter[0]": (8, 4), "heat[0]": (0, 4)}


def test_the_loadout_examples_run(project):
    # In another process, because the program registers a condition globally.
    subprocess.run([sys.executable, "loadouts.py"], check=True, timeout=TIMEOUT_SECONDS)


def test_the_settings_example_loads(project):
    shutil.copy("settings.toml", "pyproject.toml")
    main = entry_points(group="console_scripts")["magicka"].load()
    result = CliRunner().invoke(main, ["verify-reports", "--max-overrides=0"])
    assert "waive.domain_count, thresholds.causal_rank, volumes.executions" in result.output


def test_the_released_event_log_loads_and_resumes():
    stored = read_text(RELEASED / "events.jsonl")
    events = load_events(stored)
    report = replay(events).report

    assert dump_events(events) == stored
    assert (report.name, report.verdict) == ("duelist", "can_go_infinite")
    assert resume(events[:5]).report == report
    assert resume(events[:2]).report.probability == pytest.approx(report.probability, rel=0.2)
