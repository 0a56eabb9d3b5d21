"""A Hypothesis backend whose choices depend on one seed alone.

The default backend also draws the literals of every imported module that is not installed, so the
same seed gives other examples after an unrelated import or edit.
"""

import math
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING

# Despite their module's name, Hypothesis documents these two as its API for other backends.
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, PrimitiveProvider

if TYPE_CHECKING:
    from hypothesis.internal.intervalsets import IntervalSet


BACKEND = "magicka-seeded"

_BOUNDARY_PROBABILITY = 1 / 8
_SMALL_PROBABILITY = 1 / 4
_MAX_UNIFORM_SPAN = 256  # a smaller range is an index, whose ends are not special
_UNBOUNDED_SPAN = 2**128
_MAX_EXTRA_LENGTH = 16
_GENERATOR: ContextVar[random.Random] = ContextVar("generator")


@contextmanager
def seed_backend(seed: int) -> Iterator[None]:
    with _GENERATOR.set(random.Random(seed)):
        yield


class _SeededProvider(PrimitiveProvider):
    """Uniform, with extra weight on the bounds of a wide range and on small magnitudes."""

    def draw_boolean(self, p: float = 0.5) -> bool:
        return _GENERATOR.get().random() < p

    def draw_integer(
        self,
        min_value: int | None = None,
        max_value: int | None = None,
        *,
        weights: dict[int, float] | None = None,
        shrink_towards: int = 0,
    ) -> int:
        generator = _GENERATOR.get()
        for value, weight in (weights or {}).items():
            if self.draw_boolean(weight):
                return value
        low = min(max_value or 0, 0) - _UNBOUNDED_SPAN if min_value is None else min_value
        high = max(low, 0) + _UNBOUNDED_SPAN if max_value is None else max_value
        if high - low > _MAX_UNIFORM_SPAN:
            if self.draw_boolean(_BOUNDARY_PROBABILITY):
                return generator.choice((low, high))
            if self.draw_boolean(_SMALL_PROBABILITY):
                origin = min(max(shrink_towards, low), high)
                radius = 1 << generator.randrange((high - low).bit_length())
                low = max(low, origin - radius)
                high = min(high, origin + radius)
        return generator.randint(low, high)

    def draw_float(
        self,
        *,
        min_value: float = -math.inf,
        max_value: float = math.inf,
        allow_nan: bool = True,
        smallest_nonzero_magnitude: float,
    ) -> float:
        generator = _GENERATOR.get()
        if self.draw_boolean(_BOUNDARY_PROBABILITY):
            return generator.choice([min_value, max_value, *[math.nan] * allow_nan])
        low = max(min_value, -sys.float_info.max)
        high = min(max_value, sys.float_info.max)
        fraction = generator.random()
        value = low * (1 - fraction) + high * fraction
        if self.draw_boolean(_SMALL_PROBABILITY):
            value = float(generator.randint(-4, 4))
        is_permitted = min_value < value < max_value and abs(value) >= smallest_nonzero_magnitude
        return value if is_permitted else generator.choice((min_value, max_value))

    def draw_string(
        self, intervals: IntervalSet, *, min_size: int = 0, max_size: int = sys.maxsize
    ) -> str:
        length = _draw_length(min_size, max_size) if len(intervals) else 0
        indices = (self.draw_integer(0, len(intervals) - 1) for _ in range(length))
        return "".join(chr(intervals[index]) for index in indices)

    def draw_bytes(self, min_size: int = 0, max_size: int = sys.maxsize) -> bytes:
        return _GENERATOR.get().randbytes(_draw_length(min_size, max_size))


def _draw_length(min_size: int, max_size: int) -> int:
    return _GENERATOR.get().randint(min_size, min(max_size, min_size + _MAX_EXTRA_LENGTH))


AVAILABLE_PROVIDERS[BACKEND] = _SeededProvider
