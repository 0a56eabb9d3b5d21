"""A game must be a function of its seed and moves, in long plays and in another process."""

import pytest

from tests.games.projects import GameProject

GAME = """
import itertools
import numpy

IDS = itertools.count()
NAMES = {{f"imp{{number}}": number for number in range(30)}}

class Spirit:
    def __init__(self, power):
        self.power = power

def create(rng):
    {seeding}
    state = create_state(rng)
    state.spirits = {{Spirit(power) for power in range(12)}}
    return state

def advance(state, rng):
    advance_turn(state, rng)
    if state.turn >= {turn}:
        state.heat[1] = {expression}

universe = create_game(
    create_state=create,
    advance_turn=advance,
    invariants=[Invariant("time goes on", lambda a, b: b.turn >= a.turn)],
    objectives=[Objective("turns", lambda a, b: b.heat[1], max_score=0)] * {has_objective},
)
"""


def create_project(directory, expression, turn=1, seeding="", has_objective=False):
    return GameProject.create(directory, GAME.format(**locals()))


@pytest.mark.parametrize(
    ("expression", "turn", "gates", "advice"),
    [
        ("random.randrange(99)", 1, {"preflight"}, "random.seed(rng.getrandbits(64))"),
        ("int(numpy.random.randint(99))", 1, {"preflight"}, "numpy.random.seed("),
        ("random.randrange(99)", 58, {"replay_determinism"}, "unseeded global generator"),
        (
            "next(iter(state.spirits)).power",
            1,
            {"preflight", "replay_determinism"},
            "set of objects",
        ),
        ("NAMES[next(iter(set(NAMES)))]", 55, {"replay_determinism"}, "or of strings"),
        ("next(IDS)", 1, {"preflight"}, "module-level counter"),
    ],
)
def test_nondeterminism_names_its_first_move_and_path(tmp_path, expression, turn, gates, advice):
    project = create_project(tmp_path, expression, turn)
    project.run_fast("-k", "preflight or replay_determinism")
    (gate,) = project.get_gate_ids("failed")
    message = project.get_gate(gate)["message"]

    assert gate in gates
    assert "(a turn): heat[1]" in message
    assert advice in message
    assert [failure.kind for failure in project.get_failures()] == ["nondeterminism"]
    assert "AssertionError" in project.run_printed_test(gate).stdout


@pytest.mark.parametrize(
    ("expression", "seeding"),
    [
        ("random.randrange(99)", "random.seed(rng.getrandbits(64))"),
        ("int(numpy.random.randint(99))", "numpy.random.seed(rng.getrandbits(32))"),
        ("max(spirit.power for spirit in state.spirits)", ""),
    ],
)
def test_a_seeded_generator_and_a_set_whose_order_is_unused_pass(tmp_path, expression, seeding):
    """The objective is 0 only if each branch of a play has its own copy of the global stream."""
    project = create_project(tmp_path, expression, seeding=seeding, has_objective=True)
    project.edit(
        "game.py", "    advance_turn=advance,", "    advance_turn=advance,\n    is_terminal=None,"
    )
    project.run_magicka("corpus", "record")
    result = project.run_fast()
    assert result.returncode == 0, result.stdout


def test_a_change_drifts_until_it_is_migrated(tmp_path):
    project = create_project(tmp_path, "1")
    project.run_magicka("corpus", "record")
    project.write_game(GAME.format(expression=2, turn=1, seeding="", has_objective=False))
    project.run_fast("-m", "replay")
    case = project.get_gate("replay_drift")["message"].split()[-1]

    assert project.get_gate_ids("failed") == {"replay_drift"}
    assert "no longer does what the corpus recorded" in project.run_magicka("explain", case)
    project.run_magicka("corpus", "migrate", "--reason", "Hotter")
    assert project.run_fast("-m", "replay").returncode == 0


MODULE_COUNTER = """
import itertools

def create_with_counter(rng):
    global IDS
    IDS = itertools.count(3)
    return create_state(rng)

def cast_with_counter(state, spell, executor, rng):
    for token in spell:
        if token.rune == "summon" and len(state.creatures) < ARMY_SIZE:
            state.creatures.append(Creature(next(IDS){suffix}, 6))
        elif token.rune == "bolt":
            del state.creatures[token.operands[0] : token.operands[0] + 1]

def has_unique_ids(before, after):
    return len({{creature.id for creature in after.creatures}}) == len(after.creatures)

universe = create_game(
    create_state=create_with_counter,
    cast_spell=cast_with_counter,
    get_legal_tokens=lambda state: [Token("summon"), Token("bolt", (len(state.creatures) // 2,))],
    invariants=[Invariant("unique", has_unique_ids)],
    objectives=[Objective("army", lambda before, after: len(after.creatures))],
    **SAVES,
)
"""


def test_a_module_level_counter_that_create_state_resets_is_no_failure(tmp_path):
    project = GameProject.create(
        tmp_path, MODULE_COUNTER.format(suffix=""), "volumes.moves = 5_000"
    )
    result = project.run_fast("-m", "equivalence")
    assert result.returncode == 0, result.stdout

    project.write_game(MODULE_COUNTER.format(suffix=" % 7"))
    project.run_fast("-k", "invariant")
    assert project.run_printed_test("invariant::unique").returncode == 1
