"""A tiny universe. Each test project has a copy, with overrides appended or substituted."""

import numpy as np

from magicka_runtime import BatchFunction, Domain, Integer, PythonRules, Rune, Schema, Universe

schema = Schema(
    domains=[
        Domain("fire", Integer("heat", 0, 99), Integer("fuel", 0, 99)),
        Domain("pond", Integer("depth", 0, 99), Integer("ice", 0, 99)),
    ],
    runes=[Rune("burn", logs=4), Rune("melt")],
    executors=["novice", "adept"],
    program_length=(4, 8),
)


def burn(world, logs):
    spent = min(world.fuel, logs + world.executor)
    world.fuel -= spent
    world.heat = min(world.heat + 2 * spent, 99)


def melt(world):
    melted = min(world.ice, world.heat // 10)
    world.ice -= melted
    world.depth = min(world.depth + melted, 99)


def cool(world):
    world.heat -= world.heat // 8


rules = PythonRules(burn, melt, turn=cool, compiled=False)


def find_rare_runs(batch, heat):
    """Return a mask of runs that cast `melt` with exactly `heat` and low fuel: about 1 in 400."""
    melts = np.any(batch.runes == 1, axis=1)
    return melts & (batch.worlds[:, 0] == heat) & (batch.worlds[:, 1] < 25)


def run_reference(batch):
    return rules.run(batch)


def run_engine(batch):
    records = rules.run(batch)
    return records


def create_universe(**arguments):
    runtimes = {"reference": BatchFunction(run_reference), "under_test": BatchFunction(run_engine)}
    return Universe(schema, **runtimes | arguments)


universe = create_universe()
