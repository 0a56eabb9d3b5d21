"""The moves of a play as an int32 array, with one row for each token and each turn."""

from collections.abc import Iterable, Iterator
from functools import lru_cache

import numpy as np

from magicka_runtime import TURN, Move, RuneProgram, Schema, Token
from magicka_runtime.adapters.rules.interpreted import NO_EXECUTOR
from magicka_runtime.arrays import Array

# The columns. The operands follow RUNE. A move has the executor of its first row.
EXECUTOR, STARTS_MOVE, RUNE = range(3)
TURN_EXECUTOR = NO_EXECUTOR
_MAX_CACHED_TOKENS = 16_384


class StepCodec:
    def __init__(self, schema: Schema) -> None:
        self._schema, self.width = schema, RUNE + schema.token_width
        self._turn_row = (TURN_EXECUTOR, 1, *[0] * schema.token_width)
        self._encode_token = lru_cache(_MAX_CACHED_TOKENS)(self._convert_token)

    def _convert_token(self, token: Token) -> tuple[int, ...]:
        return tuple(self._schema.encode(RuneProgram((token,)))[0].tolist())

    def encode_moves(self, moves: Iterable[Move]) -> Array:
        rows = []
        for executor, spell in moves:
            if executor is None:
                rows.append(self._turn_row)
                continue
            index = self._schema.get_executor_index(executor)
            rows += [(index, not n, *self._encode_token(token)) for n, token in enumerate(spell)]
        return np.array(rows, np.int32).reshape(-1, self.width)

    def iterate_moves(self, steps: Array, min_length: int = 1) -> Iterator[Move]:
        """Decode lazily, since a game may end long before `steps` do.

        A spell shorter than `min_length` takes the tokens that follow, or repeats its last one.
        """
        schema, spell, executor = self._schema, list[Token](), ""
        max_length, decode_token = schema.program_length[1], schema.decode_token
        for row in map(np.ndarray.tolist, steps):
            is_turn = row[EXECUTOR] == TURN_EXECUTOR
            is_complete = len(spell) >= (min_length if row[STARTS_MOVE] else max_length)
            if spell and (is_turn or is_complete):
                yield Move(executor, (*spell, *spell[-1:] * (min_length - len(spell))))
                spell = []
            if is_turn:
                yield TURN
            else:
                executor = executor if spell else schema.executors[row[EXECUTOR]]
                spell.append(decode_token(row[RUNE:]))
        if spell:
            yield Move(executor, (*spell, *spell[-1:] * (min_length - len(spell))))


def normalize_steps(steps: Array, max_length: int) -> Array:
    """Set STARTS_MOVE and EXECUTOR as `iterate_moves` reads them. Return each move's first row."""
    is_turn, indices = steps[:, EXECUTOR] == TURN_EXECUTOR, np.arange(len(steps))
    starts = is_turn | (steps[:, STARTS_MOVE] > 0)
    starts[1:] |= is_turn[:-1]
    offsets = (indices - np.maximum.accumulate(indices * starts)) % max_length
    steps[:, STARTS_MOVE] = offsets == 0
    steps[:, EXECUTOR] = steps[indices - offsets, EXECUTOR]
    return np.flatnonzero(offsets == 0)
