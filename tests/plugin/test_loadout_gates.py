"""Loadouts and the verifier's laws as gates, in a project with no universe."""

import shutil

import pytest

from pytest_magicka.layers.laws import LAWS
from tests.engines.projects import ROOT
from tests.plugin.host import HostProject

REPORT = "layer_verification_report"
FAILING_LAW = """
from pytest_magicka.layers.laws import LAWS

law = LAWS["loadout_fold"]
LAWS["loadout_fold"] = law._replace(check=lambda case: "Too large." if case["seed"] > 6 else None)
"""


@pytest.fixture
def host(tmp_path):
    host = HostProject(tmp_path)
    host.write("pyproject.toml", '[tool.magicka]\nloadouts = ["builds/*", "builds/*.toml"]')
    (tmp_path / "builds").mkdir()
    shutil.copy(ROOT / "loadouts/artificer.toml", tmp_path / "builds")
    return host


def test_each_loadout_is_a_gate_and_changed_files_make_reports_stale(host):
    result = host.run_pytest("--magicka-full")
    assert result.returncode == 0, result.stdout
    loadouts = {"builds/artificer.toml::value", "builds/artificer.toml::engine"}
    assert host.get_gate_ids("passed") == loadouts | set(LAWS)
    assert host.read_gate(REPORT, "builds/artificer.toml::engine")["details"]["graph"]["edges"]
    assert host.read_report("run")["verdict"] == "passed"
    host.run_magicka("verify-reports")

    host.edit("builds/artificer.toml", "\n\n", "\n# edited\n")
    host.write("builds/new.yaml", "")
    stale = host.run_python("-c", "from pytest_magicka.cli import main; main()", "verify-reports")
    assert stale.returncode == 1
    assert "builds/artificer.toml has changed" in stale.stdout
    assert "builds/new.yaml holds loadouts that the run did not see" in stale.stdout


def test_a_loop_and_an_unreadable_file_fail_without_hiding_the_rest(host):
    shutil.copy(ROOT / "tests/loadouts/cases/p1e-3.yaml", host.directory / "builds/risky.yaml")
    host.write("builds/truncated.yaml", "skills: [")
    result = host.run_fast("-k", "builds")
    assert result.returncode == 1
    risky, truncated = (
        host.read_gate(REPORT, name) for name in sorted(host.get_gate_ids("failed"))
    )
    assert risky["details"]["verdict"] == "can_go_infinite"
    assert 5e-4 < risky["measured"] < 2e-3
    assert truncated["details"]["verdict"] == "invalid"
    assert len(host.get_gate_ids("passed")) == 2


def test_a_pattern_that_matches_nothing_is_rejected(host):
    host.edit("pyproject.toml", "*.toml", "*.json")
    result = host.run_fast()
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "'builds/*.json' matches no file" in result.stdout


def test_a_counterexample_to_a_law_is_shrunk_promoted_once_and_tried_first(host):
    host.write("conftest.py", FAILING_LAW)
    assert host.run_pytest("--magicka-full", "-k", "loadout_fold").returncode == 1
    ((owner, example),) = host.list_promoted_examples()
    assert (owner, example["seed"]) == ("loadout_fold", 7)

    assert host.run_fast("-k", "loadout_fold").returncode == 1
    assert host.read_gate(REPORT, "loadout_fold")["n"] == 1
    assert host.list_promoted_examples() == [(owner, example)]


def test_loadouts_give_the_same_results_with_and_without_workers(tmp_path):
    host = HostProject.create_with_game(tmp_path)
    host.edit("pyproject.toml", "[tool.magicka]\n", '[tool.magicka]\nloadouts = ["*.yaml"]\n')
    shutil.copy(ROOT / "tests/loadouts/cases/p1e-3.yaml", tmp_path)
    host.write("conftest.py", FAILING_LAW)
    results = {}
    for workers in "-n2", "-n0":
        shutil.rmtree(tmp_path / "magicka-corpus", ignore_errors=True)
        gates = "yaml or loadout_fold or domain_appearance"
        host.run_pytest("--magicka-full", "--magicka-seed=0", workers, "-k", gates)
        results[workers] = host.read_report(REPORT)["gates"], host.list_promoted_examples()
    assert results["-n2"] == results["-n0"]
    assert [owner for owner, _ in results["-n2"][1]] == ["loadout_fold"]
