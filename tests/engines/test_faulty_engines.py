"""The messages for an engine that is nondeterministic, leaks state, exits or hangs."""

import re

import pytest

from tests.engines.abacus import is_running
from tests.engines.projects import Project

GUARDS = """
from magicka_runtime import BlackBox, Domain, Integer, Rune, Schema, Universe

NAMES = ["ada", "bram", "cleo", "dov", "edda", "finn"]
schema = Schema(
    domains=[Domain("guards", *(Integer(name, 0, 99) for name in NAMES))],
    runes=[Rune("strike")],
    program_length=(1, 3),
)
last_target = NAMES[0]


def strike(guards, token, executor):
    global last_target
    last_target = {target}
    guards[last_target] //= 2


box = BlackBox(load=lambda world: world.as_dict(), apply=strike, read=lambda guards: guards)
universe = Universe(schema, reference=box)
"""
SET_ORDER_TARGET = "next(iter({name for name in NAMES if guards[name] > 9} or NAMES))"

OCCASIONAL_LEAK = "max(guards, key=guards.get) if guards['ada'] > 20 else last_target"
RARE_PERSISTENT_LEAK = "'finn' if last_target == 'finn' or guards['bram'] == 99 else 'ada'"

FAULTY_CHILD = """
from magicka_runtime import Universe
from tests.engines.abacus import RULES, SCHEMA, create_child_process

universe = Universe(SCHEMA, reference=RULES, under_test=create_child_process("{mode}"))
"""


def create_guards_project(directory, target):
    return Project.from_source(
        directory, GUARDS.replace("{target}", target), "volumes.replay_cases = 500"
    )


def test_an_engine_that_depends_on_set_order_is_reported_with_the_two_runs(tmp_path):
    project = create_guards_project(tmp_path, SET_ORDER_TARGET)
    result = project.run_fast("-k", "preflight or replay_determinism")
    first, second = re.findall(r"(?:first|second) process: +(write \w+=\d+)", result.stdout)[:2]

    assert result.returncode == 1
    assert "The engine is nondeterministic" in result.stdout
    assert first != second
    assert "leaks" not in result.stdout


def test_a_state_leak_is_distinguished_from_nondeterminism(tmp_path):
    result = create_guards_project(tmp_path, OCCASIONAL_LEAK).run_fast("-k", "preflight")

    assert result.returncode == 1
    assert "The reference leaks state between runs" in result.stdout
    assert re.search(r"in order: +write \w+=\d+\n +reversed: +write", result.stdout)


def test_a_leak_too_rare_for_the_preflight_is_still_reported_as_a_leak(tmp_path):
    project = create_guards_project(tmp_path, RARE_PERSISTENT_LEAK)
    result = project.run_fast("-k", "preflight or replay_determinism")

    assert project.read_gate("replay_report", "preflight")["status"] == "passed"
    assert result.returncode == 1
    assert "Run alone it agrees in both. Either state leaks into it" in result.stdout
    assert "is nondeterministic" not in result.stdout
    assert '"kind":"nondeterminism"' in next(tmp_path.glob("*/failures/*")).read_text()


@pytest.mark.parametrize(
    ("mode", "expected_text"),
    [
        ("exit", "It exited with status 7. Its stderr ends:\n  |   | the third rod is cracked\n"),
        ("hang", "did not return within the timeout of 2 s"),
    ],
    ids=["dies", "hangs"],
)
def test_a_failing_child_is_reported_with_its_case_and_is_terminated(mode, expected_text, tmp_path):
    settings = "volumes.executions = 1_000", "timeout = 2"
    project = Project.from_source(tmp_path, FAULTY_CHILD.format(mode=mode), *settings)
    project.env["PID_FILE"] = str(tmp_path / "pids")
    result = project.run_fast("-m", "equivalence")

    assert result.returncode == 1
    assert expected_text in result.stdout, result.stdout
    assert "program: slide(2)\n" in result.stdout
    assert "INTERNALERROR" not in result.stdout
    assert list(tmp_path.glob("magicka-corpus/failures/*"))
    assert not any(is_running(int(pid)) for pid in (tmp_path / "pids").read_text().split())
