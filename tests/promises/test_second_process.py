"""The determinism job runs concurrently with the workers' jobs, under the same limits."""

from tests.promises.projects import SWEEP, Project

GATES = *SWEEP, "replay_determinism"
JOB = """
import os, pathlib, sys, time

def get_job_kind():
    frame = sys._getframe()
    while frame.f_code.co_name != "serve_job":
        frame = frame.f_back
    return frame.f_locals["job"].kind
"""
ONE_AT_A_TIME = """
def run_engine(batch):
    pathlib.Path("busy").touch(exist_ok=False)
    time.sleep(0.5 if get_job_kind() == "determinism" else 0.01)
    os.remove("busy")
    return rules.run(batch)
"""
SLOW_ONCE = """
def run_engine(batch):
    if get_job_kind() == "determinism" and not os.path.exists("slept"):
        pathlib.Path("slept").touch()
        time.sleep(4)
    return rules.run(batch)
"""
SLOWER_WORKERS = """
import time

def pytest_runtest_call(item):
    if item.name == "sweep[0]":
        time.sleep(6)
"""


def test_with_no_workers_the_engine_gets_one_call_at_a_time(tmp_path):
    assert Project(tmp_path, GATES, JOB + ONE_AT_A_TIME).run_pytest("-n0").verdict == "passed"


def test_a_call_that_exceeds_the_timeout_is_a_hang_though_it_ends_before_the_sweep(tmp_path):
    project = Project(tmp_path, GATES, JOB + SLOW_ONCE, timeout=2)
    project.write("conftest.py", SLOWER_WORKERS)
    outcome = project.run_pytest("-n2")
    assert outcome.verdict == "failed"
    assert "did not return within the timeout of 2 s" in outcome.output
