"""Failing cases are shrunk, stored once, and replayed on every run."""

from tests.promises.projects import REPLAY, SWEEP, Project

RARE_MISMATCH = """
def run_engine(batch):
    records = rules.run(batch)
    records.states[find_rare_runs(batch, 13), 1:, 3] ^= 1
    return records
"""
RARE_CRASH = """
import os

def run_engine(batch):
    if find_rare_runs(batch, 13).any():
        {}
    return rules.run(batch)
"""
COMMON_MISMATCH = """
def run_engine(batch):
    records = rules.run(batch)
    records.states[:, 1:, 3] ^= batch.worlds[:, 2:3] > 30
    return records
"""
LONG_PROGRAM_MISMATCH = """
def run_engine(batch):
    records = rules.run(batch)
    records.states[np.sum(batch.runes == 1, axis=1) > 8, 1:, 3] ^= 1
    return records
"""
HIDDEN_WRITE = """
def run_reference(batch):
    records = rules.run(batch)
    records.states[batch.runes[:, 0] == 1, :, 1] //= 2
    return records

def run_engine(batch):
    return run_reference(batch)
"""
ONE_CASE = {"executions": 2, "worlds": 1, "programs": 1}


def test_a_rare_bug_is_promoted_and_replayed_until_it_is_fixed(tmp_path):
    project = Project(tmp_path, change=RARE_MISMATCH)
    outcome = project.run_pytest()
    promoted, files = project.promoted, project.failure_files
    (shrunk,) = (entry.failure.case for entry in promoted.values())

    assert outcome.get_gate_ids("failed") == {"runtime_equivalence"}
    assert 1 <= outcome.get_failures("runtime_equivalence")[0]["count"] < 20
    assert shrunk.model_dump() == {
        "world": {"heat": 13, "fuel": 0, "depth": 0, "ice": 0},
        "turn": 0,
        "seed": 0,
        "program": [("melt", ())],
        "perturbations": [],
    }

    # From here on the sweep cannot find the bug, and the gate that it fails is deselected.
    project.configure([*SWEEP, "adversarial_search"], ONE_CASE)
    deselected = project.run_pytest("-k", "adversarial_search", mode="fast")
    assert deselected.get_gate_ids("failed") == {"runtime_equivalence"}
    assert shrunk.id in deselected.output

    project.configure(SWEEP, ONE_CASE)
    for crash in "raise ValueError", "os._exit(3)":
        project.write_game(RARE_CRASH.format(crash))
        crashed = project.run_pytest()
        assert crashed.get_gate_ids("failed") == {"no_crashes"}
        assert shrunk.id in crashed.get_message("no_crashes")

    project.write_game()
    assert project.run_pytest().verdict == "passed"
    assert (project.promoted, project.failure_files) == (promoted, files)


def test_100_failures_from_two_workers_and_two_runs_at_once(tmp_path):
    project = Project(tmp_path, change=COMMON_MISMATCH, volumes={"executions": 800})
    serial = project.start_pytest("-n0", "--magicka-report-dir=other", "--junitxml=other.xml")
    parallel = project.start_pytest("-n2")
    serial.communicate()
    outcome = project.finish(parallel).check_consistency()
    (reported,) = outcome.get_failures("runtime_equivalence")
    (entry,) = project.promoted.values()

    assert serial.returncode == 1
    assert 100 <= reported.pop("count") <= 100 + 40, "it ends with the shard that brings the 100th"
    assert entry.failure.model_dump(mode="json") == reported
    assert len(project.failure_files) == 1
    assert reported["case"]["world"]["depth"] == 31
    assert outcome.get_message("volume") == "The sweep stopped after 100 failing cases."


def test_a_bug_that_only_an_overlong_program_shows_fails_the_adversarial_search(tmp_path):
    gates = *SWEEP, "adversarial_search"
    project = Project(tmp_path, gates, LONG_PROGRAM_MISMATCH, volumes={"adversarial_cases": 200})
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"adversarial_search", "runtime_equivalence"}
    assert f"program: {' '.join(['melt()'] * 9)}\n" in outcome.get_message("runtime_equivalence")
    assert "runtime_equivalence shows it" in outcome.get_message("adversarial_search")


def test_the_failing_cases_of_a_waived_gate_neither_stop_the_sweep_nor_are_promoted(tmp_path):
    project = Project(tmp_path, change=HIDDEN_WRITE, volumes={"executions": 800})

    assert project.run_pytest().verdict == "passed"
    assert not project.corpus.exists()


def test_one_runtime_given_twice_is_no_evidence(tmp_path):
    project = Project(tmp_path)
    project.write_game(reference="rules", under_test="rules.interpreted()")
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"runtime_equivalence"}
    assert "One runtime given twice is no evidence" in outcome.output


def test_a_nondeterministic_runtime_fails_the_preflight(tmp_path):
    change = """
    import itertools
    calls = itertools.count()

    def run_engine(batch):
        records = rules.run(batch)
        records.states[:, 1:, 3] = next(calls) % 100
        return records
    """
    outcome = Project(tmp_path, [*SWEEP, *REPLAY], change).run_pytest()

    assert "The runtime under test gives another result" in outcome.get_message("preflight")
    assert outcome.get_gate_ids("failed") == {"preflight", "replay_corpus"}
    assert not outcome.get_gate_ids("passed")
