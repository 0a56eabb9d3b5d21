"""Make a trial's moves in a game, adapted to what is possible at each point."""

import random
from collections.abc import Iterator

from magicka_runtime import TURN, Move, Schema, Token
from magicka_runtime.arrays import Array
from magicka_runtime.games.players import SpellBuilder, require_declared_token
from magicka_runtime.games.playthrough import Playthrough
from pytest_magicka.sampling.steps import EXECUTOR, RUNE, TURN_EXECUTOR
from pytest_magicka.search.guided.game_log import GameLog

# After so many faults in a row, most trials end the turn, as a player without mana would.
_MAX_FAULT_COUNTS = 3, 3, 3, 6, 6, 6, 6, 1 << 30


class TrialPlayer:
    """`moves` are the decoded `steps`."""

    def __init__(
        self,
        schema: Schema,
        steps: Array,
        moves: Iterator[Move],
        generator: random.Random,
        log: GameLog,
    ) -> None:
        self._schema, self._steps, self._moves = schema, steps, moves
        self._random, self._log = generator, log
        self._spell_builder = SpellBuilder()
        self._rune_names: set[str] = set()
        self._next_move = next(moves, None)
        self._fault_count, self._max_fault_count = 0, generator.choice(_MAX_FAULT_COUNTS)

    def choose_move(self, playthrough: Playthrough) -> Move | None:
        move, self._next_move = self._next_move, next(self._moves, None)
        if move and self._fault_count >= self._max_fault_count and playthrough.game.advance_turn:
            move = TURN
        elif move and move.executor is not None and playthrough.game.get_legal_tokens:
            move = self._make_legal(playthrough, move.executor, move.spell)
        if move:
            self._log.begin_move(move)
        return move

    def observe_move(self, playthrough: Playthrough, fault: str | None) -> None:
        self._fault_count = 0 if fault is None else self._fault_count + 1
        is_last = self._next_move is None or playthrough.is_terminal()
        self._log.end_move(playthrough, is_last=is_last)

    def _make_legal(
        self, playthrough: Playthrough, executor: str, spell: tuple[Token, ...]
    ) -> Move | None:
        def choose_token(index: int, legal_tokens: list[Token]) -> Token:
            token = spell[index]
            return token if token in legal_tokens else self._replace_token(token, legal_tokens)

        legal = self._spell_builder.build_spell(playthrough, executor, len(spell), choose_token)
        if legal:
            return Move(executor, legal)
        return TURN if playthrough.game.advance_turn else None

    def _replace_token(self, token: Token, legal_tokens: list[Token]) -> Token:
        """Prefer the same rune, and then the trial's other runes, which keeps a swarm's subset."""
        if not self._rune_names:
            runes = self._steps[self._steps[:, EXECUTOR] != TURN_EXECUTOR, RUNE]
            self._rune_names = {self._schema.rune_names[rune] for rune in set(runes.tolist())}
        options = (
            [legal for legal in legal_tokens if legal.rune == token.rune]
            or [legal for legal in legal_tokens if legal.rune in self._rune_names]
            or legal_tokens
        )
        return require_declared_token(self._schema, self._random.choice(options))
