"""Small random edits of a sequence of steps. Each returns a new array."""

import math
from collections.abc import Callable

import numpy as np

from magicka_runtime.arrays import Array
from pytest_magicka.sampling.steps import EXECUTOR, RUNE, STARTS_MOVE, TURN_EXECUTOR
from pytest_magicka.search.guided.generation import StepGenerator
from pytest_magicka.search.guided.inputs import Operands

# It takes the steps, the index of the one to edit, and the comparison that is being climbed.
type Edit = Callable[[StepGenerator, Array, int, Operands], Array]


def _insert(steps: Array, index: int, inserted: Array) -> Array:
    return np.concatenate([steps[:index], inserted, steps[index:]])


def insert_token(generator: StepGenerator, steps: Array, index: int, operands: Operands) -> Array:
    """Add a token to the spell at `index`, before or after the token there."""
    if steps[index, EXECUTOR] == TURN_EXECUTOR:
        return insert_fragment(generator, steps, index, operands)
    edited = _insert(steps, index, steps[index : index + 1])
    edited[index + 1, STARTS_MOVE] = 0
    edited[index + generator.random.getrandbits(1), RUNE:] = generator.draw_token()
    return edited


def replace_token(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    edited = steps.copy()
    edited[index, EXECUTOR] = max(edited[index, EXECUTOR], 0)
    edited[index, RUNE:] = generator.draw_token()
    return edited


def repeat_step(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    counts = np.ones(len(steps), np.int64)
    counts[index] += generator.draw_size(4)
    edited = steps.repeat(counts, axis=0)
    edited[index + 1 : index + counts[index], STARTS_MOVE] &= generator.random.getrandbits(1)
    return edited


def delete_steps(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    count = 1 if generator.random.getrandbits(1) else generator.draw_size(len(steps) - index)
    edited = np.concatenate([steps[:index], steps[index + count :]])
    edited[index : index + 1, STARTS_MOVE] |= steps[index, STARTS_MOVE]
    return edited if len(edited) else steps


def swap_tokens(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    edited, other = steps.copy(), min(index + generator.draw_size(4), len(steps) - 1)
    has_turn = TURN_EXECUTOR in (steps[index, EXECUTOR], steps[other, EXECUTOR])
    first = 0 if has_turn else RUNE
    edited[index, first:], edited[other, first:] = steps[other, first:], steps[index, first:]
    return edited


def insert_fragment(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    fragment = generator.draw_fragment(generator.draw_size(8) * generator.min_length)
    edited = _insert(steps, index, fragment)
    edited[index, STARTS_MOVE] = 1
    return edited


def insert_turns(generator: StepGenerator, steps: Array, index: int, operands: Operands) -> Array:
    if not generator.has_turns:
        return insert_fragment(generator, steps, index, operands)
    return _insert(steps, index, generator.create_turns(generator.draw_size(8)))


def change_operand(generator: StepGenerator, steps: Array, index: int, operands: Operands) -> Array:
    random, rune = generator.random, generator.schema.runes[steps[index, RUNE]]
    if not (generator.has_free_operands and rune.operands) or steps[index, EXECUTOR] < 0:
        return replace_token(generator, steps, index, operands)
    position = random.randrange(len(rune.operands))
    size, value = rune.operands[position][1], int(steps[index, RUNE + 1 + position])
    sign = random.choice((-1, 1))
    options = [random.randrange(size), value + sign * generator.draw_size(size), sign * size]
    if math.isfinite(difference := operands.left - operands.right):
        options += [value + sign * round(difference) + random.choice((0, 0, -1, 1))] * 2
    edited = steps.copy()
    edited[index, RUNE + 1 + position] = min(max(random.choice(options), 0), size - 1)
    return edited


def change_grouping(generator: StepGenerator, steps: Array, index: int, _: Operands) -> Array:
    """Give the spell at `index` another executor, or else split or join it there."""
    edited, executor_count = steps.copy(), len(generator.schema.executors)
    if steps[index, EXECUTOR] != TURN_EXECUTOR and generator.random.getrandbits(1):
        while index and not steps[index, STARTS_MOVE]:
            index -= 1
        if steps[index, EXECUTOR] != TURN_EXECUTOR:
            edited[index, EXECUTOR] = generator.random.randrange(executor_count)
    else:
        edited[index, STARTS_MOVE] ^= 1
    return edited


# An edit that is listed twice is twice as likely.
EDITS: tuple[Edit, ...] = (
    insert_token, insert_token, insert_token, replace_token, replace_token, repeat_step,
    delete_steps, delete_steps, swap_tokens, insert_fragment, insert_turns, change_operand,
    change_operand, change_grouping,
)  # fmt: skip
