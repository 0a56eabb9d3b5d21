"""The plugin in a host project's test session."""

import json
import shutil
import socket
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.plugin.host import HostProject

CHEAP_SELECTION = "test_ or domain_appearance"
TESTS = """
import os, pytest

def test_first():
    pass

@pytest.mark.replay
def test_gate():
    assert not os.path.exists("broken")

def test_last():
    assert not os.environ.get("PYTEST_XDIST_WORKER")
"""
UNRELATED = """
import sys, pytest
from hypothesis import given, strategies as st

@pytest.mark.replay  # the host's own marker
@given(st.integers())
def test_fails(number):
    assert number < 3

def test_nothing_heavy_is_loaded():
    assert not {"numpy", "numba", "pydantic", "scipy", "magicka_runtime"} & set(sys.modules)
"""
RUN_TWICE_SCRIPT = """
import json, pytest

class Reverse:
    def pytest_collection_modifyitems(self, items):
        items.reverse()

for plugins in [], [Reverse()]:
    code = pytest.main(["--magicka-fast", "-n0", "-qq", "-k", "test_ or two_way"], plugins)
    gates = json.load(open("magicka-reports/domain_participation_report.json"))["gates"]
    print("RESULT", int(code), [gate["checks"] for gate in gates if gate["id"] == "two_way"])
"""
# Serves one controller on the listening socket that it inherits.
WORKER = """
import socket, sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
socketserver.exec_from_one_connection(socket.socket(fileno=int(sys.argv[1])))
"""


@pytest.fixture
def host(tmp_path):
    (tmp_path / "project").mkdir()
    host = HostProject.create_with_game(tmp_path / "project")
    host.write("tests/test_host.py", TESTS)
    return host


def test_the_unused_plugin_has_no_heavy_imports_writes_nothing_and_keeps_the_exit_code(tmp_path):
    host = HostProject(tmp_path, {"CI": "true"})
    host.write("test_host.py", UNRELATED)
    result = host.run_pytest("-p", "no:cacheprovider")
    assert "1 failed, 1 passed" in result.stdout
    assert result.returncode == 1
    assert {path.name for path in tmp_path.iterdir()} <= {"test_host.py", ".hypothesis"}


def test_coverage_and_junit_work_from_a_subdirectory_with_automatic_workers(host):
    subdirectory_host = HostProject(
        host.directory / "tests", {"PYTEST_XDIST_AUTO_NUM_WORKERS": "2"}
    )
    subdirectory_host.env["PYTEST_XDIST_WORKER"] = (
        ""  # these tests may themselves be running in one
    )
    result = subdirectory_host.run_pytest(
        "--magicka-fast", "-k", CHEAP_SELECTION, "--cov=.", "--junitxml=junit.xml"
    )
    assert result.returncode == 0, result.stdout
    assert "2 workers" in result.stdout
    assert any("test_host.py" in line and "100%" in line for line in result.stdout.splitlines())
    cases = ElementTree.parse(subdirectory_host.directory / "junit.xml").iter("testcase")
    names = [case.get("name") for case in cases if "[" not in case.get("name")]
    assert names == ["test_first", "test_gate", "test_last", "domain_appearance", "verdict"]
    assert host.read_report("run")["verdict"] == "passed"


def test_automatic_workers_do_not_import_the_host_tests(host):
    host.write("tests/test_costly.py", "open('imports', 'a').write('x')\n")
    host.env |= {"PYTEST_XDIST_AUTO_NUM_WORKERS": "2", "PYTEST_XDIST_WORKER": ""}
    result = host.run_pytest("--magicka-fast", "-k", CHEAP_SELECTION)
    assert "2 workers" in result.stdout
    assert host.read_report("run")["verdict"] == "passed"
    assert (host.directory / "imports").read_text() == "x"


def test_a_process_can_end_with_a_sandbox_open(host):
    imports = "import pathlib; from pytest_magicka.sandbox.process import Sandbox"
    assert (
        host.run_python("-c", f"{imports}; kept = Sandbox(pathlib.Path.cwd(), 1)").returncode == 0
    )


def test_exit_first_then_last_failed_under_the_debugger(host):
    host.write("broken", "")
    cache_options = "-o", "cache_dir=.pytest_cache"  # under tox, all projects would share one
    assert host.run_fast("-k", CHEAP_SELECTION, "-x", *cache_options).returncode == 1
    assert host.read_report("run")["verdict"] == "failed"
    assert host.get_gate_ids("passed") == set()

    (host.directory / "broken").unlink()
    result = host.run_pytest("--magicka-fast", "--lf", "--pdb", *cache_options)
    assert result.returncode == 0, result.stdout
    assert host.get_gate_ids("passed") == {"tests/test_host.py::test_gate"}


def test_last_failed_on_workers_runs_no_host_test_when_only_a_gate_failed(host):
    options = (
        "--magicka-fast",
        "-n2",
        "-o",
        "cache_dir=.pytest_cache",
        "-k",
        "first or domain_count",
    )
    assert "2 failed, 1 passed" in host.run_pytest(*options).stdout
    assert " passed" not in host.run_pytest(*options, "--lf").stdout


def test_collecting_lists_the_gates_and_writes_nothing(host):
    before = host.list_files()
    result = host.run_pytest("--magicka-full", "--collect-only", "-q", "-p", "no:cacheprovider")
    assert "magicka::causal_rank" in result.stdout.splitlines()
    assert (result.returncode, host.list_files()) == (0, before)


def test_twice_in_one_process_and_in_another_order_gives_the_same_figures(host):
    host.env["PYTEST_XDIST_WORKER"] = ""
    result = host.run_python("-c", RUN_TWICE_SCRIPT)
    first, second = (line for line in result.stdout.splitlines() if line.startswith("RESULT"))
    assert first == second
    assert first.startswith("RESULT 0 [[{")


@pytest.fixture
def remote(host, tmp_path):
    """A copy of the project. Each process that loads the universe creates a file in its cwd."""
    if sys.platform == "win32":
        pytest.skip("The worker inherits its socket.")
    shutil.rmtree(host.directory / "tests")
    host.edit("game.py", "schema = ", "open('loaded here', 'a').close()\nschema = ")
    return HostProject(shutil.copytree(host.directory, tmp_path / "remote"))


def run_with_remote_worker(remote, host, *options):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", WORKER, str(listener.fileno())]
        with subprocess.Popen(
            command, cwd=remote.directory, pass_fds=[listener.fileno()]
        ) as worker:
            try:
                spec = f"socket=127.0.0.1:{listener.getsockname()[1]}//chdir={remote.directory}"
                return host.run_pytest("--magicka-fast", "--magicka-seed=0", "--tx", spec, *options)
            finally:
                worker.kill()


def test_a_worker_with_its_own_copy_of_the_project_gives_the_same_figures(host, remote):
    def read_figures():
        shards = [(shard["job"], shard["digest"]) for shard in host.read_report("run")["shards"]]
        return shards, json.dumps(host.read_report("domain_participation_report")["gates"])

    gates = "-k", "domain_influence or domain_removal or replay_determinism"
    host.run_fast(*gates)
    local_figures = read_figures()
    result = run_with_remote_worker(remote, host, *gates)
    assert read_figures() == local_figures, result.stdout
    assert host.read_report("run")["volumes"]["executions"] == 100
    assert (remote.directory / "loaded here").exists()
    assert not (remote.directory / "magicka-reports").exists()


def test_a_worker_whose_copy_is_out_of_date_gives_no_evidence(host, remote):
    remote.edit("game.py", "//= 2", "//= 3")
    result = run_with_remote_worker(remote, host, "-k", "domain_appearance")
    assert "has another game.py than the controller" in result.stdout
    assert result.returncode != 0
    assert host.read_report("run")["verdict"] == "incomplete"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("pyproject.toml", "profile", "profiel", "no setting 'profiel'. Did you mean 'profile'?"),
        ("game.py", "0, 99, count", "99, 0, count", "game.py:5: "),
        ("game.py", "PythonRules(", "PythonRule(", "NameError"),
    ],
    ids=["setting", "declaration", "import"],
)
def test_a_setup_error_has_one_message_and_no_plugin_traceback(host, file, old, new, message):
    host.edit(file, old, new)
    result = host.run_pytest("--magicka-fast")
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert result.stdout.count(message) == 1, result.stdout
    assert "pytest_magicka/" not in result.stdout
