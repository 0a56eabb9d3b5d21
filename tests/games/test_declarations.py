"""A bad declaration gets one error that names the argument, the value and the fix."""

import re

import pytest

from magicka_runtime import Invariant, Objective, SetupError, Token
from magicka_runtime.games.players import RandomPlayer
from magicka_runtime.games.universe import create_universe
from pytest_magicka.failures.plays import PlayChecker
from pytest_magicka.gates.registry import SPECIFICATION, build_gates
from tests.games import skirmish
from tests.games.projects import GameProject
from tests.games.skirmish import create_game

SHARED_STATE = skirmish.Field([], [0, 0, 0])


def play_with_checks(game):
    universe = create_universe(game.drivers, game.universe.survey)
    checker = PlayChecker(universe, build_gates(universe, SPECIFICATION))
    for seed in range(4):
        checker.search(seed, RandomPlayer(universe.schema, seed), 20)


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (
            {"cast_spell": lambda state, spell: None},
            "Game(cast_spell=...): <lambda>(state, spell) has the wrong parameters. "
            "It is called with (state, spell, executor, rng)",
        ),
        (
            {"create_state": skirmish.Field},
            "Game(create_state=...): Field(creatures, heat, mana, turn)",
        ),
        ({"advance_turn": 3}, "Game(advance_turn=...): 3 is not callable"),
        ({"create_state": lambda rng: None}, "create_state=...) returned None"),
        ({"runes": "bolt"}, "Game(runes='bolt'): give a list"),
        ({"runes": ["bolt", "bolt"]}, "'bolt' is repeated"),
        ({"program_length": 3}, "program_length=3"),
        ({"save_state": str}, "has no load_state"),
        ({"under_test": skirmish}, "is not a Game"),
        ({"invariants": [len]}, "give a list of Invariant(name, function)"),
        ({"domains": {"life": "creatures"}}, "Game(domains['life']='creatures'): give a list"),
        (
            {"domains": {"life": ["creatures.*.hit"]}},
            "Game(domains['life']): the path 'creatures.*.hit' matches nothing",
        ),
        ({"domains": {"life": ["creatures.hp"]}}, "Did you mean 'creatures.*.hp'?"),
        ({"time": ["trun"]}, "Did you mean 'turn'?"),
        ({"observation": {"mana": "heat.*"}}, "more wildcards"),
        (
            {"get_snapshot": lambda state: state.nope},
            "Game(get_snapshot=...) raised AttributeError",
        ),
        (
            {"get_legal_tokens": lambda state: [Token("bolt", (4,))]},
            "declares Rune('bolt', target=4)",
        ),
        ({"get_legal_tokens": lambda state: ["sumon"]}, "Did you mean 'summon'?"),
        ({"get_legal_tokens": lambda state: [3]}, "gave 3. Return a list of Tokens"),
        (
            {"invariants": [Invariant("a", lambda a, b: a.nope)]},
            "Invariant('a', predicate=...) raised AttributeError",
        ),
        ({"invariants": [Invariant("a", lambda a, b: None)]}, "returned None"),
        ({"objectives": [Objective("a", lambda a, b: "much")]}, "returned 'much'"),
        (
            {
                "create_state": lambda rng: SHARED_STATE,
                "invariants": [Invariant("a", lambda a, b: 1)],
            },
            "returned the same object twice",
        ),
    ],
)
def test_an_invalid_declaration_raises_setup_error(arguments, expected_text):
    with pytest.raises(SetupError, match=re.escape(expected_text)):
        play_with_checks(create_game(**arguments))


def test_a_predicate_of_one_state_is_rejected():
    with pytest.raises(SetupError, match=r"Invariant\('alive', predicate=...\).*\(before, after\)"):
        Invariant("alive", lambda state: True)


@pytest.mark.parametrize(
    ("source", "expected_text"),
    [
        (
            """
            def create(rng):
                state = create_state(rng)
                state.log = open(os.devnull, "w")
                return state

            universe = create_game(create_state=create)
            """,
            "log holds a TextIOWrapper, whose contents cannot be read. Give Game a get_snapshot",
        ),
        (
            "universe = create_game(cast_spell=lambda *arguments: (yield cast_spell(*arguments)))",
            "returned a new generator and never changed the state",
        ),
        (
            "universe = create_game(cast_spell=lambda state, spell, who, rng: create_state(rng))",
            "returned a new Field and never changed the state",
        ),
        ("universe = create_game(execution=['manna'])", "Did you mean 'mana'?"),
        (
            "universe = create_game(invariants=[Invariant('odd', lambda a, b: 1 / (b.turn - 9))])",
            "Invariant('odd', predicate=...) raised ZeroDivisionError",
        ),
    ],
)
def test_pytest_shows_a_setup_error_once_as_a_usage_error(tmp_path, source, expected_text):
    result = GameProject.create(tmp_path, source).run_fast()
    assert (result.returncode, result.stdout.count(expected_text)) == (4, 1), result.stdout
    assert "Traceback" not in result.stdout
