import math
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime import BlackBox, Boolean, Domain, Enum, Integer, Rune, Schema, SetupError
from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.trace.consistency import find_inconsistent_logs
from magicka_runtime.trace.steps import decode_steps
from magicka_runtime.trace.validity import find_defect
from tests.engines.abacus import FLOAT_SCHEMA, RULES, SCHEMA, create_single_run, generate_batch


class Abacus:
    def __init__(self, world):
        self.beads, self.mark = list(world.beads), world.mark
        self.seed, self.turn = world.seed, world.turn

    def apply(self, token, executor):
        taken = 2 if executor == "master" else 1
        match token:
            case "slide", (rod,) if self.beads[rod] < taken:
                return "bare"
            case "slide", (rod,):
                self.beads[rod] -= taken
            case "stamp", ():
                self.mark = (self.beads[0] + self.seed) % 100
        return None

    def tick(self):
        self.beads[1] = (self.beads[1] + self.turn) % 100
        self.turn += 1


BLACK_BOX = BlackBox(load=Abacus, apply=Abacus.apply, read=vars, turn=Abacus.tick)


def format_steps(box, batch):
    records = box.run(batch)
    assert find_defect(batch, records) is None
    return [step.format(batch.schema) for step in decode_steps(batch, records, 0)]


@pytest.mark.parametrize("schema", [SCHEMA, FLOAT_SCHEMA], ids=["int16", "float64"])
@pytest.mark.parametrize("read", [vars, lambda game: (*game.beads, game.mark)])
def test_a_black_box_logs_exactly_the_changes_that_the_same_rules_make(schema, read, monkeypatch):
    monkeypatch.setattr("magicka_runtime.adapters.black_box.HISTORY_CELLS", 2_000)
    batch = generate_batch(9, schema)
    derived = replace(BLACK_BOX, read=read).run(batch)
    logged = RULES.run(batch)

    assert find_defect(batch, derived) is None
    assert np.array_equal(derived.states, logged.states)
    assert np.array_equal(derived.faults, logged.faults)
    for run in range(len(batch)):
        assert [step.accesses for step in decode_steps(batch, derived, run)] == [
            tuple(access for access in step.accesses if access.is_change)
            for step in decode_steps(batch, logged, run)
        ]


def test_malformed_tokens_are_logged_and_never_reach_the_engine():
    batch = create_single_run(("slide", 3), ("slide", 0), ("frob",), ("slide", 2))
    assert format_steps(BLACK_BOX, batch) == [
        "fault malformed",
        "write beads[0]=4",
        "fault malformed",
        "fault bare",
    ]


def test_nothing_changes_once_the_game_is_over():
    box = replace(BLACK_BOX, over=lambda game: game.beads[0] <= 4)
    batch = create_single_run(("slide", 0), ("slide", 1), ("frob",))
    assert format_steps(box, batch) == ["write beads[0]=4", "fault game_over", "fault malformed"]
    assert box.run(batch).states[0].tolist() == [[4, 6, 0, 0]] * 4


def test_a_turn_can_end_the_game():
    box = replace(BLACK_BOX, over=lambda game: game.beads[1] > 6)
    assert box.run(create_single_run()).states[0, :, 1].tolist() == [6, 10, 10, 10]


def test_without_a_turn_future_states_are_unchanged():
    box = replace(BLACK_BOX, turn=None)
    assert not box.passes_turns
    assert box.run(create_single_run(("slide", 0))).states[0].tolist() == [[4, 6, 0, 0]] * 4


def test_an_unchanged_nan_is_not_logged_as_a_write():
    batch = create_single_run(
        ("slide", 0), schema=FLOAT_SCHEMA, cells={"beads[0]": 5, "mark": math.nan}
    )
    assert format_steps(BLACK_BOX, batch) == ["write beads[0]=4"]


def test_enums_are_read_by_label_or_by_position():
    fields = Enum("sky", ["clear", "rain"]), Enum("tiles", ["sand", "mud"], count=2), Boolean("wet")
    schema = Schema(domains=[Domain("land", *fields)], runes=[Rune("storm")])
    box = BlackBox(
        load=lambda world: world.as_dict(),
        apply=lambda game, *_: game.update(sky="rain", tiles=[0, "mud"], wet=True),
        read=lambda game: game,
    )
    assert format_steps(box, create_single_run(("storm",), schema=schema, cells={})) == [
        "write sky=rain, write tiles[1]=mud, write wet=True"
    ]


def test_a_wide_world_changed_in_place_needs_little_more_memory_than_its_records():
    schema = Schema(
        domains=[Domain("map", Integer("height", 0, 999, count=4_000))],
        runes=[Rune("dig", site=4_000)],
        program_length=(40, 40),
    )
    box = BlackBox(
        load=lambda world: world.as_array(),
        apply=lambda game, token, _: game.put(token.operands, 0),
        read=lambda game: game,
    )
    batch = generate_batch(10, schema)
    tracemalloc.start()
    records = box.run(batch)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert not find_inconsistent_logs(batch, records).any()
    assert records.step_ends[:, -1].min() > 30
    assert peak < 4 * records.states.nbytes  # every state of every step would be 45 times


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda game: None, r"read\(\) returned None.*all 4 cells"),
        (lambda game: [5], r"read\(\) returned \[5\].*all 4 cells"),
        (lambda game: [1, 2, 3, "four"], "all 4 cells as numbers"),
        (lambda game: {"beads": game.beads}, "returned nothing for 'mark'. Return a number"),
        (lambda game: {"beads": [5], "mark": 0}, r"\[5\] for 'beads'. Return 3 values"),
        (lambda game: {"beads": 5, "mark": 0}, "5 for 'beads'. Return 3 values"),
        (lambda game: [*game.beads, 9], "mark was loaded as 0 and read back as 9"),
    ],
)
def test_an_invalid_read_result_raises_setup_error(read, message):
    with pytest.raises(SetupError, match=message):
        replace(BLACK_BOX, read=read).run(create_single_run(("slide", 0)))


def test_an_empty_program_returns_what_was_read_back():
    box = replace(BLACK_BOX, read=lambda game: [*game.beads, 9])
    assert box.run(create_single_run()).after_cast.tolist() == [[5, 6, 0, 9]]


@pytest.mark.parametrize("value", [65_536 + 7, 7.5, math.nan])
def test_a_value_is_never_wrapped_or_rounded_into_range(value):
    box = replace(BLACK_BOX, apply=lambda game, *_: setattr(game, "mark", value))
    with pytest.raises(SetupError, match=f"mark was read as {value:g}; it holds integers in 0..99"):
        box.run(create_single_run(("stamp",)))


@pytest.mark.parametrize(("fault", "hint"), [("bear", "Did you mean 'bare'"), (True, "Use one of")])
def test_an_undeclared_fault_is_rejected(fault, hint):
    with pytest.raises(SetupError, match=rf"apply\(\) returned {fault!r} for stamp\(\).*{hint}"):
        replace(BLACK_BOX, apply=lambda *_: fault).run(create_single_run(("stamp",)))


def test_a_non_callable_argument_is_rejected():
    with pytest.raises(SetupError, match=r"BlackBox\(read=None\) cannot be called"):
        replace(BLACK_BOX, read=None)


def test_a_bound_method_adds_its_class_to_the_definition():
    game = Abacus(create_single_run().get_world(0))
    box = BlackBox(load=print, apply=game.apply, read=vars)
    assert Abacus.tick in collect_dependencies(box.definition).functions
