"""With any host plugin, hook or engine, a correct game passes and no gate is omitted."""

import signal

import pytest

from tests.promises.projects import SWEEP, Project, wait_until

DAEMON = """
import functools, subprocess, sys

@functools.cache
def start_daemon():
    code = "import os, time\\nwhile os.path.exists('alive'): time.sleep(0.05)"
    return subprocess.Popen([sys.executable, "-c", code], process_group=0)

def run_engine(batch):
    start_daemon()
    return rules.run(batch)
"""
# A stub of pytest-timeout, which applies no timeout to an item whose marker is 0.
TIMEOUT_PLUGIN = """
import os, pathlib, pytest

def pytest_configure(config):
    config.addinivalue_line("markers", "timeout")
    config.pluginmanager.register(object(), "timeout")

def pytest_runtest_call(item):
    assert item.get_closest_marker("timeout").args == (0,)
    pathlib.Path(os.environ.get("PYTEST_XDIST_WORKER", "controller")).touch()
"""


def test_a_daemon_a_timeout_plugin_and_loadfile_leave_a_clean_pass(tmp_path):
    project = Project(tmp_path, change=DAEMON)
    project.write("conftest.py", TIMEOUT_PLUGIN)
    project.write("alive", "")
    process = project.start_pytest("-n2", "--dist=loadfile")
    try:
        process.wait(300)
    finally:
        (project.root / "alive").unlink()
    outcome = project.finish(process).check_consistency()

    assert outcome.verdict == "passed"
    assert {path.name for path in project.root.glob("gw*")} == {"gw0", "gw1"}
    assert outcome.junit.keys() == {*outcome.gates, "verdict"}
    assert "the runtime under test calls the reference" in outcome.run["easings"]


def test_dist_each_is_rejected(tmp_path):
    project = Project(tmp_path)
    assert project.finish(project.start_pytest("-n2", "--dist=each")).exit_code == 4


def test_a_runtime_error_in_a_hook_is_not_taken_for_lost_workers(tmp_path):
    project = Project(tmp_path)
    hook = "def pytest_xdist_node_collection_finished():\n    raise RuntimeError('no server')"
    project.write("conftest.py", hook)
    process = project.start_pytest("-n1")
    assert "RuntimeError: no server" in process.communicate()[0]
    assert process.returncode == pytest.ExitCode.INTERNAL_ERROR


def test_a_gate_that_is_never_collected_is_missing_evidence(tmp_path):
    project = Project(tmp_path)
    start = "import pytest\npytest.importorskip('missing_engine')\n"
    project.write("marks.py", "import pytest\ngate = pytest.mark.replay")
    project.write("laws.py", "import marks\nclass Laws:\n @marks.gate\n def test_sum(self): ...")
    project.write("test_subclass.py", f"{start}import laws\nclass TestNative(laws.Laws): ...")
    project.write("test_skipped.py", f"{start}from marks import gate\npytestmark = gate")
    project.write("test_ignored.py", "import pytest\n@pytest.mark.replay\ndef test_law(): ...")
    project.write("test_optional.py", f"{start}def test_other(): 'pytest.mark.replay'")
    outcome = project.run_pytest("--ignore=test_ignored.py")

    assert outcome.verdict == "incomplete"
    assert outcome.get_gate_ids("not_run") == {
        "test_subclass.py",
        "test_skipped.py",
        "test_ignored.py::test_law",
    }


MARKING_HOOK = """
import pytest

def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "laws":
            item.add_marker(pytest.mark.replay)
"""
DRAWING_TEST = """
import pytest
from hypothesis import given, strategies as st

@pytest.mark.filterwarnings("error")
@given(st.data())
def test_digit(data):
    assert data.draw(st.integers(0, 9), label="digit") < 10
"""


def test_a_module_that_a_hook_would_mark_cannot_be_ignored(tmp_path):
    project = Project(tmp_path)
    (project.root / "laws").mkdir()
    project.write("laws/conftest.py", MARKING_HOOK)
    project.write("laws/test_collected.py", DRAWING_TEST)
    project.write("laws/test_empty.py", "")
    project.write("laws/test_ignored.py", "def test_law(): assert False")
    outcome = project.run_pytest("--ignore=laws/test_ignored.py")

    assert outcome.get_gate_ids("not_run") == {"laws/test_ignored.py"}
    assert "laws/test_collected.py::test_digit" in outcome.get_gate_ids("passed")


def test_a_run_with_every_gate_waived_is_incomplete(tmp_path):
    assert Project(tmp_path, gates=()).run_pytest().verdict == "incomplete"


PROPERTY = """
import pathlib, time, pytest
from hypothesis import given, settings, strategies as st

@pytest.mark.metamorphic
@settings(database=None, deadline=None)
@given(st.data())
def test_small(data):
    assert data.draw(st.integers(0, 999)) < 500

def test_slow():
    pathlib.Path("stalled").touch()
    time.sleep(9999)
"""


def test_a_printed_example_survives_a_kill_and_is_reported_when_its_test_moves(tmp_path):
    project = Project(tmp_path, (*SWEEP, "stored_failures"))
    project.write("test_old.py", PROPERTY)
    process = project.start_pytest(mode="fast")
    wait_until((project.root / "stalled").exists)
    process.send_signal(signal.SIGKILL)
    process.communicate()

    (project.root / "test_old.py").unlink()
    project.write("test_new.py", PROPERTY.replace("999))", "9))").replace("9999", "0"))
    assert "no gate is named test_old.py::test_small" in project.run_pytest(mode="fast").output
    project.run_magicka("corpus", "migrate", "--rename=test_old.py=test_new.py", "--reason=Moved")
    assert "assert 500 < 500" in project.run_pytest(mode="fast").output

    test = (project.root / "test_new.py").read_text()
    project.write("test_new.py", test.replace("    assert", "    data.draw(st.none())\n    assert"))
    output = project.finish(project.start("-m", "pytest")).output
    assert "draws another number of values" in output


LONG_LOG = """
from pytest_magicka.sandbox import server
server._BLOCK_LIMITS = (1, 1 << 20), (1 << 20, {limit})

def melt(world):
    if world.heat == 13:
        sum(world.ice for _ in range(3_000))

rules = PythonRules(burn, melt, turn=cool, compiled=False)
"""


@pytest.mark.parametrize(("limit", "exit_code"), [(1 << 30, 0), (1 << 10, 4)])
def test_a_long_log_gets_smaller_blocks_or_a_usage_error_and_is_not_a_crash(
    limit, exit_code, tmp_path
):
    project = Project(tmp_path, change=LONG_LOG.format(limit=limit))
    project.configure(SWEEP, {"executions": 2_000, "worlds": 1_000})
    outcome = project.finish(project.start_pytest())

    assert outcome.exit_code == exit_code, outcome.output
    assert ("reads and writes, in a batch of" in outcome.output) == bool(exit_code)
    assert not project.promoted


def test_a_budget_that_a_slow_runtime_cannot_meet_is_rejected(tmp_path):
    slow = """
    import time

    def run_reference(batch):
        time.sleep(len(batch) / 100)
        return rules.run(batch)
    """
    project = Project(tmp_path, (*SWEEP, "no_survivors", "two_way"), slow)
    outcome = project.finish(project.start_pytest("--magicka-budget=4s"))
    assert (outcome.exit_code, "too short for this runtime" in outcome.output) == (4, True)


def test_a_fast_run_measures_coverage_on_the_cases_of_a_full_run(tmp_path):
    """A fast run replays 20 cases, and the branch is taken in about one of a hundred."""
    rare = "def cool(world):\n    if world.depth == 13:\n        world.ice = 0"
    project = Project(tmp_path)
    project.configure(["source_coverage"], {"replay_cases": 200})
    project.write_game(
        f"{rare}\nrules = PythonRules(burn, melt, turn=cool, compiled=False)", reference="rules"
    )
    assert project.run_pytest(mode="fast").verdict == "passed"


def test_equivalence_is_checked_on_a_game_too_flat_for_the_default_profile(tmp_path):
    project = Project(
        tmp_path, change="def run_engine(batch):\n    return rules.run(batch.clear_programs())"
    )
    project.write("pyproject.toml", '[tool.magicka]\nuniverse = "game:universe"')
    outcome = project.run_pytest("-k", "runtime_equivalence", mode="fast")
    assert "runtime_equivalence" in outcome.get_gate_ids("failed")
    assert project.promoted
