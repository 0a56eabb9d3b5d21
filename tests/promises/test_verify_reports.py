"""`magicka verify-reports` detects a change to any report or input."""

import json
import shutil

import pytest
from click.testing import CliRunner

from pytest_magicka.cli import main
from pytest_magicka.project.provenance import compute_file_digest, hash_uncommitted_files
from pytest_magicka.replay.corpus import promote_failures
from pytest_magicka.reports.directory import compute_seal
from tests.promises.projects import Project
from tests.promises.test_corpus_files import FROZEN, create_example

REPORT = "magicka-reports/coverage_report.json"


@pytest.fixture(scope="module")
def completed_project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("judged"))
    shutil.copytree(FROZEN / "format_1", project.corpus)
    project.write("engine.rs", "// No Python import reaches this.")
    project.write_game('open("tuning.json").close()')
    project.commit()
    project.write("tuning.json", "1")
    assert project.run_pytest().verdict == "passed"
    return project


@pytest.fixture
def project(completed_project, tmp_path, monkeypatch):
    project = Project(tmp_path)
    shutil.copytree(completed_project.root, project.root, dirs_exist_ok=True)
    monkeypatch.chdir(project.root)
    return project


def invoke_verify_reports(*arguments):
    return CliRunner().invoke(main, ["verify-reports", *arguments], catch_exceptions=False)


def create_text_edit(name, old, new):
    def apply_edit(project):
        text = (project.root / name).read_text("utf-8")
        assert old in text
        project.write(name, text.replace(old, new))

    return apply_edit


def create_run_edit(change):
    """Return a function that applies `change` to run.json and recomputes its seal."""

    def apply_edit(project):
        run = json.loads((project.reports / "run.json").read_bytes())
        run |= change(run)
        project.write("magicka-reports/run.json", json.dumps(run | {"seal": compute_seal(run)}))

    return apply_edit


def test_intact_reports_verify_in_a_copy_of_their_tree_with_windows_line_endings(project):
    for path in [project.root / "game.py", *project.corpus.rglob("*.jsonl")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    project.run_git("config", "core.autocrlf", "true")

    assert invoke_verify_reports().exit_code == 0


def test_a_merge_check_can_pin_the_verdict_and_the_overrides(project):
    allowed, rejected = (
        invoke_verify_reports("--require-verdict", verdict) for verdict in ("passed", "accepted")
    )
    assert (allowed.exit_code, rejected.exit_code) == (0, 1)
    for result in allowed, rejected:
        assert "two_way is waived: not the subject" in result.output
    assert "waive.two_way" in invoke_verify_reports("--max-overrides=7").output
    assert [invoke_verify_reports(f"--max-overrides={count}").exit_code for count in (7, 99)] == [
        1,
        0,
    ]


def test_a_tracked_file_outside_the_project_directory_is_hashed(project):
    inner = project.root / "inner"
    inner.mkdir()
    project.write("engine.rs", "// Edited.")

    assert hash_uncommitted_files(inner, project.reports) == {
        "engine.rs": compute_file_digest(inner / "../engine.rs")
    }


INVALIDATIONS = {
    "run.json cannot be read": lambda p: shutil.rmtree(p.reports),
    "coverage_report.json is missing": lambda p: (p.root / REPORT).unlink(),
    "replay_report.md is missing": lambda p: (p.reports / "replay_report.md").unlink(),
    "coverage_report.json was edited": create_text_edit(REPORT, '"waived"', '"passed"'),
    "coverage_report.json is from another run": lambda p: p.write(REPORT, '{"run_id": "0"}'),
    "layer_verification_report.md is from another run": lambda p: p.write(
        "magicka-reports/layer_verification_report.md", "passed"
    ),
    "run.json was edited": create_text_edit("magicka-reports/run.json", '"seed": 1', '"seed": 2'),
    "has format 2": create_run_edit(lambda run: {"format": 2}),
    "verdict is failed, not passed": create_run_edit(lambda run: {"verdict": "failed"}),
    "verdict is incomplete, not passed": create_run_edit(lambda run: {"verdict": "incomplete"}),
    "without a budget": create_run_edit(lambda run: {"budget": "60s"}),
    "shards do not add up": create_run_edit(lambda run: {"shards": run["shards"][:-1]}),
    "Jobs are missing from the run: promoted[0]": create_run_edit(
        lambda run: {"shards": [shard | {"status": "lost"} for shard in run["shards"]]}
    ),
    "verdict is passed, not accepted": lambda p: p.write(
        "pyproject.toml", '[tool.magicka]\nuniverse = "game:universe"'
    ),
    "settings, or the universe named": create_text_edit("pyproject.toml", "= 400", "= 4000"),
    "game.py has changed": create_text_edit("game.py", "2 * spent", "3 * spent"),
    "engine.rs has changed": create_text_edit("engine.rs", "No", "no"),
    "tuning.json has changed": create_text_edit("tuning.json", "1", "2"),
    "magicka-corpus has changed": lambda p: promote_failures(p.corpus, [create_example(1)]),
    "was made at commit": lambda p: p.run_git("commit", "--allow-empty", "--message=Later"),
}


@pytest.mark.parametrize("expected_text", INVALIDATIONS)
def test_each_invalidation_is_reported(project, expected_text):
    INVALIDATIONS[expected_text](project)
    result = invoke_verify_reports()

    assert result.exit_code == 1
    assert expected_text in result.output
