"""Compiled rules match Python, including in states too rare for the spot check to sample."""

import math
from functools import cache

import numpy as np
import pytest

from magicka_runtime import (
    Batch,
    Domain,
    Float,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    Token,
    WorldSnapshot,
)
from magicka_runtime.adapters.rules.compiled import CompiledRules
from magicka_runtime.adapters.rules.interpreted import create_interpreter
from magicka_runtime.trace.compare import find_unequal_runs

SMALL = np.array([2, 200], np.int16)
SINGLE = np.array([0.5, 0.1], np.float32)
MASK = 2**32 - 1


# `rare` is 0 in the usual state, in which nothing may be interpreted, and 1 in the rare one.
def unbound_local(world, rare):
    if not rare:
        bonus = 1
    world.result = bonus


def addition(world, rare):
    world.result = 2**62 * rare + 2**62 * rare > 0


def subtraction(world, rare):
    total = -(2**62) * rare
    total -= 2**62 + 1
    world.result = total < 0


def multiplication(world, rare):
    world.result = (2**32 * rare) * (2**32 * rare) % 1000


def summation(world, rare):
    world.result = sum([2**62 * rare, 2**62]) > 0


def negative_shift(world, rare):
    world.result = 1 << -rare


def long_shifts(world, rare):
    world.result = 5 >> 64 * rare


def shifted_out(world, rare):
    world.result = (5 << 62 * rare) % 7


def integer_power(world, rare):
    world.result = 2**-rare


def large_power(world, rare):
    world.result = 10 ** (19 * rare) % 7


def complex_power(world, rare):
    world.result = (1.0 - 2 * rare) ** 0.5


def large_quotient(world, rare):
    world.result = (2**53 * rare + 1) / 3


def logarithm(world, rare):
    world.result = math.log(1 - rare) < 9


def exponential(world, rare):
    world.result = math.exp(1000 * rare) > 0


def apply(curve, value):
    return curve(value)


def function_argument(world, rare):
    world.result = apply(math.sqrt, -rare) > 0


def truncation(world, rare):
    world.result = int(math.inf if rare else 1.0) != 7


def flooring(world, rare):
    world.result = math.floor(1e30 * rare) > 0


def rounding(world, rare):
    world.result = round(2.675 * rare, 2)


def inversion(world, rare):
    world.result = ~(rare > 0) if rare else 0


def narrow_integers(world, rare):
    world.result = apply(abs, SMALL[rare] * 100) * 2


def narrow_floats(world, rare):
    world.result = SINGLE[rare] * 3


def narrow_comparison(world, rare):
    world.result = SINGLE[rare] > (0.1 if rare else 0.25)


def narrow_array(world, rare):
    world.result = (SMALL * 200)[1] if rare else 0


def narrow_root(world, rare):
    world.result = math.sqrt(SINGLE[1]) if rare else 0


def numpy_booleans(world, rare):
    world.result = (SMALL[1] > 9) + (SMALL[rare] > 9)


def fraction_of_a_product(world, rare):
    world.result = (2**40 * rare * 2654435761 * 0.618e-12) % 1


def integer_among_floats(world, rare):
    world.result = (2**60 + rare if rare else 0.5) % 10


def mixed_comparison(world, rare):
    world.result = 2**53 * rare + 1 > 2.0**53 * rare


def widened(world, rare):
    world.result = int(SMALL[1]) * 1000 + float(SINGLE[1]) * 0.3
    world.result += ((rare + 9) * 0x9E3779B97F4A7C15) & 0xFFFF


def narrowing_cast(world, rare):
    world.result = np.int16(40_000 * rare)


def inner_function(world, rare):
    def square(value):
        return value * value

    _ = world.result, 1 // (1 - rare)
    world.result = square(3)


def escaping_lambda(world, rare):
    world.result = apply(lambda value: value * value % 1000, 2**32 * rare)


def masked_hash(world, rare):
    state = 12345 + rare
    for _ in range(3):
        state = state * 6364136223846793005 + 1442695040888963407
        state ^= state << 13
    world.result = (state & MASK) + state % 256


def float_power(world, rare):
    world.result = (1.1 + rare) ** 7


GUARDED = [
    unbound_local, addition, subtraction, multiplication, summation, negative_shift, long_shifts,
    shifted_out, integer_power, large_power, complex_power, large_quotient, logarithm, exponential,
    function_argument, truncation, flooring, rounding, inversion, narrow_integers, narrow_floats,
    narrowing_cast, inner_function, escaping_lambda, narrow_comparison, narrow_array, narrow_root,
    numpy_booleans, fraction_of_a_product, integer_among_floats, mixed_comparison,
]  # fmt: skip
RULES = [*GUARDED, masked_hash, float_power, widened]


def create_schema(rules):
    domains = [Domain("all", Float("result", generate=(0, 1)))]
    return Schema(domains=domains, runes=[Rune(rule.__name__, rare=2) for rule in rules])


@cache
def create_runtimes():
    schema = create_schema(RULES)
    interpreted = create_interpreter(schema, RULES, None)
    return schema, interpreted, CompiledRules(schema, RULES, None, interpreted)


def count_interpreted_runs(rule, rare):
    """Assert that both modes give equal records or exceptions, and count the interpreted runs."""
    schema, interpreted, compiled = create_runtimes()
    program = RuneProgram((Token(rule.__name__, (rare,)),))
    batch = Batch.of(WorldSnapshot.of(schema, {}), program, "caster").take([0, 0])
    count = compiled.interpreted_count
    try:
        expected = interpreted(batch)
    except Exception as error:
        with pytest.raises(type(error)):
            compiled(batch)
        return len(batch)
    assert not find_unequal_runs(schema, expected, compiled(batch)).any()
    return compiled.interpreted_count - count


@pytest.mark.filterwarnings("ignore:overflow encountered", "ignore:Bitwise inversion")
@pytest.mark.parametrize("rule", GUARDED)
def test_only_the_rare_state_is_interpreted(rule):
    assert [count_interpreted_runs(rule, rare) for rare in (0, 1)] == [0, 2]


@pytest.mark.parametrize("rule", [masked_hash, float_power, widened])
def test_arithmetic_that_compiles_exactly_is_not_interpreted(rule):
    assert [count_interpreted_runs(rule, rare) for rare in (0, 1)] == [0, 0]


def handler(world, rare):
    try:
        world.result = math.log(1 - rare)
    except Exception:
        world.result = 5


def set_order(world, rare):
    for value in {rare, 97}:
        world.result = value


def tie_order(world, rare):
    world.result = np.argsort(SMALL)[rare]


@pytest.mark.parametrize(
    ("rule", "line"),
    [(handler, "except Exception:"), (set_order, "for value"), (tie_order, "world")],
)
def test_a_construct_that_cannot_be_guarded_is_not_compiled(rule, line):
    [note] = PythonRules(rule).prepare(create_schema([rule]))
    assert f"`{line}" in note
