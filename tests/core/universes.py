"""Small universes with what the bundled one lacks: floats, enums, booleans and uneven logs."""

from enum import IntEnum
from functools import cache

import numpy as np

from magicka_runtime import (
    Boolean,
    Domain,
    Enum,
    Float,
    Integer,
    PythonRules,
    Rune,
    Schema,
    Universe,
)
from magicka_runtime.vm import universe as ring
from magicka_strategies.bulk import Generator


class Phase(IntEnum):
    ICE = 0
    WATER = 1
    STEAM = 2


POND = Schema(
    domains=[
        Domain("fire", Integer("heat", -100, 100, count=3), Boolean("lit")),
        Domain("water", Float("depth", 0, 10, count=2, tolerance=0.01), Enum("phase", Phase)),
        Domain("air", Integer("wind", 0, 199, count=2), Float("mist", -0.7, 0.3)),
    ],
    causal=[Integer("scar", 0, 9)],
    observation=[Integer("guess", 0, 199, count=2, observes="wind")],
    time=[Integer("fuse", 0, 5, countdown=True)],
    runes=[Rune("boil", site=3), Rune("gust", site=2), Rune("flood")],
    executors=["novice", "adept", "ghost"],
    faults=["dark", "dry"],
    program_length=(3, 8),
)


def clamp(value, low, high):
    return min(max(value, low), high)


def boil(world, site):
    if not world.lit:
        world.fault("dark")
        world.lit = world.heat[site] > 0
        return
    world.heat[site] = clamp(world.heat[site] + world.wind[site % 2] // 4 - 20, -100, 100)
    world.phase = Phase.STEAM if world.heat[site] > 30 else Phase.WATER


def gust(world, site):
    push = world.guess[site] if world.executor == 0 else world.heat[world.executor]
    for index in range(world.scar % 3):
        world.wind[index] = clamp(world.wind[index] + push // 3 - 15, 0, 199)
    world.mist = clamp(world.mist + world.depth[site] / 40 - 0.1, -0.7, 0.3)


def flood(world):
    if world.phase == Phase.ICE:
        world.fault("dry")
    else:
        world.depth[0] = (world.depth[1] + world.wind[0] / 20) / 2
        world.lit = world.depth[0] < 5
    world.scar = world.scar


def drift(world):
    if world.fuse == 1:
        world.heat[0] = -world.heat[1]
    world.fuse = max(world.fuse - 1, 0)
    world.depth[1] = (world.depth[0] + world.depth[1]) / 2
    world.wind[1] = (world.wind[0] + world.wind[1]) // 2


def create_pond(**options):
    rules = PythonRules(boil, gust, flood, turn=drift, compiled=False)
    return Universe(POND, reference=rules, **options)


def weave(world, start, stride):
    total = sum(world.thread[(start + stride * n) % 150] for n in range(1 + start % 4))
    world.thread[(start * 7 + stride) % 150] = total % 5


pond = create_pond()
loom = Universe(
    Schema(
        domains=[Domain("cloth", Integer("thread", 0, 4, count=150))],
        runes=[Rune("weave", start=150, stride=150)],
        program_length=(100, 260),
    ),
    reference=PythonRules(weave, compiled=False),
)
UNIVERSES = {"pond": pond, "loom": loom, "ring": ring}


@cache
def generate_corpus(name):
    """Return generated cases of the universe `name`, their batch, and its records."""
    universe, count = UNIVERSES[name], {"pond": 30, "loom": 3, "ring": 4}[name]
    cases = Generator(universe).draw(("core", name), np.arange(count))
    batch = cases.build_batch()
    return cases, batch, universe.reference.run(batch)
