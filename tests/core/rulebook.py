"""Rules in the forms that a designer might write. Every one must compile."""

import math
from dataclasses import dataclass
from enum import IntEnum
from types import SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np

from magicka_runtime import Boolean, Domain, Enum, Float, Integer, Rune, Schema
from tests.core import universes
from tests.core.universes import Phase, clamp


class Fault(IntEnum):
    EMPTY = 0
    FULL = 1


class Spell(NamedTuple):
    cost: int
    reach: float


class Tuning:
    GAIN = 3


@dataclass(frozen=True)
class Settings:
    loss: int


STEPS = (3, -1, 4)
WEIGHTS = [2, 7, 1]
GRID = [[1, 2, 3], [4, 5, 6]]
COSTS = {"fire": 5, "ice": 8}
BY_PHASE = {Phase.ICE: 1, Phase.STEAM: 9}
ODD = {1, 3}
SMALL = np.array([5, -6, 7], np.int16)
FLAGS = np.array([True, False, True])
BOLT = Spell(4, 1.5)
SETTINGS = Settings(2)
SPACE = SimpleNamespace(size=6)


def loops(world, site):
    for value in world.heat:
        world.total += value
    for index, (value, flag) in enumerate(zip(world.heat, world.open)):  # noqa: B905
        world.heat[index] = value // 2 if flag else site
    world.total = len([value for value in world.heat if value > 10])


def folds(world, site):
    world.total = sum(world.heat) + max(world.heat) - min(world.heat) + sum(world.open)
    world.lit = any(world.open) and not all(world.open)
    world.open[site] = site in world.heat


def scale(value, by=2, offset=0):
    return value * by + offset


def subtract(value, *, by):
    return value - by


def log_fault(world, fault_name):
    world.fault(fault_name)


def arguments(world, site, extra=4):
    world.total = scale(world.heat[site]) + scale(site, offset=extra) + scale(by=3, value=1)
    world.total = subtract(world.total, by=site)


def constants(world, site):
    world.total = STEPS[site] + WEIGHTS[-site] + GRID[site % 2][site] + len(WEIGHTS)
    world.total = BOLT.cost * Tuning.GAIN - SETTINGS.loss + SPACE.size + (site in WEIGHTS)
    for step in STEPS:
        world.total += step


def tables(world, site):
    world.total = COSTS["fire" if site else "ice"] + COSTS["ice"] + BY_PHASE.get(world.phase, 0)
    if world.phase in BY_PHASE:
        world.total = BY_PHASE[world.phase] + BY_PHASE[Phase.STEAM]
    for name, cost in COSTS.items():
        world.total += cost * (name == "ice") + sum(COSTS.values()) + len(COSTS.keys())
    world.lit = site in ODD or site in {0, 7}


def numpy_values(world, site):
    world.heat[site] = SMALL[site]
    world.open[FLAGS[site]] = FLAGS[site]
    world.lit = SMALL[site] > world.heat[0]
    world.total = np.int16(world.heat[np.int16(site)]) + FLAGS[site]


def arithmetic(world, site):
    value = world.heat[-1 - site]
    quotient, remainder = divmod(value, -7)
    world.total = quotient + remainder + value % 5 + (value >> 1) + abs(value) + (value & 6)
    world.total = round(value / 2) + int(value / 3) + math.floor(value / 4) + value**2 // 9
    world.total = world.lit + world.open[site] - world.lit * 3
    world.lit = 2
    world.lit = site % 2


def enums(world, site):
    world.phase = Phase.STEAM if world.phase == Phase.WATER else Phase.ICE
    world.heat[Phase.WATER] = world.executor + world.turn % 7 + world.seed % 11
    world.lit = world.phase in (Phase.ICE, Phase.WATER)
    world.total = WEIGHTS[Phase.STEAM] + SMALL[Phase.WATER] + WEIGHTS[world.phase]


def faults(world, site):
    if world.lit:
        world.fault(Fault.FULL)
    if site:
        log_fault(world, "empty" if world.heat[0] < 0 else "full")
    world.fault("empty")


@numba.njit
def halve(value):
    return value // 2


def create_bonus_rule(bonus):
    def helpers(world, site):
        world.total = clamp(world.heat[site], 0, 9) + universes.clamp(site, 1, 1) + bonus
        world.heat[site] = halve(world.heat[site])

    return helpers


def unused_reads(world, site):
    _ = world.lit, world.heat[site]
    world.total = 2 * site


def floats(world, site):
    world.level[site] = math.sqrt(abs(world.level[0])) + world.heat[site] / 3 + BOLT.reach
    world.level[0] = world.lit
    world.level[1] = sum(world.level) + max(world.level) % 0.7 - min(world.level) // 0.3
    world.total = int(world.level[1]) % 100
    world.level[2] = math.nan if site else math.inf
    world.level[0] = max(world.level[2], 1.0)
    world.level[0] = min(1.0, world.level[2])
    world.level[0] = max(world.level)
    world.level[0] = world.level[2] = 0


def mistakes(world, kind):
    if kind == 0:
        world.total = world.heat[3]
    elif kind == 1:
        world.heat[-4] = 0
    elif kind == 2:
        world.total = SMALL[kind + 1]
    elif kind == 3:
        world.total = WEIGHTS[kind]
    elif kind == 4:
        world.total = BY_PHASE[Phase.WATER]
    elif kind == 5:
        world.total = 1 // (kind - 5)
    elif kind == 6:
        world.total = int(1.0 / (kind - 6))
    elif kind == 7:
        world.fault(2)
    elif kind == 8:
        log_fault(world, "undeclared")
    elif kind == 9:
        raise ValueError("the rule's own")
    elif kind == 10:
        world.total = 40_000
    elif kind == 11:
        while world.total < 10_000:
            world.lit = True
    else:
        world.total = -1000


def advance_turn(world):
    world.heat[world.turn % 3] //= 2
    world.lit = world.executor == -1
    while world.total == -1000:
        pass


def create_schema(rules, *extra_cells):
    cells = Integer("heat", -99, 99, count=3), Integer("total", -9999, 9999, generate=(0, 9))
    switches = Boolean("open", count=3), Boolean("lit"), Enum("phase", Phase)
    return Schema(
        domains=[Domain("hearth", *cells, *extra_cells), Domain("doors", *switches)],
        runes=[
            Rune("mistakes", kind=13) if rule is mistakes else Rune(rule.__name__, site=3)
            for rule in rules
        ],
        executors=["first", "second"],
        faults=Fault,
        program_length=(1, 5),
    )


INTEGER_RULES = loops, folds, arguments, constants, tables, numpy_values, arithmetic, enums, faults
INTEGER_RULES += create_bonus_rule(5), unused_reads, mistakes
FLOAT_RULES = floats, numpy_values, enums
LEVEL = Float("level", count=3, generate=(-5, 5))
