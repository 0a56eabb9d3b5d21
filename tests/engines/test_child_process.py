import gc
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import ChildProcess, EngineError, SetupError
from magicka_runtime.adapters.child_process.frames import MAX_RUNS
from magicka_runtime.adapters.child_process.pipes import STDERR_BYTES, Pipes
from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.trace.consistency import find_inconsistent_logs
from magicka_runtime.trace.validity import find_defect
from tests.engines.abacus import (
    ENGINE,
    FLOAT_SCHEMA,
    RULES,
    SCHEMA,
    create_child_process,
    create_schema,
    create_single_run,
    generate_batch,
    is_running,
)

SAFE_BATCH = create_single_run(("slide", 0))
FATAL_BATCH = create_single_run(("slide", 2))


@pytest.fixture
def pids(tmp_path, monkeypatch):
    """A function that returns the process ids of the engines started so far."""
    monkeypatch.setenv("PID_FILE", str(path := tmp_path / "pids"))
    return lambda: [int(pid) for pid in path.read_text().split()]


def matches_python_rules(runtime, batch):
    records = runtime.run(batch)
    assert find_defect(batch, records) is None
    return not find_unequal_runs(batch.schema, RULES.run(batch), records).any()


@pytest.mark.parametrize(
    "batch",
    [
        generate_batch(5),
        replace(generate_batch(5), future=0),
        generate_batch(5).clear_programs(),
        create_single_run(("frob",), ("slide", -1), ("stamp",)),
    ],
    ids=["generated", "no future", "empty programs", "malformed"],
)
def test_records_equal_those_of_the_same_rules_in_python(batch):
    assert matches_python_rules(create_child_process(), batch)


def test_floats_cross_the_pipes_exactly():
    assert matches_python_rules(create_child_process("--floats"), generate_batch(5, FLOAT_SCHEMA))


def test_a_batch_larger_than_a_frame_and_a_pipe_is_served_by_one_process(pids):
    batch = generate_batch(400)
    assert len(batch) > 2 * MAX_RUNS
    assert matches_python_rules(create_child_process(), batch)
    assert len(pids()) == 1


def test_an_engine_with_no_log_has_its_writes_derived():
    batch = generate_batch(5)
    derived = create_child_process("--no-log").run(batch)
    logged = RULES.run(batch)
    assert find_defect(batch, derived) is None
    assert np.array_equal(derived.states, logged.states)
    assert np.array_equal(derived.faults, logged.faults)
    assert (derived.cells[derived.used] < 0).all()
    assert not find_inconsistent_logs(batch, derived).any()


@pytest.mark.parametrize(
    ("mode", "status", "expected_text"),
    [
        ("exit", 7, "stopped while its RECORDS frame was expected.\nIt exited with status 7"),
        ("signal", -signal.SIGKILL, "It was ended by signal 9"),
        ("orphan", 7, "It exited with status 7"),
        ("half", 0, "was expected, 20 bytes into it"),
        ("garbage", None, r"wrote b'hi\x00\n' where a frame must start"),
        ("trailing", None, r"wrote b'done\n' after the end of its frame"),
        ("stale", None, "with serial 1, where kind 3 (RECORDS) with serial 2 was expected"),
        ("huge", None, "4,294,967,295 bytes; the limit is 268,435,456"),
        ("short", None, "the column 'values' takes 2 bytes, and 0 were left"),
    ],
)
def test_a_failure_shows_stderr_and_the_next_call_restarts_the_engine(
    mode, status, expected_text, pids
):
    runtime = create_child_process(mode, timeout=60)
    runtime.run(SAFE_BATCH)
    with pytest.raises(EngineError) as caught:
        runtime.run(FATAL_BATCH)

    assert expected_text in str(caught.value)
    assert str(caught.value).endswith("  | the third rod is cracked")
    assert caught.value.status == status
    assert not is_running(pids()[0])
    assert matches_python_rules(runtime, SAFE_BATCH)
    assert len(pids()) == 2


def test_an_engine_that_hangs_is_killed_at_the_timeout(pids):
    with pytest.raises(EngineError, match=r"did not finish its \w+ frame in 1 s.*\n.*was killed"):
        create_child_process("hang", timeout=1).run(FATAL_BATCH)
    assert not any(map(is_running, pids()))


def test_large_stderr_output_does_not_block_and_only_its_tail_is_kept():
    with pytest.raises(EngineError) as caught:
        create_child_process("flood", timeout=60).run(FATAL_BATCH)
    assert caught.value.stderr.endswith("noise\nlast line")
    assert len(caught.value.stderr) <= STDERR_BYTES


def test_an_engine_that_exits_at_startup_reports_its_stderr():
    runtime = ChildProcess([sys.executable, "-c", "raise SystemExit('no licence file')"])
    with pytest.raises(
        EngineError, match=r"(?s)HELLO frame was expected.*status 1.*no licence file"
    ):
        runtime.prepare(SCHEMA)


def test_an_engine_that_died_between_calls_is_reported(pids):
    runtime = create_child_process(timeout=60)
    runtime.prepare(SCHEMA)
    os.kill(pids()[0], signal.SIGKILL)
    with pytest.raises(EngineError, match="signal 9"):
        runtime.run(generate_batch(200))


def test_an_interrupt_terminates_the_engine_so_that_no_stale_response_remains(pids, monkeypatch):
    def interrupt(pipes):
        raise KeyboardInterrupt

    runtime = create_child_process()
    runtime.prepare(SCHEMA)
    with monkeypatch.context() as patch:
        patch.setattr(Pipes, "_send", interrupt)
        with pytest.raises(KeyboardInterrupt):
            runtime.run(FATAL_BATCH)
    assert not is_running(pids()[0])
    assert matches_python_rules(runtime, SAFE_BATCH)


def test_an_engine_of_another_schema_is_rejected_and_ended(pids):
    with pytest.raises(SetupError, match="executor 1 is 'master' in the engine, and 'boss' in"):
        create_child_process().prepare(create_schema(executors=["clerk", "boss"]))
    assert not is_running(pids()[0])


def test_garbage_collecting_a_runtime_terminates_its_engine(pids):
    runtime = create_child_process()
    runtime.prepare(SCHEMA)
    assert is_running(pids()[0])
    del runtime
    gc.collect()
    assert not is_running(pids()[0])


def test_an_engine_that_ignores_the_end_of_stdin_does_not_outlive_python(pids):
    script = (
        "from tests.engines.abacus import *; "
        "runtime = create_child_process('ignore-eof'); runtime.prepare(SCHEMA)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ENGINE.parents[2])
    assert not is_running(pids()[0])


def test_a_relative_path_is_found_from_cwd_and_not_on_path(tmp_path):
    script = tmp_path / "engine"
    script.write_text(f'#!/bin/sh\nexec "{sys.executable}" "{ENGINE}" "$NUMBERS"\n')
    script.chmod(0o755)
    runtime = ChildProcess(
        [script.relative_to(tmp_path)], cwd=tmp_path, env={"NUMBERS": "--floats"}
    )
    assert matches_python_rules(runtime, generate_batch(1, FLOAT_SCHEMA))


def test_the_definition_depends_on_file_contents_and_not_on_paths(tmp_path):
    def compute_digest(directory, script="a", source="a", flag="--fast"):
        (tmp_path / directory / "src").mkdir(parents=True)
        (tmp_path / directory / "main.js").write_text(script)
        (tmp_path / directory / "src" / "rules.js").write_text(source)
        runtime = ChildProcess(["node", "main.js", flag], cwd=tmp_path / directory, sources=["src"])
        return collect_dependencies(runtime.definition).digest

    assert compute_digest("here") == (original := compute_digest("there"))
    assert original not in (
        compute_digest("1", script="b"),
        compute_digest("2", source="b"),
        compute_digest("3", flag=""),
    )


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: ChildProcess("./engine --serve"), "give a list of strings and paths"),
        (lambda: ChildProcess([]), "empty command"),
        (lambda: create_child_process(timeout=0), "give seconds above 0"),
        (lambda: create_child_process(sources=["nowhere"]).definition, "nowhere does not exist"),
        (lambda: ChildProcess(["./nothing"]).prepare(SCHEMA), "`./nothing` cannot be started"),
    ],
)
def test_an_invalid_declaration_raises_setup_error(declare, message):
    with pytest.raises(SetupError, match=message):
        declare()
