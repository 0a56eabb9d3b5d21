"""The three gates on the corpus, and the commands that record and migrate it."""

import shutil

import pytest

from pytest_magicka.replay.corpus import Corpus
from tests.promises.projects import REPLAY, Project
from tests.promises.test_corpus_files import FROZEN

COOL_SLOWER = """
def cool(world):
    world.heat -= world.heat // 9

rules = PythonRules(burn, melt, turn=cool, compiled=False)
"""
PROCESS_DEPENDENT_ENGINE = """
import os

def run_engine(batch):
    records = rules.run(batch)
    records.states[:, 1:, 3] ^= os.environ["PYTHONHASHSEED"] != "1"
    return records
"""
KILLED_MIGRATION = """
import os, signal
from pytest_magicka.cli import main

os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
main(["corpus", "migrate", "--reason=Never finished"])
"""


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path, REPLAY)
    shutil.copytree(FROZEN / "format_1", project.corpus)
    return project


def test_no_run_records_a_corpus_and_recording_never_replaces_one(tmp_path):
    project = Project(tmp_path, REPLAY)
    project.commit()
    without_corpus = project.run_pytest()
    assert without_corpus.get_gate_ids("failed") == {"replay_corpus"}
    assert "baseline.jsonl: there is no such file" in without_corpus.output
    assert not project.corpus.exists()

    assert "Recorded 20 cases" in project.run_magicka("corpus", "record").output
    assert "recording never replaces it" in project.run_magicka("corpus", "record").output
    assert Corpus.load(project.corpus).baseline == Corpus.load(FROZEN / "format_1").baseline
    assert "needs it committed and unmodified" in project.run_pytest().get_message("replay_corpus")


def test_a_windows_checkout_of_the_first_format_changes_nothing(project):
    digest = Corpus.load(project.corpus).digest
    for path in project.corpus.rglob("*.jsonl"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("passed") == set(REPLAY)
    assert outcome.run["digests"]["corpus"] == digest
    assert outcome.run["volumes"]["replay_cases"] == 21


def test_each_corrupt_file_fails_the_gate_with_its_line(project):
    project.commit()
    baseline, (_, emptied) = project.corpus / "baseline.jsonl", project.failure_files
    baseline.write_bytes(baseline.read_bytes().replace(b'"generator":', b'"generator": ', 1))
    emptied.write_bytes(b"")
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"replay_corpus"}
    assert outcome.get_gate_ids("not_run") == {"replay_drift"}
    assert f"{baseline}:2: this line is edited" in outcome.output
    assert f"{emptied}:1: the file is empty" in outcome.output
    assert f"{baseline}:2:" in project.run_magicka("corpus", "migrate", "--reason=Hide it").output


def test_a_change_of_rules_drifts_until_it_is_migrated(project):
    project.write_game(COOL_SLOWER)
    before = Corpus.load(project.corpus)
    drifted = project.run_pytest()
    assert drifted.get_gate_ids("failed") == {"replay_drift"}
    assert "The first, in its future: magicka explain" in drifted.output

    assert "needs a reason" in project.run_magicka("corpus", "migrate", "--reason= ").output
    project.start("-c", KILLED_MIGRATION).communicate()
    assert Corpus.load(project.corpus) == before

    project.configure(REPLAY, {"replay_cases": 5})
    output = project.run_magicka("corpus", "migrate", "--reason=Fires cool slower").output
    after = Corpus.load(project.corpus)
    changed = [
        id for id, hashes in before.expected_hashes.items() if after.expected_hashes[id] != hashes
    ]
    assert f"{len(changed)} of 21 cases changed: future in {len(changed)}." in output
    assert f"magicka explain {changed[0]}" in output
    assert list(after.expected_hashes) == list(before.expected_hashes), (
        "though the settings now ask for 5"
    )
    assert after.examples == before.examples
    assert [m.reason for m in after.migrations] == ["Fires cool faster", "Fires cool slower"]
    assert project.run_pytest().verdict == "passed"


def test_a_result_that_depends_on_the_process_fails_determinism(project):
    project.write_game(PROCESS_DEPENDENT_ENGINE)
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"replay_determinism"}
    assert "second process:" in outcome.get_message("replay_determinism")
