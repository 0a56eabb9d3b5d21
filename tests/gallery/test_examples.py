"""A failed gate has a small example, which uses the universe's declared names."""

import re
from dataclasses import replace

import numpy as np
import pytest

from pytest_magicka.gates.in_process import evaluate_universe
from tests.gallery import GALLERY, exchange
from tests.gallery.builders import RING, VOLUMES, create_example_context, replace_rules

FAKES = {fake.name: fake for fake in GALLERY}
# No cast demonstrates a count, and an inconsistent log is reported with its failing case.
WITHOUT_EXAMPLE = {"volume", "generated_cases", "domain_count", "trace_explains_effects"}


def format_example(name, key):
    return "\n  ".join(FAKES[name].build_example(key))


def parse_outcomes(text):
    return [line.rpartition(": ")[2] for line in text.splitlines()[1:]]


def parse_amounts(outcome):
    return sorted(abs(int(number)) for number in re.findall(r" ([+-]\d+)", outcome))


@pytest.mark.parametrize(
    ("name", "key"),
    [
        (fake.name, key)
        for fake in GALLERY
        for key in fake.caught_by
        if key.partition(".")[0] not in WITHOUT_EXAMPLE
    ],
)
def test_an_example_is_short_and_uses_the_declared_names(name, key):
    schema, text = FAKES[name].universe.schema, format_example(name, key)
    assert 2 <= len(text.splitlines()) <= 7
    assert any(word in text for word in (*schema.fields, *schema.rune_names))
    assert "nothing altered" not in text
    assert text == format_example(name, key)


def test_a_copied_rune_is_shown_with_the_operands_that_match_the_original():
    _, first, second = format_example(
        "copy_with_operands_exchanged", "distinct_runes.twins"
    ).splitlines()
    operands = [re.search(r"\((\d), (\d)\)", line).groups() for line in (first, second)]
    assert {first.split("(")[0].strip(), second.split("(")[0].strip()} == {"kindle", "haunt"}
    assert operands[0] == operands[1][::-1]
    assert first.partition(":")[2] == second.partition(":")[2]


def test_a_shared_formula_is_shown_as_different_runes_with_the_same_amounts():
    outcomes = parse_outcomes(format_example("one_formula_in_disguise", "rune_laws.formula"))
    assert len(set(outcomes)) == 3
    largest = [parse_amounts(outcome)[-1] for outcome in outcomes]
    assert max(largest) - min(largest) <= 1 < min(largest)


def test_a_padded_read_is_shown_changing_while_the_effect_stays():
    text = format_example("padded_reads", "trace_reads_matter")
    before, after = parse_outcomes(text)
    assert re.search(r"with omens\[\d\] \d+ \(was \d+\)", text)
    assert before == after != "nothing changes"


def test_a_hashed_cell_is_shown_moving_by_one_while_the_effect_jumps():
    text = format_example("one_hashed_cell", "rune_smoothness.nudge")
    new_value, old_value = map(int, re.search(r"motion\[\d\] (\d+) \(was (\d+)\)", text).groups())
    before, after = parse_outcomes(text)
    assert abs(new_value - old_value) == 1
    assert before != after


def test_a_jump_is_shown_even_if_it_lies_late_in_a_long_list_of_changes():
    def pass_turn(world):
        exchange.pass_turn(world)
        if world.stone[0] > 230:
            world.void[5] = 0

    universe = replace_rules(exchange.universe, pass_turn)
    context = create_example_context(universe)
    batch, stone = context.block.one_turn, universe.schema.index["stone[0]"]
    worlds = batch.worlds.copy()
    worlds[:, stone] = np.where(worlds[:, stone] == worlds[:, stone].max(), 0, worlds[:, stone])
    before, after = context.describe_jump(batch, replace(batch, worlds=worlds))
    assert "void[5]" in before
    assert before.rpartition(": ")[2] != after.rpartition(": ")[2]


def test_a_frozen_future_is_shown_as_the_same_marks_in_every_turn():
    marks = parse_outcomes(format_example("frozen_future", "future_spreads"))
    assert marks == [marks[0]] * 4
    assert parse_amounts(marks[0])


def test_decorative_state_is_shown_with_every_field_that_it_changes():
    text = format_example("decorations_that_feed_each_other", "cell_influence.reach")
    assert set(re.findall(r"(\w+)\[", text)) == {"banners", "songs"}


def test_a_gate_that_passed_or_that_only_counts_has_no_example():
    passed = evaluate_universe(RING, ["two_way"], volumes=VOLUMES)["two_way"]
    assert passed.example is None
    assert format_example("character_sheet", "domain_count") == ""
