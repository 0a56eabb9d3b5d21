"""The gates of depth and balance on games: each planted defect is named, and nothing else is."""

import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from magicka_runtime import Game, Objective, Token
from magicka_runtime.games.universe import create_universe, survey_universe
from magicka_runtime.world.schema import NEXT_SPELL
from magicka_strategies.bulk import Generator
from pytest_magicka.gates.in_process import evaluate_universe
from pytest_magicka.gates.registry import CUSTOM
from pytest_magicka.sampling.volumes import Volumes
from tests.games import skirmish

EMBERFALL = Path(__file__).with_name("emberfall")
VOLUMES = Volumes(30, 30, 90, 0, 0, 0, calibration_runs=120, rune_probes=16, balance_states=16)


def survey(game):
    return create_universe(game.drivers, survey_universe(game.drivers, with_cells=True))


def evaluate(universe, gate, volumes=VOLUMES):
    return evaluate_universe(universe, [gate], volumes=volumes, profile=CUSTOM)[gate]


def import_file(monkeypatch, name):
    spec = importlib.util.spec_from_file_location(name, EMBERFALL / f"{name}.py")
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, name, module)
    spec.loader.exec_module(module)
    return module


@pytest.mark.parametrize(
    ("defect", "gate", "names"),
    [
        ("cosmetic", "rune_usefulness", "on decoy"),
        ("decorative", "cell_influence", "tiles.*.*.charge"),
        ("twin", "distinct_runes", "frost and rain"),
        ("dominant", "balance_dominance", "spark"),
    ],
)
def test_a_defect_in_emberfall_newly_fails_a_gate_that_names_it(monkeypatch, defect, gate, names):
    rules = import_file(monkeypatch, "emberfall")
    universe = survey(import_file(monkeypatch, "universe").universe)
    assert evaluate(universe, gate).status != "failed"

    monkeypatch.setattr(rules, "DEFECT", defect)
    universe.starts.get.cache_clear()
    result = evaluate(universe, gate)
    assert result.status == "failed"
    assert names in result.message.splitlines()[0]


def test_an_execution_is_several_spells_and_its_delta_leaves_out_the_turns():
    universe = survey(skirmish.create_game(domains={"heat": ["heat"]}, time=["turn"]))
    cases = Generator(universe).draw(("test",), np.arange(8), perturbations=0)
    batch, turn = cases.build_base_batch(), universe.schema.index["turn"]
    states = universe.reference.run(batch).states
    separators = ((batch.tokens[..., 0] == NEXT_SPELL) & batch.within_programs).sum(axis=1)
    assert separators.tolist() == [9] * 8
    assert (states[:, 0, turn] == batch.worlds[:, turn]).all()
    assert (states[:, 1, turn] == batch.worlds[:, turn] + 10).all()
    assert np.array_equal(
        universe.schema.encode(batch.program(0)), batch.tokens[0, : batch.lengths[0]]
    )


def create_game(cast_spell, **arguments):
    defaults = {
        "create_state": lambda rng: {"harm": 0, "fire": rng.randrange(9), "ice": 4, "oil": 0},
        "runes": ["burn", "freeze", "pour"],
        "program_length": (1, 3),
        "objectives": [Objective("harm", lambda before, after: after["harm"] - before["harm"])],
    }
    return survey(Game(cast_spell=cast_spell, **defaults | arguments))


def create_duel(cast_rune, compute_score=lambda before, after: after["harm"] - before["harm"]):
    def cast_spell(state, spell, executor, rng):
        for token in spell:
            cast_rune(state, token.rune, rng)

    def create_state(rng):
        return {"harm": 0, "fire": rng.randrange(9), "ice": rng.randrange(9), "oil": 0}

    objectives = [Objective("harm", compute_score)]
    return create_game(cast_spell, create_state=create_state, objectives=objectives)


def add_up(state, rune, rng):
    state["harm"] += {"burn": state["fire"], "freeze": state["ice"], "pour": 1}[rune]


def combine(state, rune, rng):
    if rune == "pour":
        state["oil"] = 1
    else:
        state["harm"] += state["fire" if rune == "burn" else "ice"] * (1 + 4 * state["oil"])
        state["oil"] = 0


@pytest.mark.parametrize("gate", ["rune_interaction", "balance_skill"])
def test_runes_that_only_add_up_fail_and_a_combination_passes(gate):
    volumes = replace(VOLUMES, rune_probes=128, balance_states=128)
    assert evaluate(create_duel(add_up), gate, volumes).status == "failed"
    assert evaluate(create_duel(combine), gate, volumes).status == "passed"


def test_random_rolls_are_not_taken_for_an_interaction():
    def roll(state, rune, rng):
        state["harm"] += rng.randrange(3)
        add_up(state, rune, rng)

    assert (
        evaluate(create_duel(roll), "rune_interaction", replace(VOLUMES, rune_probes=512)).status
        == "failed"
    )


@pytest.mark.parametrize(("sides", "status"), [(2, "passed"), (200, "failed")])
def test_dice_are_noise_only_if_they_outweigh_the_spell(sides, status):
    def roll(state, rune, rng):
        state["harm"] += rng.randint(-sides, sides)
        add_up(state, rune, rng)

    assert (
        evaluate(create_duel(roll), "not_noise", replace(VOLUMES, rune_probes=256)).status == status
    )


def test_the_report_has_an_interval_and_an_example_for_each_figure_of_balance():
    universe, volumes = create_duel(combine), replace(VOLUMES, balance_states=64)
    dominance = evaluate(universe, "balance_dominance", volumes).details["objectives"]["harm"]
    skill = evaluate(universe, "balance_skill", volumes).details["objectives"]["harm"]
    for figure in dominance["spell"], dominance["runes"]["pour"]["ban_loss"], *skill.values():
        low, high = figure["interval"]
        assert 0 < low < figure["share"] < high < 1
        assert "gains" in figure["example"]
    assert dominance["runes"]["pour"]["alone"]["share"] == 0


def test_too_few_states_decide_nothing_about_balance():
    result = evaluate(create_duel(add_up), "balance_skill", replace(VOLUMES, balance_states=4))
    assert result.status == "not_run"


def test_an_objective_that_no_spell_raises_fails():
    result = evaluate(create_duel(combine, lambda before, after: 0), "balance_skill")
    assert (result.status, result.message[:33]) == ("failed", "No spell that was tried raises ha")


def add_up_unless_cold(state, spell, executor, rng):
    for token in spell:
        if token.rune == "burn" and state["fire"] <= 3:
            return "cold"
        add_up(state, token.rune, rng)
    return None


def add_up_two_runes(state, spell, executor, rng):
    first, second = spell
    add_up(state, first.rune, rng)
    add_up(state, second.rune, rng)


def test_a_refused_rune_is_not_taken_for_an_interaction():
    universe = create_game(add_up_unless_cold)
    assert (
        evaluate(universe, "rune_interaction", replace(VOLUMES, rune_probes=128)).status == "failed"
    )


def test_a_game_that_cannot_cast_a_partial_spell_does_not_pass_for_that():
    universe = create_game(add_up_two_runes, program_length=(2, 2))
    assert evaluate(universe, "balance_skill").status == "failed"
    assert evaluate(universe, "rune_interaction").status == "not_run"


def test_a_score_with_listed_gains_is_not_taken_for_a_cost():
    def cast_spell(state, spell, executor, rng):
        for token in spell:
            state["harm"] += {"burn": 50, "freeze": 30, "pour": 10}[token.rune]
            state[{"burn": "fire", "freeze": "ice", "pour": "oil"}[token.rune]] += rng.choice(
                (-1, 1)
            )

    result = evaluate(create_game(cast_spell), "deciding_score")
    assert "harm" in result.checks[0].subject
    assert result.checks[0].measured > 0


def test_the_planner_finds_a_rune_that_another_makes_legal():
    def cast_spell(state, spell, executor, rng):
        for rune, _ in spell:
            state["harm"] += {"burn": 100, "freeze": 1, "pour": 0}[rune]
            state["oil"] = int(rune == "pour")

    universe = create_game(
        cast_spell,
        advance_turn=lambda state, rng: state.update(oil=0),
        get_legal_tokens=lambda state: map_tokens(["freeze", "pour", *["burn"] * state["oil"]]),
    )
    runes = evaluate(universe, "balance_dominance").details["objectives"]["harm"]["runes"]
    assert runes["burn"]["usage"] > 0.75


def map_tokens(names):
    return [Token(name) for name in names]


def test_a_model_with_too_few_probes_to_fit_decides_nothing():
    def cast_rune(state, rune, rng):
        state["harm"] += state["fire"] ** 3 % 7 + len(rune) * state["ice"] % 5

    checks = evaluate(create_duel(cast_rune), "smaller_models").checks
    assert [check.is_decided for check in checks if check.name == "table"] == [False]


@pytest.mark.parametrize("gate", ["balance_dominance", "balance_skill"])
def test_an_objective_that_no_spell_raises_fails_by_name(gate):
    result = evaluate(create_duel(combine, lambda before, after: 0), gate)
    assert result.status == "failed"
    assert "No spell that was tried raises harm" in result.message
