"""Corpus files: all corruption is reported, and entries round-trip."""

import json
import math
import re
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from magicka_runtime import SetupError
from pytest_magicka.failures.model import Failure, StoredCase
from pytest_magicka.replay.corpus import Corpus, promote_failures
from pytest_magicka.replay.entries import FORMAT, PromotedCase, PromotedExample
from pytest_magicka.replay.files import read_entries, render_entries
from tests.games.projects import GameProject
from tests.promises.projects import Project

FROZEN = Path(__file__).with_name("frozen")  # a corpus in each format
BASELINE = (FROZEN / "format_1" / "baseline.jsonl").read_bytes()
LINES = BASELINE.splitlines(keepends=True)
fuzz_settings = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("corpus") / "baseline.jsonl"


def write_and_read(file, data):
    file.write_bytes(data)
    return read_entries(file)


def create_example(number):
    return PromotedExample(owner="test_law", example=number)


def test_each_format_has_a_frozen_sample():
    expected = {f"format_{version}" for version in range(1, FORMAT + 1)}
    assert {path.name for path in FROZEN.iterdir()} == expected


def test_the_frozen_sample_of_format_2_is_read_and_replays(tmp_path):
    port = "create_game(cast_spell=lambda *arguments: cast_spell(*arguments))"
    source = f"universe = create_game(under_test={port}, **SAVES)"
    project = GameProject.create(
        tmp_path, source, "volumes.replay_cases = 20", "volumes.moves = 3_000"
    )
    shutil.copytree(FROZEN / "format_2", tmp_path / "magicka-corpus")
    result = project.run_pytest("--magicka-full", "-n0")

    assert {failure.kind for failure in project.get_failures()} == {
        "crash",
        "mismatch",
        "violation",
    }
    assert result.returncode == 0, result.stdout
    assert project.get_gate("replay_drift")["n"] == 20 + 1  # of the failures, the mismatch


def test_the_frozen_sample_of_format_1_is_read():
    corpus = Corpus.load(FROZEN / "format_1")
    (promoted,) = corpus.promoted.values()
    (example,) = corpus.examples.values()

    assert not corpus.problems
    assert len(corpus.baseline) == 20
    assert [migration.reason for migration in corpus.migrations] == ["Fires cool faster"]
    assert promoted.failure.case.id == promoted.id
    assert corpus.expected_hashes[promoted.id] != promoted.hashes, "the migration replaced them"
    assert example.example == {"heat": 13}


@pytest.mark.parametrize(
    ("data", "line", "expected_text"),
    [
        (b"", 1, "the file is empty"),
        (b"".join(LINES[:7]), 7, "cut short"),
        (b"".join(LINES[:7])[:-20], 7, "cut short"),
        (b"".join(LINES[:4] + LINES[5:]), 5, "a line before it is missing"),
        (b"".join([*LINES[:3], LINES[4], LINES[3], *LINES[5:]]), 4, "is edited"),
        (BASELINE + LINES[-1], len(LINES) + 1, "is edited"),
        (b"".join([*LINES[:2], b"<<<<<<< HEAD\n", *LINES[2:]]), 3, "is edited"),
        (BASELINE.replace(b"faster", b"slower"), 1, "is edited"),
        (b'{"format": 3, "sealed": "another way"}', 1, "format 3, .* Upgrade pytest-magicka"),
    ],
)
def test_corruption_is_reported_with_its_file_and_line(file, data, line, expected_text):
    with pytest.raises(SetupError, match=f"^{re.escape(str(file))}:{line}: .*{expected_text}"):
        write_and_read(file, data)


@fuzz_settings
@given(st.integers(0, len(BASELINE)), st.integers(0, 200), st.binary(max_size=8))
def test_every_edit_that_changes_the_entries_is_detected(file, start, length, patch):
    original = write_and_read(file, BASELINE)
    try:
        outcome = write_and_read(file, BASELINE[:start] + patch + BASELINE[start + length :])
    except SetupError as error:
        outcome = str(error)
    assert outcome == original or re.match(rf"{re.escape(str(file))}:\d+: ", outcome)


class RawEntry(str):
    """Arbitrary text, which `render_entries` writes with a checksum like any entry."""

    def model_dump_json(self):
        return self


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=5,
)


@fuzz_settings
@given(st.sampled_from(["type", "id", "generator", "hashes", "extra"]), JSON)
def test_an_invalid_line_with_a_valid_checksum_is_rejected_or_usable(file, field, value):
    entry = json.loads(LINES[1]) | {field: value}
    del entry["check"]
    file.write_bytes(render_entries([RawEntry(json.dumps(entry))]))
    corpus = Corpus.load(file.parent)

    if corpus.problems:
        assert corpus.problems[0].startswith(f"{file}:2: ")
    else:
        assert json.loads(corpus.baseline[0].model_dump_json()) == entry


@fuzz_settings
@given(st.text(), st.floats() | st.integers(-(2**52), 2**52))
def test_any_name_and_any_number_round_trip(file, name, number):
    world = {name: number, "void": math.nan}
    case = StoredCase(world=world, turn=0, seed=2**62, program=[(name, (-1,))], perturbations=[])
    failure = Failure(kind="crash", message=name, case=case)
    _, (entry,) = write_and_read(
        file, render_entries([PromotedCase(id=case.id, failure=failure, hashes=None)])
    )

    assert repr(entry.failure) == repr(failure)
    assert entry.failure.case.id == case.id


def test_two_branches_that_each_promote_merge_without_conflict(tmp_path):
    project = Project(tmp_path)
    shutil.copytree(FROZEN / "format_1", project.corpus)
    project.commit()
    for branch, numbers in {"left": [1, 2], "right": [2, 3]}.items():
        project.run_git("switch", "--create", branch, "main")
        promote_failures(project.corpus, map(create_example, numbers))
        project.commit()
    project.run_git("merge", "left")
    corpus = Corpus.load(project.corpus)

    assert not corpus.problems
    assert len(corpus.examples) == 1 + 3
    assert promote_failures(project.corpus, map(create_example, [3, 2, 1])) is None


PROMOTE = """
import os, signal, sys
from pathlib import Path
from pytest_magicka.replay.corpus import promote_failures
from pytest_magicka.replay.entries import PromotedExample

if sys.argv[1] == "killed":
    os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
for first in range(0, 100, 5):
    numbers = range(first, first + int(sys.argv[2]))
    entries = [PromotedExample(owner="law", example=n) for n in numbers]
    promote_failures(Path("magicka-corpus"), entries)
"""


def test_a_killed_writer_and_concurrent_writers_leave_a_valid_corpus(tmp_path):
    project = Project(tmp_path)
    project.start("-c", PROMOTE, "killed", "5").communicate()
    assert project.failure_files, "the kill left its partial file"
    assert not Corpus.load(project.corpus, baseline=False).problems

    for writer in [project.start("-c", PROMOTE, "complete", size) for size in ("5", "8")]:
        writer.communicate()
    stored = [entry.example for path in project.failure_files for entry in read_entries(path)[1]]

    assert sorted(stored) == list(range(103))
