"""Format a failing play as a pytest test that calls the game's callbacks."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from magicka_runtime import Move, Token
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.failures.model import SAVE_LOAD, Failure

_HELPERS = "call_in_new_process", "find_differences", "observe"


def format_reproduction(failure: Failure, game: GameDeclaration, universe_name: str) -> str:
    """`universe_name` is `module:name`. The test fails until the game is fixed."""
    body = "\n".join(_TestWriter(failure, game).write())
    module, _, attribute = universe_name.partition(":")
    helpers = ", ".join(name for name in _HELPERS if f"{name}(" in body)
    lines = ["import random", "", *["from magicka_runtime import Token"] * ("Token(" in body)]
    lines += [f"from magicka_runtime.testing import {helpers}"] * bool(helpers)
    lines.append(f"from {module} import {attribute}" + " as game" * (attribute != "game"))
    return "\n".join(["As a test to paste:", "", *lines, "", "", body, ""])


class _TestWriter:
    def __init__(self, failure: Failure, game: GameDeclaration) -> None:
        self._failure, self._game, self._play = failure, game, failure.get_play()
        self._name = f"play_{failure.case.id}"

    def write(self) -> Iterator[str]:
        failure, game = self._failure, self._game
        if failure.kind in ("crash", "hang"):
            return self._write_crash()
        for index, invariant in enumerate(game.invariants):
            if invariant.gate == failure.gate:
                return self._write_invariant(index)
        for index, objective in enumerate(game.objectives):
            if objective.gate == failure.gate:
                return self._write_objective(index)
        if failure.save_index is not None:
            return self._write_second_process_load(failure.save_index)
        return self._write_reloads() if failure.gate == SAVE_LOAD else self._write_comparison()

    @property
    def _subject(self) -> str:
        return "game.under_test" if self._failure.runtime == "under_test" else "game"

    def _write_start(self, game: str = "game") -> Iterator[str]:
        yield f"    rng = random.Random({self._play.seed})"
        yield f"    state = {game}.create_state(rng)"

    def _write_prefix(self) -> Iterator[str]:
        """Yield a function that plays all moves but the last, then the test's signature."""
        yield f"def {self._name}():"
        yield from self._write_start()
        yield from _write_moves(self._play.moves[:-1])
        yield from ("    return state, rng", "", "", f"def test_{self._name}():")

    def _write_crash(self) -> Iterator[str]:
        game = self._game.under_test if self._failure.runtime == "under_test" else self._game
        yield f"def test_{self._name}():"
        yield from self._write_start(self._subject)
        yield from _write_moves(self._play.moves, self._subject)
        if game and game.get_legal_tokens and game.is_terminal:
            yield f"    if not {self._subject}.is_terminal(state):"
            yield f"        list({self._subject}.get_legal_tokens(state))"
        elif game and game.get_legal_tokens:
            yield f"    list({self._subject}.get_legal_tokens(state))"
        elif game and game.is_terminal:
            yield f"    {self._subject}.is_terminal(state)"

    def _write_invariant(self, index: int) -> Iterator[str]:
        yield from self._write_prefix()
        yield f"    before, _ = {self._name}()"
        yield f"    state, rng = {self._name}()"
        yield from _write_moves(self._play.moves[-1:])
        yield f"    assert game.invariants[{index}].predicate(before, state)"

    def _write_objective(self, index: int) -> Iterator[str]:
        yield from self._write_prefix()
        yield f"    objective, (before, _) = game.objectives[{index}], {self._name}()"
        for score, moves in ("score", self._play.moves[-1:]), ("idle_score", ()):
            yield f"    state, rng = {self._name}()"
            yield from _write_moves(moves)
            if self._game.advance_turn:
                yield f"    for _ in range({FUTURE_TURNS}):"
                if self._game.is_terminal:
                    yield from ("        if game.is_terminal(state):", "            break")
                yield "        game.advance_turn(state, rng)"
            yield f"    {score} = objective.compute_score(before, state)"
        yield "    assert score - idle_score <= objective.max_score"

    def _write_observation(self, moves: Sequence[Move], game: str = "game") -> Iterator[str]:
        ends_with_cast = bool(moves) and moves[-1].executor is not None
        yield from _write_moves(moves[: len(moves) - ends_with_cast], game)
        if ends_with_cast:
            yield f"    fault = {_format_move(moves[-1], game)}"
        yield from (f"    return observe({game}, state{', fault' * ends_with_cast})", "", "")

    def _write_comparison(self) -> Iterator[str]:
        name, is_mismatch = self._name, self._failure.kind == "mismatch"
        subject = "game" if is_mismatch else self._subject
        yield f"def {name}({'game' * is_mismatch}):"
        yield from self._write_start(subject)
        yield from self._write_observation(self._play.moves, subject)
        yield f"def test_{name}():"
        if is_mismatch:
            yield f"    assert find_differences({name}(game), {name}(game.under_test)) == []"
            return
        yield f"    expected = {name}()"
        yield "    for hash_seed in range(1, 9):"
        yield f"        assert find_differences(expected, {name}()) == []"
        yield f"        elsewhere = call_in_new_process({name}, hash_seed=hash_seed)"
        yield "        assert find_differences(expected, elsewhere) == []"

    def _write_reloads(self) -> Iterator[str]:
        yield f"def {self._name}(interrupt):"
        yield from self._write_start()
        for move in self._play.moves[:-1]:
            yield from ("    state = interrupt(state)", *_write_moves([move]))
        yield "    state = interrupt(state)"
        yield from self._write_observation(self._play.moves[-1:])
        yield f"def test_{self._name}():"
        yield f"    expected = {self._name}(lambda state: state)"
        yield f"    reloaded = {self._name}(lambda state: game.load_state(game.save_state(state)))"
        yield "    assert find_differences(expected, reloaded) == []"

    def _write_second_process_load(self, save_index: int) -> Iterator[str]:
        name, moves = self._name, self._play.moves
        yield f"def begin_{name}(saves):"
        yield from self._write_start()
        yield from _write_moves(moves[:save_index])
        yield from ("    return game.save_state(state) if saves else state, rng", "", "")
        yield f"def finish_{name}(data, rng, loads):"
        yield "    state = game.load_state(data) if loads else data"
        yield from self._write_observation(moves[save_index:])
        yield f"def test_{name}():"
        yield f"    expected = finish_{name}(*begin_{name}(False), False)"
        yield f"    saved = call_in_new_process(begin_{name}, True, hash_seed=1)"
        yield f"    loaded = call_in_new_process(finish_{name}, *saved, True, hash_seed=2)"
        yield "    assert find_differences(expected, loaded) == []"


def _write_moves(moves: Sequence[Move], game: str = "game") -> Iterator[str]:
    for move, repeats in groupby(moves):
        if (count := len(list(repeats))) > 1:
            yield f"    for _ in range({count}):"
        yield "    " * (1 + (count > 1)) + _format_move(move, game)


def _format_move(move: Move, game: str) -> str:
    if move.executor is None:
        return f"{game}.advance_turn(state, rng)"
    spell = ", ".join(map(_format_token, move.spell))
    return f"{game}.cast_spell(state, [{spell}], {move.executor!r}, rng)"


def _format_token(token: Token) -> str:
    operands = f", {token.operands!r}" if token.operands else ""
    return f"Token({token.rune!r}{operands})"
