"""The `StateSource` protocol."""

from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from magicka_runtime.arrays import Array
from magicka_runtime.world.axes import AxisDescription

# It yields smaller cases. Its argument returns the smallest that has failed so far.
type ShrinkPass[Case] = Callable[[Callable[[], Case]], Iterator[Case]]


class StateSource[Case](Protocol):
    """Draws states, perturbs them and proposes smaller cases. `Case` is what a failure stores."""

    @property
    def axes(self) -> Sequence[AxisDescription]: ...

    def list_shrink_passes(self, case: Case) -> Sequence[ShrinkPass[Case]]: ...

    def draw_worlds(self, seeds: Array) -> tuple[Array, Array, Array]:
        """Return the cells and the turn of each seed's world, and whether the world is valid."""

    def draw_programs(self, seeds: Array, world_seeds: Array) -> tuple[Array, Array]:
        """Return the tokens and the length of each seed's program, for the world of that row."""

    def draw_tokens(self, choices: Array, rune: int, world_seeds: Array) -> Array:
        """Return one token of `rune` for each world, from `choices[world, rune and operands]`."""

    def perturb(
        self, worlds: Array, world_seeds: Array, axes: Array, seeds: Array, attempt: int
    ) -> None:
        """Perturb `worlds` in place along `self.axes[axes[row]]`. Skip rows with a higher index."""

    def is_valid_candidate(self, candidate: Case, original: Case) -> bool:
        """Return whether shrinking may replace `original` with `candidate`."""
