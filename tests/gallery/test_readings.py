"""What designed games do, and the gates must not take for a collapse."""

from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import Domain, Float, Integer, PythonRules, Rune, Schema, Universe
from pytest_magicka.gates.in_process import create_sampling_context, evaluate_universe
from pytest_magicka.gates.registry import CUSTOM
from pytest_magicka.jobs.preflight import check_runtimes
from pytest_magicka.sampling.evidence import Easings, EvidenceSet
from pytest_magicka.sampling.program_models import BoostedTrees
from pytest_magicka.sampling.statistics import fit_regression, sum_squares
from pytest_magicka.sampling.volumes import Volumes
from tests.gallery.builders import HEALTHY, VOLUMES

SMALL = Volumes(60, 60, 60, 0, 0, 0, calibration_runs=600, rune_probes=128)
PROFILE = replace(CUSTOM, waivers={"generated_cases": "these worlds are small"})


def warm(world):
    world.heat = min(world.heat + world.fuel // 4, 999)


def chill(world):
    world.heat = max(world.heat - world.fuel // 4, 0)


def create_universe(*rules, turn=None, time=(), heat=None):
    schema = Schema(
        domains=[
            Domain("heat", heat or Integer("heat", 0, 999, generate=(400, 600))),
            Domain("fuel", Integer("fuel", 0, 99)),
        ],
        time=time,
        runes=[Rune(rule.__name__) for rule in rules],
        program_length=(2, 3),
    )
    return Universe(schema, reference=PythonRules(*rules, turn=turn, compiled=False))


def get_checks(universe, gate, limit, profile=PROFILE, volumes=SMALL):
    result = evaluate_universe(universe, [gate], volumes=volumes, profile=profile)[gate]
    return [check for check in result.checks if check.name == limit]


def test_opposite_runes_are_not_twins_and_a_scaled_copy_is():
    def scorch(world):
        world.heat = min(world.heat + world.fuel // 2, 999)

    checks = get_checks(create_universe(warm, chill, scorch), "distinct_runes", "likeness")
    assert [check.subject for check in checks if not check.passed] == [
        "likeness of warm and scorch"
    ]
    assert sorted(check.measured for check in checks)[:2] == [0, 0]


def test_a_modifier_is_judged_by_what_it_does_to_its_spell():
    result = evaluate_universe(HEALTHY["glyph stack"], ["distinct_runes"], volumes=VOLUMES)
    strengths = {
        c.subject.split()[2]: c for c in result["distinct_runes"].checks if c.name == "modifiers"
    }
    assert {"invert", "widen", "join"} <= strengths.keys()
    assert all(check.measured > 0.3 for check in strengths.values())


def count_down(world):
    world.fuse = max(world.fuse - 1, 0)


def burn_fuel(world):
    world.heat = min(world.heat + world.fuel, 999)


@pytest.mark.parametrize(
    ("turn", "time", "has_dependence"),
    [(count_down, [Integer("fuse", 1, 3, countdown=True)], False), (burn_fuel, [], True)],
)
def test_future_dependence_is_measured_and_not_read_from_a_countdown(turn, time, has_dependence):
    time = [replace(field, legal=(0, 3)) for field in time]
    universe = create_universe(warm, chill, turn=turn, time=time)
    (check,) = get_checks(universe, "generated_cases", "due", CUSTOM)
    assert check.passed == has_dependence


@pytest.mark.parametrize(("tolerance", "is_eased"), [(1e-9, False), (0.5, True)])
def test_a_tolerance_beyond_rounding_prevents_acceptance(tolerance, is_eased):
    output = EvidenceSet()
    check_runtimes(create_universe(warm, heat=Float("heat", 0, 999, tolerance=tolerance)), output)
    assert ["heat has the tolerance 0.5" in text for text in output[Easings].reasons] == [
        True
    ] * is_eased


def test_a_sample_that_is_too_small_decides_nothing():
    def evaluate(case_count):
        volumes = replace(SMALL, worlds=case_count, programs=case_count, executions=case_count)
        universe = create_universe(warm, chill)
        profile = replace(
            PROFILE, thresholds={"touched_domains.median": 2, "touched_domains.three": 0.02}
        )
        return evaluate_universe(universe, ["touched_domains"], volumes=volumes, profile=profile)[
            "touched_domains"
        ]

    small, large = evaluate(20), evaluate(400)
    assert (small.status, large.status) == ("not_run", "failed")
    assert "too small to decide" in small.message
    assert "0% (0% to 16.1%, n = 20)" in small.message


def test_boosted_trees_predict_a_rule_that_a_linear_model_cannot():
    def flicker(world):
        world.heat += 30 if 25 <= world.fuel < 75 else -30

    context = create_sampling_context(create_universe(flicker), 0, SMALL, PROFILE)
    errors, totals = BoostedTrees.collect(context).squares.sum(axis=1)
    features, outcomes = context.calibration.take_runs(384)
    features = np.column_stack([features, np.ones(len(features))])
    linear_errors = sum_squares(outcomes - features @ fit_regression(features, outcomes)).sum()
    assert linear_errors / sum_squares(outcomes - outcomes.mean(axis=0)).sum() > 0.9
    assert errors / totals < 0.25
