"""Interpreted and compiled rules give the same records and the same errors."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from magicka_runtime import (
    MALFORMED,
    Batch,
    PythonRules,
    RuneProgram,
    SetupError,
    Token,
    Universe,
    WorldSnapshot,
)
from magicka_runtime.adapters.rules.spot_check import CHECK_INTERVAL
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_strategies.builders import build_tokens
from magicka_strategies.bulk import Generator
from magicka_strategies.choices import draw_choices
from tests.core import naive, rulebook
from tests.core.universes import generate_corpus, ring


def create_universe(rules, *extra_cells, turn=None):
    schema = rulebook.create_schema(rules, *extra_cells)
    return Universe(schema, reference=PythonRules(*rules, turn=turn))


@cache
def get_compiled_universe(kind):
    rules, cells = (
        (rulebook.INTEGER_RULES, ())
        if kind == "integer"
        else (rulebook.FLOAT_RULES, [rulebook.LEVEL])
    )
    universe = create_universe(rules, *cells, turn=rulebook.advance_turn)
    assert universe.reference.prepare(universe.schema) == ()
    return universe


def create_rune_batch(universe, rune):
    """Return a batch of 40 worlds, in which each executor casts only `rune`."""
    batch = Generator(universe).draw(("rules",), np.arange(40), perturbations=0).build_base_batch()
    choices = draw_choices(np.arange(40), "operands", batch.tokens[0].size).reshape(
        batch.tokens.shape
    )
    tokens = build_tokens(universe, choices, universe.schema.rune_names.index(rune))
    return replace(batch, tokens=tokens)


def create_single_cast(universe, *tokens):
    return Batch.of(WorldSnapshot.of(universe.schema, {}), RuneProgram(tokens), "first")


def assert_modes_agree(rules, batch):
    interpreted = rules.interpreted().run(batch)
    compiled = rules.run(batch)
    for run in np.flatnonzero(find_unequal_runs(batch.schema, interpreted, compiled)):
        pytest.fail(
            describe_difference(batch, interpreted, compiled, run, ("interpreted", "compiled"))
        )
    return interpreted


@pytest.mark.parametrize(
    ("kind", "rune"),
    [("integer", rule.__name__) for rule in rulebook.INTEGER_RULES if rule is not rulebook.mistakes]
    + [("float", rule.__name__) for rule in rulebook.FLOAT_RULES],
)
def test_both_modes_give_the_same_records(kind, rune):
    universe = get_compiled_universe(kind)
    assert assert_modes_agree(universe.reference, create_rune_batch(universe, rune)).used.any()


def test_both_modes_agree_on_the_bundled_universe():
    assert ring.reference.prepare(ring.schema) == ()
    assert assert_modes_agree(ring.reference, generate_corpus("ring")[1]).faults.any()


@pytest.mark.parametrize(
    ("kind", "error", "expected_text"),
    [
        (0, IndexError, "outside its row"),
        (1, IndexError, "outside its row"),
        (2, IndexError, "out of bounds"),
        (3, IndexError, "out of range"),
        (4, KeyError, None),
        (5, ZeroDivisionError, "by zero"),
        (6, ZeroDivisionError, "by zero"),
        (7, ValueError, "does not declare"),
        (8, ValueError, "does not declare"),
        (9, ValueError, "the rule's own"),
        (10, OverflowError, "far outside"),
        (11, OverflowError, "does a loop not end"),
        (12, OverflowError, "does a loop not end"),
    ],
)
def test_both_modes_raise_the_same_errors(kind, error, expected_text):
    universe = get_compiled_universe("integer")
    for rules in universe.reference, universe.reference.interpreted():
        with pytest.raises(error, match=expected_text):
            rules.run(create_single_cast(universe, Token("mistakes", (kind,))))


def test_malformed_tokens_fault_and_the_program_continues():
    universe = get_compiled_universe("integer")
    malformed = Token("?"), Token("enums", (3,)), Token("enums", (-1,)), Token("enums", (2**70,))
    batch = create_single_cast(universe, *malformed, Token("enums"), Token("faults", (0,)))
    records = assert_modes_agree(universe.reference, batch)
    assert records.faults.tolist() == [[MALFORMED] * 5 + [1]]
    assert records.step_ends.tolist() == [[0] * 5 + [1]]


def test_the_log_holds_every_access_in_order():
    universe = get_compiled_universe("integer")
    batch = create_single_cast(universe, Token("unused_reads", (2,)))
    [(accesses, _)] = naive.list_steps(universe.reference.run(batch), 0)
    named = [(write, batch.schema.cell_names[cell], value) for write, cell, value in accesses]
    assert named == [(False, "lit", 0), (False, "heat[2]", -99), (True, "total", 4)]


def test_batches_with_no_runs_no_steps_or_no_future():
    universe = get_compiled_universe("integer")
    batch = create_rune_batch(universe, "loops")
    assert len(assert_modes_agree(universe.reference, batch.take([]))) == 0
    assert not assert_modes_agree(universe.reference, batch.clear_programs()).used.any()
    assert assert_modes_agree(universe.reference, replace(batch, future=0)).states.shape[1] == 1


def count_encoded_bytes(value):
    return len(f"{value:03}".encode("utf-16"))


def wordy(world, site):
    world.total = count_encoded_bytes(world.heat[site])


def test_rules_that_do_not_compile_run_interpreted_and_name_the_line():
    universe = create_universe([wordy])
    [note] = universe.reference.prepare(universe.schema)
    line = count_encoded_bytes.__code__.co_firstlineno + 1
    assert f"{Path(__file__).resolve()}:{line}: `return len(" in note
    assert "100 times slower" in note
    assert (
        universe.reference.run(create_single_cast(universe, Token("wordy", (0,)))).values[0, 1] == 8
    )


def test_rules_without_a_source_file_still_name_the_line():
    names = {}
    exec(compile("def typed(world, site):\n    world.total = object()", "<typed>", "exec"), names)
    universe = create_universe([names["typed"]])
    [note] = universe.reference.prepare(universe.schema)
    assert "cannot compile <typed>:2. Rewrite that line" in note


def hashing(world, site):
    world.total = (world.heat[site] + 1000) * 6364136223846793005 % 1000


def test_a_rule_that_often_overflows_64_bits_is_interpreted_with_a_note():
    universe = create_universe([hashing])
    assert_modes_agree(universe.reference, create_rune_batch(universe, "hashing"))
    assert "Many runs are interpreted" in universe.reference.prepare(universe.schema)[0]


def test_the_spot_check_continues_after_the_first_runs(monkeypatch):
    universe = create_universe([gaining])
    batch = create_rune_batch(universe, "gaining")
    universe.reference.run(batch)
    monkeypatch.setitem(globals(), "GAIN", 2)
    with pytest.raises(SetupError, match=r"(?s)behave differently once compiled.*step 0, gaining"):
        universe.reference.run(batch.take(np.arange(CHECK_INTERVAL) % len(batch)))


GAIN = 1


def add_gain(value):
    return value + GAIN


def gaining(world, site):
    world.total = add_gain(site)


def test_new_rules_see_a_constant_that_changed_since_their_helper_was_compiled(monkeypatch):
    for gain in 1, 2:
        monkeypatch.setitem(globals(), "GAIN", gain)
        universe = create_universe([gaining])
        assert (
            universe.reference.run(create_single_cast(universe, Token("gaining", (0,)))).values[
                0, 0
            ]
            == gain
        )


def test_a_fraction_is_not_written_to_an_integer_cell():
    def halve(world, site):
        world.total = world.total / 2

    universe = create_universe([halve])
    assert "`world.total = world.total / 2`" in universe.reference.prepare(universe.schema)[0]
    with pytest.raises(TypeError, match="where a whole number is needed"):
        universe.reference.run(create_single_cast(universe, Token("halve", (0,))))
