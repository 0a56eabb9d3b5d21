"""Compare the plugin with baselines, and print ratios: python -m benchmarks.speed [ROW...]

Takes about six minutes, and requires an idle machine.
"""

import json
import shutil
import sys
import tempfile
import uuid
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.speed import baselines, handwritten_rules
from benchmarks.speed.timing import PYTEST, ROOT, measure_command, measure_minimum_cpu
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.vm import loom, universe
from magicka_strategies.bulk import Generator

ROUNDS = 3
TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
_SOURCE_MUTANTS = """
from magicka_runtime.vm import universe
from pytest_magicka.gates.in_process import create_sampling_context
from pytest_magicka.gates.registry import SPECIFICATION
from pytest_magicka.mutation.tester import MutationTester
from pytest_magicka.replay.workload import Workload, draw_baseline_seeds
from pytest_magicka.sampling.volumes import FULL
from magicka_strategies.bulk import Generator

context = create_sampling_context(universe, 0, FULL, SPECIFICATION)
workload = Workload(draw_baseline_seeds(Generator(universe), 2_048))
tester = MutationTester(context, SPECIFICATION, workload)
print(len([tester.test_mutant(m) for m in tester.list_runtime_mutants() if m.family == "source"]))
"""


class GateRunCost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float
    sweep: float
    runtimes: float


def create_directory(name):
    (directory := Path(TEMPORARY_DIRECTORY.name) / name).mkdir()
    return directory


def run_gates(*options):
    """Run this repository's gates. Return the fields of a `GateRunCost`."""
    directory = Path(TEMPORARY_DIRECTORY.name) / "reports"
    cost = measure_command([*PYTEST, *options, f"--magicka-report-dir={directory}"])
    shards = json.loads((directory / "run.json").read_bytes())["shards"]
    sweep_seconds = [
        (s["cpu_seconds"], s["runtime_seconds"]) for s in shards if "sweep" in s["job"]
    ]
    return *cost[:3], *np.sum(sweep_seconds, axis=0)


@cache
def measure_gate_runs():
    """Return the median costs of warm runs, interleaved so that noise affects each equally."""
    kinds = {
        "fast": ["--magicka-fast"],
        "full": ["--magicka-full"],
        "one worker": ["--magicka-full", "-n1"],
    }
    run_gates(*kinds["fast"])  # fills the caches
    rounds = [[run_gates(*options) for options in kinds.values()] for _ in range(ROUNDS)]
    medians = dict(zip(kinds, map(GateRunCost._make, np.median(rounds, axis=0)), strict=True))
    for kind, run in medians.items():
        print(
            f"({kind}: {run.cpu:.1f} CPU s, {run.wall:.1f} s, at most {run.megabytes:.0f} MB each)"
        )
    return medians


def measure_against_reference(universe, run):
    """Return the nanoseconds per run of the reference of `universe`, and of `run`."""
    batch = Generator(universe).draw(("benchmark",), np.arange(120)).build_batch()
    runs = universe.reference.run, run
    assert not find_unequal_runs(universe.schema, runs[0](batch), run(batch)).any()
    np.empty(31 << 20, np.uint8)  # as a sandbox does, so that the allocator keeps its pages
    times = measure_minimum_cpu([partial(r, batch) for r in runs], 200)
    return [seconds / len(batch) * 1e9 for seconds in times]


def compare_drawing():
    plugin = measure_gate_runs()["full"].cpu
    baseline = baselines.measure_hypothesis_drawing()
    return "Hypothesis drawing / the full run", baseline, plugin, "CPU s"


def compare_testing():
    baseline = baselines.measure_hypothesis_testing()
    plugin = measure_gate_runs()["full"].cpu
    return "A Hypothesis test / the full run", baseline, plugin, "CPU s"


def compare_sweep():
    full = measure_gate_runs()["full"]
    return "The sweep / its time in the runtimes", full.sweep, full.runtimes, "CPU s"


def compare_optimized():
    times = measure_against_reference(loom.universe, loom.universe.under_test.run)
    return "Compiled reference / optimized", *times, "ns a run"


def compare_rules():
    times = measure_against_reference(universe, handwritten_rules.run_compiled)
    return "Compiled rules / rules by hand", *times, "ns a run"


def compare_mutants():
    cost = [measure_command([sys.executable, "-c", _SOURCE_MUTANTS]) for _ in range(2)][1]
    plugin = int(cost.output) / cost.cpu
    baseline = baselines.measure_mutmut_rate(create_directory("mutmut"))
    return "Our source mutants / mutmut's", plugin, baseline, "per CPU s"


def compare_workers():
    one = measure_gate_runs()["one worker"].wall
    two = measure_gate_runs()["full"].wall
    return "One worker / two", one, two, "wall s"


def compare_fast():
    return (
        "Fast run / full run",
        measure_gate_runs()["fast"].cpu,
        measure_gate_runs()["full"].cpu,
        "CPU s",
    )


def compare_edit():
    directory = create_directory("edit")
    runes = baselines.copy_ring_package(directory) / "reference/runes.py"
    shutil.copytree(ROOT / "corpus/magicka_corpus", directory / "magicka-corpus")
    (directory / "pyproject.toml").write_text('[tool.magicka]\nuniverse = "ring:universe"\n')
    warm = [measure_command([*PYTEST, "--magicka-fast"], directory) for _ in range(2)][1]
    before = runes.read_text()
    # The cache outlives this directory, so the edit must be unique.
    runes.write_text(before.replace("Water damps it.", f"Water damps it. {uuid.uuid4()}"))
    assert runes.read_text() != before
    edited = measure_command([*PYTEST, "--magicka-fast"], directory)
    return "Fast run after an edit / warm", edited.cpu, warm.cpu, "CPU s"


def compare_unused():
    directory = create_directory("unused")
    (directory / "test_nothing.py").write_text("def test_one():\n    assert 1 + 1 == 2\n")
    options = [], ["-p", "no:magicka"]
    costs = [
        [measure_command([*PYTEST, *option], directory).cpu for option in options]
        for _ in range(20)
    ]
    return "pytest with the plugin / without", *np.min(costs, axis=0), "CPU s"


COMPARISONS = (
    compare_drawing,
    compare_testing,
    compare_sweep,
    compare_optimized,
    compare_rules,
    compare_mutants,
    compare_workers,
    compare_fast,
    compare_edit,
    compare_unused,
)

for compare in COMPARISONS:
    if compare.__name__.removeprefix("compare_") in sys.argv[1:] or not sys.argv[1:]:
        label, first, second, unit = compare()
        figures = f"{first:,.4g} / {second:,.4g} {unit} = {first / second:.3g}"
        print(f"{label:38} {figures}", flush=True)
