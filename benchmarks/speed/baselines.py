"""Measure Hypothesis and mutmut on workloads equivalent to the plugin's."""

import re
import shutil
import sys

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmarks.speed.handwritten_rules import run_interpreted
from benchmarks.speed.timing import ROOT, measure_command, measure_cpu

CASES = 250_000
CELLS = 64

_values = st.integers(0, 127)
_tokens = st.tuples(st.integers(0, 15), st.integers(0, 5), st.integers(0, 5))
_perturbations = st.tuples(st.integers(0, CELLS - 1), _values)
_cases = st.tuples(
    st.lists(_values, min_size=CELLS, max_size=CELLS),
    st.lists(_tokens, min_size=20, max_size=20),
    st.lists(_perturbations, min_size=10, max_size=10),
)


def _extrapolate_cpu(body, sample_size):
    """Return the CPU seconds for `CASES` cases, extrapolated from `sample_size` cases."""
    results = []

    @settings(
        max_examples=sample_size,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(_cases)
    def test(case):
        results.append(body(*case))

    return measure_cpu(test) * CASES / len(results)


def measure_hypothesis_drawing(sample_size=3_000):
    return _extrapolate_cpu(lambda *case: None, sample_size)


def _compare_two_runtimes(cells, program, perturbations):
    world = [*cells, 0, 0, 0, *[1, 2, 3] * 2, *cells[:6]]  # the Ring has 15 cells more
    worlds = [world, *([*world[:c], value, *world[c + 1 :]] for c, value in perturbations)]
    for executor in range(4):
        for start in worlds:
            assert run_interpreted(start, program, executor) == run_interpreted(
                start, program, executor
            )


def measure_hypothesis_testing(sample_size=600):
    return _extrapolate_cpu(_compare_two_runtimes, sample_size)


_MUTMUT_TEST = """
import numpy as np
import pytest

from magicka_runtime import Records
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_strategies.bulk import Generator
from ring import universe

SEEDS = Generator(universe).draw(("corpus",), np.arange(32), perturbations=0).seeds
RUNS = Generator(universe).rebuild(SEEDS).build_base_batch()
EXPECTED = universe.under_test.run(RUNS)
RULES = universe.reference.interpreted()
find_unequal_runs(universe.schema, EXPECTED, EXPECTED)  # loaded before mutmut forks


@pytest.mark.parametrize("case", range(32))
def test_case(case):
    records = RULES.run(RUNS.take_programs(case, case + 1))
    expected = EXPECTED.take(slice(4 * case, 4 * case + 4))
    assert not find_unequal_runs(universe.schema, expected, records).any()
"""


def copy_ring_package(directory):
    """Copy the bundled universe into `directory` as the package `ring`."""
    package = directory / "ring"
    ignored = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "runtime/magicka_runtime/vm", package, ignore=ignored)
    for path in package.rglob("*.py"):
        path.write_text(path.read_text().replace("magicka_runtime.vm", "ring"))
    return package


def measure_mutmut_rate(directory):
    """Return mutants per CPU second, on the reference's source and the corpus's first cases."""
    copy_ring_package(directory)
    (directory / "tests").mkdir()
    (directory / "tests/test_ring.py").write_text(_MUTMUT_TEST)
    (directory / "pyproject.toml").write_text(
        '[tool.mutmut]\nsource_paths = ["ring/reference"]\nalso_copy = ["ring"]\n'
    )
    run = [sys.executable, "-m", "mutmut", "run", "--max-children", "1"]
    cost = measure_command(run, directory)
    mutant_count = int(re.findall(r"(\d+)/\1 ", cost.output)[-1])
    return mutant_count / cost.cpu
