"""Observe a play after each move, and find where two sequences of observations diverge."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

from magicka_runtime.games.playthrough import GameDriver, Playthrough
from magicka_runtime.games.state.differences import Difference, find_differences
from magicka_runtime.games.state.snapshots import Snapshot
from magicka_runtime.world.plays import Move, Play
from magicka_runtime.world.runes import Token

_MAX_DIFFERENCES = 4
_MAX_SHOWN_TOKENS = 8


class Observation(NamedTuple):
    """The result of one move. A field is None if its callback is undefined or there is no fault."""

    fault: str | None
    is_terminal: bool | None
    legal_tokens: Sequence[Any] | None
    snapshot: Snapshot


class Divergence(NamedTuple):
    move_count: int  # at the first difference; 0 is the state that create_state returns
    differences: list[Difference]

    @property
    def path(self) -> str:
        return self.differences[0].path

    def truncate(self, play: Play) -> Play:
        return play.truncate(self.move_count)

    def describe(self, play: Play, names: tuple[str, str]) -> str:
        location = "in the state that create_state returns"
        if self.move_count:
            location = f"after move {self.move_count} ({play.moves[self.move_count - 1]})"
        width = max(map(len, names)) + 1
        first, *others = self.differences
        lines = [
            f"First difference, {location}: {first.path}",
            f"  {names[0] + ':':{width}} {first.first}",
            f"  {names[1] + ':':{width}} {first.second}",
        ]
        if others:
            lines.append(f"  Also differing: {', '.join(other.path for other in others)}")
        return "\n".join(lines)


def observe_state(playthrough: Playthrough, fault: str | None = None) -> Observation:
    is_terminal = playthrough.is_terminal() if playthrough.game.is_terminal else None
    legal_tokens = None if is_terminal else playthrough.get_legal_tokens()
    return Observation(fault, is_terminal, legal_tokens, playthrough.take_snapshot())


def observe_moves(
    playthrough: Playthrough, moves: Iterable[Move], *, reloads: bool = False
) -> Iterator[Observation]:
    """Apply and observe each move. With `reloads`, save and load the state before each."""
    for move in moves:
        if reloads:
            playthrough.load_state(playthrough.save_state())
        yield observe_state(playthrough, playthrough.apply(move))


def observe_play(
    driver: GameDriver, play: Play, *, reloads: bool = False, skipped_count: int = 0
) -> Iterator[Observation]:
    """Yield observations lazily, because a move after a divergence may be illegal.

    The first observation follows `skipped_count` moves.
    """
    playthrough = driver.replay(play.truncate(skipped_count))
    yield observe_state(playthrough)
    yield from observe_moves(playthrough, play.moves[skipped_count:], reloads=reloads)


def find_divergence(
    expected: Iterable[Observation], actual: Iterable[Observation], skipped_count: int = 0
) -> Divergence | None:
    pairs = zip(expected, actual, strict=False)
    for move_count, (first, second) in enumerate(pairs, skipped_count):
        if first != second:
            differences = list(islice(_compare_observations(first, second), _MAX_DIFFERENCES))
            if differences:
                return Divergence(move_count, differences)
    return None


def _compare_observations(first: Observation, second: Observation) -> Iterator[Difference]:
    yield from find_differences(first.snapshot, second.snapshot)
    if first.fault != second.fault:
        yield Difference("the fault", repr(first.fault), repr(second.fault))
    if {first.is_terminal, second.is_terminal} == {True, False}:
        yield Difference("is_terminal", str(first.is_terminal), str(second.is_terminal))
    if first.legal_tokens is not None and second.legal_tokens is not None:
        yield from _compare_tokens(first.legal_tokens, second.legal_tokens)


def _compare_tokens(first: Sequence[Any], second: Sequence[Any]) -> Iterator[Difference]:
    texts = [
        [str(Token(rune, tuple(operands))) for rune, operands in tokens]
        for tokens in (first, second)
    ]
    if texts[0] != texts[1]:
        pairs = zip(*texts, strict=False)
        index = next((i for i, (a, b) in enumerate(pairs) if a != b), min(map(len, texts)))
        shown = [" ".join(text[index:][:_MAX_SHOWN_TOKENS]) or "no more tokens" for text in texts]
        yield Difference(f"get_legal_tokens()[{index}:]", *shown)
