"""A play: a seed for a game's generator, and the moves made from its first state."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from magicka_runtime.world.runes import Token
from magicka_runtime.world.snapshot import WorldSnapshot


class Move(NamedTuple):
    """The cast of `spell` by `executor`, or a turn if `executor` is None."""

    executor: str | None
    spell: tuple[Token, ...] = ()

    def __str__(self) -> str:
        if self.executor is None:
            return "a turn"
        return f"{self.executor} casts {' '.join(map(str, self.spell)) or 'nothing'}"


TURN = Move(None)


@dataclass(frozen=True)
class Play:
    """One `random.Random(seed)` serves `create_state` and then every move."""

    seed: int
    moves: tuple[Move, ...] = ()
    world: WorldSnapshot | None = field(default=None, repr=False)  # the start, if it is of cells

    def truncate(self, move_count: int) -> Play:
        """Return the first `move_count` moves. A negative count is from the end, as in a slice."""
        return replace(self, moves=self.moves[:move_count])

    def to_json(self) -> list[Any]:
        return [self.seed, self.moves]

    @classmethod
    def from_json(cls, data: Any) -> Self:
        seed, moves = data
        return cls(
            seed,
            tuple(
                Move(executor, tuple(Token(rune, tuple(operands)) for rune, operands in spell))
                for executor, spell in moves
            ),
        )
