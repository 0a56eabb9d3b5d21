"""Check that a game is a function of its seed and its moves, and measure its timings."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from types import CoroutineType, GeneratorType
from typing import NamedTuple

import numpy as np

from magicka_runtime import SetupError
from magicka_runtime.games.global_random import get_global_states
from magicka_runtime.games.observations import find_divergence, observe_play
from magicka_runtime.games.players import RandomPlayer, ScriptedPlayer, play_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver
from magicka_runtime.games.universe import GameUniverse
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.game_failures import create_crash_failure
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.plays import PlayChecker, has_legal_ending
from pytest_magicka.gates.replay.preflight import PreflightEvidence
from pytest_magicka.replay.determinism import (
    NOT_REPEATABLE,
    Recording,
    create_determinism_failure,
    find_unseeded_generators,
    record_play,
)
from pytest_magicka.sampling.evidence import EvidenceSet

_PLAY_COUNT = 12
_MIN_PLAY_COUNT = 2  # regardless of the time limit
_MAX_MOVES = 64
_WORLD_COUNT = 4


class GameTimings(NamedTuple):
    """Durations in seconds, and counts."""

    start: float  # create_state
    move: float  # with nothing checked
    checked_move: float  # with every property
    move_count: float  # in a play of at most _MAX_MOVES; infinite if none ended by then
    cast: float = 0  # one spell, as the gates of depth run it
    run: float = 0  # the same, with three turns


def check_game(
    universe: GameUniverse, roles: Collection[str], max_seconds: float, output: EvidenceSet
) -> None:
    """Record each play, and then repeat all of them in reverse order."""
    reference = universe.drivers["reference"]
    plays = _record_plays(reference, max_seconds / (2 * len(roles)))
    for role in roles:
        driver, global_states = universe.drivers[role], get_global_states()
        if driver is not reference:
            scripts = (ScriptedPlayer(universe.schema, recording.play.moves) for recording in plays)
            sources = zip(range(len(plays)), scripts, [_MAX_MOVES] * len(plays), strict=True)
            plays = [record_play(driver, source) for source in sources]
        _check_casts_act_in_place(driver, plays)
        for failure in _repeat_plays(driver, plays, global_states):
            output.failures.append(failure)
            if failure.kind == "nondeterminism":
                output.add(PreflightEvidence(findings=[failure.message]))
        output.add(PreflightEvidence(sum(len(recording.observations) for recording in plays)))


def _record_plays(driver: GameDriver, max_seconds: float) -> list[Recording]:
    deadline, recordings = time.monotonic() + max_seconds, []
    for seed in range(_PLAY_COUNT):
        if seed < _MIN_PLAY_COUNT or time.monotonic() < deadline:
            player = RandomPlayer(driver.game.move_schema, seed)
            recordings.append(record_play(driver, (seed, player, _MAX_MOVES)))
    return recordings


def _check_casts_act_in_place(driver: GameDriver, recordings: list[Recording]) -> None:
    """A cast that yields, or returns a new state, would pass every gate by doing nothing."""
    plays = [play for play, *_ in recordings if any(move.spell for move in play.moves)]
    if not plays or any(map(_has_effective_cast, recordings)):
        return
    with suppress(GameCrash):
        playthrough = driver.replay(plays[0])
        driver.end_moves()
        result, state = playthrough.last_result, playthrough.state
        if isinstance(result, GeneratorType | CoroutineType) or (
            type(result) is type(state) and result is not state
        ):
            raise SetupError(
                f"Game(cast_spell=...) returned a new {type(result).__name__} and never changed "
                f"the state in {len(recordings)} plays. Make it change the state in place: exhaust "
                "a generator with list(), or keep an immutable state in a mutable holder."
            )


def _has_effective_cast(recording: Recording) -> bool:
    pairs = zip(recording.play.moves, pairwise(recording.observations), strict=True)
    return any(move.spell and before.snapshot != after.snapshot for move, (before, after) in pairs)


def _repeat_plays(
    driver: GameDriver, recordings: list[Recording], global_states: dict[str, object]
) -> Iterator[Failure]:
    for play, expected, _, crash in reversed(recordings):
        # A port that has diverged may crash on a move which the reference allows.
        if crash and driver.role == "reference" and has_legal_ending(driver, crash.play):
            yield create_crash_failure(crash)
        try:
            divergence = find_divergence(expected, observe_play(driver, play))
        except GameCrash as new_crash:
            yield create_crash_failure(new_crash)
            continue
        finally:
            driver.end_moves()
        if divergence:
            generators = find_unseeded_generators(driver, global_states)
            yield create_determinism_failure(
                driver.role, "preflight", play, divergence, generators, NOT_REPEATABLE
            )
            return


def measure_timings(
    universe: GameUniverse, gates: Collection[str], max_seconds: float
) -> GameTimings:
    driver, checker = universe.drivers["reference"], PlayChecker(universe, gates)
    deadline, unchecked_seconds, checked_seconds = time.monotonic() + max_seconds, 0.0, 0.0
    lengths: list[int] = []
    start = min(_time_call(lambda: driver.start(0)) for _ in range(2))
    for seed in range(_PLAY_COUNT):
        if seed and time.monotonic() > deadline:
            break
        move_count, player = checker.move_count, RandomPlayer(universe.schema, seed)
        checked_seconds += _time_call(partial(checker.search, seed, player, _MAX_MOVES))
        lengths.append(checker.move_count - move_count)
        player = RandomPlayer(universe.schema, seed)
        run_play = partial(play_moves, driver, seed, player, _MAX_MOVES)
        unchecked_seconds += _time_call(run_play) - start
    driver.end_moves()
    move_count = max(sum(lengths), 1)
    mean_length = math.inf if min(lengths) >= _MAX_MOVES else move_count / len(lengths)
    timings = GameTimings(
        start, max(unchecked_seconds, 0) / move_count, checked_seconds / move_count, mean_length
    )
    return _measure_depth_timings(universe, timings) if universe.survey.layout else timings


def _measure_depth_timings(universe: GameUniverse, timings: GameTimings) -> GameTimings:
    with suppress(GameCrash):
        cases = Generator(universe).draw(("preflight",), np.arange(_WORLD_COUNT), perturbations=1)
        batch, runtime = cases.build_batch().select_first_spells(), universe.reference
        runtime.run(batch.take([1]))  # derives the copier and the observer
        run = _time_call(lambda: runtime.run(batch)) / len(batch)
        cast = _time_call(lambda: runtime.run(replace(batch, future=0))) / len(batch)
        return timings._replace(cast=cast, run=run)
    return timings


def _time_call(call: Callable[[], object]) -> float:
    start_time = time.perf_counter()
    with suppress(GameCrash):
        call()
    return time.perf_counter() - start_time
