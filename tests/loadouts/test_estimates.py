"""Layer III. The coverage benchmark runs 400 seeds; these tests run enough to detect a bug."""

import numpy as np
import pytest

from benchmarks.loadout_coverage import measure_coverage
from benchmarks.loadout_problems import PROBLEMS
from pytest_magicka.layers import explain, verify_stochastic
from pytest_magicka.layers.stochastic import estimation
from pytest_magicka.layers.stochastic.crossings import CrossingModes
from tests.loadouts.helpers import (
    build_item,
    build_loadout,
    build_modifier,
    build_skill,
    load_case,
    verify_skills,
)


@pytest.mark.parametrize("name", ["tiers, 1e-3", "one tier, 1e-5", "tiers, 1e-8", "two ways"])
def test_intervals_cover_the_true_probability(name):
    measured = measure_coverage(PROBLEMS[name], seed_count=60)
    assert measured.covered >= 0.85  # 95% coverage falls below this once in 1,400 sets of seeds
    assert abs(measured.bias) < 0.02


@pytest.mark.parametrize("name", ["five ways", "8 items"])
def test_many_slots_and_modes_reach_the_requested_precision(name):
    report = verify_stochastic(PROBLEMS[name].build_loadout())
    assert report.status == "estimated"
    assert report.probability == pytest.approx(PROBLEMS[name].compute_probability(), rel=0.15)


def test_modes_are_fitted_from_hits_when_the_search_finds_none(monkeypatch):
    no_modes = CrossingModes(np.zeros((0, 2), dtype=int), np.zeros((0, 2)), np.zeros(0))
    monkeypatch.setattr(estimation, "find_crossing_modes", lambda *_: no_modes)
    problem = PROBLEMS["tiers, 1e-5"]
    assert verify_stochastic(problem.build_loadout()).probability == pytest.approx(
        problem.compute_probability(), rel=0.15
    )


def test_the_seed_determines_the_report():
    loadout = load_case("p1e-3").loadout
    assert verify_stochastic(loadout, seed=-5) == verify_stochastic(loadout, seed=-5)
    assert verify_stochastic(loadout, seed=5).probability != verify_stochastic(loadout).probability


def test_the_interval_is_within_rel_error():
    report = verify_stochastic(load_case("p1e-3").loadout, rel_error=0.02, confidence=0.99)
    assert report.interval[1] / report.probability <= 1.02
    assert report.probability == pytest.approx(0.00098885, rel=0.03)


def test_the_witness_crosses_and_the_margins_describe_nominal_rolls():
    report = verify_stochastic(load_case("correlated_slots", "plain").loadout)
    rolled = report.witness.items[0].modifier_values
    gain = 0.512 * (1 + rolled["echo"]) * (1 + rolled["surge"])
    assert 0 <= report.witness.margin == pytest.approx(gain**0.5 - 1, abs=1e-9)
    assert report.margin_mean == pytest.approx(0.512**0.5 * (1 + 1 / 7) - 1, abs=0.01)
    assert report.margin_quantiles["0.05"] < report.margin_mean < report.margin_quantiles["0.95"]
    assert report.witness.margin < report.largest_margin <= 0.0734


@pytest.mark.parametrize("budget", [1, 50, 400])
def test_max_samples_is_never_exceeded_and_reaching_it_warns(budget):
    report = verify_stochastic(load_case("p1e-3").loadout, max_samples=budget)
    assert (report.status, report.warnings) == ("imprecise", ("IMPRECISE_ESTIMATE",))
    assert report.samples == budget
    assert report.probability != 0


def test_no_hits_is_undecided_and_bounded_by_the_unpruned_tiers():
    slot = {"modifier": "echo", "rolls": {"common": [0, 0], "epic": [0, 0.6]}}
    report = verify_skills(
        {"a": build_skill("cast hit", hit=0.5)},
        modifiers={"echo": build_modifier("emit.hit")},
        items={"ring": {"slots": [slot] * 2, "covariance": [[1, -1], [-1, 1]]}},
    )
    assert (report.verdict, report.passed, report.probability) == ("undecided", False, None)
    assert report.interval == pytest.approx((0, 0.05))
    assert "unknown, at most 0.05" in explain(report)


@pytest.mark.parametrize("precision", [{"rel_error": 0}, {"confidence": 95}, {"max_samples": 0}])
def test_an_invalid_precision_error_names_the_parameter(precision):
    with pytest.raises(ValueError, match=next(iter(precision))):
        verify_stochastic(build_loadout({}), **precision)


@pytest.mark.parametrize("beta", [[1e-3, 1e-3], [5000, 5000], [0.5, 0.5]])
def test_extreme_symmetric_betas_exceed_the_midpoint_with_probability_half(beta):
    report = verify_skills(
        {"a": build_skill("cast hit", hit=0.5)},
        modifiers={"echo": build_modifier("emit.hit")},
        items={"ring": build_item("echo", 0, 2, beta=beta)},
    )
    assert report.probability == pytest.approx(0.5, rel=0.1)
