"""Measure the plugin's CPU time relative to a game's callbacks, on the same plays.

    python benchmarks/games.py [DIRECTORY MODULE:NAME]

The default is Emberfall. The baseline is a direct loop over its callbacks, with no copy,
observer or monitor. Each ratio is the median of rounds that alternate the two measurements.
"""

import random
import statistics
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from magicka_runtime import TURN, Move, Play
from magicka_runtime.games.cells.runtime import GameRuntime
from magicka_runtime.games.players import RandomPlayer, play_moves
from magicka_runtime.games.universe import create_universe, survey_universe
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.plays import PlayChecker
from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.guards.budget import MoveMonitor
from pytest_magicka.project.loading import load_universe

EMBERFALL = Path(__file__).parents[1] / "tests" / "games" / "emberfall"
ROUNDS = 9
PLAY_COUNT = 40
MAX_MOVES = 128
CASE_COUNT = 8


def apply_moves(game, state, rng, moves):
    for executor, spell in moves:
        if game.is_terminal and game.is_terminal(state):
            break
        if executor is None:
            game.advance_turn(state, rng)
            continue
        if game.get_legal_tokens:
            list(game.get_legal_tokens(state))
        game.cast_spell(state, spell, executor, rng)


def replay_directly(game, play):
    rng = random.Random(play.seed)
    state = game.create_state(rng)
    apply_moves(game, state, rng, play.moves)
    return state, rng


def measure_seconds(function):
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def print_ratio(name, measure_plugin, measure_baseline):
    measure_plugin()
    ratios = [measure_plugin() / measure_baseline() for _ in range(ROUNDS)]
    print(f"{name:64}{statistics.median(ratios):6.2f}x  ({min(ratios):.2f} to {max(ratios):.2f})")


def benchmark_plays(universe):
    game, driver, seeds = universe.game, universe.drivers["reference"], range(PLAY_COUNT)
    create_player = partial(RandomPlayer, universe.schema)
    plays = [play_moves(driver, seed, create_player(seed), MAX_MOVES).play for seed in seeds]

    def search(gates):
        checker = PlayChecker(universe, gates)
        for seed in seeds:
            checker.search(seed, create_player(seed), MAX_MOVES)

    def replay_all():
        for play in plays:
            replay_directly(game, play)

    rows = {"Long plays": []}
    if game.invariants:
        rows["Long plays, with every move checked by the invariants"] = [
            invariant.gate for invariant in game.invariants
        ]
    for name, gates in rows.items():
        print_ratio(
            name,
            partial(measure_seconds, partial(search, gates)),
            partial(measure_seconds, replay_all),
        )


def benchmark_depth(universe):
    game, starts = universe.game, universe.starts
    batch = Generator(universe).draw(("benchmark",), np.arange(CASE_COUNT)).build_batch()
    turns = (TURN,) * (batch.future if game.advance_turn else 0)
    runs = [
        (starts.get(seed).play, (Move(batch.get_executor(run), batch.program(run).tokens), *turns))
        for run, seed in enumerate(batch.seeds.tolist())
    ]

    def measure_from_start():
        plays = [replace(play, moves=play.moves + moves) for play, moves in runs]
        return measure_seconds(lambda: [replay_directly(game, play) and None for play in plays])

    def measure_from_checkpoint():
        seconds = 0
        for play, moves in runs:
            state, rng = replay_directly(game, Play(play.seed, play.moves))
            seconds += measure_seconds(partial(apply_moves, game, state, rng, moves))
        return seconds

    def measure_runtime(runtime, *, reaches_starts):
        if reaches_starts:
            starts.get.cache_clear()
        return measure_seconds(partial(runtime.run, batch))

    for observes_reads in (False, True)[: 1 + universe.reference.logs_reads]:
        runtime = GameRuntime(starts.driver, starts, observes_reads=observes_reads)
        name = f"Depth, {'with' if observes_reads else 'no'} reads"
        measure = partial(measure_runtime, runtime)
        print_ratio(
            f"{name}: whole plays", partial(measure, reaches_starts=True), measure_from_start
        )
        name += ": the judged cast and its turns alone"
        print_ratio(name, partial(measure, reaches_starts=False), measure_from_checkpoint)


def main():
    directory, name = sys.argv[1:] or (EMBERFALL, "universe:universe")
    drivers = load_universe(name, Path(directory).resolve()).drivers
    with tempfile.TemporaryFile() as file:
        drivers["reference"].monitor = MoveMonitor(ActiveCallRecord(file), 60)
        with_cells = not sys.argv[1:]
        universe = create_universe(drivers, survey_universe(drivers, with_cells=with_cells))
        benchmark_plays(universe)
        if with_cells:
            benchmark_depth(universe)


if __name__ == "__main__":
    main()
