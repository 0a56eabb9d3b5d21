"""A universe small enough to compute manually, and faulty variants of it."""

import os
import time

from magicka_runtime import (
    BlackBox,
    Domain,
    Enum,
    GeneratedCase,
    Integer,
    Perturbation,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    Token,
    Universe,
    WorldSnapshot,
)

schema = Schema(
    domains=[
        Domain("fire", Integer("heat", 0, 99, count=2), Integer("fuel", 0, 99)),
        Domain("work", Enum("blade", ["raw", "keen"]), Integer("soot", 0, 99)),
    ],
    runes=[Rune("stoke", site=2), Rune("forge", site=2), Rune("sweep")],
    executors=["smith", "apprentice"],
    faults=["too_cold"],
    program_length=(3, 5),
)
APPRENTICE = 1


def stoke(world, site):
    world.heat[site] = min(world.heat[site] + world.fuel, 99)


def forge(world, site):
    if world.heat[site] < 50:
        world.fault("too_cold")
    else:
        world.blade = 1


def sweep(world):
    world.soot = 0


def turn(world):
    world.soot = min(world.soot + world.heat[0] // 10, 99)


def create_rules(**overrides):
    healthy = {"stoke": stoke, "forge": forge, "sweep": sweep, "turn": turn}
    return PythonRules(compiled=False, **healthy | overrides)


def create_faulty_forge(inject_fault):
    """Return a forge rule that calls `inject_fault` for the apprentice when heat exceeds 90."""

    def faulty_forge(world, site):
        if world.executor == APPRENTICE and world.heat[site] > 90:
            inject_fault()
        elif world.executor == APPRENTICE:
            world.blade = world.blade
        else:
            forge(world, site)

    return faulty_forge


def raise_value_error():
    raise ValueError("the blade shattered")


def capped_stoke(world, site):
    world.heat[site] = min(world.heat[site] + world.fuel, 90 if world.executor else 99)


def apply_token(game, token, executor):
    if token.rune == "stoke":
        (site,) = token.operands
        game["heat"][site] = min(game["heat"][site] + game["fuel"], 99)


healthy = Universe(schema, reference=create_rules(), under_test=create_rules())
diverging = Universe(schema, reference=create_rules(), under_test=create_rules(stoke=capped_stoke))
raising = Universe(schema, reference=create_rules(forge=create_faulty_forge(raise_value_error)))
exiting = Universe(
    schema,
    reference=create_rules(),
    under_test=create_rules(forge=create_faulty_forge(lambda: os._exit(7))),
)
hanging = Universe(
    schema, reference=create_rules(forge=create_faulty_forge(lambda: time.sleep(600)))
)
black_box = Universe(
    schema,
    reference=BlackBox(
        load=lambda world: world.as_dict() | {"heat": list(world.heat)},
        apply=apply_token,
        read=dict,
    ),
)

# The forge is at 60 in the base world, and at 99 under the second perturbation.
CASE = GeneratedCase(
    WorldSnapshot.of(schema, {"heat": [40, 5], "fuel": 20, "soot": 3}),
    RuneProgram((Token("forge", (1,)), Token("stoke", (0,)), Token("sweep"), Token("forge", (0,)))),
    (Perturbation("shift work", (("soot", 9),)), Perturbation("shift fire", (("fuel", 70),))),
)
