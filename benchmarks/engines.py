"""Measure adapter overhead and the Rust example: python benchmarks/engines.py

The Rust engine requires cargo. Each timing is the minimum of five.
"""

import shutil
import sys
import timeit
from importlib import import_module
from pathlib import Path

import numpy as np

from magicka_runtime import BlackBox, Domain, Integer, Rune, Schema, Universe
from magicka_strategies.bulk import Generator

EXAMPLES = Path(__file__).parents[1] / "examples"
STEPS = 20


def create_minimal_universe(cell_count, by_name):
    """Return a universe whose rune flips one cell, so that adapter overhead dominates."""

    def flip(game, token, executor):
        game[token.operands[0]] ^= 1

    return Universe(
        Schema(
            domains=[Domain("all", Integer("cell", 0, 255, count=cell_count))],
            runes=[Rune("flip", index=cell_count)],
            program_length=(STEPS, STEPS),
        ),
        reference=BlackBox(
            load=lambda world: world.as_array(),
            apply=flip,
            read=(lambda game: {"cell": game}) if by_name else (lambda game: game),
        ),
    )


def load_example(directory, module):
    sys.path.append(str(EXAMPLES / directory))
    return import_module(module).universe


def measure_runtime(name, universe, case_count, role="reference"):
    batch = Generator(universe).draw(("benchmark",), np.arange(case_count)).build_batch()
    runtime = universe.runtimes[role]
    runtime.prepare(universe.schema)
    seconds = min(timeit.repeat(lambda: runtime.run(batch), number=1))
    microseconds = seconds / len(batch) * 1e6
    print(
        f"{name:44}{microseconds:9.1f} us a run{microseconds / batch.lengths.mean():8.2f} us a step"
    )


def main():
    for cell_count, case_count in ((4, 400), (4_000, 40)):
        for by_name in (False, True):
            name = (
                f"black box, {cell_count:,} cells, read {'by name' if by_name else 'as an array'}"
            )
            measure_runtime(name, create_minimal_universe(cell_count, by_name), case_count)
    if shutil.which("cargo"):
        hearth = load_example("rust_engine", "hearth")
        measure_runtime("hearth, compiled Python rules", hearth, 2_000)
        measure_runtime("hearth, Rust over the pipes", hearth, 2_000, "under_test")


if __name__ == "__main__":
    main()
