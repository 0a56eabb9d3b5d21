import numpy as np

from magicka_runtime import GeneratedCase, RuneProgram, Token, WorldSnapshot, resolve
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.vm import universe
from magicka_strategies.bulk import Generator


def cast_token(token, executor, **cells):
    world = WorldSnapshot.of(universe.schema, {}).updated(
        {name.replace("_", "[") + "]" * ("_" in name): value for name, value in cells.items()}
    )
    return resolve(universe.reference, GeneratedCase(world, RuneProgram((token,))), executor)


def test_the_rules_compile():
    assert universe.reference.prepare(universe.schema) == ()


def test_interpreted_and_compiled_rules_give_the_same_records():
    batch = Generator(universe).draw(("test",), np.arange(20)).build_batch()
    compiled = universe.reference.run(batch)
    interpreted = universe.reference.interpreted().run(batch)
    assert not find_unequal_runs(universe.schema, compiled, interpreted).any()


def test_kindle_matches_the_rulebook_example():
    # Potential min(40, 50) + 64 - 24 = 80; strength 32 + (60 + 68) / 2 = 96; 80 * 96 / 128 = 60.
    cells = {"motion_0": 40, "light_1": 50, "water_0": 24, "belief_0": 60, "focus": 68}
    result = cast_token(Token("kindle", (0, 1)), "scholar", matter_0=100, **cells)
    assert result.delta == {"heat[1]": (0, 60), "matter[0]": (100, 40)}
    assert result.faults == ()


def test_a_trickster_who_loses_the_wager_casts_backwards():
    result = cast_token(Token("kindle", (0, 1)), "trickster", tide_0=32, heat_1=100)
    assert result.delta == {"heat[1]": (100, 68), "matter[0]": (0, 32)}


def test_a_cell_stops_at_empty_and_the_step_logs_it():
    result = cast_token(Token("kindle", (0, 1)), "scholar", matter_0=5)
    assert result.delta["matter[0]"] == (5, 0)
    assert result.faults == ((0, "drained"),)


def test_a_bound_charge_fires_after_a_delay_equal_to_the_site_distance():
    result = cast_token(Token("bind", (0, 2)), "scholar", light_2=127, aether_0=65)
    assert [state["charge[2]"] for state in result.states] == [32, 32, 0, 0]
