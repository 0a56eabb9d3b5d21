import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from pytest_magicka.cli import main
from tests.loadouts.helpers import CASES, ROOT, build_document, build_skill


def run_command(*arguments):
    return CliRunner().invoke(main, ["loadouts", *map(str, arguments)], catch_exceptions=False)


def test_a_failure_prints_the_table_and_the_loop_details():
    result = run_command(CASES / "p1e-3.yaml")
    assert result.exit_code == 1
    for pattern in [
        r"main +FAIL +can_go_infinite +\+0.3586",
        r"strike -> spark -> strike: gain 1.84576 against cost 1",
        r"kind +growing",
        r"pace +cooldown_limited",
        r"probability +0\.00\d+ \(95% interval 0\.00\d+ to 0\.00\d+\)",
        r"crosses on +\w+ ring \(echo \+0\.\d+\); \w+ amulet",
        r"\(eta\) is 1\.",
        r"0 passed, 1 failed \(seed 0\)",
    ]:
        assert re.search(pattern, result.output), pattern


def test_the_exit_code_is_zero_only_if_every_file_passes():
    passing = CASES / "cross_boundary.yaml"
    assert run_command(passing, CASES / "theme_counts.yaml").exit_code == 0
    assert run_command(CASES / "absent.yaml", passing).exit_code == 1


def test_json_includes_every_loadout_when_one_has_invalid_rates():
    result = run_command("--json", "--seed", 3, CASES / "damage_rates.yaml")
    reports = json.loads(result.stdout)
    assert (result.exit_code, len(reports), reports["paced"]["seed"]) == (1, 6, 3)
    assert (reports["paced"]["verdict"], reports["paced"]["probability"]) == ("can_go_infinite", 1)
    assert (reports["too_fast"]["verdict"], reports["too_fast"]["probability"]) == ("invalid", None)


def test_precision_is_an_option():
    report = json.loads(run_command("--json", "--max-samples", 99, CASES / "p1e-3.yaml").stdout)[
        "main"
    ]
    assert (report["samples"], report["status"]) == (99, "imprecise")


def test_names_are_not_markup_and_a_template_violation_is_printed_once(tmp_path):
    data = build_document({"a": build_skill("hti")})
    data["loadouts"]["[/bold] :fire: 火"] = {}
    path = tmp_path / "game.json"
    path.write_text(json.dumps(data), encoding="utf-8")
    output = run_command(path).output
    assert re.search(r"\[/bold\] :fire: 火 +FAIL +invalid", output)
    assert output.count("UNKNOWN_TRIGGER") == 1


def test_search_names_the_combos_and_fails_if_there_are_any():
    path = CASES / "scepter_reversal.yaml"
    assert run_command("--search", "--max-size", 3, path).exit_code == 0
    result = run_command("--search", path)
    assert result.exit_code == 1
    assert "land, scepter, rock x2 can go infinite" in result.output
    _, combo = json.loads(run_command("--search", "--json", path).stdout)
    assert (combo["skills"], combo["report"]["probability"]) == (
        ["land", "scepter", "rock", "rock"],
        1,
    )


def test_search_reports_truncation_and_invalid_templates():
    result = run_command("--search", "--max-combos", 1, CASES / "conditions.yaml")
    assert "more than 1 combos" in result.stderr
    assert "MISSING_LAYER" in run_command("--search", CASES / "layer1_errors.yaml").stderr


@pytest.mark.parametrize("arguments", [[], ["--json", "a", "b"], ["--max-size", 2, "a"]])
def test_invalid_arguments_are_a_usage_error(arguments):
    assert run_command(*arguments).exit_code == 2


def test_the_how_to_examples_run_and_match_their_output(tmp_path, monkeypatch):
    manual = (ROOT / "docs" / "how-to" / "loadouts.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(\w+)\n(.*?)```", manual, re.DOTALL)
    first_blocks = dict(reversed(blocks))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "game.yaml").write_text(first_blocks["yaml"], encoding="utf-8")
    expected_output = first_blocks["console"].removeprefix("$ magicka loadouts game.yaml\n")
    without_figures = (
        re.sub(r"[\d.]+", "#", text) for text in (run_command("game.yaml").output, expected_output)
    )
    assert next(without_figures) == next(without_figures)
    script = tmp_path / "examples.py"
    script.write_text(
        "\n".join(code for kind, code in blocks if kind == "python"), encoding="utf-8"
    )
    subprocess.run([sys.executable, script], check=True)
