"""The start state of each world, which random play reaches from the world's seed."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from itertools import product

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.games.cells.layout import Layout
from magicka_runtime.games.cells.projection import Projection
from magicka_runtime.games.players import RandomPlayer, play_moves
from magicka_runtime.games.playthrough import GameDriver, Playthrough
from magicka_runtime.world.plays import Move, Play
from magicka_runtime.world.runes import Token
from magicka_runtime.world.schema import Schema

MAX_BLOCK_WORLDS = 64
_CACHED_STARTS = 3 * MAX_BLOCK_WORLDS  # a block's worlds, and the unrelated ones of its probes
_MAX_MOVES = 128
_PROGRAM_TOKENS = 24  # on average, in the spells of one execution
_MAX_SPELLS = 12
_CAST_ATTEMPTS = 3


def count_spells(schema: Schema) -> int:
    """Return the spells in one execution of a game. A single short spell is a flat case."""
    return min(math.ceil(2 * _PROGRAM_TOKENS / sum(schema.program_length)), _MAX_SPELLS)


@dataclass(frozen=True)
class Start:
    play: Play
    checkpoint: Playthrough | None  # only copied, never advanced; None if it cannot be copied
    is_terminal: bool
    legal_tokens: list[Token] | None
    cells: Array
    writable: Array  # bool [cell]


class Starts:
    def __init__(self, driver: GameDriver, layout: Layout) -> None:
        self.driver, self.projection = driver, Projection(layout)
        self._uses_snapshot = layout.uses_snapshot
        self.samples: Array = np.array(layout.samples)  # [state, cell], with NaN where absent
        self._sampled_values = _SampledValues(self.samples)
        self.get = lru_cache(_CACHED_STARTS)(self._create_start)

    def get_root(self, playthrough: Playthrough) -> object:
        """Return the object in which the layout's paths resolve."""
        return playthrough.get_view() if self._uses_snapshot else playthrough.state

    def resume(self, start: Start) -> Playthrough:
        return start.checkpoint.fork() if start.checkpoint else self.driver.replay(start.play)

    def get_worlds(self, seeds: Array) -> tuple[Array, Array]:
        """Return two [seed, cell] arrays: the values, and whether each is writable."""
        distinct, indices = np.unique(seeds, return_inverse=True)
        arrays = [(start.cells, start.writable) for start in map(self.get, distinct.tolist())]
        cells, writable = (np.array(rows)[indices] for rows in zip(*arrays, strict=True))
        return cells, writable

    def repair(self, worlds: Array, seeds: Array) -> Array:
        """Round each changed cell to the nearest sampled value, or revert it if it is read-only."""
        repaired, writable = self.get_worlds(seeds)
        runs, cells = np.nonzero(is_different(worlds, repaired) & writable)
        repaired[runs, cells] = self._sampled_values.find_nearest(cells, worlds[runs, cells])
        return repaired

    def _create_start(self, seed: int) -> Start:
        try:
            playthrough = self._play_to_start(seed)
            root = self.get_root(playthrough)
            is_terminal = playthrough.is_terminal()
            legal_tokens = None if is_terminal else playthrough.get_legal_tokens()
        finally:
            self.driver.end_moves()
        playthrough.freeze()
        return Start(
            playthrough.play,
            playthrough if self.driver.traits.is_copyable else None,
            is_terminal,
            legal_tokens,
            np.frombuffer(self.projection.read(root, defaultdict(list))),
            self._find_writable_cells(root),
        )

    def _play_to_start(self, seed: int) -> Playthrough:
        """Play a log-uniform number of moves, or fewer to leave time for an execution's spells."""
        draw, schema = random.Random(seed + (2 << 64)).random, self.driver.game.move_schema
        count, reserved = int((_MAX_MOVES + 1) ** draw()) - 1, 2 * count_spells(schema)
        playthrough = play_moves(self.driver, seed, RandomPlayer(schema, seed), count + reserved)
        if len(playthrough.moves) < count + reserved:
            count = int(draw() * max(len(playthrough.moves) - reserved, 0))
        while True:
            start = self.driver.replay(Play(seed, tuple(playthrough.moves[:count])))
            if not count or self._can_every_executor_cast(start):
                return start
            count //= 2

    def _can_every_executor_cast(self, start: Playthrough) -> bool:
        """A state in which a caster has fallen is a flat case, and says nothing about depth."""
        schema = self.driver.game.move_schema
        player, shortest = RandomPlayer(schema, start.seed), schema.program_length[0]
        pending = set(schema.executors if len(schema.executors) > 1 else ())
        for _, executor in product(range(_CAST_ATTEMPTS), schema.executors):
            if executor in pending and not (trial := start.fork()).is_terminal():
                spell = player.draw_spell(trial, executor)[:shortest]
                if spell and trial.apply(Move(executor, spell)) is None:
                    pending.remove(executor)
        return len(pending) in (0, len(schema.executors))

    def _find_writable_cells(self, root: object) -> Array:
        writable = self.projection.find_present_cells(root) & self._sampled_values.has_values
        if self._uses_snapshot:
            return writable & False
        binding, constants = self.projection.bind(root), self.driver.constants.by_id
        cells = np.flatnonzero(writable)
        writable[cells] = [binding.is_writable(cell, constants) for cell in cells.tolist()]
        return writable


class _SampledValues:
    """The distinct values of every cell, in one sorted array of complex (cell, value) keys."""

    def __init__(self, samples: Array) -> None:
        is_known = np.isfinite(samples)
        self.has_values: Array = is_known.any(axis=0)
        self._keys = np.unique(np.nonzero(is_known)[1] + 1j * samples[is_known])

    def find_nearest(self, cells: Array, values: Array) -> Array:
        keys = cells + 1j * np.nan_to_num(values)
        above = np.searchsorted(self._keys, keys)
        candidates = self._keys[np.clip([above - 1, above], 0, len(self._keys) - 1)]
        distances = np.where(candidates.real == cells, abs(candidates.imag - keys.imag), np.inf)
        nearest: Array = np.where(distances[0] <= distances[1], *candidates.imag)
        return nearest
