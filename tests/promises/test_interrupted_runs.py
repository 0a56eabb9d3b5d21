"""A run that lacks evidence never passes, and leaves no stale reports."""

import os
import signal

import pytest

from tests.promises.projects import SWEEP, Project, wait_until

KILL_WORKER = """
import os, signal

def pytest_runtest_call(item):
    if hasattr(item.config, "workerinput") and {condition}:
        os.kill(os.getpid(), signal.SIGKILL)
"""

# The engine reads its job from the stack, so that the run stalls at a known point.
STALL = """
import pathlib, sys, time

def stall():
    pathlib.Path("stalled").touch()
    time.sleep(9999)

def run_engine(batch):
    frame = sys._getframe()
    while frame.f_code.co_name != "serve_job":
        frame = frame.f_back
    if frame.f_locals["job"].name == {job!r}:
        stall()
    records = rules.run(batch)
    records.states[:, 1:, 3] ^= {xor_mask}
    return records
"""

FULL_DISK = """
import errno, itertools, os

def pytest_collection_finish():
    writes, fsync = itertools.count(), os.fsync

    def fail_fsync(descriptor):
        if next(writes) in {failing}:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        fsync(descriptor)

    os.fsync = fail_fsync
"""
RARE_MISMATCH = """
def run_engine(batch):
    records = rules.run(batch)
    records.states[find_rare_runs(batch, 13), 1:, 3] ^= 1
    return records
"""


@pytest.fixture
def project(tmp_path):
    """A project with the reports of an earlier run."""
    project = Project(tmp_path)
    project.reports.mkdir()
    project.write("magicka-reports/run.json", '{"verdict": "accepted"}')
    project.write("magicka-reports/coverage_report.md", "# passed")
    project.write("magicka-reports/notes.md", "The user's own.")
    return project


def list_file_names(directory):
    return {path.name for path in directory.iterdir()}


def test_a_killed_worker_fails_the_volume_gate_with_the_lost_shard(project):
    project.write("conftest.py", KILL_WORKER.format(condition="item.name == 'sweep[3]'"))
    outcome = project.run_pytest("-n2")

    assert outcome.verdict == "incomplete"
    assert "Gate volume has no evidence. The job sweep[3] never arrived." in outcome.output
    assert outcome.junit["volume"] == "failure"
    assert [s["job"] for s in outcome.run["shards"] if s["status"] == "lost"] == ["sweep[3]"]
    assert outcome.run["volumes"]["executions"] == 360


@pytest.mark.parametrize("restarts", [0, 1])
def test_every_worker_is_killed(project, restarts):
    project.write("conftest.py", KILL_WORKER.format(condition="True"))
    outcome = project.run_pytest("-n2", f"--max-worker-restart={restarts}")

    assert outcome.verdict == "incomplete"
    assert outcome.get_gate_ids("not_run") == set(SWEEP)
    assert {outcome.junit[gate] for gate in SWEEP} == {"failure"}


def start_stalled_run(project, job, *options, xor_mask=0):
    project.write_game(STALL.format(job=job, xor_mask=xor_mask))
    # A shell's background job, as in some CI, would inherit an ignored Ctrl-C.
    project.write("conftest.py", "from signal import *; signal(SIGINT, default_int_handler)")
    process = project.start_pytest(*options)
    wait_until(lambda: (project.root / "stalled").exists() or process.poll() is not None)
    return process


@pytest.mark.parametrize("job", ["preflight[0]", "sweep[4]"])
def test_ctrl_c(project, job):
    process = start_stalled_run(project, job, "-n2")
    os.killpg(process.pid, signal.SIGINT)  # as a terminal does
    outcome = project.finish(process).check_consistency()

    assert (outcome.verdict, outcome.exit_code) == ("incomplete", pytest.ExitCode.INTERRUPTED)
    assert not project.corpus.exists()


def test_ctrl_c_keeps_the_failures_found_so_far_and_the_next_run_shrinks_one(project):
    process = start_stalled_run(project, "sweep[1]", xor_mask=1)
    os.killpg(process.pid, signal.SIGINT)
    outcome = project.finish(process).check_consistency()

    assert outcome.get_gate_ids("failed") == {"runtime_equivalence"}
    assert "Gate runtime_equivalence failed: 20 failing cases" in outcome.output
    assert len(project.promoted) == 1

    project.configure(SWEEP, volumes={"executions": 2, "worlds": 1, "programs": 1})
    assert "Shrunk to:" in project.run_pytest().output


def test_a_killed_run_leaves_only_an_incomplete_verdict(project):
    process = start_stalled_run(project, "sweep[0]")
    process.kill()

    assert project.finish(process).verdict == "incomplete"
    assert list_file_names(project.reports) == {"run.json", "notes.md"}
    assert "did not finish" in project.run_magicka("verify-reports").output


def test_a_full_run_is_incomplete_if_any_gate_is_deselected(project):
    project.configure([*SWEEP, "preflight"])
    outcome = project.run_pytest(
        "-k", "not volume", "-m", "not replay", "--deselect=magicka::no_cr"
    )

    assert outcome.verdict == "incomplete"
    assert outcome.get_gate_ids("passed") == {"runtime_equivalence"}
    assert {outcome.get_message(g) for g in ("volume", "preflight", "no_crashes")} == {
        "It was deselected."
    }


def test_a_fast_run_runs_only_the_selected_gates(project):
    outcome = project.run_pytest("-m", "equivalence", mode="fast")

    assert outcome.verdict == "passed"
    assert outcome.get_gate_ids("passed") == {"runtime_equivalence", "no_crashes"}
    assert not project.corpus.exists()
    assert "not from a full run" in project.run_magicka("verify-reports").output


@pytest.mark.parametrize(
    ("exit_statement", "options"),
    [("assert False", ["-x", "-n2"]), ("pytest.exit('fine', returncode=0)", [])],
)
def test_a_test_of_the_host_ends_the_session_before_the_gates(project, exit_statement, options):
    project.write("test_host.py", f"import pytest\ndef test_first(): {exit_statement}")
    outcome = project.run_pytest(*options)

    assert outcome.verdict == "incomplete"
    assert outcome.get_message("volume") == "The run ended before it."


def test_a_failing_case_is_reported_though_x_stopped_the_run_before_its_gate(project):
    project.configure(SWEEP, thresholds={"volume.worlds": 2.0})
    project.write_game(RARE_MISMATCH)
    outcome = project.run_pytest("-x")

    assert outcome.get_gate_ids("failed") == {"volume", "runtime_equivalence"}
    assert "Gate runtime_equivalence failed" in outcome.output
    assert project.promoted


def test_the_disk_fills_while_the_reports_are_written(project):
    project.write("conftest.py", FULL_DISK.format(failing=[12]))
    outcome = project.finish(project.start_pytest())

    assert (outcome.verdict, outcome.exit_code) == ("incomplete", 1)
    assert outcome.junit["verdict"] == "failure"
    assert outcome.output.splitlines()[-1].startswith("magicka: incomplete (The reports cannot")
    assert list_file_names(project.reports) == {"run.json", "notes.md"}


def test_a_case_that_cannot_be_written_to_a_full_disk_is_still_printed(project):
    project.write("conftest.py", FULL_DISK.format(failing="range(99)"))
    project.write_game(RARE_MISMATCH)
    outcome = project.finish(project.start_pytest())

    assert outcome.exit_code == 1
    assert "Failing cases could not be promoted" in outcome.output
    assert "world:   heat=13, all else lowest" in outcome.output
    assert list_file_names(project.reports) == {"notes.md"}


def test_the_disk_is_full_from_the_start(project):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))"
    project.write("conftest.py", limit)
    outcome = project.finish(project.start_pytest())

    assert (outcome.verdict, outcome.exit_code) == ("incomplete", 1)
    assert "Gate volume has no evidence. No sandbox can start" in outcome.output


def test_an_uncreatable_report_directory_is_rejected_before_any_job(project):
    outcome = project.finish(project.start_pytest("--magicka-report-dir=game.py/reports"))

    assert outcome.exit_code == pytest.ExitCode.USAGE_ERROR
    assert "The reports cannot be written to" in outcome.output
    assert "executions" not in outcome.output
