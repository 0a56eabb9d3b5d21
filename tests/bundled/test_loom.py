"""Spells of the Loom, as its rulebook describes them."""

from magicka_runtime import GeneratedCase, RuneProgram, Token, WorldSnapshot, resolve
from magicka_runtime.vm.loom import universe
from magicka_runtime.vm.loom.schema import NORMAL_GAIN, Essence

HEAT, WATER, ROT = Essence.HEAT, Essence.WATER, Essence.ROT
NEUTRAL = {"gain": NORMAL_GAIN, "moon": 64}  # at which an adept's strength is 1


def cast_spell(cells, *tokens, executor="adept"):
    world = WorldSnapshot.of(universe.schema, {}).updated(NEUTRAL | cells)
    program = RuneProgram(tuple(Token(rune, tuple(map(int, rest))) for rune, *rest in tokens))
    return resolve(universe.reference, GeneratedCase(world, program), executor)


def get_changes(result):
    return {cell: after - before for cell, (before, after) in result.delta.items()}


def test_a_spell_moves_power_from_the_hottest_site_to_the_believed_prey():
    cells = {"heat[2]": 96, "belief[4]": 8, "life[4]": 90}
    tokens = ("seek", HEAT), ("draw", HEAT), ("hunt",), ("amplify",), ("pour", ROT)
    changes = get_changes(cast_spell(cells, *tokens))
    # The hand gets 60 from seek, 48 from draw and 5 from hunt. amplify leaves 84 of that.
    assert (changes["heat[2]"], changes["rot[4]"], changes["life[4]"]) == (-48, 84, -42)


def test_modifiers_change_nothing_on_the_land_until_a_primitive_spends_them():
    cells = {"heat[0]": 40, "heat[1]": 10}
    assert get_changes(cast_spell(cells, ("invert",), ("spread",))).keys() == {
        "inverted",
        "spreading",
    }
    changes = get_changes(cast_spell(cells, ("invert",), ("spread",), ("draw", HEAT)))
    assert (changes["heat[0]"], changes["heat[1]"]) == (20, 20)


def test_a_condition_doubles_the_next_primitive_or_makes_it_fizzle():
    cells = {"heat[0]": 40, "water[0]": 20}
    assert get_changes(cast_spell(cells, ("when", HEAT), ("react", HEAT)))["wind[0]"] == 40
    assert cast_spell(cells, ("when", WATER), ("react", HEAT)).faults == ((1, "fizzle"),)


def test_a_delayed_charge_bursts_in_its_turn():
    result = cast_spell({"hand": 60, "stone[0]": 100}, ("delay", 1))
    assert [state["stone[0]"] for state in result.states] == [100, 100, 70, 70]


def test_a_wanderer_moves_on_after_each_primitive():
    result = cast_spell({"hand": 64}, ("pour", HEAT), ("pour", HEAT), executor="wanderer")
    assert get_changes(result) == {"heat[0]": 16, "heat[1]": 8, "hand": -48, "target": 2}
