"""The game of abacus_engine.py as Python rules, which the adapters are checked against."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from magicka_runtime import (
    Batch,
    ChildProcess,
    Domain,
    Float,
    Integer,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    Token,
    Universe,
    WorldSnapshot,
)
from magicka_strategies.bulk import Generator

ENGINE = Path(__file__).with_name("abacus_engine.py")


def create_schema(**changes):
    declaration = {
        "domains": [
            Domain("rods", Integer("beads", 0, 99, count=3)),
            Domain("ledger", Integer("mark", 0, 99)),
        ],
        "runes": [Rune("slide", rod=3), Rune("stamp")],
        "executors": ["clerk", "master"],
        "faults": ["bare"],
        "program_length": (1, 6),
    }
    return Schema(**declaration | changes)


SCHEMA = create_schema()
FLOAT_SCHEMA = create_schema(
    domains=[SCHEMA.domains[0], Domain("ledger", Float("mark", generate=(0, 99)))]
)


def slide(world, rod):
    beads = world.beads[rod]
    if beads <= world.executor:
        world.fault("bare")
    else:
        world.beads[rod] = beads - 1 - world.executor


def stamp(world):
    world.mark = (world.beads[0] + world.seed) % 100


def tick(world):
    world.beads[1] = (world.beads[1] + world.turn) % 100


RULES = PythonRules(slide, stamp, turn=tick, compiled=False)


def create_child_process(*options, **settings):
    settings = {"logs_reads": "--no-log" not in options} | settings
    return ChildProcess([sys.executable, "-S", ENGINE, *options], **settings)


def generate_batch(count, schema=SCHEMA):
    """Return the batch of `count` cases, with many lanes and programs of unequal length."""
    return (
        Generator(Universe(schema, reference=RULES)).draw(("test",), np.arange(count)).build_batch()
    )


def create_single_run(*tokens, schema=SCHEMA, cells=None):
    world = WorldSnapshot.of(schema, {"beads": (5, 6, 0)} if cells is None else cells, 4, 11)
    program = RuneProgram(tuple(Token(name, tuple(operands)) for name, *operands in tokens))
    return Batch.of(world, program, schema.executors[0])


def is_running(pid):
    """Return whether `pid` is running. A killed orphan is listed as a zombie until it is reaped."""
    listing = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return listing.stdout.strip()[:1] not in ("", "Z")
