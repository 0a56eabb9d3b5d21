"""The guided search on games, and the feedback that it takes from Python code."""

import enum
import importlib
import math
import sys
from dataclasses import dataclass, field
from functools import cache
from textwrap import dedent
from types import SimpleNamespace

import numba
import pytest

from magicka_runtime import Game, Invariant, Objective, Rune, Token
from magicka_runtime.games.universe import create_universe
from pytest_magicka.search.evidence import SearchCounts
from pytest_magicka.search.exploits import describe_loop
from pytest_magicka.search.guided.game_target import has_process_caches
from pytest_magicka.search.guided.instrumentation import Instrumentation
from pytest_magicka.search.guided.state_summary import StateSummarizer
from tests.search.searching import list_causes, prepare_universe, run_search


@dataclass
class Vault:
    dials: list[int] = field(default_factory=lambda: [0, 0, 0])
    coins: int = 20
    notes: list[int] = field(default_factory=list)


def turn_dials(vault, spell, executor, rng):
    for rune, operands in spell:
        if rune == "set":
            vault.dials[operands[0]] = operands[1]
        elif vault.dials[0] == 731 and vault.dials[1] == 88 and vault.dials[2] == 405:
            raise LookupError("the vault has no contents")


def create_vault_game(cast_spell=turn_dials, **arguments):
    defaults = {"runes": [Rune("set", dial=3, number=1_000), "open"], "program_length": (1, 3)}
    game = Game(create_state=lambda rng: Vault(), cast_spell=cast_spell, **defaults | arguments)
    return prepare_universe(game)


def test_comparison_distance_opens_a_lock_that_random_play_cannot():
    universe = create_vault_game()
    (failure,) = run_search(universe, 20_000, cause_count=1).failures
    assert "LookupError" in failure.cause
    assert not run_search(universe, 20_000, distance=False).failures


def test_one_seed_gives_one_result_whatever_ran_before():
    universe = create_vault_game()
    first = run_search(universe, 3_000, seed=5)
    run_search(universe, 1_000, seed=6)
    second = run_search(universe, 3_000, seed=5)
    assert list(map(vars, first.list_values())) == list(map(vars, second.list_values()))


def test_a_memoized_function_is_detected():
    compute_cost = cache(lambda rune: len(rune) if rune else 0)

    def detect_caches(cast_spell):
        game = Game(create_state=lambda rng: Vault(), cast_spell=cast_spell, runes=["open"])
        return has_process_caches(create_universe(game.drivers, None))

    assert detect_caches(lambda vault, spell, executor, rng: compute_cost(spell[0].rune))
    assert not detect_caches(turn_dials)


def trade_notes(vault, spell, executor, rng):
    """A note of five `double`s costs 10 coins, and is worth 16."""
    worth, cost = 0.5, 0
    for rune, _ in spell:
        if rune == "double":
            worth, cost = 2 * worth, cost + 2
        elif rune == "write" and cost <= vault.coins:
            vault.coins -= cost
            vault.notes.append(int(worth) if cost else 0)
        elif rune == "cash":
            vault.coins, vault.notes = vault.coins + sum(vault.notes), []
        if rune != "double":
            worth, cost = 0.5, 0


def count_wealth(vault):
    return vault.coins + sum(vault.notes)


NO_PROFIT = Invariant(
    "no profit", lambda before, after: count_wealth(after) <= count_wealth(before)
)
TRADING = {"runes": ["double", "write", "cash", *"abcdefghijklmnop"], "program_length": (1, 6)}


def test_an_invariant_is_climbed_and_its_exploit_is_shown_as_a_loop():
    universe = create_vault_game(trade_notes, invariants=[NO_PROFIT], **TRADING)
    (failure,) = run_search(universe, 100_000, cause_count=1).failures
    loop = describe_loop(universe, NO_PROFIT.gate, failure.get_play(), math.inf)
    assert "Loop:" in loop
    assert "Each pass gains 6" in loop


def test_the_best_play_of_a_passing_objective_is_kept():
    objective = Objective("worth", lambda before, after: sum(after.notes) - sum(before.notes))
    universe = create_vault_game(trade_notes, objectives=[objective], **TRADING)
    output = run_search(universe, 30_000)
    assert not output.failures
    best = output[SearchCounts].find_best(objective.gate)
    assert best.score >= 8
    assert "double" in str(best.case.moves[-1])


def test_only_legal_tokens_are_cast():
    def cast_spell(vault, spell, executor, rng):
        for token in spell:
            assert token in list_tokens(vault)
            vault.coins = (vault.coins + token.operands[1] + 1) % 7

    def list_tokens(vault):
        return [Token("set", (vault.coins % 3, number)) for number in range(vault.coins + 1)]

    output = run_search(create_vault_game(cast_spell, get_legal_tokens=list_tokens), 3_000)
    assert not output.failures
    assert output[SearchCounts].cast_count > 1_000


def test_a_declared_shortest_spell_is_respected():
    def cast_pair(vault, spell, executor, rng):
        _, _ = spell

    assert not run_search(create_vault_game(cast_pair, program_length=(2, 2)), 3_000).failures


def test_each_difference_of_a_port_is_attributed_to_its_rune():
    def create_cast(errors):
        def cast_spell(vault, spell, executor, rng):
            for rune, _ in spell:
                vault.coins += 1 + (rune in errors and vault.coins >= errors[rune])

        return cast_spell

    arguments = {"runes": list("abcd"), "program_length": (1, 5)}
    port = Game(
        create_state=lambda rng: Vault(), cast_spell=create_cast({"b": 0, "d": 300}), **arguments
    )
    universe = create_vault_game(create_cast({}), under_test=port, **arguments)
    causes = list_causes(run_search(universe, 30_000, cause_count=2))
    assert causes == ["b differs in coins", "d differs in coins"]


def test_nondeterminism_behind_a_rare_branch_is_found():
    calls = iter(range(10**9))

    def cast_spell(vault, spell, executor, rng):
        if spell[0].operands and spell[0].operands[1] == 616:
            vault.coins = next(calls)

    (failure,) = run_search(create_vault_game(cast_spell), 10_000).failures
    assert (failure.kind, failure.gate) == ("nondeterminism", "replay_determinism")


SOURCE = """
    calls = []

    def log_value(value):
        calls.append(value)
        return value

    def compare(a, b, items):
        class Inner:
            is_less = a < b

        chained = log_value(a) < log_value(b) <= log_value(3) != log_value(a)
        kept = [item for item in items if item > a]
        return chained, Inner.is_less, min(a, b), kept or None, (lambda: a // b)(), "%s" % a
"""


@pytest.mark.parametrize("arguments", [(1, 2, [3]), (2, 1, []), (1, 0, []), (1.5, 10**400, [])])
def test_instrumented_code_does_what_the_original_does(tmp_path, monkeypatch, arguments):
    (tmp_path / "compared.py").write_text(dedent(SOURCE))
    monkeypatch.syspath_prepend(tmp_path)
    module = importlib.import_module("compared")
    del sys.modules["compared"]

    def call_function():
        module.calls.clear()
        try:
            return module.compare(*arguments), list(module.calls)
        except ArithmeticError as error:
            return repr(error), error.__traceback__.tb_next.tb_lineno

    operands, code = [], module.compare.__code__

    def record_operand(site, value):
        operands.append(value)
        return value

    names = "record_left", "record_right", "record_size"
    probe = type("Probe", (), dict.fromkeys(names, staticmethod(record_operand)))()
    expected = call_function()
    with Instrumentation.create(call_function).install(probe):
        assert call_function() == expected
    assert operands[:2] == list(arguments[:2])
    assert module.compare.__code__ is code


def test_a_summary_changes_with_any_part_of_a_cyclic_state():
    mood = enum.Enum("Mood", "calm angry")
    state = SimpleNamespace(units=[], bag={"herb": 1}, tags=set())
    state.units += (SimpleNamespace(hp=hp, mood=mood.calm, world=state) for hp in (3, 9))
    summarizer = StateSummarizer((), ())
    summaries = [dict(summarizer.iterate_parts(state))]
    for change in (
        lambda: setattr(state.units[0], "hp", 2),
        lambda: setattr(state.units[1], "mood", mood.angry),
        lambda: state.bag.update(herb=4),
        lambda: state.tags.add("wet"),
        state.units.pop,
    ):
        change()
        summary = dict(summarizer.iterate_parts(state))
        assert summary not in summaries
        summaries.append(summary)


def test_a_summary_does_not_depend_on_the_addresses_of_keys():
    def create_state():
        return {"units": [SimpleNamespace(threat={}), SimpleNamespace(threat={object(): 4})]}

    states = create_state(), create_state()
    first, second = (dict(StateSummarizer((), ()).iterate_parts(state)) for state in states)
    assert first == second
    assert 4 in first["units"].values()


def test_a_function_that_numba_compiles_during_the_search_has_no_probes():
    @numba.njit
    def compute_reward(level):
        return 10 if level > 5 else 3

    def cast_spell(vault, spell, executor, rng):
        if vault.dials[0] == 731 and vault.dials[1] == 88:
            vault.coins = compute_reward(7)
        turn_dials(vault, [token for token in spell if token.operands], executor, rng)

    assert not run_search(create_vault_game(cast_spell), 10_000).failures
    assert compute_reward.signatures


def test_a_crash_that_does_not_recur_is_kept():
    calls = iter(range(10**9))

    def cast_spell(vault, spell, executor, rng):
        turn_dials(vault, spell, executor, rng)
        if vault.dials[0] == 731 and vault.dials[1] == 88 and next(calls) == 0:
            raise KeyError("intermittent")

    (failure,) = run_search(create_vault_game(cast_spell), 30_000, cause_count=1).failures
    assert "KeyError" in failure.cause
