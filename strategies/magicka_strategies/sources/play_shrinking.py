"""Shrink passes for plays. Each works from the end, so that a success leaves its indices valid."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from magicka_runtime import TURN, Move, Play, Token
from magicka_strategies.sources.protocol import ShrinkPass
from magicka_strategies.sources.shrinking import lower_operands

type _GetPlay = Callable[[], Play]

_MAX_SLIDING_ITEMS = 128  # in a longer play, a window is tried only at multiples of its size
_MAX_SLIDING_SIZE = 4


def _iterate_windows(count_items: Callable[[], int]) -> Iterator[slice]:
    """Yield windows of falling sizes. The last item is kept, since the failure shows there."""
    size = count_items() - 1
    while size > 0:
        is_sliding = size <= _MAX_SLIDING_SIZE and count_items() <= _MAX_SLIDING_ITEMS
        stop = count_items() - 1
        while (stop := min(stop, count_items() - 1)) > 0:
            yield slice(max(stop - size, 0), stop)
            stop -= 1 if is_sliding else size
        size = size - 1 if size <= _MAX_SLIDING_SIZE else -(-size // 2)


def _remove_moves(get_play: _GetPlay) -> Iterator[Play]:
    for window in _iterate_windows(lambda: len(get_play().moves)):
        play = get_play()
        yield replace(play, moves=play.moves[: window.start] + play.moves[window.stop :])


def _list_steps(play: Play) -> list[tuple[int, Token | None]]:
    """Return each token with the index of its move. A turn has no token."""
    return [(n, token) for n, move in enumerate(play.moves) for token in move.spell or [None]]


def _join_steps(play: Play, steps: Sequence[tuple[int, Token | None]]) -> Play:
    moves = (
        Move(play.moves[index].executor, tuple(token for _, token in group if token))
        for index, group in groupby(steps, itemgetter(0))
    )
    return replace(play, moves=tuple(move if move.spell else TURN for move in moves))


def _remove_tokens(get_play: _GetPlay) -> Iterator[Play]:
    if all(len(move.spell) < 2 for move in get_play().moves):
        return
    if len(steps := _list_steps(play := get_play())) > 1:
        yield _join_steps(play, steps[:-1])
    for window in _iterate_windows(lambda: sum(len(m.spell) or 1 for m in get_play().moves)):
        steps = _list_steps(play := get_play())
        yield _join_steps(play, steps[: window.start] + steps[window.stop :])


def _remove_runes(get_play: _GetPlay) -> Iterator[Play]:
    """Remove all turns, or all tokens of one rune. Most runes of a long play have no part in it."""
    for rune in dict.fromkeys(token and token.rune for _, token in _list_steps(get_play())):
        *steps, last = _list_steps(play := get_play())
        kept = [step for step in steps if (step[1] and step[1].rune) != rune]
        if len(kept) < len(steps):
            yield _join_steps(play, [*kept, last])


def _substitute_token(play: Play, old: Token, new: Token) -> Play:
    return _join_steps(play, [(n, new if t == old else t) for n, t in _list_steps(play)])


def _count_tokens(play: Play) -> Counter[Token]:
    return Counter(token for move in play.moves for token in move.spell)


def _lower_operands(get_play: _GetPlay) -> Iterator[Play]:
    for token in _count_tokens(get_play()):
        for (lower,) in lower_operands((token,)):
            if token in _count_tokens(play := get_play()):
                yield _substitute_token(play, token, lower)


def _unify_tokens(get_play: _GetPlay) -> Iterator[Play]:
    """A play that repeats one token is easier to read, and often has more to remove."""
    for token in _count_tokens(get_play()):
        counts = _count_tokens(play := get_play())
        commonest = counts.most_common(1)
        if (
            token in counts
            and commonest[0][1] > counts[token]
            and token.rune != commonest[0][0].rune
        ):
            yield _substitute_token(play, token, commonest[0][0])


def _unify_executors(get_play: _GetPlay) -> Iterator[Play]:
    play = get_play()
    executors = list(dict.fromkeys(move.executor for move in play.moves if move.spell))
    for executor in executors if len(executors) > 1 else ():
        if get_play() is play:
            moves = (Move(executor, move.spell) if move.spell else move for move in play.moves)
            yield replace(play, moves=tuple(moves))


PLAY_PASSES: Sequence[ShrinkPass[Play]] = (
    _remove_runes, _remove_moves, _remove_tokens, _unify_executors, _lower_operands, _unify_tokens,
)  # fmt: skip
