"""A state in which spells can be scored: one that a game's play reached, or a world of cells."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from magicka_runtime import TURN, Batch, Move, Objective, Play, RuneProgram, Token, Universe
from magicka_runtime.games.cells.starts import Start
from magicka_runtime.games.players import SpellBuilder
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.world.batch import FUTURE_TURNS, encode_programs
from magicka_runtime.world.relations import iterate_worlds
from pytest_magicka.failures.properties import Transition, compute_score
from pytest_magicka.sampling.casts import iterate_cast_blocks


class Position(Protocol):
    @property
    def description(self) -> str: ...

    def score_moves(self, moves: Sequence[Move], turn_count: int) -> list[tuple[float, Move]]:
        """Return each move's score after `turn_count` turns, and the part of it that was legal."""

    def list_legal_tokens(self, move: Move) -> Sequence[Token] | None:
        """Return the tokens that may follow the spell of `move`, or None if all may."""


def iterate_positions(
    universe: Universe, objective: Objective, seed: int, count: int
) -> Iterator[Position]:
    for block in iterate_cast_blocks(universe, (seed, "runes"), count):
        for run, world_seed in enumerate(block.batch.seeds.tolist()):
            if isinstance(universe, GameUniverse):
                yield _GamePosition(universe, objective, universe.starts.get(world_seed))
            else:
                yield _CellPosition(universe, objective, block.batch.take([run]))


def _score_state(objective: Objective, before: object, after: object, move: Move) -> float:
    return compute_score(
        objective, Transition(lambda function: function(before), after, move, lambda: Play(0))
    )


class _GamePosition:
    def __init__(self, universe: GameUniverse, objective: Objective, start: Start) -> None:
        self._starts, self._objective, self._start = universe.starts, objective, start
        self._before = self._starts.resume(start).state
        self._min_length = universe.schema.program_length[0]
        self.description = f"seed {start.play.seed}, after {len(start.play.moves)} random moves"

    def score_moves(self, moves: Sequence[Move], turn_count: int) -> list[tuple[float, Move]]:
        try:
            return [self._score_move(move, turn_count) for move in moves]
        finally:
            self._starts.driver.end_moves()

    def _score_move(self, move: Move, turn_count: int) -> tuple[float, Move]:
        playthrough = self._starts.resume(self._start)
        spell = (
            () if self._start.is_terminal else SpellBuilder().select_legal_prefix(playthrough, move)
        )
        if is_too_short := 0 < len(spell) < self._min_length:
            playthrough.mark_perturbed()  # no player can cast it, so a crash is no failure
        try:
            if spell:
                playthrough.apply(Move(move.executor, spell))
            for _ in range(turn_count if playthrough.game.advance_turn else 0):
                if not playthrough.is_terminal():
                    playthrough.apply(TURN)
        except GameCrash:
            if not is_too_short:
                raise
            playthrough, spell = self._starts.resume(self._start), ()
        score = _score_state(self._objective, self._before, playthrough.state, move)
        return score, Move(move.executor, spell)

    def list_legal_tokens(self, move: Move) -> Sequence[Token] | None:
        if self._start.legal_tokens is None or not move.spell:
            return self._start.legal_tokens
        playthrough = self._starts.resume(self._start)
        has_ended = playthrough.apply(move) is not None or playthrough.is_terminal()
        tokens = [] if has_ended else playthrough.get_legal_tokens()
        self._starts.driver.end_moves()
        return tokens


class _CellPosition:
    def __init__(self, universe: Universe, objective: Objective, batch: Batch) -> None:
        self._universe, self._objective, self._batch = universe, objective, batch
        self._before = batch.get_world(0)
        self.description = f"the world of seed {self._before.seed}"

    def score_moves(
        self, moves: Sequence[Move], turn_count: int = FUTURE_TURNS
    ) -> list[tuple[float, Move]]:
        schema = self._universe.schema
        tokens, lengths = encode_programs(schema, [RuneProgram(move.spell) for move in moves])
        executors = np.array([schema.executors.index(move.executor) for move in moves], np.int16)
        batch = self._batch.take([0] * len(moves))
        batch = replace(
            batch, tokens=tokens, lengths=lengths, executors=executors, future=turn_count
        )
        states = self._universe.reference.run(batch).states
        finals = ([*iterate_worlds(batch, run, states)][-1] for run in range(len(moves)))
        pairs = zip(finals, moves, strict=True)
        return [
            (_score_state(self._objective, self._before, after, move), move)
            for after, move in pairs
        ]

    def list_legal_tokens(self, move: Move) -> Sequence[Token] | None:
        return self._universe.legal_tokens or None
