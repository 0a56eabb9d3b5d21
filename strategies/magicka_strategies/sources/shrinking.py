"""Smaller sequences and tokens, for the shrink passes of every source."""

from collections.abc import Callable, Iterator

from magicka_runtime import Token
from magicka_strategies.sources.protocol import ShrinkPass


def iterate_halves(count: int) -> Iterator[slice]:
    """Yield the slice of `count` items, then its halves, its quarters and so on to single items."""
    size = count
    while size:
        yield from (slice(start, start + size) for start in range(0, count, size))
        size = 0 if size == 1 else -(-size // 2)


def remove_ranges[T](items: tuple[T, ...]) -> Iterator[tuple[T, ...]]:
    for gap in iterate_halves(len(items)):
        yield items[: gap.start] + items[gap.stop :]


def lower_operands(tokens: tuple[Token, ...]) -> Iterator[tuple[Token, ...]]:
    for step, token in enumerate(tokens):
        for index, value in enumerate(token.operands):
            for lower in dict.fromkeys((0, value // 2, value - 1)) if value > 0 else ():
                operands = (*token.operands[:index], lower, *token.operands[index + 1 :])
                yield (*tokens[:step], token._replace(operands=operands), *tokens[step + 1 :])


def restart_on_success[Case](propose: Callable[[Case], Iterator[Case]]) -> ShrinkPass[Case]:
    """Make a pass of a function that yields the smaller cases of one case, the smallest first."""

    def iterate_candidates(get_case: Callable[[], Case]) -> Iterator[Case]:
        case = None
        while case is not get_case():
            for candidate in propose(case := get_case()):
                yield candidate
                if get_case() is not case:
                    break

    return iterate_candidates
