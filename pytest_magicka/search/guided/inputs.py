"""What the scheduler gives a target to play, and the switches of the search."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.sampling.cell_plays import WorldRow

type Start = int | WorldRow  # the seed of a game, or a world at turn 0

_MAX_CHECKPOINTS = 3  # of one input


@dataclass(frozen=True)
class Strategy:
    """The benchmark switches each part off. Users always get all of them."""

    long_play: bool = True
    swarm: bool = True
    coverage: bool = True
    distance: bool = True
    novelty: bool = True
    splicing: bool = True
    unguided: bool = True


@dataclass(frozen=True, eq=False)
class Input:
    """A play, as the rows that sampling/steps.py defines."""

    start: Start
    steps: Array
    mutator: int | None = None  # the index of the one that produced it
    # By number of steps, a state from which a target can resume. Only targets read the values.
    checkpoints: dict[int, Any] = field(default_factory=dict)

    def find_checkpoint(self, step_count: int) -> tuple[int, Any]:
        """Return the latest checkpoint within `step_count` steps, or 0 and None."""
        index = max((index for index in self.checkpoints if index <= step_count), default=0)
        return index, self.checkpoints.get(index)

    def add_checkpoint(self, step_count: int, state: object) -> None:
        self.checkpoints[step_count] = state
        if len(self.checkpoints) > _MAX_CHECKPOINTS:
            del self.checkpoints[next(iter(self.checkpoints))]


class Trials(NamedTuple):
    """Plays that share the first `cut` steps of `parent`, which were checked before."""

    parent: Input
    cut: int
    suffixes: Sequence[Array]  # none is empty
    starts: Sequence[Start] = ()  # if `cut` is 0, each play may have its own
    mutator: int | None = None  # None for unguided plays
    scores_every_cast: bool = False

    @classmethod
    def create_fresh(cls, starts: Sequence[Start], plays: Sequence[Array]) -> Trials:
        return cls(Input(starts[0], plays[0][:0]), 0, plays, starts)

    def create_input(self, trial: int, suffix: Array) -> Input:
        """`suffix` is what trial number `trial` has played."""
        parent, cut = self.parent, self.cut
        checkpoints = {index: state for index, state in parent.checkpoints.items() if index <= cut}
        start = self.starts[trial] if self.starts else parent.start
        return Input(start, np.concatenate([parent.steps[:cut], suffix]), self.mutator, checkpoints)


class Operands(NamedTuple):
    """Those of the comparison that a trial should bring closer. They are NaN without one."""

    left: float
    right: float
