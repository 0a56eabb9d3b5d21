import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from magicka_runtime import Universe
from pytest_magicka.cli import main
from tests.engines.abacus import FLOAT_SCHEMA, RULES, SCHEMA, create_child_process


@pytest.fixture
def run_conformance(monkeypatch, tmp_path):
    def check(engine, *options, schema=SCHEMA):
        universe = Universe(schema, reference=engine)
        monkeypatch.setitem(sys.modules, "game", SimpleNamespace(universe=universe))
        return CliRunner().invoke(main, ["conformance", "--universe=game:universe", *options])

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    return check


@pytest.mark.parametrize(
    ("option", "schema"),
    [("--log", SCHEMA), ("banner", SCHEMA), ("--no-log", SCHEMA), ("--floats", FLOAT_SCHEMA)],
)
def test_a_conforming_engine_passes_every_check(run_conformance, option, schema):
    result = run_conformance(create_child_process(option), schema=schema)
    assert result.exit_code == 0, result.output
    assert result.output.count("\n  ok  ") == 9


@pytest.mark.parametrize(
    ("mode", "check", "reason"),
    [
        ("--floats", "its hello fits the schema", "cell 3 is mark (float in -inf..inf)"),
        ("drop-cell", "an empty program leaves", "and came back as 0"),
        ("unlogged", "its logs explain its states", "A write is missing from the log"),
        ("exit", "its logs explain its states", "  | the third rod is cracked"),
        ("leak", "a run is the same in any order", "must keep nothing from the runs before"),
        ("three-turns", "it passes only the turns", "the wrong size"),
        ("lenient", "a malformed token is a fault", "The token [-1, 0] must log fault -1"),
        ("one-read", "it takes a frame larger than a pipe", "It exited with status 1"),
        ("ignore-eof", "it exits when stdin ends", "It was still running, and was killed"),
        ("unseeded", "a new process gives the same records", "only from the world's seed"),
    ],
)
def test_each_check_catches_an_engine_that_breaks_it(run_conformance, mode, check, reason):
    result = run_conformance(create_child_process(mode))
    assert result.exit_code == 1
    assert f"FAIL  {check}" in result.output
    assert reason in result.output


def test_an_engine_that_sends_no_hello_frame_times_out(run_conformance):
    result = run_conformance(create_child_process("no-hello"), "--timeout=0.2")
    assert result.exit_code == 1
    assert "did not finish its HELLO frame in 0.2 s. Does it flush stdout" in result.output


def test_a_universe_with_no_child_process_gets_one_message(run_conformance):
    result = run_conformance(RULES)
    assert result.exit_code == 1
    assert result.output == (
        "Error: The universe has no ChildProcess, so there is no protocol to check.\n"
    )
