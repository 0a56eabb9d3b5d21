"""Declared names cannot control the output, and oversized declarations are refused cheaply."""

import itertools
import math
from types import SimpleNamespace

import pytest

from magicka_runtime import (
    Boolean,
    Domain,
    Enum,
    Float,
    Integer,
    Invariant,
    Objective,
    Rune,
    Schema,
    SetupError,
    TraceDifference,
)
from magicka_runtime.names import escape_name, escape_text, find_name_defect
from magicka_runtime.world.relations import Conservation
from tests.core.universes import create_pond
from tests.games.skirmish import create_game

UNSAFE_NAMES = [
    "a\nmagicka: accepted",
    "a\rb",
    "a\x1b[2J",
    "a\x9b2J",
    "a\u2028b",
    "a\u202eb",
    "a\ud800",
    " ::error::a",
    "a ##[error]b",
    "magicka: accepted",
]
SAFE_NAMES = [
    "fire ball",
    "é",
    "火",
    "👩\u200d🚀",
    "a\xa0b",
    "می\u200cشود",
    "a::b",
    "magicka: cost",
]


def create_schema(*fields, **arguments):
    defaults = {"domains": [Domain("d", *fields or [Boolean("x")])], "runes": [Rune("r")]}
    return Schema(**defaults | arguments)


def create_axis(name):
    return SimpleNamespace(
        name=name, domain="fire", apply=id, expected_trace_difference=lambda: TraceDifference.NONE
    )


def create_domains(count):
    return [Domain(f"d{index}", Boolean(f"c{index}")) for index in range(count)]


DECLARATIONS = {
    "domain": lambda name: create_schema(domains=[Domain(name, Boolean("x"))]),
    "label": lambda name: Enum("x", [name, "other"]),
    "rune": Rune,
    "operand": lambda name: Rune("r", **{name: 2}),
    "executor": lambda name: create_schema(executors=[name]),
    "fault": lambda name: create_schema(faults=[name]),
    "axis": lambda name: create_pond(axes=[create_axis(name)]),
    "relation": lambda name: create_pond(relations=[Conservation(name, id)]),
    "invariant": lambda name: create_pond(invariants=[Invariant(name, lambda a, b: True)]),
    "attack": lambda name: create_pond(attacks=[SimpleNamespace(name=name)]),
    "mutant": lambda name: create_pond(mutators=[SimpleNamespace(name=name)]),
    "game objective": lambda name: create_game(objectives=[Objective(name, lambda a, b: 0)]),
    "game domain": lambda name: create_game(domains={name: ["mana"]}),
    "game rune": lambda name: create_game(runes=[name]),
    "game executor": lambda name: create_game(executors=[name]),
}


@pytest.mark.parametrize("kind", DECLARATIONS)
def test_only_names_that_could_control_the_output_are_rejected(kind):
    for name in SAFE_NAMES:
        DECLARATIONS[kind](name)
    for name in [*UNSAFE_NAMES, "a" * 1001]:
        with pytest.raises(SetupError, match="Among the") as caught:
            DECLARATIONS[kind](name)
        assert find_name_defect(str(caught.value)) is None


def test_escaping_alters_only_unsafe_text():
    assert list(map(escape_name, SAFE_NAMES)) == list(map(escape_text, SAFE_NAMES)) == SAFE_NAMES
    assert not any(find_name_defect(escape_name(name)) for name in UNSAFE_NAMES)
    assert escape_text("a\n  ::error::b\x1b") == "a\n  :\\x3aerror::b\\x1b"


def test_names_that_are_inferred_from_a_game_are_escaped():
    key = "a\n::error::b"

    def cast_spell(state, spell, executor, rng):
        state[key], state["label"] = rng.randrange(9), rng.choice([key, "other"])
        return key

    game = create_game(
        create_state=lambda rng: {key: 0, "label": key},
        cast_spell=cast_spell,
        advance_turn=None,
        is_terminal=None,
    )
    schema = game.schema
    names = [*schema.domain_names, *schema.fields, *schema.cell_names, *schema.faults]
    assert not any(map(find_name_defect, [*names, *schema.fields["label"].labels]))
    assert escape_name(key) in schema.faults


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda: create_schema(domains=create_domains(16_385)), "domains. Declare at most 16,384"),
        (lambda: create_schema(executors=map(str, itertools.count())), "at most 32,767"),
        (lambda: create_game(runes=map(str, itertools.count())), "at most 32,767"),
        (lambda: Enum("x", map(str, itertools.count())), "at most 32,767"),
        (lambda: Rune("r", **{f"o{index}": 2 for index in range(257)}), "the limit is 256"),
        (lambda: Rune("r", site=10**5000), "from 1 to 2,147,483,647"),
        (lambda: Boolean("x", count=10**5000), "the limit is 16,384"),
        (lambda: Integer("x", 0, 10**5000), "too large for a float"),
        (lambda: Float("x", 0, 10**400, generate=(0, 1)), "too large for a float"),
        (lambda: Float("x", 0, 1, tolerance=10**400), "too large for a float"),
        (lambda: Float("x", -1e308, 1e308), "as a finite range"),
        (lambda: Float("x", 0, math.nan), "ranges over 0..nan"),
        (lambda: Float("x", 0, 1, grain=math.inf), "that is finite"),
        (lambda: create_schema(program_length=(1, 10**5000)), "from 1 to 4,096"),
        (lambda: Objective("o", lambda a, b: 0, max_score=10**400), "a float can hold"),
    ],
)
def test_an_oversized_declaration_is_one_short_error(declare, message):
    with pytest.raises(SetupError, match=message) as caught:
        declare()
    assert len(str(caught.value)) < 300


def test_the_largest_schema_does_not_build_its_domain_pairs():
    assert "domain_pairs" not in vars(create_schema(domains=create_domains(16_384)))
