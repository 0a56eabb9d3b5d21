"""The laws hold, and each of them detects a different injected fault in the verifier."""

import json
from collections import Counter
from itertools import count

import pytest
from hypothesis import Phase, find, given
from hypothesis import strategies as st

from magicka_strategies.loadouts import loadouts
from pytest_magicka.layers import pipeline, run_pipeline, verification
from pytest_magicka.layers.analysis import gain_cost
from pytest_magicka.layers.composition import layer
from pytest_magicka.layers.laws import LAWS
from pytest_magicka.layers.tick_simulation import is_nonterminating
from tests.loadouts.helpers import configure_hypothesis, load_case


@pytest.mark.parametrize("gate", LAWS)
@configure_hypothesis(50)
@given(data=st.data())
def test_the_law_holds(gate, data):
    assert LAWS[gate].check(data.draw(LAWS[gate].examples)) is None


def wrap_function(patch, owner, name, replacement):
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments: replacement(original, *arguments))


def ignore_seed(patch):
    seeds = count()
    wrap_function(
        patch,
        pipeline,
        "build_stochastic_report",
        lambda original, analysis, _, precision: original(analysis, next(seeds), precision),
    )


def scale_rates_by_half(patch):
    def resolve_halved_rates(original, *arguments):
        return {node: rate / 2 for node, rate in original(*arguments).items()}

    wrap_function(patch, verification, "resolve_damage_rates", resolve_halved_rates)


def make_eta_depend_on_themes(patch):
    def build_faulty_report(original, *arguments):
        report = original(*arguments)
        return report.model_copy(update={"eta": -1.0}) if arguments[-1] else report

    wrap_function(patch, verification, "build_compositional_report", build_faulty_report)


def count_only_high_rolls(patch):
    def count_themes(_, items, catalog):
        return {"tempo": sum(value > 0.1 for i in items for value in i.modifier_values.values())}

    wrap_function(patch, layer, "theme_membership_counts", count_themes)


def scale_needs(factor):
    def build_scaled_needs(original, skills, slots):
        return original([s.model_copy(update={"need": s.need * factor}) for s in skills], slots)

    return lambda patch: wrap_function(patch, gain_cost, "build_needs", build_scaled_needs)


@pytest.mark.parametrize(
    ("gate", "inject_fault", "expected_text"),
    [
        ("loadout_fold", ignore_seed, "Resuming after 2"),
        ("loadout_unit_rates", scale_rates_by_half, "eta"),
        ("loadout_theme_catalog", make_eta_depend_on_themes, "eta"),
        ("loadout_rerolls", count_only_high_rolls, "changed the theme counts"),
        ("loadout_tick_simulation", scale_needs(1.01), "simulation never ends"),
        ("loadout_tick_simulation", scale_needs(0.5), "simulation ends"),
    ],
)
def test_the_law_finds_a_counterexample_that_replays_from_json(gate, inject_fault, expected_text):
    law = LAWS[gate]
    with pytest.MonkeyPatch.context() as patch:
        inject_fault(patch)
        counterexample = find(
            law.examples, law.check, settings=configure_hypothesis(500, phases=[Phase.generate])
        )
        stored = json.dumps(counterexample, allow_nan=False)
        assert expected_text in law.check(json.loads(stored))
    assert law.check(json.loads(stored)) is None


@pytest.mark.parametrize(
    ("file", "name", "expected"),
    [
        ("scepter_reversal", "rocks_1", False),
        ("scepter_reversal", "rocks_2", True),
        ("joint_supercritical", "one", False),
        ("joint_supercritical", "both", True),
        ("stacking_dense", "additive", False),
        ("stacking_dense", "multiplicative", True),
        ("damage_rates", "static", True),
        ("conditions", "capped", False),
    ],
)
def test_the_simulation_matches_the_worked_cases(file, name, expected):
    assert is_nonterminating(load_case(file, name).loadout, []) is expected


def test_the_strategies_reach_every_kind_of_result():
    seen = Counter()

    @configure_hypothesis(150)
    @given(loadouts())
    def record_result(loadout):
        report = run_pipeline(loadout, max_samples=4096, rel_error=0.5).report
        seen.update([report.verdict, report.status])
        for loop in report.loops:
            seen.update([loop.kind, loop.pace, *loop.pool_listeners])

    record_result()
    kinds = "safe malformed can_go_infinite estimated growing break_even instant charge_limited"
    assert set(seen) >= {*kinds.split(), "cooldown_limited", "mana"}
