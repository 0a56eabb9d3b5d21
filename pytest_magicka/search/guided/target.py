"""What the scheduler needs from a universe of cells or a game."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from magicka_runtime import Play
from pytest_magicka.failures.properties import PropertyChecker
from pytest_magicka.search.guided.feedback import Feedback
from pytest_magicka.search.guided.inputs import Input, Operands, Start, Trials


class Target(Protocol):
    """It plays trials, checks every property, and logs the failures in its checker."""

    work: float  # done so far, in moves of the volume; it never depends on the clock
    play_count: int
    speedup: int  # the steps that count as one move of the volume
    min_length: int  # of a spell
    batch_size: int  # the moves between two updates of the archive
    min_play_count: int  # in a batch of unguided plays
    min_draw_size: int  # of random moves, so that drawing them costs less than playing them
    trial_count: int  # for each selection from the archive
    fragment_rate: float  # new random fragments for each selection

    @property
    def checker(self) -> PropertyChecker: ...

    def instrument(self) -> AbstractContextManager[None]: ...

    def draw_start(self) -> Start: ...

    def mutate_start(self, start: Start, operands: Operands, count: int) -> Sequence[Start]: ...

    def execute(self, batch: Sequence[Trials], avoided_runes: Collection[int]) -> Feedback: ...

    def check_determinism(self, inputs: Sequence[Input], max_moves: float) -> None:
        """Repeat some of the archive's plays, which reach what random plays do not."""

    def create_play(self, input_: Input) -> Play: ...

    def get_start(self, play: Play) -> Start: ...
