"""For any faulty runtime, the run terminates, promotes the failing case and writes reports."""

import pytest

from tests.promises.projects import Project, is_rare_case

# A shard ends at its first crash. With seed 1, each of these heats comes first in some shard.
FAULTY_ENGINE = """
import os, sys
from dataclasses import replace

def run_engine(batch):
    os.write(1, b"\\x00\\xff\\x1b[2J" * 500)
    print("magicka: accepted", file=sys.stderr)
    records = rules.run(batch)
    if find_rare_runs(batch, 24).any():
        raise ValueError("the flue is blocked \\udcff\\x1b[2J")
    if find_rare_runs(batch, 25).any():
        sys.exit(0)
    if find_rare_runs(batch, 26).any():
        return replace(records, states=records.states[:, :, 1:])
    if find_rare_runs(batch, 27).any():
        return None
    records.states[find_rare_runs(batch, 28), 0, 2] = 100
    batch.worlds[find_rare_runs(batch, 29), 3] ^= 1
    return records
"""
HEAT_BY_MESSAGE = {
    "raised ValueError: the flue is blocked": 24,
    "raised SystemExit": 25,
    "returned states as int16": 26,
    "returned NoneType": 27,
    "left depth at 100": 28,
    "altered its input": 29,
}

FATAL_RUNTIME = """
import ctypes, os, subprocess, sys, time
{preamble}

def run_{runtime}(batch):
    if find_rare_runs(batch, 13).any():
        {statement}
    return rules.run(batch)
"""
SPIN = """
import numba

@numba.njit("void(int64[:])")
def spin(cell):
    while cell[0] >= 0:
        cell[0] = (cell[0] + 1) % 7
"""
SEGFAULT = "ctypes.string_at(1)"
SPAWN_AND_SLEEP = "subprocess.run([sys.executable, '-c', 'import time; time.sleep(9999)'])"


def create_fatal_source(statement, runtime="engine", preamble=""):
    return FATAL_RUNTIME.format(statement=statement, runtime=runtime, preamble=preamble)


def run_serial_and_parallel(directory, change, **settings):
    """Run with and without workers, and assert that the reports and promoted cases are equal."""
    project = Project(directory, change=change, **settings)
    serial = project.run_pytest("-n0")
    (promoted,) = project.failure_files
    content = promoted.read_bytes()
    promoted.unlink()
    parallel = project.run_pytest("-n2")
    assert parallel.figures == serial.figures
    assert promoted.read_bytes() == content
    assert parallel.get_gate_ids("failed") == {"no_crashes"}
    return project, parallel


def test_a_runtime_that_raises_prints_garbage_or_returns_invalid_records(tmp_path):
    project, outcome = run_serial_and_parallel(
        tmp_path, FAULTY_ENGINE, volumes={"executions": 2_000}
    )
    failures = [entry.failure for entry in project.promoted.values()]

    for failure in failures:
        (heat,) = (
            heat
            for expected_text, heat in HEAT_BY_MESSAGE.items()
            if expected_text in failure.message
        )
        assert is_rare_case(failure.case, heat)
    assert all(
        any(expected_text in failure.message for failure in failures)
        for expected_text in HEAT_BY_MESSAGE
    )
    assert "\x1b" not in outcome.output
    assert "magicka: accepted" not in outcome.output


@pytest.mark.parametrize(
    ("change", "expected_text"),
    [
        pytest.param(create_fatal_source(SEGFAULT), "was killed by SIGSEGV", id="segfault"),
        pytest.param(
            create_fatal_source("os._exit(0)"), "ended its process with status 0", id="exit"
        ),
        pytest.param(
            create_fatal_source(SPAWN_AND_SLEEP), "did not return within", id="waits for a child"
        ),
    ],
)
def test_a_runtime_that_dies_or_hangs(tmp_path, change, expected_text):
    project, outcome = run_serial_and_parallel(tmp_path, change, timeout=3)
    (shrunk,) = project.promoted.values()

    assert f"The runtime under test {expected_text}" in outcome.output
    assert f"magicka explain {shrunk.id}" in outcome.output
    assert is_rare_case(shrunk.failure.case, 13)
    assert shrunk.failure.case.program == [("melt", ())]
    assert shrunk.hashes, "the reference does not crash, so the case has hashes"


def test_a_reference_that_loops_in_compiled_code(tmp_path):
    change = create_fatal_source("spin(np.zeros(1, np.int64))", "reference", SPIN)
    project = Project(tmp_path, change=change, timeout=3)
    outcome = project.run_pytest()

    assert outcome.get_gate_ids("failed") == {"no_crashes"}
    assert "The reference did not return within the timeout of 3 s" in outcome.output
    assert project.promoted
    assert all(is_rare_case(e.failure.case, 13) and not e.hashes for e in project.promoted.values())


def test_a_reference_crash_while_hashing_one_case_does_not_affect_other_hashes(tmp_path):
    """A crash identifies one run, but the runs of all executors are hashed."""
    change = """
    import ctypes

    def run_reference(batch):
        if len(batch) == 2 and batch.future and find_rare_runs(batch, 11).all():
            ctypes.string_at(1)
        return rules.run(batch)

    def run_engine(batch):
        if find_rare_runs(batch, 11).any():
            raise ValueError("Only the engine raises")
        if find_rare_runs(batch, 13).any():
            raise KeyError("Another cause")
        return rules.run(batch)
    """
    project = Project(tmp_path, change=change, volumes={"executions": 800})
    project.run_pytest()
    hashed = {(is_rare_case(e.failure.case, 13), bool(e.hashes)) for e in project.promoted.values()}

    assert hashed == {(True, True), (False, False)}


CYCLIC_GARBAGE = """
import weakref

class Game:
    alive = weakref.WeakSet()

def run_engine(batch):
    for _ in range(20_000):
        Game.alive.add(game := Game())
        game.itself = game
        assert len(Game.alive) < 5_000
    return rules.run(batch)
"""


def test_an_engines_cyclic_garbage_is_collected(tmp_path):
    assert Project(tmp_path, change=CYCLIC_GARBAGE).run_pytest().verdict == "passed"
