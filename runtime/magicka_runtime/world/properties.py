"""Invariants and objectives: users' functions of the states before and after a move."""

import math
import numbers
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from magicka_runtime.callbacks import check_callback
from magicka_runtime.errors import SetupError
from magicka_runtime.names import format_value
from magicka_runtime.world.fields import is_too_large_for_float, parse_names


@dataclass(frozen=True)
class Invariant:
    """`predicate(before, after)` holds over every cast, and every turn if `check_turns`."""

    name: str
    predicate: Callable[[Any, Any], object]
    check_turns: bool = True

    def __post_init__(self) -> None:
        check_callback(self.location, self.predicate, "before, after")

    @property
    def location(self) -> str:
        return f"Invariant({self.name!r}, predicate=...)"

    @cached_property
    def gate(self) -> str:
        return f"invariant::{self.name}"


@dataclass(frozen=True)
class Objective:
    """What a player maximizes: `compute_score(before, after)` over a cast and three turns.

    The score of an empty cast is subtracted. No play may score above `max_score`.
    """

    name: str
    compute_score: Callable[[Any, Any], float]
    max_score: float | None = None

    def __post_init__(self) -> None:
        check_callback(self.location, self.compute_score, "before, after")
        limit = self.max_score
        if limit is None:
            return
        if (
            not isinstance(limit, numbers.Real)
            or is_too_large_for_float(limit)
            or math.isnan(limit)
        ):
            raise SetupError(
                f"Objective({self.name!r}, max_score={format_value(limit)}) is not a number that "
                "a float can hold. Give the highest score that a play may reach, or None."
            )

    @property
    def location(self) -> str:
        return f"Objective({self.name!r}, compute_score=...)"

    @cached_property
    def gate(self) -> str:
        return f"objective::{self.name}"


def check_properties(
    owner: str, invariants: Sequence[object], objectives: Sequence[object]
) -> None:
    """Validate the two arguments of `owner`, which is Game or Universe."""
    arguments = ("invariants", invariants, Invariant), ("objectives", objectives, Objective)
    for argument, values, cls in arguments:
        if not isinstance(values, list | tuple) or not all(isinstance(v, cls) for v in values):
            raise SetupError(
                f"{owner}({argument}={values!r:.200}): give a list of "
                f"{cls.__name__}(name, function)."
            )
        parse_names([value.name for value in values], f"the {argument}")
