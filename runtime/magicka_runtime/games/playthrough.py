"""The only code that calls a game's callbacks: a driver for each game, and one play in progress."""

import enum
import json
import random
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from numbers import Integral
from operator import itemgetter
from pathlib import Path
from time import perf_counter
from typing import Any, ClassVar, Protocol, Self

from magicka_runtime.errors import SetupError, describe_error
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.global_random import get_global_states, set_global_states
from magicka_runtime.games.state.copying import Constants, Copier, CopyPlan, copy_random
from magicka_runtime.games.state.partial import PartialCopier
from magicka_runtime.games.state.snapshots import Snapshot, UnsupportedState, take_snapshot
from magicka_runtime.world.plays import TURN, Move, Play
from magicka_runtime.world.runes import Token


class GameCrash(Exception):
    """`callback` raised `error` in the last move of `play`, or on the state after it."""

    def __init__(self, role: str, callback: str, play: Play, error: BaseException) -> None:
        super().__init__(f"{callback} raised {error!r}")
        self.role, self.callback, self.play, self.error = role, callback, play, error


class Monitor(Protocol):
    """Records the play in progress, for another process to read after a segfault or a hang."""

    def begin_move(self, role: str, journal: bytes) -> None:
        """Record `journal`, which is empty for a perturbed state."""

    def end_moves(self) -> None: ...


@dataclass(frozen=True)
class Traits:
    """The properties of a game that the survey verified. The defaults are conservative."""

    is_copyable: bool = False  # a copy of a state behaves exactly like the original
    is_token_wise: bool = False  # casting a spell equals casting its tokens one at a time
    global_generators: tuple[str, ...] = ()
    has_global_state: bool = False  # such as an id counter that all plays share


class GameDriver:
    def __init__(self, game: GameDeclaration, role: str, traits: Traits | None = None) -> None:
        self.game, self.role, self.traits = game, role, traits or Traits()
        self.monitor: Monitor | None = None
        self.is_mutant = False  # failures of a mutant are not attributed to the game
        self.seconds = 0.0  # inside the game's callbacks

    @property
    def files(self) -> list[Path]:
        """The source files of the callbacks."""
        codes = (getattr(callback, "__code__", None) for callback in self.game.callbacks.values())
        return sorted({Path(code.co_filename) for code in codes if code})

    @cached_property
    def constants(self) -> Constants:
        return Constants()

    @cached_property
    def copier(self) -> Copier:
        return Copier(self.constants)

    @cached_property
    def partial_copier(self) -> PartialCopier:
        return PartialCopier(Copier(self.constants, is_read_only=True))

    def start(self, seed: int) -> Playthrough:
        self.constants  # noqa: B018  (must be collected before the first state exists)
        playthrough = Playthrough(self, seed, random.Random(seed))
        playthrough.create_state()
        return playthrough

    def replay(self, play: Play) -> Playthrough:
        playthrough = self.start(play.seed)
        for move in play.moves:
            playthrough.apply(move)
        return playthrough

    def end_moves(self) -> None:
        """Stop the timeout of the last move, before work that does not call the game."""
        if self.monitor:
            self.monitor.end_moves()


class Playthrough:
    _active: ClassVar[Playthrough | None] = None  # the last to use global state

    def __init__(self, driver: GameDriver, seed: int, rng: random.Random) -> None:
        self.driver, self.game, self.seed, self.rng = driver, driver.game, seed, rng
        self.state: Any = None
        self.moves: list[Move] = []
        self._journal = b"" if driver.is_mutant else b"[%d,[" % seed
        self._legal_tokens: list[Token] | None = None
        self._global_states: dict[str, Any] = {}
        self._copy_plan: CopyPlan | None = None
        self.is_replayable = True  # whether a replay of `moves` may replace `state`
        self.last_result: object = None  # of cast_spell

    @property
    def play(self) -> Play:
        return self.get_play()

    def get_play(self) -> Play:
        return Play(self.seed, tuple(self.moves))

    def create_state(self) -> None:
        self._begin_move()
        if self.driver.traits.has_global_state:
            Playthrough._active = self
        self.state = self._call("create_state", self.game.create_state, self.rng)
        if self.state is None:
            raise SetupError("Game(create_state=...) returned None. Return the new state.")

    def apply(self, move: Move) -> str | None:
        """Apply `move`, and return the fault name of a cast, or None."""
        if self.driver.traits.has_global_state:
            self._restore_global_state()
        self.moves.append(move)
        self._legal_tokens = None
        if monitor := self.driver.monitor:
            if self._journal:
                self._journal += _encode_move(move)
            monitor.begin_move(self.driver.role, self._journal)
        executor, spell = move
        if executor is None:
            assert self.game.advance_turn is not None
            self._call("advance_turn", self.game.advance_turn, self.state, self.rng)
            return None
        fault = self.last_result = self._call(
            "cast_spell", self.game.cast_spell, self.state, spell, executor, self.rng
        )
        return None if fault is None else get_fault_name(fault)

    def assume_moves(self, moves: Sequence[Move]) -> None:
        """Record `moves` without applying them, for a state that is about to be loaded."""
        self.moves += moves
        self._journal += b"".join(map(_encode_move, moves))

    def is_terminal(self) -> bool:
        callback = self.game.is_terminal
        return callback is not None and bool(self._call("is_terminal", callback, self.state))

    def get_legal_tokens(self) -> list[Token] | None:
        if self._legal_tokens is None and (callback := self.game.get_legal_tokens):
            if self.driver.traits.has_global_state:
                self._restore_global_state()
            tokens = self._call("get_legal_tokens", callback, self.state)
            if not isinstance(tokens, Iterable) or isinstance(tokens, str | Token):
                raise _create_token_error(tokens)
            tokens = self._call("get_legal_tokens", list, tokens)
            is_normalized = _are_normalized(tokens)
            self._legal_tokens = tokens if is_normalized else list(map(_normalize_token, tokens))
        return self._legal_tokens

    def get_view(self) -> object:
        """Return the result of `get_snapshot` if the game defines it, and otherwise the state."""
        if self.game.get_snapshot is None:
            return self.state
        try:
            view = self._call("get_snapshot", self.game.get_snapshot, self.state)
        except GameCrash as crash:
            raise SetupError(
                f"Game(get_snapshot=...) raised {describe_error(crash.error)}\nMake it accept "
                "every state that play reaches."
            ) from None
        if view is None:
            raise SetupError("Game(get_snapshot=...) returned None. Return the data to compare.")
        return view

    def take_snapshot(self) -> Snapshot:
        try:
            return take_snapshot(self.get_view())
        except UnsupportedState as error:
            if self.game.get_snapshot is None:
                raise SetupError(
                    f"In the state of Game(create_state=...): {error}. Give Game a "
                    "get_snapshot(state) that returns the data to compare, without it."
                ) from None
            raise SetupError(
                f"In the result of Game(get_snapshot=...): {error}. Omit it."
            ) from None

    def save_state(self) -> Any:
        assert self.game.save_state is not None
        return self._call("save_state", self.game.save_state, self.state)

    def load_state(self, data: Any) -> None:
        assert self.game.load_state is not None
        self._begin_move()
        self.state = self._call("load_state", self.game.load_state, data)
        self._legal_tokens, self.is_replayable = None, False
        if self.state is None:
            raise SetupError("Game(load_state=...) returned None. Return the loaded state.")

    def mark_perturbed(self) -> None:
        """Clear the journal, because `moves` will not reproduce the perturbed state."""
        self._journal, self._legal_tokens = b"", None

    def freeze(self) -> None:
        """Precompute a copy plan. The caller must not apply any further move."""
        if self.driver.traits.is_copyable:
            with suppress(Exception):
                self._copy_plan = self.driver.copier.prepare(self.state, {id(self.rng): self.rng})

    def copy(self) -> Self | None:
        """Return an independent copy with the same random stream, or None if copying fails."""
        if not self.driver.traits.is_copyable:
            return None
        duplicate = type(self)(self.driver, self.seed, copy_random(self.rng))
        memo = self._copy_plan.create_memo() if self._copy_plan else {}
        memo[id(self.rng)] = duplicate.rng
        try:
            duplicate.state = self.driver.copier.copy(self.state, memo)
        except Exception:  # an object that the survey did not sample; callers replay instead
            return None
        duplicate.moves, duplicate._journal = self.moves.copy(), self._journal
        if generators := self.driver.traits.global_generators:
            self._activate_generators(generators)
            duplicate._global_states = get_global_states(generators)
        return duplicate

    def fork(self) -> Playthrough:
        return self.copy() or self.driver.replay(self.play)

    def _begin_move(self) -> None:
        if monitor := self.driver.monitor:
            monitor.begin_move(self.driver.role, self._journal)

    def _restore_global_state(self) -> None:
        """Replay this play if another has run since, to restore the game's module-level state."""
        if Playthrough._active is not self and self.is_replayable:
            replayed = self.driver.replay(self.play)
            self.state, self.rng = replayed.state, replayed.rng
        Playthrough._active = self

    def _activate_generators(self, generators: tuple[str, ...]) -> None:
        """Give each of several interleaved plays its own stream of the global generators."""
        if (previous := Playthrough._active) is not self:
            if previous is not None:
                previous._global_states = get_global_states(generators)
            set_global_states(self._global_states)
            Playthrough._active = self

    def _call(self, name: str, callback: Callable[..., Any], *arguments: object) -> Any:
        driver = self.driver
        if generators := driver.traits.global_generators:
            self._activate_generators(generators)
        start_time = perf_counter()
        try:
            return callback(*arguments)
        except (Exception, SystemExit) as error:
            raise GameCrash(driver.role, name, self.play, error) from error
        finally:
            driver.seconds += perf_counter() - start_time


def get_fault_name(result: object) -> str | None:
    """Return the fault name for a `result` of `cast_spell`, or None."""
    if isinstance(result, enum.Enum):
        return str(result.name)
    return result if isinstance(result, str) else None


def parse_journal(journal: bytes) -> Play:
    return Play.from_json(json.loads(journal.removesuffix(b",") + b"]]"))


@lru_cache(maxsize=8192)
def _encode_json(value: object) -> bytes:
    return json.dumps(value).encode()


def _encode_move(move: Move) -> bytes:
    if move is TURN:
        return b"[null,[]],"
    return b"[%b,[%b]]," % (_encode_json(move.executor), b",".join(map(_encode_json, move.spell)))


def _are_normalized(tokens: list[Any]) -> bool:
    """Return whether all are Tokens with tuples of plain ints, without a Python-level loop."""
    if {*map(type, tokens)} - {Token}:
        return False
    operands = list(map(itemgetter(1), tokens))
    return not ({*map(type, operands)} - {tuple} or {*map(type, chain(*operands))} - {int})


def _normalize_token(token: object) -> Token:
    if isinstance(token, str):
        return Token(token)
    if isinstance(token, Token) and isinstance(token.operands, Iterable):
        operands = tuple(token.operands)
        if all(isinstance(operand, Integral) for operand in operands):
            return Token(token.rune, tuple(map(int, operands)))
    raise _create_token_error(token)


def _create_token_error(value: object) -> SetupError:
    return SetupError(
        f"Game(get_legal_tokens=...) gave {value!r:.200}. Return a list of Tokens whose operands "
        "are integers, such as [Token('pass'), Token('play', (3,))]."
    )
