"""Worked cases, whose answers in expected.json were derived without the verifier."""

import json

import pytest

from pytest_magicka.layers import WarningCode, file_entries
from tests.loadouts.helpers import CASES, ROOT, load_case

EXPECTED = json.loads((CASES / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(("file", "name"), [(f, name) for f in EXPECTED for name in EXPECTED[f]])
def test_a_worked_case_matches_its_expected_report(file, name):
    expected = {key: value for key, value in EXPECTED[file][name].items() if key != "derivation"}
    if expected.pop("raises", None):
        with pytest.raises(ValueError, match="damage_rates"):
            load_case(file, name).run()
        expected = {"verdict": "invalid", "probability": None}
    if expected["probability"] not in (None, 0, 1):
        expected["probability"] = pytest.approx(expected["probability"], rel=0.2, abs=0)
    if "worst_case_margin" in expected:
        expected["worst_case_margin"] = pytest.approx(expected["worst_case_margin"], abs=1e-9)
    entries = {entry.name: entry for entry in file_entries(CASES / f"{file}.yaml")}
    report = json.loads(json.dumps(entries[name].verify().report, allow_nan=False))
    assert {key: report[key] for key in expected} == expected


@pytest.mark.parametrize("path", sorted((ROOT / "loadouts").iterdir()), ids=lambda path: path.name)
def test_the_repositorys_own_loadouts_pass(path):
    outcomes = [entry.verify() for entry in file_entries(path)]
    assert len(outcomes) > 1
    assert [outcome.message for outcome in outcomes if not outcome.passed] == []


def test_there_are_ten_warning_codes():
    assert len(WarningCode) == 10
