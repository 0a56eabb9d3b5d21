"""Runes, tokens and programs."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

from magicka_runtime.errors import SetupError
from magicka_runtime.names import check_name, format_value

MAX_OPERAND_SIZE = 2**31 - 1
MAX_OPERANDS = 256
_MAX_LISTED_TOKENS = 1_024


@dataclass(frozen=True, init=False)
class Rune:
    """An operator and its operands: `Rune("push", site=6)` takes a site from 0 to 5."""

    name: str
    operands: tuple[tuple[str, int], ...]

    def __init__(self, name: str, /, **operands: int) -> None:
        if not isinstance(name, str) or name in ("", "?"):
            raise SetupError(f"Rune {name!r} needs a name, as in Rune('push', site=6).")
        check_name(name, "the runes")
        if len(operands) > MAX_OPERANDS:
            raise SetupError(
                f"Rune {name!r} has {len(operands):,} operands; the limit is {MAX_OPERANDS}. "
                "Split it into several runes."
            )
        for operand, size in operands.items():
            check_name(operand, f"the operands of rune {name!r}")
            if not isinstance(size, int) or not 1 <= size <= MAX_OPERAND_SIZE:
                raise SetupError(
                    f"Rune {name!r}: {operand}={format_value(size)}. Give the number of values "
                    f"that the operand takes, from 1 to {MAX_OPERAND_SIZE:,}."
                )
        vars(self).update(name=name, operands=tuple(operands.items()))

    @cached_property
    def tokens(self) -> Sequence[Token]:
        """All tokens of this rune in order, or none if there are more than 1,024."""
        ranges = [range(size) for _, size in self.operands]
        if math.prod(map(len, ranges)) > _MAX_LISTED_TOKENS:
            return ()
        return [Token(self.name, operands) for operands in product(*ranges)]


class Token(NamedTuple):
    """One step of a program. An unknown rune or an invalid operand logs a fault when cast."""

    rune: str
    operands: tuple[int, ...] = ()

    def __str__(self) -> str:
        return f"{self.rune}({', '.join(map(str, self.operands))})"


@dataclass(frozen=True)
class RuneProgram:
    tokens: tuple[Token, ...]
    seed: int = 0

    @property
    def id(self) -> str:
        return hashlib.sha256(str(self).encode()).hexdigest()[:12]

    def __len__(self) -> int:
        return len(self.tokens)

    def __str__(self) -> str:
        return " ".join(map(str, self.tokens))
