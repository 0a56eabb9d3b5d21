"""Perturbation axes, and the trace difference that each is expected to cause."""

import enum
from typing import Protocol, runtime_checkable

from magicka_runtime.world.snapshot import WorldSnapshot


class TraceDifference(enum.IntEnum):
    DOWNSTREAM = 0  # only after a read of a perturbed cell
    NONE = 1  # never
    SOME = 2  # always


class AxisDescription(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def domain(self) -> str: ...

    def expected_trace_difference(self) -> TraceDifference: ...


@runtime_checkable
class Axis(AxisDescription, Protocol):
    """A change to one domain, as a pure function of the world. Use `world.seed` for randomness."""

    def apply(self, world: WorldSnapshot) -> WorldSnapshot: ...
