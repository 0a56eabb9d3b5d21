"""Describe how a game's play failed, and name the cause."""

import re
from bisect import bisect_left
from contextlib import suppress
from functools import cache

from magicka_runtime import Move, Play, SetupError
from magicka_runtime.errors import describe_error, locate_error
from magicka_runtime.games.observations import Divergence, find_divergence, observe_play
from magicka_runtime.games.playthrough import GameCrash, GameDriver
from magicka_runtime.games.state.differences import find_differences
from magicka_runtime.games.state.snapshots import UnsupportedState, take_snapshot
from magicka_runtime.trace.causes import TURN_SUBJECT, format_cause
from pytest_magicka.failures.model import ROLE_NAMES, SAVE_LOAD, Failure

_MAX_LOST_PATHS = 4
_INDEX = re.compile(r"\[[^\]]*\]")


def create_crash_failure(crash: GameCrash) -> Failure:
    cause = f"{crash.role} {locate_error(crash.error)}"
    message = f"{ROLE_NAMES[crash.role]} crashed: {_describe_crash(crash)}"
    return Failure.of("crash", message, crash.play, cause=cause, runtime=crash.role)


def create_mismatch_failure(
    drivers: tuple[GameDriver, GameDriver], play: Play, divergence: Divergence
) -> Failure:
    """The cause is the first rune after which the two games differ, and the path."""
    play, subject, first = divergence.truncate(play), "create_state", divergence
    if play.moves:
        subject, first = _find_diverging_rune(drivers, play, divergence)
    paths = (_INDEX.sub("[*]", difference.path) for difference in first.differences)
    cause, *related = (format_cause(subject, path) for path in dict.fromkeys(paths))
    message = divergence.describe(play, ("reference", "under test"))
    return Failure.of("mismatch", message, play, cause=cause, related_causes=tuple(related))


def _find_diverging_rune(
    drivers: tuple[GameDriver, GameDriver], play: Play, divergence: Divergence
) -> tuple[str, Divergence]:
    *earlier, (executor, spell) = play.moves

    @cache
    def compare_prefix(length: int) -> Divergence | None:
        if length == len(spell):
            return divergence
        shorter = Play(play.seed, (*earlier, Move(executor, spell[:length])))
        with suppress(GameCrash):  # a part of a spell need not be legal
            first, second = (observe_play(d, shorter, skipped_count=len(earlier)) for d in drivers)
            return find_divergence(first, second)
        return None

    if executor is None:
        return TURN_SUBJECT, divergence
    index = bisect_left(range(1, len(spell)), True, key=lambda n: compare_prefix(n) is not None)
    return spell[index].rune, compare_prefix(index + 1) or divergence


def create_reload_crash_failure(play: Play, crash: GameCrash) -> Failure:
    moves = play.moves[: len(crash.play.moves) + crash.callback.endswith("_state")]
    message = f"With a save and a load before each move, {_describe_crash(crash)}"
    return Failure.create_violation(SAVE_LOAD, message, Play(play.seed, moves))


def create_reload_failure(driver: GameDriver, play: Play, divergence: Divergence) -> Failure:
    message = _describe_lost_state(driver, play, divergence)
    return Failure.create_violation(SAVE_LOAD, message, divergence.truncate(play))


def _describe_crash(crash: GameCrash) -> str:
    moves = crash.play.moves
    is_move = crash.callback in ("cast_spell", "advance_turn")
    location = f" {'in' if is_move else 'after'} move {len(moves)} ({moves[-1]})" if moves else ""
    return f"{crash.callback}{location} raised {describe_error(crash.error)}"


def _describe_lost_state(driver: GameDriver, play: Play, divergence: Divergence) -> str:
    lines = [
        "A play with a save and a load before each move diverges from the uninterrupted one.",
        divergence.describe(play, ("uninterrupted", "reloaded")),
    ]
    with suppress(GameCrash, SetupError, UnsupportedState):
        lost = _find_lost_paths(driver, divergence.truncate(play))
        lines += [f"save_state or load_state loses: {', '.join(lost)}"] * bool(lost)
    return "\n".join(lines)


def _find_lost_paths(driver: GameDriver, play: Play) -> list[str]:
    """Return the paths that a save and load change, including any outside `get_snapshot`."""
    playthrough = driver.replay(play.truncate(-1))
    saved = take_snapshot(playthrough.state)
    playthrough.load_state(playthrough.save_state())
    differences = find_differences(saved, take_snapshot(playthrough.state))
    return [difference.path for difference in differences][:_MAX_LOST_PATHS]
