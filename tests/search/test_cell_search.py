"""The guided search on universes of cells."""

import importlib
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from magicka_runtime import (
    TURN,
    BlackBox,
    Domain,
    Integer,
    Invariant,
    Move,
    Objective,
    Play,
    PythonRules,
    Rune,
    Schema,
    Token,
    Universe,
    WorldSnapshot,
)
from pytest_magicka.failures.reduction import shrink_failure
from pytest_magicka.gates.registry import BUILT_IN_GATES
from pytest_magicka.replay.fuzz_corpus import decode_play, encode_play
from pytest_magicka.sampling.steps import EXECUTOR, StepCodec, normalize_steps
from pytest_magicka.search.cell_plays import CellPlayChecker
from pytest_magicka.search.evidence import SearchCounts
from pytest_magicka.search.exploits import describe_loop
from tests.search.searching import list_causes, prepare_universe, run_search

# For each bug of Barrow, its cause and the tokens and turns of its shortest known play.
DEEP_BUGS = {
    "potion_table": ("drink differs in health", 1),
    "long_program": ("a turn differs in mana", 65),
    "late_moon": ("a turn differs in health", 280),
    "kill_byte": ("strike differs in foe_health", 810),
    "ward_stack": ("ward differs in its fault", 50),
    "two_timers": ("a turn differs in armour", 14),
    "tempering": ("a turn differs in edge", 16),
    "whirlwind": ("strike differs in combo", 6),
    "recipe": ("brew differs in supplies", 1),
    "compass_crash": ("under_test ZeroDivisionError", 1),
}


@pytest.fixture(scope="module")
def barrow():
    """All of DEEP_BUGS are in one runtime, so each must be found past the others."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).with_name("barrow"))
        patch.setenv("BUG", ",".join(DEEP_BUGS))
        universe = importlib.import_module("game").universe
        del sys.modules["game"], sys.modules["rules"]
    return prepare_universe(universe)


def test_one_search_finds_every_deep_bug_and_shrinks_it_near_its_witness(barrow):
    failures = run_search(barrow, 300_000).failures
    checker = CellPlayChecker(barrow, BUILT_IN_GATES)
    for bug, (cause, witness_size) in DEEP_BUGS.items():
        (failure,) = (failure for failure in failures if failure.cause.startswith(cause))
        shrunk = shrink_failure(
            barrow, failure, partial(checker.find_failures, cause=failure.cause)
        )
        assert shrunk.cause == failure.cause
        assert shrunk.case.size <= 1.5 * witness_size + 2, bug
        world = shrunk.get_play(barrow.schema).world
        cells = world.as_array()
        assert world.turn == 0
        assert ((cells >= barrow.schema.draw_low) & (cells <= barrow.schema.draw_high)).all()


def test_without_comparison_distance_the_exact_recipe_is_not_found(barrow):
    causes = list_causes(run_search(barrow, 30_000, distance=False))
    assert "drink differs in health" in causes
    assert "brew differs in supplies" not in causes


def test_equal_runtimes_give_no_failure(barrow):
    universe = Universe(barrow.schema, reference=barrow.reference, under_test=barrow.reference)
    output = run_search(universe, 10_000)
    assert not output.failures
    assert output[SearchCounts].move_count > 50_000


SCHEMA = Schema(
    domains=[Domain("well", Integer("depth", 0, 999, generate=(0, 3)), Integer("gold", 0, 999))],
    runes=[*map(Rune, ("dig", "fill", "rest"))],
    executors=["dwarf", "elf"],
    program_length=(1, 4),
)


def create_engine(on_dig=lambda well: None, on_turn=lambda well: None):
    def apply_token(well, token, executor):
        if token.rune == "dig":
            well["depth"] = min(well["depth"] + 1, 999)
            on_dig(well)
        elif token.rune == "fill":
            well["depth"] = 0

    return BlackBox(load=lambda world: world.as_dict(), apply=apply_token, read=dict, turn=on_turn)


def test_a_black_box_is_played_until_a_counter_overflows():
    def wrap_depth(well):
        well["depth"] %= 256

    universe = Universe(SCHEMA, reference=create_engine(), under_test=create_engine(wrap_depth))
    (failure,) = run_search(prepare_universe(universe), 50_000, cause_count=1).failures
    assert failure.cause == "dig differs in depth"
    assert failure.case.size >= 253


def test_the_search_goes_on_past_a_frequent_crash():
    def apply_token(well, token, executor):
        if token.rune == "rest":
            raise KeyError(token.rune)
        well["depth"] = well["depth"] + 1 if token.rune == "dig" else 0
        assert well["depth"] < 60

    engine = BlackBox(load=lambda world: world.as_dict(), apply=apply_token, read=dict)
    output = run_search(prepare_universe(Universe(SCHEMA, reference=engine)), 50_000, cause_count=2)
    assert [cause.split()[1] for cause in list_causes(output)] == ["AssertionError", "KeyError"]


def test_nondeterminism_that_only_a_deep_state_shows_is_found():
    calls = iter(range(10**9))

    def add_gold(well):
        well["gold"] = next(calls) % 999 if well["depth"] > 40 else well["gold"]

    universe = prepare_universe(Universe(SCHEMA, reference=create_engine(add_gold)))
    (failure,) = run_search(universe, 20_000, cause_count=1).failures
    assert (failure.kind, failure.gate) == ("nondeterminism", "replay_determinism")


def dig(world):
    world.depth = min(world.depth + 1, 999)


def fill(world):
    world.gold = min(world.gold + (7 if world.depth >= 30 else 0), 999)
    world.depth = 0


def rest(world):
    world.gold = max(world.gold - 1, 0)


def test_a_repeating_violation_is_shown_as_a_loop_with_its_gain():
    invariant = Invariant("no gold", lambda before, after: after.gold <= before.gold)
    rules = PythonRules(dig, fill, rest, compiled=False)
    universe = prepare_universe(Universe(SCHEMA, reference=rules, invariants=[invariant]))
    (failure,) = run_search(universe, 20_000, cause_count=1).failures
    checker = CellPlayChecker(universe, [invariant.gate])
    shrunk = shrink_failure(universe, failure, checker.find_failures)
    assert shrunk.case.size <= 31
    play = shrunk.get_play(SCHEMA)
    play = type(play)(play.seed, play.moves[:1] * 3 + play.moves, play.world)
    assert "Each pass gains 7" in describe_loop(universe, invariant.gate, play, np.inf)


def test_an_objective_is_climbed_beyond_what_a_generated_world_gives():
    objective = Objective("depth", lambda before, after: before.depth - after.depth)
    rules = PythonRules(dig, fill, rest, compiled=False)
    universe = prepare_universe(Universe(SCHEMA, reference=rules, objectives=[objective]))
    output = run_search(universe, 10_000)
    assert not output.failures
    assert output[SearchCounts].find_best(objective.gate).score > 30


@given(st.lists(st.tuples(st.integers(-1, 1), st.integers(0, 1), st.integers(0, 2)), min_size=1))
def test_the_vectorized_moves_are_those_that_are_decoded(rows):
    steps, codec = np.array(rows, np.int32), StepCodec(SCHEMA)
    steps[steps[:, EXECUTOR] < 0, 2] = 0
    moves = list(codec.iterate_moves(steps))
    firsts = normalize_steps(steps, SCHEMA.program_length[1])
    assert len(firsts) == len(moves)
    assert np.array_equal(steps, codec.encode_moves(moves))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_no_move_starts_from_a_world_that_valid_rejects(is_compiled):
    def dig_shallow(world):
        world.depth = depth = world.depth + 1
        assert depth <= 7  # a spell has at most two tokens

    schema = Schema(domains=SCHEMA.domains, runes=[Rune("dig")], program_length=(1, 2))
    universe = Universe(
        schema,
        reference=PythonRules(dig, compiled=is_compiled),
        under_test=PythonRules(dig=dig_shallow, compiled=False),
        valid=lambda world: world.depth < 6,
    )
    output = run_search(prepare_universe(universe), 3_000)
    assert not output.failures
    assert output[SearchCounts].move_count > 100


def test_a_saved_play_loses_what_is_no_longer_legal():
    rules = PythonRules(dig, fill, rest, compiled=False)
    world = WorldSnapshot(SCHEMA, (3, 0), 0, 7)
    line = encode_play(Play(7, (Move("elf", (Token("dig"), Token("fill"))), TURN), world))
    restricted = Universe(SCHEMA, reference=rules, legal_tokens=[Token("fill")])
    assert decode_play(line, restricted) == Play(7, (Move("elf", (Token("fill"),)),), world)
    assert not decode_play(line, Universe(SCHEMA, reference=rules, valid=lambda w: w.depth < 3))
