"""Derive trials from a play that the archive holds."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.sampling.steps import EXECUTOR, RUNE, STARTS_MOVE, TURN_EXECUTOR
from pytest_magicka.search.guided.edits import EDITS
from pytest_magicka.search.guided.generation import StepGenerator
from pytest_magicka.search.guided.inputs import Input, Operands, Start, Trials

_MAX_ADDED_MOVES = 32
_MAX_REPEATED_MOVES = 128
_MAX_EDITED_MOVES = 64
_EXTRA_EDITS = 8  # of the last move, which are cheap to play
_MIN_MATCHED_SIZE = 16  # of an operand's range; random edits soon try a smaller one
_CHEAP_TRIALS = 3  # of one token, for each typical trial


class Mutation(NamedTuple):
    parent: Input
    operands: Operands
    trial_count: int  # of a mutator whose trials have a typical cost
    generator: StepGenerator
    draw_donor: Callable[[], Input]
    mutate_start: Callable[[Start, Operands, int], Sequence[Start]]

    def draw_step_count(self, max_moves: int) -> int:
        return self.generator.draw_size(max_moves) * self.generator.min_length

    def find_cut(self, step_count: int) -> int:
        """Return the start of the move that has the step `step_count` steps before the end."""
        steps = self.parent.steps
        cut = max(len(steps) - step_count, 0)
        while cut and not steps[cut, STARTS_MOVE]:
            cut -= 1
        return cut

    def create_trials(self, cut: int, create_suffix: Callable[[], Array]) -> Trials:
        return Trials(self.parent, cut, [create_suffix() for _ in range(self.trial_count)])


def extend_randomly(mutation: Mutation) -> Trials:
    def create_suffix() -> Array:
        return mutation.generator.draw_fragment(mutation.draw_step_count(_MAX_ADDED_MOVES))

    return mutation.create_trials(len(mutation.parent.steps), create_suffix)


def extend_by_one_token(mutation: Mutation) -> Trials:
    """Try the next step of a sequence: one more token, and perhaps a turn."""
    generator, count = mutation.generator, _CHEAP_TRIALS * mutation.trial_count
    steps = generator.create_turns(2 * count)
    steps[::2, EXECUTOR] = generator.draw_executors(count)
    steps[::2, RUNE:] = generator.draw_tokens(count)
    sizes = (1 + generator.has_turns * generator.draw_flags(count)).tolist()
    suffixes = [steps[2 * trial : 2 * trial + size] for trial, size in enumerate(sizes)]
    return Trials(mutation.parent, len(mutation.parent.steps), suffixes)


def repeat_ending(mutation: Mutation) -> Trials:
    """Whatever raised a counter may raise it again."""
    steps = mutation.parent.steps

    def create_suffix() -> Array:
        loop = steps[mutation.find_cut(mutation.draw_step_count(_MAX_ADDED_MOVES)) :]
        if mutation.generator.random.random() < 0.4:
            loop = _edit_steps(mutation, loop, 1)
        step_count = mutation.draw_step_count(_MAX_REPEATED_MOVES)
        return np.concatenate([loop] * (step_count // len(loop) + 1))

    return mutation.create_trials(len(steps), create_suffix)


def prepare_last_move(mutation: Mutation) -> Trials:
    """Insert moves before the last one. The play's earlier moves may have been the right ones."""
    generator, steps, cut = mutation.generator, mutation.parent.steps, mutation.find_cut(1)

    def create_suffix() -> Array:
        inserted = generator.draw_fragment(mutation.draw_step_count(4))
        if generator.random.random() < 0.5:
            start = mutation.find_cut(generator.random.randint(1, len(steps)))
            inserted = steps[start : start + mutation.draw_step_count(8)]
            inserted = _edit_steps(mutation, inserted, generator.random.getrandbits(1))
        casts = inserted[inserted[:, EXECUTOR] != TURN_EXECUTOR]  # the turn's number may matter
        return np.concatenate(
            [casts if generator.random.random() < 0.75 else inserted, steps[cut:]]
        )

    return mutation.create_trials(cut, create_suffix)


def edit_last_move(mutation: Mutation) -> Trials:
    if mutation.parent.steps[-1, EXECUTOR] == TURN_EXECUTOR:
        return prepare_last_move(mutation)
    trial_count = mutation.trial_count + _EXTRA_EDITS
    return _edit_ending(mutation._replace(trial_count=trial_count), mutation.find_cut(1))


def edit_last_moves(mutation: Mutation) -> Trials:
    return _edit_ending(
        mutation, mutation.find_cut(1 + mutation.draw_step_count(_MAX_EDITED_MOVES))
    )


def _edit_ending(mutation: Mutation, cut: int) -> Trials:
    generator, ending = mutation.generator, mutation.parent.steps[cut:]

    def create_suffix() -> Array:
        edited = _edit_steps(mutation, ending, generator.draw_size(3))
        if generator.random.random() < 0.85:
            return edited
        suffix = np.concatenate([edited, generator.draw_fragment(mutation.draw_step_count(4))])
        suffix[len(edited), STARTS_MOVE] = 1
        return suffix

    return mutation.create_trials(cut, create_suffix)


def _edit_steps(mutation: Mutation, steps: Array, edit_count: int) -> Array:
    random = mutation.generator.random
    for _ in range(edit_count):
        index = int(random.random() * len(steps))
        steps = random.choice(EDITS)(mutation.generator, steps, index, mutation.operands)
    return steps


def match_operand(mutation: Mutation) -> Trials | None:
    """A compared value is often a token's operand, so give it the value that it is compared with.

    This is the input-to-state correspondence of Aschermann et al. (2019).
    """
    generator, steps = mutation.generator, mutation.parent.steps
    left, right = mutation.operands
    if not (generator.has_free_operands and left.is_integer() and right.is_integer()):
        return None
    first = mutation.find_cut(_MAX_EDITED_MOVES * generator.min_length)
    values = steps[first:, RUNE + 1 :]
    for row, column in np.argwhere((values == left) | (values == right))[::-1].tolist():
        index, expected = first + row, int(left + right - values[row, column])
        operands = generator.schema.runes[steps[index, RUNE]].operands
        is_cast = steps[index, EXECUTOR] != TURN_EXECUTOR
        size = operands[column][1] if is_cast and column < len(operands) else 0
        if size >= _MIN_MATCHED_SIZE and 0 <= expected < size:
            cut = mutation.find_cut(len(steps) - index)
            suffixes = np.stack([steps[cut:]] * 3)
            neighbours = np.clip([expected, expected + 1, expected - 1], 0, size - 1)
            suffixes[:, index - cut, RUNE + 1 + column] = neighbours
            return Trials(mutation.parent, cut, list(suffixes))
    return None


def change_start(mutation: Mutation) -> Trials:
    """Each trial is a whole play, so a long one gets fewer."""
    parent, trial_count = mutation.parent, mutation.trial_count
    max_steps = trial_count * _MAX_ADDED_MOVES * mutation.generator.min_length // 2
    if len(parent.steps) > 2 * max_steps:
        return extend_randomly(mutation)
    count = min(max(max_steps // len(parent.steps), 1), trial_count**2 // 2)
    starts = mutation.mutate_start(parent.start, mutation.operands, count)
    return Trials.create_fresh(starts, [parent.steps] * len(starts))


def splice_plays(mutation: Mutation) -> Trials:
    """Continue with the ending of another play, which made progress on something else."""

    def create_suffix() -> Array:
        donor = mutation._replace(parent=mutation.draw_donor())
        return donor.parent.steps[donor.find_cut(mutation.draw_step_count(_MAX_EDITED_MOVES)) :]

    return mutation.create_trials(len(mutation.parent.steps), create_suffix)


MUTATORS: tuple[Callable[[Mutation], Trials], ...] = (
    extend_randomly, extend_by_one_token, repeat_ending, prepare_last_move, edit_last_move,
    edit_last_moves, change_start, splice_plays,
)  # fmt: skip
