"""Check every property of one play: crashes, invariants, objectives, equivalence and saves."""

import copy
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from magicka_runtime import TURN, Invariant, Move, Play
from magicka_runtime.games.observations import (
    Observation,
    find_divergence,
    observe_play,
    observe_state,
)
from magicka_runtime.games.players import Player, ScriptedPlayer, SpellBuilder, iterate_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Playthrough
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.failures.game_failures import (
    create_crash_failure,
    create_mismatch_failure,
    create_reload_crash_failure,
    create_reload_failure,
)
from pytest_magicka.failures.model import EQUIVALENCE, SAVE_LOAD, Failure
from pytest_magicka.failures.properties import (
    Observer,
    PropertyChecker,
    Transition,
    compute_casts_per_score,
)
from pytest_magicka.failures.staleness import find_illegal_move

type MoveCallback = Callable[[Playthrough, str | None], None]  # with the fault


class _Options(NamedTuple):
    max_moves: int = sys.maxsize
    is_exact: bool = False
    scores_every_cast: bool = False
    after_move: MoveCallback | None = None


class PlayChecker(PropertyChecker):
    """Searches with copies of states, which are fast, and confirms by replay, which is exact."""

    def __init__(self, universe: GameUniverse, gates: Collection[str]) -> None:
        super().__init__()
        game, self._driver = universe.game, universe.drivers["reference"]
        self._under_test = universe.drivers.get("under_test") if EQUIVALENCE in gates else None
        self._reloads = SAVE_LOAD in gates and game.save_state is not None
        self._invariants = [invariant for invariant in game.invariants if invariant.gate in gates]
        self._objectives = [objective for objective in game.objectives if objective.gate in gates]
        self._casts_per_score = compute_casts_per_score(self._objectives)

    def count_replays(self) -> int:
        """Return how often the comparisons replay a play from its start."""
        return bool(self._under_test) + self._reloads

    def search(self, seed: int, player: Player, max_moves: int) -> None:
        """Check a new play, and add its failures to `failure_log`."""
        self._search(partial(self._driver.start, seed), player, _Options(max_moves))

    def search_from(
        self,
        start: Callable[[], Playthrough],
        player: Player,
        after_move: MoveCallback,
        *,
        scores_every_cast: bool,
    ) -> list[Failure]:
        """Like `search`, for the moves that follow those of `start()`. Return what failed."""
        options = _Options(scores_every_cast=scores_every_cast, after_move=after_move)
        return self._search(start, player, options)

    def _search(
        self, start: Callable[[], Playthrough], player: Player, options: _Options
    ) -> list[Failure]:
        failures = list(self._check_play(start, player, options))
        for failure in failures:
            confirm = partial(self._confirm, failure, start)
            self.failure_log.add(failure.cause or "", failure.case.size, confirm)
        return failures

    def find_failures(self, play: Play) -> list[Failure]:
        """Replay `play` exactly. Objectives are scored only on the last cast."""
        player = ScriptedPlayer(self._driver.game.move_schema, play.moves)
        start = partial(self._driver.start, play.seed)
        return list(self._check_play(start, player, _Options(is_exact=True)))

    def is_last_move_violation(self, play: Play) -> bool:
        """Return whether every move is legal, and the last violates an invariant or objective."""
        with suppress(GameCrash):
            if find_illegal_move(self._driver, play) is None:
                return any(self._is_violated_alone(item, play) for item in self._invariants) or any(
                    self._score_last_cast(play) if self._objectives else ()
                )
        return False

    def _confirm(self, failure: Failure, start: Callable[[], Playthrough]) -> Failure | None:
        """Replay `failure`. If it does not recur, keep it unless a state copy may be the cause."""
        play = failure.get_play()
        if not has_legal_ending(self._driver, play):
            return None
        checker = copy.copy(self)  # so that the replay gives no feedback, and counts no move
        checker.observer, checker.check_counts = Observer(), Counter()
        for recurring in filter(failure.has_same_cause, checker.find_failures(play)):
            return recurring
        return None if checker._may_be_due_to_copy(failure, start) else failure

    def _may_be_due_to_copy(self, failure: Failure, start: Callable[[], Playthrough]) -> bool:
        """A wrong copy differs from a replay, or fails again. An intermittent bug does neither."""
        if failure.kind == "violation" and failure.gate != SAVE_LOAD:
            return True
        play = failure.get_play()
        try:
            resumed = start()
            actual, move_count = observe_state(resumed), len(resumed.moves)
            expected = observe_state(self._driver.replay(play.truncate(move_count)))
        except GameCrash:
            return False
        finally:
            self._driver.end_moves()
        player = ScriptedPlayer(self._driver.game.move_schema, play.moves[move_count:])
        repeated = self._check_play(start, player, _Options(scores_every_cast=True))
        is_different = find_divergence([expected], [actual]) is not None
        return is_different or any(map(failure.has_same_cause, list(repeated)))

    def _check_play(
        self, start: Callable[[], Playthrough], player: Player, options: _Options
    ) -> Iterator[Failure]:
        has_comparison = bool(self.count_replays())
        observations = list[Observation]() if has_comparison and not options.is_exact else None
        try:
            playthrough = start()
            skipped_count = len(playthrough.moves)
            yield from self._run_moves(playthrough, player, observations, options)
            if has_comparison:
                play = playthrough.play
                expected = observations or list(observe_play(self._driver, play))
                yield from self._compare_under_test(play, expected, skipped_count)
                yield from self._compare_with_reloaded(play, expected, skipped_count)
        except GameCrash as crash:
            yield create_crash_failure(crash)
        finally:
            self._driver.end_moves()

    def _run_moves(
        self,
        playthrough: Playthrough,
        player: Player,
        observations: list[Observation] | None,
        options: _Options,
    ) -> Iterator[Failure]:
        max_moves, is_exact, scores_every_cast, after_move = options
        invariants, history = self._invariants, _History(playthrough, is_exact=is_exact)
        turn_invariants = [invariant for invariant in invariants if invariant.check_turns]
        cast_count, fault = 0, None
        for move in iterate_moves(playthrough, player, max_moves):
            if observations is not None:
                observations.append(observe_state(playthrough, fault))
            is_cast = move.executor is not None
            cast_count += is_cast
            self.cast_count += is_cast
            is_scored = self._objectives and is_cast and not is_exact
            is_scored = is_scored and self._is_scored(cast_count, scores_every_cast)
            applicable = invariants if is_cast else turn_invariants
            if applicable or is_scored:
                history.mark()
            if is_scored:
                yield from self._score_move(history, move)
            self.observer.begin_move()
            fault = playthrough.apply(move)
            self.observer.end_move()
            self.move_count += 1
            for invariant in applicable:
                transition = Transition(
                    history.evaluate, playthrough.state, move, playthrough.get_play
                )
                failure = self.check_invariant(invariant, transition)
                if failure and (
                    not is_exact or self._is_violated_alone(invariant, playthrough.play)
                ):
                    yield failure
                    invariants = [other for other in invariants if other is not invariant]
                    turn_invariants = [other for other in invariants if other.check_turns]
            if after_move:
                after_move(playthrough, fault)
        if observations is not None:
            observations.append(observe_state(playthrough, fault))
        if self._objectives and is_exact:
            yield from self._score_last_cast(playthrough.play)

    def _is_violated_alone(self, invariant: Invariant, play: Play) -> bool:
        """Check `invariant` on two sequential replays, as the printed test does."""
        before = self._driver.replay(play.truncate(-1)).state
        after = self._driver.replay(play).state
        transition = Transition(lambda check: check(before), after, play.moves[-1], lambda: play)
        return self.check_invariant(invariant, transition) is not None

    def _is_scored(self, cast_number: int, scores_every_cast: bool) -> bool:
        if self._driver.traits.is_copyable:
            return scores_every_cast or self.cast_count % self._casts_per_score == 1
        return cast_number.bit_count() == 1  # each score replays the play, so keep the sum linear

    def _score_move(self, history: _History, move: Move) -> Iterator[Failure]:
        def get_play() -> Play:
            return Play(history.playthrough.seed, (*history.playthrough.moves, move))

        after, idle = (_run_future_turns(history.fork(), cast) for cast in (move, None))
        for objective in self._objectives:
            transition = Transition(history.evaluate, after, move, get_play)
            yield from filter(None, [self.check_objective(objective, transition, idle)])

    def _score_last_cast(self, play: Play) -> Iterator[Failure]:
        casts = [index for index, move in enumerate(play.moves) if move.executor is not None]
        for index in casts[-1:]:
            history = _History(self._driver.replay(play.truncate(index)), is_exact=True)
            history.mark()
            yield from self._score_move(history, play.moves[index])

    def _compare_under_test(
        self, play: Play, expected: list[Observation], skipped_count: int
    ) -> Iterator[Failure]:
        if self._under_test is None:
            return
        try:
            actual = observe_play(self._under_test, play, skipped_count=skipped_count)
            divergence = find_divergence(expected, actual, skipped_count)
        except GameCrash as crash:
            yield create_crash_failure(crash)
            return
        self.check_counts[EQUIVALENCE] += len(play.moves) - skipped_count
        if divergence:
            yield create_mismatch_failure((self._driver, self._under_test), play, divergence)

    def _compare_with_reloaded(
        self, play: Play, expected: list[Observation], skipped_count: int
    ) -> Iterator[Failure]:
        """Save and load before every move, which covers every save point in one play."""
        if not self._reloads:
            return
        try:
            actual = observe_play(self._driver, play, reloads=True, skipped_count=skipped_count)
            divergence = find_divergence(expected, actual, skipped_count)
        except GameCrash as crash:
            yield create_reload_crash_failure(play, crash)
            return
        self.check_counts[SAVE_LOAD] += len(play.moves) - skipped_count
        if divergence:
            yield create_reload_failure(self._driver, play, divergence)


class _History:
    """Provides the state before each move, from a copy or from a second, lagging play."""

    def __init__(self, playthrough: Playthrough, *, is_exact: bool) -> None:
        self.playthrough, self._driver = playthrough, playthrough.driver
        traits = self._driver.traits  # with global state, a copy can be read but not played
        self._uses_copies = (traits.is_copyable or traits.has_global_state) and not is_exact
        self._lagging_play: Playthrough | None = None
        self._state: object = None
        self._move_count = 0

    def mark(self) -> None:
        """Record the current state for `evaluate`."""
        playthrough = self.playthrough
        self._state, self._move_count = None, len(playthrough.moves)
        if self._uses_copies:
            with suppress(Exception):  # an object that the survey did not observe
                memo = {id(playthrough.rng): playthrough.rng}
                copier = self._driver.partial_copier
                self._state = copier.copy(playthrough.state, memo, self._replay_to_mark)

    def evaluate[T](self, check: Callable[[object], T]) -> T:
        if self._state is not None:
            result = check(self._state)
            if not self._driver.partial_copier.has_missed:
                return result
        return check(self._replay_to_mark())

    def fork(self) -> Playthrough:
        """Return an independent playthrough at the current state."""
        if self._uses_copies:
            return self.playthrough.fork()
        return self._driver.replay(self.playthrough.play)

    def _replay_to_mark(self) -> object:
        self._lagging_play = self._lagging_play or self._driver.start(self.playthrough.seed)
        for move in self.playthrough.moves[len(self._lagging_play.moves) : self._move_count]:
            self._lagging_play.apply(move)
        return self._lagging_play.state


def _run_future_turns(playthrough: Playthrough, cast: Move | None) -> object:
    if cast is not None:
        playthrough.apply(cast)
    for _ in range(FUTURE_TURNS if playthrough.game.advance_turn else 0):
        if not playthrough.is_terminal():
            playthrough.apply(TURN)
    return playthrough.state


def has_legal_ending(driver: GameDriver, play: Play) -> bool:
    """Check the last spell by replay alone, since the shortcuts were verified only on a sample."""
    if driver.game.get_legal_tokens is None or not play.moves or len(play.moves[-1].spell) < 2:
        return True
    traits = driver.traits
    driver.traits = replace(traits, is_copyable=False, is_token_wise=False)
    try:
        playthrough = driver.replay(play.truncate(-1))
        legal_spell = SpellBuilder().select_legal_prefix(playthrough, play.moves[-1])
    except GameCrash:
        return True
    finally:
        driver.traits = traits
        driver.end_moves()
    return legal_spell == play.moves[-1].spell
