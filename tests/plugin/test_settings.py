"""`[tool.magicka]`, and the volumes that fit a budget."""

import re

import pytest

from magicka_runtime import SetupError
from magicka_runtime.vm.schema import schema
from pytest_magicka.gates.registry import GATES
from pytest_magicka.project.settings import Project
from pytest_magicka.run.estimate import CellCosts, parse_duration
from pytest_magicka.run.planning import list_job_types
from pytest_magicka.sampling.volumes import FAST

CUSTOM = 'profile = "custom"\n'
JOB_TYPES = list_job_types(kind for gate in GATES.values() for kind in gate.evidence_types)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("univers = 'a:b'", "Did you mean 'universe'?"),
        ("loadouts = 'builds/*'", "loadouts = 'builds/*': Input should be a valid list"),
        ("waive.two_way = 'why'", 'Remove it, or set profile = "custom"'),
        (CUSTOM + "waive.twoway = 'why'", "Did you mean 'two_way'?"),
        (CUSTOM + "waive.two_way = ' '", "waive.two_way = ' ': Give the reason"),
        (CUSTOM + "volumes.executions = 0", "greater than 0"),
        (CUSTOM + "thresholds.causal_rank = nan", "finite"),
        ("universe = ", "Save it as valid TOML"),
    ],
)
def test_an_invalid_setting_raises_an_error_with_the_file_and_the_fix(tmp_path, table, message):
    (tmp_path / "pyproject.toml").write_text(f"[tool.magicka]\n{table}\n")
    with pytest.raises(SetupError, match=f"pyproject.toml.*{re.escape(message)}"):
        Project.find(tmp_path)


def test_settings_are_found_above_but_not_outside_the_repository(tmp_path):
    (tmp_path / "pyproject.toml").write_text("\ufeff[tool.magicka]\nonly = true", "utf-8")
    (tmp_path / "other/.git").mkdir(parents=True)
    assert Project.find(tmp_path / "sub").settings.only
    assert not Project.find(tmp_path / "other").settings.only


@pytest.mark.parametrize("seconds_per_run", [6e-5, 1e-3])
@pytest.mark.parametrize("budget", ["60s", "2m"])
def test_a_budget_is_mostly_used_and_not_exceeded(seconds_per_run, budget):
    costs = CellCosts(schema, {"reference": seconds_per_run}, JOB_TYPES, 0)
    seconds = parse_duration(budget)
    fitted = costs.fit_volumes(FAST, seconds)
    assert 0.6 * seconds < costs.estimate_seconds(fitted) <= seconds


def test_a_large_budget_does_not_increase_the_volumes():
    assert CellCosts(schema, {"reference": 1e-6}, JOB_TYPES, 0).fit_volumes(FAST, 3_600) == FAST
