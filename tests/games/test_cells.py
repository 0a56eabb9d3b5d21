"""A game's state as cells: its layout, its runs, its perturbations and its strategies."""

from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pydantic
import pytest
from hypothesis import given, settings

from magicka_runtime import (
    Batch,
    Game,
    GeneratedCase,
    Invariant,
    Move,
    Play,
    Rune,
    RuneProgram,
    Token,
    resolve,
)
from magicka_runtime.trace.consistency import find_inconsistent_logs
from magicka_runtime.trace.validity import find_defect
from magicka_strategies import cases, plays
from magicka_strategies.bulk import Generator
from pytest_magicka.replay.values import Codec
from tests.games import skirmish

DOMAINS = {
    "life": ["creatures.*.hp"],
    "mood": ["creatures.*.stance", "creatures.*.marks"],
    "heat": ["heat"],
}


@cache
def get_game():
    return skirmish.create_game(domains=DOMAINS, execution=["mana"], time=["turn"])


def draw_cases(game, count=24):
    return Generator(game.universe).draw(("test",), np.arange(count))


def find_first_world(game, condition=lambda world: True):
    generated = draw_cases(game, 64)
    return next(case.world for case in generated.take(slice(64)) if condition(case.world))


def cast_tokens(game, world, *tokens, executor="novice"):
    return resolve(game.reference, GeneratedCase(world, RuneProgram(tokens)), executor)


def test_worlds_are_the_states_that_their_plays_reach():
    game = get_game()
    for case in draw_cases(game).take(slice(24)):
        state = game.replay(game.get_play(case.world))
        assert not game.is_terminal(state)
        assert case.world["heat.*"] == tuple(state.heat)
        hit_points = [creature.hp for creature in state.creatures]
        assert case.world["creatures.*.hp"] == (*hit_points, *[0] * (4 - len(hit_points)))


def test_an_entity_keeps_its_cells_when_an_earlier_one_dies():
    game = get_game()
    world = find_first_world(game, lambda w: w["creatures[2] (present)"] and w.mana > 0)
    result = cast_tokens(game, world.updated({"creatures[0].hp": 1}), Token("bolt", (0,)))

    assert result.delta["creatures[0] (present)"] == (True, False)
    assert not [name for name in result.delta if name.startswith(("creatures[1]", "creatures[2]"))]


def test_each_token_has_its_own_reads_and_writes():
    game = get_game()
    world = find_first_world(game, lambda w: w["creatures[1].hp"] > 8 and w.mana > 1)
    world = world.updated({"heat[0]": 0, "heat[2]": 0})
    warm, bolt = cast_tokens(game, world, Token("warm", (2,)), Token("bolt", (1,))).trace.steps

    assert {access.cell for access in warm.reads} == {"mana", "heat[2]"}
    assert {access.cell for access in warm.writes} == {"mana", "heat[2]"}
    assert {"heat[0]", "creatures[1].hp"} <= {access.cell for access in bolt.reads}
    assert "heat[2]" not in {access.cell for access in bolt.accesses}


@pytest.mark.parametrize("by_token", [False, True])
def test_records_are_valid_and_their_logs_explain_their_states(by_token):
    batch = replace(draw_cases(get_game()).build_batch(), by_token=by_token)
    records = get_game().reference.run(batch)
    assert find_defect(batch, records) is None
    spells = batch.select_first_spells()  # a turn between spells is not logged
    assert not find_inconsistent_logs(spells, get_game().reference.run(spells)).any()


def test_perturbations_stay_in_one_domain_and_take_values_that_play_reached():
    game = get_game()
    generated, samples = draw_cases(game), game.universe.starts.samples
    changed = generated.worlds[:, 1:] != generated.worlds[:, :1]
    for case, slot in np.argwhere(generated.axes >= 0):
        cells = np.flatnonzero(changed[case, slot])
        assert len(set(game.schema.domain_of[cells])) == 1
        assert (samples[:, cells] == generated.worlds[case, 1 + slot, cells]).any(axis=0).all()
    assert (generated.axes >= 0).mean() > 0.8


def test_a_run_and_its_perturbed_runs_share_a_random_stream():
    game = get_game()
    world = find_first_world(game, lambda w: min(w["heat.*"]) > 3 and w["creatures[0].hp"] > 1)
    results = [cast_tokens(game, w) for w in (world, world.updated({"creatures[0].hp": 1}))]
    first, second = ([state["heat.*"] for state in result.states] for result in results)
    assert first == second
    assert len(set(first)) > 1


def test_a_failure_only_in_a_perturbed_state_is_recorded_and_does_not_raise():
    def cast(state, spell, executor, rng):
        state["left"] += 1
        state["right"] += 1
        assert state["left"] >= state["right"]

    game = Game(
        create_state=lambda rng: {"left": 0, "right": 0},
        cast_spell=cast,
        runes=["step"],
        invariants=[Invariant("level", lambda before, after: after["left"] == after["right"])],
    )
    game.reference.run(draw_cases(game).build_batch())
    findings = game.universe.runtime.perturbed_findings
    assert {gate for gate, _ in findings} == {"no_crashes", "invariant::level"}


class Purse(pydantic.BaseModel):
    gold: int = 0
    debt: int = 0


@dataclass(slots=True)
class SlottedPurse:
    gold: int = 0
    debt: int = 0


@dataclass(frozen=True)
class Holder:
    purse: object


STYLES = {
    "pydantic": (Purse, "gold", "debt", True),
    "slots": (SlottedPurse, "gold", "debt", True),
    "dict": (lambda: {"gold": 0, "debt": 0}, "gold", "debt", True),
    "defaultdict": (lambda: defaultdict(int, gold=0, debt=0), "gold", "debt", True),
    "OrderedDict": (lambda: OrderedDict(gold=0, debt=0), "gold", "debt", True),
    "Counter": (lambda: Counter(gold=0, debt=0), "gold", "debt", True),
    "deque": (lambda: deque([0, 0], maxlen=2), 0, 1, True),
    "list": (lambda: [0, 0], 0, 1, True),
    "array": (lambda: np.zeros(2, np.int32), 0, 1, False),
}


@pytest.mark.parametrize("style", STYLES)
def test_every_style_of_state_is_perturbed_and_reads_are_observed_where_possible(style):
    create, gold, debt, is_observable = STYLES[style]
    has_attributes = style in ("pydantic", "slots")
    get = getattr if has_attributes else lambda purse, key: purse[key]
    put = setattr if has_attributes else lambda purse, key, value: purse.__setitem__(key, value)

    def cast(state, spell, executor, rng):
        put(state.purse, gold, get(state.purse, debt) + 1)
        put(state.purse, debt, rng.randrange(9))

    game = Game(create_state=lambda rng: Holder(create()), cast_spell=cast, runes=["borrow"])
    gold_cell, debt_cell = sorted(game.schema.cell_names, key=lambda name: "debt" in name)
    world = find_first_world(game).updated({debt_cell: 7})
    result = cast_tokens(game, world, Token("borrow"), executor="caster")

    assert result.states[0][gold_cell] == 8
    assert [read.cell for read in result.trace.steps[0].reads] == [debt_cell] * is_observable
    assert is_observable or "ndarray cannot be observed" in game.universe.missing_features["reads"]


def test_a_path_that_holds_a_label_or_a_list_is_perturbed_without_an_error():
    def cast(state, spell, executor, rng):
        state["last"] = rng.choice(["pass", "draw", [rng.randrange(9), rng.randrange(9)]])
        state["gold"] = rng.randrange(9)

    game = Game(create_state=lambda rng: {"last": "pass", "gold": 0}, cast_spell=cast, runes=["a"])
    game.reference.run(draw_cases(game).build_batch())
    assert not game.universe.runtime.perturbed_findings


def test_a_default_domain_is_one_that_the_snapshot_keeps():
    game = Game(
        create_state=lambda rng: {"uuid": rng.random(), "table": {"gold": 0}},
        cast_spell=lambda state, spell, executor, rng: state["table"].update(gold=rng.randrange(9)),
        runes=["roll"],
        get_snapshot=lambda state: state["table"],
    )
    assert list(game.schema.domain_names) == ["table"]


def test_reads_are_observed_on_entities_that_are_dicts_with_no_id():
    def cast(state, spell, executor, rng):
        state["monsters"].append({"hp": rng.randrange(2, 9)})
        state["monsters"][0]["hp"] -= 2
        state["monsters"] = [monster for monster in state["monsters"] if monster["hp"] > 0][:4]

    game = Game(create_state=lambda rng: {"monsters": []}, cast_spell=cast, runes=["bolt"])
    assert "reads" not in game.universe.missing_features


def test_many_beliefs_can_observe_one_cell():
    def cast(state, spell, executor, rng):
        state["guards"][rng.randrange(2)]["seen"], state["x"] = state["x"], rng.randrange(9)

    game = Game(
        create_state=lambda rng: {"x": 0, "guards": [{"seen": 0}, {"seen": 0}]},
        cast_spell=cast,
        runes=["look"],
        observation={"guards.*.seen": "x"},
    )
    names = np.array(game.schema.cell_names)
    assert list(names[game.schema.group_cells["observation"]]) == [
        "guards[0].seen",
        "guards[1].seen",
    ]
    assert list(names[game.schema.observed]) == ["x", "x"]


def create_card_game(*, draws_after_each_spell):
    def cast(hand, spell, executor, rng):
        for token in spell:
            hand["cards"].remove(token.operands[0])  # raises for an illegal token
        if draws_after_each_spell:
            hand["cards"].append(rng.randrange(6))

    return Game(
        create_state=lambda rng: {"cards": rng.sample(range(6), 4)},
        cast_spell=cast,
        advance_turn=lambda hand, rng: (
            hand["cards"].append(rng.randrange(6)) if len(hand["cards"]) < 4 else None
        ),
        runes=[Rune("play", card=6)],
        program_length=(2, 3),
        get_legal_tokens=lambda hand: [Token("play", (card,)) for card in hand["cards"]],
    )


CARD_GAME = create_card_game(draws_after_each_spell=False)


@settings(deadline=None, max_examples=30)
@given(plays(CARD_GAME), cases(CARD_GAME))
def test_strategies_draw_only_legal_tokens_and_their_values_can_be_stored(play, case):
    CARD_GAME.replay(play)
    assert not resolve(CARD_GAME.reference, case).faults
    codec = Codec(lambda: CARD_GAME.schema)
    assert codec.decode(codec.encode([play, case])) == [play, case]


def test_an_illegal_token_is_logged_and_never_cast():
    world = find_first_world(CARD_GAME)
    hand = CARD_GAME.replay(CARD_GAME.get_play(world))["cards"]
    missing = min(set(range(6)) - set(hand))
    batch = Batch.of(world, RuneProgram((Token("play", (missing,)),)), "caster")
    code = CARD_GAME.reference.run(batch).faults[0, 0]
    assert CARD_GAME.schema.get_fault_name(code) == "(illegal token)"


def test_only_a_game_that_casts_token_by_token_is_token_wise():
    assert CARD_GAME.driver.traits.is_token_wise
    assert not create_card_game(draws_after_each_spell=True).driver.traits.is_token_wise


def test_replay_raises_the_games_own_exception():
    with pytest.raises(ValueError, match="not in list"):
        CARD_GAME.replay(Play(0, (Move("caster", (Token("play", (0,)),) * 2),)))
