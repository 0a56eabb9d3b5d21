"""Verify on a few plays which optimizations are valid for a game."""

from contextlib import suppress
from dataclasses import replace

from magicka_runtime.errors import SetupError
from magicka_runtime.games.global_random import find_used_generators, get_global_states
from magicka_runtime.games.observations import (
    find_divergence,
    observe_moves,
    observe_play,
    observe_state,
)
from magicka_runtime.games.players import RandomPlayer, play_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Traits
from magicka_runtime.world.plays import Move, Play

# Independent of any time budget, because the traits affect how stored plays are generated.
_PLAY_COUNT = 4
_MAX_MOVES = 24
_INTERRUPTED_MOVES = 2, 8  # few, since create_state may be slow


def determine_traits(driver: GameDriver) -> Traits:
    """Return the traits verified before any crash. The gates reproduce and report the crash."""
    game = driver.game
    looks_ahead = game.get_legal_tokens is not None and game.program_length[1] > 1
    interleaves = bool(looks_ahead or game.invariants or game.objectives)
    verified = Traits()
    with suppress(GameCrash):
        global_states = get_global_states()
        if _is_state_reused(driver, interleaves):
            return verified
        verified = Traits(global_generators=find_used_generators(global_states))
        driver.traits = replace(verified, is_copyable=True, is_token_wise=True)
        plays = [_generate_play(driver, seed) for seed in range(_PLAY_COUNT)]
        driver.traits = verified = Traits(global_generators=find_used_generators(global_states))
        if any(_detect_interference(driver, play) for play in plays):
            return Traits(has_global_state=True)
        driver.traits = replace(verified, is_copyable=True)
        verified = replace(verified, is_copyable=all(_verify_copy(driver, p) for p in plays))
        if looks_ahead:
            is_token_wise = all(_verify_token_wise(driver, play) for play in plays)
            verified = replace(verified, is_token_wise=is_token_wise)
    return verified


def _is_state_reused(driver: GameDriver, interleaves: bool) -> bool:
    if driver.start(0).state is not driver.start(1).state:
        return False
    if interleaves:
        raise SetupError(
            "Game(create_state=...) returned the same object twice, and invariants, objectives "
            "and spells of several legal tokens need two states at once. Return a new one."
        )
    return True


def _generate_play(driver: GameDriver, seed: int) -> Play:
    """Return a random play, truncated before a move that crashes."""
    player = RandomPlayer(driver.game.move_schema, seed)
    try:
        return play_moves(driver, seed, player, _MAX_MOVES).play
    except GameCrash as crash:
        return Play(seed, crash.play.moves[:-1])


def _detect_interference(driver: GameDriver, play: Play) -> bool:
    """Return whether a deterministic `play` changes when other plays start between its moves."""
    expected = list(observe_play(driver, play))
    playthrough = driver.start(play.seed)
    interrupted = [observe_state(playthrough)]
    try:
        for index, move in enumerate(play.moves):
            if index in _INTERRUPTED_MOVES:
                driver.start(play.seed)
            interrupted += observe_moves(playthrough, [move])
    except GameCrash:
        return True
    has_diverged = find_divergence(expected, interrupted) is not None
    return has_diverged and not find_divergence(expected, observe_play(driver, play))


def _verify_copy(driver: GameDriver, play: Play) -> bool:
    """Return whether a mid-play copy behaves like the original and does not modify it."""
    middle = len(play.moves) // 2
    original, remaining_moves = driver.replay(play.truncate(middle)), play.moves[middle:]
    before = observe_state(original)
    if (duplicate := original.copy()) is None:
        return False
    try:
        copied = [observe_state(duplicate), *observe_moves(duplicate, remaining_moves)]
        expected = [observe_state(original), *observe_moves(original, remaining_moves)]
    except GameCrash:
        return False
    return not (find_divergence([before], expected) or find_divergence(expected, copied))


def _verify_token_wise(driver: GameDriver, play: Play) -> bool:
    unsplit = driver.start(play.seed)
    split = driver.start(play.seed)
    for move in play.moves:
        parts = [Move(move.executor, (token,)) for token in move.spell] or [move]
        *_, fault = [split.apply(part) for part in parts]
        if find_divergence(observe_moves(unsplit, [move]), [observe_state(split, fault)]):
            return False
    return True
