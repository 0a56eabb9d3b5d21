"""Save a game in one process, and continue it in another."""

import pickle
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from magicka_runtime import Play, SetupError
from magicka_runtime.errors import describe_error
from magicka_runtime.games.global_random import get_global_states, set_global_states
from magicka_runtime.games.observations import Observation, find_divergence, observe_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Playthrough
from magicka_runtime.games.state.snapshots import compute_digest
from pytest_magicka.failures.model import SAVE_LOAD, Failure

_CAUSE = "a load in another process"


class Save(NamedTuple):
    """Only a sandbox of the same run unpickles `payload`. It is never stored."""

    play: Play
    move_count: int  # made before the save
    payload: bytes
    digest: str  # of the uninterrupted play's last observation


def create_save(driver: GameDriver, play: Play, move_count: int) -> Save:
    try:
        playthrough = driver.replay(play.truncate(move_count))
        data = playthrough.save_state()
        try:
            payload = pickle.dumps((data, playthrough.rng, get_global_states()))
        except Exception as error:
            raise SetupError(
                f"Game(save_state=...) returned {data!r:.200}, which cannot be sent to another "
                f"process: {error}. Return bytes, text or plain data."
            ) from None
        for move in play.moves[move_count:]:
            playthrough.apply(move)
        digest = compute_digest(playthrough.take_snapshot())
    finally:
        driver.end_moves()
    return Save(play, move_count, payload, digest)


def check_save(driver: GameDriver, save: Save) -> Failure | None:
    """Load before replaying, which would fill the registries that a faulty save relies on."""
    play, crash = save.play, None
    loaded: list[Observation] = []
    try:
        try:
            loaded.extend(_continue_from_save(driver, play, save))
        except GameCrash as error:
            crash = error
        expected = _observe_uninterrupted(driver, play, save)
    finally:
        driver.end_moves()
    if expected is None:  # replay_determinism reports a play that differs between processes
        return None
    prefix = f"A play saved after move {save.move_count} and loaded in another process"
    if divergence := find_divergence(expected, loaded):
        divergence = divergence._replace(move_count=divergence.move_count + save.move_count + 1)
        difference = divergence.describe(play, ("uninterrupted", "loaded"))
        message, play = f"{prefix} diverges.\n{difference}", divergence.truncate(play)
    elif crash:
        message = f"{prefix} crashes: {crash.callback} raised {describe_error(crash.error)}"
        play = play.truncate(save.move_count + len(loaded) + 1)
    else:
        return None
    return Failure.of(
        "violation", message, play, gate=SAVE_LOAD, cause=_CAUSE, save_index=save.move_count
    )


def _continue_from_save(driver: GameDriver, play: Play, save: Save) -> Iterator[Observation]:
    data, rng, global_states = pickle.loads(save.payload)
    playthrough = Playthrough(driver, play.seed, rng)
    playthrough.assume_moves(play.moves[: save.move_count])
    set_global_states(global_states)  # the framework restores these, like `rng`
    playthrough.load_state(data)
    return observe_moves(playthrough, play.moves[save.move_count :])


def _observe_uninterrupted(driver: GameDriver, play: Play, save: Save) -> list[Observation] | None:
    with suppress(GameCrash):
        playthrough = driver.replay(play.truncate(save.move_count))
        observations = list(observe_moves(playthrough, play.moves[save.move_count :]))
        if compute_digest(playthrough.take_snapshot()) == save.digest:
            return observations
    return None
