"""Measure how often Layer III's 95% intervals contain the true probability. Exits 1 below 92%.

Run it as: python -m benchmarks.loadout_coverage [SEEDS]
"""

import sys
from statistics import mean
from time import process_time
from typing import NamedTuple

from benchmarks.loadout_problems import PROBLEMS, Problem
from pytest_magicka.layers import verify_stochastic

MIN_COVERAGE = 0.92


class Coverage(NamedTuple):
    true_probability: float
    covered: float
    bias: float
    samples: float
    milliseconds: float


def measure_coverage(problem: Problem, seed_count: int) -> Coverage:
    loadout = problem.build_loadout()
    true_probability = problem.compute_probability()
    start = process_time()
    reports = [verify_stochastic(loadout, seed=seed) for seed in range(seed_count)]
    elapsed = process_time() - start
    intervals = [report.interval or (0.0, 0.0) for report in reports]
    return Coverage(
        true_probability=true_probability,
        covered=mean(low <= true_probability <= high for low, high in intervals),
        bias=mean(report.probability or 0.0 for report in reports) / true_probability - 1,
        samples=mean(report.samples for report in reports),
        milliseconds=elapsed / seed_count * 1000,
    )


def main(seed_count: int = 400) -> int:
    print("| problem | true p | covered | mean error | samples | CPU ms |\n" + "|---" * 6 + "|")
    min_coverage = 1.0
    for name, problem in PROBLEMS.items():
        true_probability, covered, bias, samples, milliseconds = measure_coverage(
            problem, seed_count
        )
        figures = f"{covered:.1%} | {bias:+.2%} | {samples:,.0f} | {milliseconds:.1f}"
        print(f"| {name} | {true_probability:.3g} | {figures} |", flush=True)
        min_coverage = min(min_coverage, covered)
    return int(min_coverage < MIN_COVERAGE)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
