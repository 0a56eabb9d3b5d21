"""`magicka explain` as a user runs it."""

import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import pytest
from click.testing import CliRunner

from magicka_runtime import resolve
from pytest_magicka.cli import main
from pytest_magicka.failures.model import Failure, StoredCase
from pytest_magicka.project.settings import BUNDLED, Project, Settings
from pytest_magicka.replay.corpus import Corpus, promote_failures
from pytest_magicka.replay.entries import PromotedCase, PromotedExample
from tests.engines import projects
from tests.explain import smithy

ID = StoredCase.of(smithy.CASE).id


def create_promoted_case(case, kind="mismatch"):
    failure = Failure.of(kind, "It once went wrong.", case, None)
    return PromotedCase(id=failure.case.id, failure=failure, hashes=None)


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    promote_failures(tmp_path / "magicka-corpus", [create_promoted_case(smithy.CASE)])
    return tmp_path / "magicka-corpus"


def invoke_explain(universe, *arguments):
    name = universe if ":" in universe else f"tests.explain.smithy:{universe}"
    arguments = ["explain", *arguments, "--universe", name]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def run_explain_subprocess(*arguments, stdin_text=""):
    """Return the stdout of `magicka explain`. A subprocess gives pdb the real streams it needs."""
    command = [sys.executable, "-c", "from pytest_magicka.cli import main; main()", "explain"]
    return subprocess.run(
        [*command, ID, *arguments],
        input=stdin_text,
        env=os.environ | {"PYTHONPATH": str(projects.ROOT)},
        stdout=subprocess.PIPE,
        encoding="utf-8",
        check=True,
        timeout=600,
    ).stdout


def run_debugger(universe, stdin_text, *arguments):
    name = f"tests.explain.smithy:{universe}"
    return run_explain_subprocess("--pdb", "--universe", name, *arguments, stdin_text=stdin_text)


def test_the_command_that_a_failure_prints_explains_it(tmp_path):
    directory = tmp_path / "game"
    directory.mkdir()
    source = "from tests.explain.smithy import diverging as universe"
    volumes = "volumes = { executions = 400, calibration_runs = 200 }"
    project = projects.Project.from_source(
        directory, source, volumes, 'waive.generated_cases = "a toy"'
    )
    failure = project.run_fast("-k", "runtime_equivalence").stdout
    printed = re.search(r"magicka explain (\w+)", failure)
    assert printed, failure
    assert "<-- the runtimes part here" in project.run_magicka("explain", printed[1])


def test_json_contains_the_full_trace_and_the_diverging_run(tmp_path):
    source = "from tests.explain.smithy import diverging\nprint('Welcome to the smithy')"
    (tmp_path / "verbose_game.py").write_text(source)
    document = json.loads(
        run_explain_subprocess("--universe", "verbose_game:diverging", "--json", "--why", "blade")
    )
    trace = resolve(smithy.create_rules(), smithy.CASE, "apprentice").trace.as_json()
    assert document["trace"] == json.loads(json.dumps(trace))
    assert (document["id"], document["executor"], document["perturbation"]) == (ID, "apprentice", 2)
    assert [(f["kind"], f["step"]) for f in document["findings"]] == [("mismatch", 1)]
    assert document["states"][0]["heat[0]"] == 99
    assert document["why"]["steps"] == [3, 1]


def test_a_baseline_id_is_checked_against_its_stored_hashes(tmp_path):
    directory = Project(tmp_path, Settings(universe=BUNDLED)).corpus_directory
    text = invoke_explain(BUNDLED, f"{Corpus.load(directory).baseline[0].id}.").stdout
    assert "from the baseline" in text
    assert "no longer does" not in text
    assert max(map(len, text.splitlines()[1:])) <= 100


def test_promoted_cases_are_found_with_the_bundled_corpus():
    assert f"Case {ID}, a promoted mismatch" in invoke_explain(BUNDLED, ID[:4]).stdout


def test_a_case_that_kills_its_process_is_explained():
    result = invoke_explain("exiting", ID)
    assert result.exit_code == 0
    assert "   3  forge(site=0)  <-- the runtime under test breaks here" in result.stdout
    assert "It ended its process with status 7." in result.stdout


def test_a_case_that_hangs_times_out_and_its_step_is_found(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[tool.magicka]\ntimeout = 2")
    text = invoke_explain("hanging", ID).stdout
    assert "The reference breaks at step 3, forge(site=0)." in text
    assert "did not return within the timeout of 2 s" in text


def test_pdb_stops_in_the_rule_at_which_the_runtimes_diverge():
    text = run_debugger("diverging", "p site, world.fuel\nquit\n")
    assert re.search(r"smithy\.py\(\d+\)stoke\(\)", text)
    assert "(0, 70)" in text


def test_pdb_stops_before_a_crash_and_again_where_it_is_raised():
    text = run_debugger("raising", "continue\nquit\n")
    assert re.search(
        r"\)faulty_forge\(\).*raised ValueError.*\)raise_value_error\(\)", text, re.DOTALL
    )


def test_pdb_stops_in_a_black_boxs_own_function():
    text = run_debugger("black_box", "p token.rune\nquit\n", "--why", "heat[0]")
    assert "(Pdb) 'stoke'" in text


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["ffffffffffff"], "No promoted case in"),
        ([""], "No promoted case in"),
        (["1-2-3"], "is not four hexadecimal seeds"),
        ([ID, "--json", "--pdb"], "not both"),
        ([ID, "--why", "\x1b[2J"], r"There is no cell '\x1b[2J'"),
    ],
)
def test_bad_input_gets_one_plain_message(arguments, expected_text):
    result = invoke_explain("healthy", *arguments)
    assert result.exit_code != 0
    assert expected_text in result.stderr


def test_an_ambiguous_prefix_lists_its_cases(corpus):
    worlds = (smithy.CASE.world.updated({"soot": soot}) for soot in range(17))
    entries = [create_promoted_case(replace(smithy.CASE, world=world)) for world in worlds]
    promote_failures(corpus, entries)
    ids = sorted(entry.id for entry in entries)
    ambiguous_id = next(a for a, b in pairwise(ids) if a[0] == b[0])
    message = invoke_explain("healthy", ambiguous_id[0]).stderr
    assert ambiguous_id in message
    assert "Give more digits." in message


def test_an_example_of_a_users_test_points_to_that_test(corpus):
    example = PromotedExample(owner="test_game.py::test_mana", example=3)
    promote_failures(corpus, [example])
    output = invoke_explain("healthy", example.id).stdout
    assert "promoted by test_game.py::test_mana:\n  example = 3\n" in output
    assert json.loads(invoke_explain("healthy", example.id, "--json").stdout)["example"] == 3
