"""Time every interface on small and large inputs: python -m benchmarks.scaling [tenfold]

The universe is generated at each size. It fails the depth gates, which does not affect timing.
`tenfold` compares a full run of the bundled universe with one at ten times its volumes.
"""

import json
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import hypothesis

import magicka_strategies
from benchmarks.scaling.runtimes import measure_seconds_per_run
from benchmarks.speed.timing import PYTEST, measure_command, measure_cpu
from pytest_magicka.sampling.volumes import FULL

MAGICKA = [str(Path(sys.executable).with_name("magicka"))]
SHAPES = (4, 20), (64, 1), (64, 20), (64, 500), (4_000, 20)  # cells, and runes in a program
UNIVERSE = """
from magicka_runtime import *

SIZE = {cells} // 4
schema = Schema(
    domains=[Domain(name, Integer(name, 0, 255, count=SIZE)) for name in "abcd"],
    runes=[Rune(name, site=SIZE) for name in ("up", "down")],
    executors=["left", "middle", "right"],
    program_length=({runes}, {runes}),
)

def up(world, site):
    world.a[site] = (world.b[site] + world.c[site - 1] + world.executor) // 3

def down(world, site):
    world.d[site] = abs(world.a[site] - world.b[site - 1])

def wrong_down(world, site):
    world.d[site] = min(abs(world.a[site] - world.b[site - 1]), 200)

def turn(world):
    world.b[0] = world.d[0]

reference = PythonRules(up, down, turn=turn)
universe = Universe(schema, reference=reference)
wrong = PythonRules(up, down=wrong_down, turn=turn)
buggy = Universe(schema, reference=reference, under_test=wrong)
"""
SETTINGS = """
[tool.magicka]
universe = "{module}:universe"
profile = "custom"
waive = {{ generated_cases = "Some of these shapes are flat." }}
"""
SWEEP_VOLUMES = "worlds", "programs", "executions", "adversarial_cases"
PEAK_MEMORY_SCRIPT = """
import pytest
from resource import RUSAGE_CHILDREN, RUSAGE_SELF, getrusage

pytest.main()
print(*(f"{name} {getrusage(process).ru_maxrss >> 10} MB" for name, process in (
    ("controller", RUSAGE_SELF), ("largest other process", RUSAGE_CHILDREN))), sep=", ")
"""


def print_cost(label, cost):
    print(
        f"  {label:34} {cost.cpu:7.1f} CPU s {cost.wall:7.1f} s {cost.megabytes:6.0f} MB",
        flush=True,
    )


def benchmark_strategies(universe, examples=200):
    world = magicka_strategies.worlds(universe)
    hypothesis.find(world, bool, settings=hypothesis.settings(database=None))  # loads numba
    for name, strategy in {
        "worlds": world,
        "rune_programs": magicka_strategies.rune_programs(universe),
        "perturbations": world.flatmap(lambda w: magicka_strategies.perturbations(universe, w)),
        "cases": magicka_strategies.cases(universe),
    }.items():
        settings = hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        test = settings(hypothesis.given(strategy)(lambda example: None))
        print(f"  {name + '()':34} {measure_cpu(test) / examples * 1e3:7.2f} ms an example")


def benchmark_shape(directory, cells, runes):
    print(f"{cells:,} cells, programs of {runes} runes")
    module = f"sized_{cells}_{runes}"
    (directory / f"{module}.py").write_text(UNIVERSE.format(cells=cells, runes=runes))
    (directory / "pyproject.toml").write_text(SETTINGS.format(module=module))
    fast = [*PYTEST, "--magicka-fast"]
    buggy = [*fast, f"--magicka-universe={module}:buggy", "-k", "runtime_equivalence"]
    for arguments in fast, buggy:  # compiles
        measure_command([*arguments, "-k", "preflight"], directory)
    print_cost("magicka corpus record", measure_command([*MAGICKA, "corpus", "record"], directory))
    print_cost(
        "magicka corpus migrate",
        measure_command([*MAGICKA, "corpus", "migrate", "--reason=-"], directory),
    )
    print_cost("pytest --magicka-fast", measure_command(fast, directory, statuses=(1,)))
    case = json.loads((directory / "magicka-corpus/baseline.jsonl").read_text().splitlines()[1])[
        "id"
    ]
    print_cost("magicka explain", measure_command([*MAGICKA, "explain", case], directory))
    print_cost("a bug found, shrunk and promoted", measure_command(buggy, directory, statuses=(1,)))
    sys.path.append(str(directory))
    universe = import_module(module).universe
    benchmark_strategies(universe)
    for runtime_name, seconds in measure_seconds_per_run(universe):
        print(f"  {runtime_name:34} {seconds * 1e6:7.2f} us a run")


def benchmark_tenfold_volumes(directory):
    for factor in 1, 10:
        scaled = ", ".join(f"{name} = {factor * getattr(FULL, name)}" for name in SWEEP_VOLUMES)
        (directory / "pyproject.toml").write_text(
            '[tool.magicka]\nuniverse = "magicka_runtime.vm:universe"\nprofile = "custom"\n'
            f"volumes = {{ {scaled} }}\n"
        )
        cost = measure_command(
            [sys.executable, "-c", PEAK_MEMORY_SCRIPT, "-q", "--magicka-full"], directory
        )
        print_cost(f"{factor},000,000 executions", cost)
        print("   ", *cost.output.splitlines()[-2:], sep="  ")


if __name__ == "__main__":
    for arguments in [()] if sys.argv[1:] == ["tenfold"] else SHAPES:
        with tempfile.TemporaryDirectory() as name:
            (benchmark_shape if arguments else benchmark_tenfold_volumes)(Path(name), *arguments)
