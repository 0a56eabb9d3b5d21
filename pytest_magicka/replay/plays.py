"""A game's replay cases: plays identified by their seeds, and their hashes."""

import sys
from collections.abc import Sequence

import numpy as np

from magicka_runtime import Play
from magicka_runtime.arrays import Array
from magicka_runtime.games.players import Player, RandomPlayer, ScriptedPlayer, iterate_moves
from magicka_runtime.games.playthrough import GameDriver
from magicka_runtime.games.state.snapshots import compute_digest
from magicka_runtime.trace.hashes import CaseHashes
from magicka_runtime.world.cases import CaseSeeds
from magicka_runtime.world.schema import Schema
from magicka_strategies.choices import derive_seed
from pytest_magicka.replay.workload import Workload

type PlaySource = tuple[int, Player, int]  # the seed, the player and the move limit

LONG_PLAY_MOVES = 256
# Only two states of a play are hashed, so short plays show what later moves would overwrite.
_BASELINE_MOVES = 8, 128, 4, 16, 2, 32, 8, 4, 64, 1, 16, 4, 32, 8, 2, 64
_MAX_MOVES = 100_000  # of an id that a user types


def is_play(seeds: CaseSeeds) -> bool:
    """A play's id is (seed, 0, move limit, 0), which no generated case has."""
    return not (seeds.program or seeds.perturbation)


def _create_seeds(start: int, move_limits: Sequence[int], count: int) -> Array:
    rows = [(start + n, 0, move_limits[n % len(move_limits)], 0) for n in range(count)]
    return np.array(rows, np.int64).reshape(-1, 4)


def create_baseline_seeds(count: int) -> Array:
    return _create_seeds(derive_seed("corpus", "plays"), _BASELINE_MOVES, count)


def create_long_play_seeds(run_seed: int, count: int) -> Array:
    """Return per-run plays for the determinism check. They have no stored hashes."""
    return _create_seeds(derive_seed(run_seed, "long plays"), [LONG_PLAY_MOVES], count)


def create_player(schema: Schema, case: CaseSeeds | Play) -> PlaySource:
    if isinstance(case, Play):
        return case.seed, ScriptedPlayer(schema, case.moves), sys.maxsize
    return case.world, RandomPlayer(schema, case.world), min(case.contract, _MAX_MOVES)


def get_play_source(schema: Schema, workload: Workload, index: int) -> PlaySource:
    if index < len(workload.seeds):
        return create_player(schema, CaseSeeds(*workload.seeds[index].tolist()))
    play = workload.promoted[index - len(workload.seeds)].build(schema)
    assert isinstance(play, Play)
    return create_player(schema, play)


def hash_play(driver: GameDriver, source: PlaySource) -> tuple[CaseHashes, Play]:
    """docs/reference/corpus-format.md defines the hashes."""
    seed, player, max_moves = source
    playthrough, trace = driver.start(seed), []
    try:
        delta = ""
        for move in iterate_moves(playthrough, player, max_moves):
            trace.append((playthrough.get_legal_tokens(), move, playthrough.apply(move)))
            delta = delta or compute_digest(playthrough.take_snapshot())
        has_moved_once = len(playthrough.moves) == 1
        future = delta if has_moved_once else compute_digest(playthrough.take_snapshot())
    finally:
        driver.end_moves()
    return CaseHashes(compute_digest(trace), delta or future, future), playthrough.play
