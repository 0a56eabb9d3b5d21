"""Random steps, by swarm testing (Groce et al., 2012): each draw omits most of the options.

Uniform play undoes its own progress, since some rune spends whatever another accumulates.
"""

import random
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from magicka_runtime import Universe
from magicka_runtime.arrays import Array
from pytest_magicka.sampling.steps import EXECUTOR, RUNE, STARTS_MOVE, TURN_EXECUTOR

_TURN_RATES = 0, 0.02, 0.1, 0.25, 0.5, 0.5, 0.75, 0.95
_TURN_PERIODS = 2, 2, 2, 3, 4, 5
_PLAIN_SHARE = 0.25  # of the draws, which omit nothing
_MAX_CYCLE_MOVES = 8
_MAX_FRAGMENTS = 256
_FRAGMENT_MOVES = 48
_TOKEN_POOL_SIZE = 512
_AVOIDANCE_RATE = 0.8


class _Style(NamedTuple):
    runes: list[int]  # one that is listed twice is twice as likely
    length_count: int  # of the spells' lengths, from the shortest
    turn_period: int  # in moves; if it is 0, `turn_rate` applies
    turn_rate: float = 0.4
    cycle_length: int = 0  # if not 0, so many moves are repeated
    fixed_share: float = 0  # the probability that an operand keeps one value
    has_one_executor: bool = False


class StepGenerator:
    def __init__(self, universe: Universe, seed: int, min_length: int, *, is_swarm: bool) -> None:
        self.universe, self.schema, self.random = universe, universe.schema, random.Random(seed)
        self.has_turns = universe.reference.passes_turns
        self.min_length, self.max_length = min_length, universe.schema.program_length[1]
        self.avoided_runes: Collection[int] = ()  # they end most plays with a known failure
        self._legal_tokens, self._is_swarm = universe.legal_token_rows, is_swarm
        self._generator = np.random.default_rng(seed)
        self._fragments: list[Array] = []
        self._tokens: list[Array] = []

    @property
    def has_free_operands(self) -> bool:
        return self.schema.token_width > 1 and not len(self._legal_tokens)

    def draw_size(self, maximum: int) -> int:
        """Return an integer from 1 to `maximum`, uniform in its logarithm."""
        return int((maximum + 1) ** self.random.random())

    def draw_token(self) -> Array:
        if not self._tokens:
            self._tokens = list(self.draw_tokens(_TOKEN_POOL_SIZE))
        return self._tokens.pop()

    def draw_tokens(self, count: int) -> Array:
        return self._draw_tokens(count, self._list_runes(), 0)

    def draw_flags(self, count: int) -> Array:
        return self._generator.random(count) < 0.5

    def draw_fragment(self, max_steps: int) -> Array:
        """Return a slice of a recent draw, which costs far less than a new one."""
        source = self.random.choice(self._fragments)
        start = int(self.random.random() * max(len(source) - max_steps, 1))
        return source[start : start + max_steps]

    def add_fragment(self) -> None:
        self._fragments = [*self._fragments[-_MAX_FRAGMENTS:], self.draw_moves(_FRAGMENT_MOVES)]

    def draw_moves(self, move_count: int) -> Array:
        style = self._draw_style()
        drawn_count = style.cycle_length or move_count
        if style.turn_period:
            is_turn = np.arange(1, drawn_count + 1) % style.turn_period == 0
        else:
            is_turn = self._generator.random(drawn_count) < style.turn_rate
        is_turn &= self.has_turns
        lengths = self.min_length + self._draw_below(style.length_count, drawn_count)
        lengths[is_turn] = 1
        firsts = np.cumsum(lengths) - lengths
        steps = np.zeros((firsts[-1] + lengths[-1], RUNE + self.schema.token_width), np.int32)
        steps[:, RUNE:] = self._draw_tokens(len(steps), style.runes, style.fixed_share)
        executors = self.draw_executors(1 if style.has_one_executor else drawn_count)
        steps[:, EXECUTOR] = executors if style.has_one_executor else executors.repeat(lengths)
        steps[firsts[is_turn]] = TURN_EXECUTOR, 1, *[0] * self.schema.token_width
        steps[firsts, STARTS_MOVE] = 1
        return np.tile(steps, (-(-move_count // drawn_count), 1)) if style.cycle_length else steps

    def _draw_style(self) -> _Style:
        draw, runes = self.random, self._list_runes()
        length_count = self.max_length - self.min_length + 1
        if not self._is_swarm or draw.random() < _PLAIN_SHARE:
            return _Style(runes, length_count, turn_period=draw.choice((2, 2, 0)))
        return _Style(
            draw.choices(runes, k=self.draw_size(3 * len(runes))),
            # Short spells are commonest, since they allow the most precise play.
            draw.choice((1, 1, min(3, length_count), length_count)),
            draw.choice(_TURN_PERIODS) if draw.random() < 0.4 else 0,
            draw.choice(_TURN_RATES),
            draw.randint(2, _MAX_CYCLE_MOVES) if draw.random() < 0.25 else 0,
            draw.choice((0, 0, 0.5, 1)),
            draw.random() < 0.5,
        )

    def _draw_below(self, limit: int, count: int) -> Array:
        return (self._generator.random(count) * limit).astype(np.int64)

    def draw_executors(self, count: int) -> Array:
        return self._draw_below(len(self.schema.executors), count)

    def create_turns(self, count: int) -> Array:
        steps = np.zeros((count, RUNE + self.schema.token_width), np.int32)
        steps[:, :RUNE] = TURN_EXECUTOR, 1
        return steps

    def _list_runes(self) -> list[int]:
        legal = self._legal_tokens[:, 0].tolist()
        runes = sorted(set(legal)) or list(range(len(self.schema.runes)))
        if self.avoided_runes and self.random.random() < _AVOIDANCE_RATE:
            return [rune for rune in runes if rune not in self.avoided_runes] or runes
        return runes

    def _draw_tokens(self, count: int, runes: list[int], fixed_share: float) -> Array:
        draw, sizes = self._generator.random, self.schema.operand_sizes[runes]
        if len(legal := self._legal_tokens):
            legal = legal[np.isin(legal[:, 0], runes)]
            if fixed_share:
                legal = legal[self._draw_below(len(legal), len(runes))]
            tokens: Array = legal[self._draw_below(len(legal), count)]
            return tokens
        entries = self._draw_below(len(runes), count)
        fractions = draw((count, sizes.shape[1]))
        if fixed_share:
            # The range is stretched, so that the first and the last value are likelier.
            fixed = (1.25 * draw(sizes.shape) - 0.125).clip(0, 1 - 1e-12)
            is_fixed = draw(sizes.shape) < fixed_share
            fractions = np.where(is_fixed[entries], fixed[entries], fractions)
        tokens = np.empty((count, self.schema.token_width), np.int32)
        tokens[:, 0], tokens[:, 1:] = np.array(runes)[entries], fractions * sizes[entries]
        return tokens
