"""Record a game's play, and describe why two recordings of one play differ."""

import random
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from magicka_runtime import Play
from magicka_runtime.games.global_random import (
    SEEDING_CALLS,
    find_used_generators,
    get_global_states,
)
from magicka_runtime.games.observations import (
    Divergence,
    Observation,
    find_divergence,
    observe_play,
    observe_state,
)
from magicka_runtime.games.players import iterate_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver
from pytest_magicka.failures.model import DETERMINISM, ROLE_NAMES, Failure
from pytest_magicka.replay.plays import PlaySource

NOT_REPEATABLE = "is nondeterministic: the same seed and moves give another result."
_REPETITIONS = 3


class Recording(NamedTuple):
    play: Play
    observations: list[Observation]  # one more than the moves that finished
    state: object = None  # kept alive, so that a second play gets other addresses
    crash: GameCrash | None = None

    def drop_user_objects(self) -> Recording:
        """Return a copy that can be sent to another process."""
        return Recording(self.play, self.observations)


def record_play(driver: GameDriver, source: PlaySource) -> Recording:
    """Record a play. After a crash, it ends with the last observed move."""
    seed, player, max_moves = source
    observations, moves = [], []
    try:
        playthrough = driver.start(seed)
        observations.append(observe_state(playthrough))
        for move in iterate_moves(playthrough, player, max_moves):
            observations.append(observe_state(playthrough, playthrough.apply(move)))
            moves.append(move)
    except GameCrash as crash:
        return Recording(Play(seed, tuple(moves)), observations, crash=crash)
    finally:
        driver.end_moves()
    return Recording(playthrough.play, observations, playthrough.state)


def find_nondeterminism(driver: GameDriver, play: Play) -> Failure | None:
    """Compare the last states of a few replays, and only then look for the first difference."""
    global_states = get_global_states()
    with suppress(GameCrash):  # the search reports it
        first, *others = (observe_state(driver.replay(play)) for _ in range(_REPETITIONS))
        is_repeatable = not any(find_divergence([first], [other]) for other in others)
        for _ in range(0 if is_repeatable else 4 * _REPETITIONS):
            expected = list(observe_play(driver, play))
            if divergence := find_divergence(expected, observe_play(driver, play)):
                generators = find_unseeded_generators(driver, global_states)
                return create_determinism_failure(
                    driver.role, DETERMINISM, play, divergence, generators, NOT_REPEATABLE
                )
    driver.end_moves()
    return None


def find_unseeded_generators(driver: GameDriver, earlier_states: dict[str, Any]) -> list[str]:
    """Return the global generators used since `earlier_states` that are not seeded."""
    used = find_used_generators(earlier_states)
    try:
        driver.start(0)
        states = get_global_states()
        random.random(), np.random.random()  # noqa: NPY002
        driver.start(0)
    except GameCrash:
        return list(used)
    finally:
        driver.end_moves()
    return [module for module in find_used_generators(states) if module in used]


def create_determinism_failure(
    role: str, gate: str, play: Play, divergence: Divergence, generators: list[str], symptom: str
) -> Failure:
    """`symptom` follows the role's name in the message. `generators` are unseeded."""
    names = ("once", "again") if symptom == NOT_REPEATABLE else ("first process", "second process")
    advice = (
        "The usual causes are iterating over a set of objects or of strings, id() and hash(), the "
        "clock, a generator made without a seed, and a module-level counter or cache. Sort such a "
        "set or use a list or a dict, and draw only from the rng that each callback is given. If "
        "the path has no effect on play, such as a uuid or a timestamp, give Game a "
        "get_snapshot(state) that leaves it out."
    )
    if generators:
        calls = " and ".join(SEEDING_CALLS[module] for module in generators)
        advice = (
            f"It draws from the unseeded global generator of {' and '.join(generators)}. Use the "
            f"rng that each callback is given, or seed it first in create_state: {calls}"
        )
    message = f"{ROLE_NAMES[role]} {symptom}\n{divergence.describe(play, names)}\n{advice}"
    truncated = divergence.truncate(play)
    return Failure.of("nondeterminism", message, truncated, cause=gate, gate=gate, runtime=role)
