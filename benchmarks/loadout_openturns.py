"""Compare the CPU time to reach 10% at 95% with OpenTURNS. Needs the `bench` extra.

Run it as: python -m benchmarks.loadout_openturns

OpenTURNS gets every advantage that a user could give it: the limit state as a compiled formula, the
tiers folded into one continuous marginal, and the smallest sample size that is accurate enough,
found beforehand with the true answer and not timed. The verifier is timed from the loadout to its
report. Both are judged alike, by a root-mean-square error of at most 0.1 / 1.96 over the seeds.
"""

import sys
from collections.abc import Callable
from functools import partial
from math import inf, sqrt
from statistics import mean
from time import process_time
from typing import Any, NamedTuple

import openturns as ot

from benchmarks.loadout_problems import PROBLEMS, Loop, Marginal, Problem
from pytest_magicka.layers import verify_stochastic

SEED_COUNT = 40
TOLERATED_ERROR = 0.1 / 1.96
BLOCK_SIZE = 250
# The verifier's maximum time, as a fraction of the best OpenTURNS time.
TARGETS = {
    "tiers, 1e-5": 0.5,
    "one tier, 1e-5": 0.5,
    "two ways": 0.5,
    "tiers, 1e-8": 0.1,
    "one tier, 1e-8": 0.1,
}
METHODS: dict[str, Callable[[Any], Any]] = {
    "cross-entropy 0.25": lambda event: ot.StandardSpaceCrossEntropyImportanceSampling(event, 0.25),
    "cross-entropy 0.1": lambda event: ot.StandardSpaceCrossEntropyImportanceSampling(event, 0.1),
    "subset": lambda event: ot.SubsetSampling(event, 2.0, 0.1),
}
# A method is abandoned once an inaccurate run costs this multiple of the verifier's time.
MAX_TIME_RATIO = 30


class Trial(NamedTuple):
    error: float
    milliseconds: float

    def __str__(self) -> str:
        if self.error > TOLERATED_ERROR:
            return f"over {self.milliseconds:.0f}"
        return f"{self.milliseconds:.1f}"


def run_trial(estimate: Callable[[int], float], true_probability: float) -> Trial:
    """Stop early once the accumulated error exceeds the tolerance."""
    squares: list[float] = []
    start = process_time()
    while len(squares) < SEED_COUNT and sum(squares) <= SEED_COUNT * TOLERATED_ERROR**2:
        squares.append((estimate(len(squares)) / true_probability - 1) ** 2)
    return Trial(sqrt(mean(squares)), (process_time() - start) / len(squares) * 1000)


def find_cheapest_trial(method: Callable[[Any], Any], problem: Problem, budget_ms: float) -> Trial:
    event = _build_event(problem)
    true_probability = problem.compute_probability()
    block_count = 2
    while True:
        result = run_trial(
            partial(_estimate_probability, method, event, block_count), true_probability
        )
        if result.error <= TOLERATED_ERROR or result.milliseconds > budget_ms:
            return result
        block_count = max(block_count + 1, round(block_count * 1.3))


def main() -> int:
    ot.TBB.Disable()
    ot.Log.Show(ot.Log.NONE)
    print(f"OpenTURNS {ot.__version__}; CPU ms for one estimate\n")
    print(f"| problem | verifier | {' | '.join(METHODS)} | share of best | target |")
    print("|---" * (len(METHODS) + 4) + "|")
    targets_met = []
    for name, target in TARGETS.items():
        verifier = _time_verifier(PROBLEMS[name])
        baselines = [
            find_cheapest_trial(method, PROBLEMS[name], MAX_TIME_RATIO * verifier.milliseconds)
            for method in METHODS.values()
        ]
        best = min(baselines, key=lambda result: result.milliseconds)
        is_accurate = verifier.error <= TOLERATED_ERROR
        share = verifier.milliseconds / best.milliseconds if is_accurate else inf
        share_text = f"{'under ' * (best.error > TOLERATED_ERROR)}{share:.3f}"
        cells = name, verifier, *baselines, share_text, target
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        targets_met.append(share <= target)
    return int(not all(targets_met))


def _time_verifier(problem: Problem) -> Trial:
    loadout = problem.build_loadout()
    verify_stochastic(loadout)  # imports are not timed on either side
    return run_trial(
        lambda seed: verify_stochastic(loadout, seed=seed).probability or 0,
        problem.compute_probability(),
    )


def _estimate_probability(
    method: Callable[[Any], Any], event: Any, block_count: int, seed: int
) -> float:
    ot.RandomGenerator.SetSeed(seed)
    algorithm = method(event)
    algorithm.setMaximumOuterSampling(block_count)
    algorithm.setBlockSize(BLOCK_SIZE)
    try:
        algorithm.run()
    except RuntimeError, TypeError:  # raised by OpenTURNS for a degenerate fit
        return 0.0
    return float(algorithm.getResult().getProbabilityEstimate())


def _build_event(problem: Problem) -> Any:
    loops = problem.loops
    names = [
        [f"x{n}_{index}" for index in range(len(loop.marginals))] for n, loop in enumerate(loops)
    ]
    gains = [_format_gain(loop, loop_names) for loop, loop_names in zip(loops, names, strict=True)]
    formula = gains[0] if len(gains) == 1 else f"max({', '.join(gains)})"
    function = ot.SymbolicFunction([name for loop_names in names for name in loop_names], [formula])
    rolls = ot.JointDistribution(
        [_build_marginal(marginal) for loop in loops for marginal in loop.marginals]
    )
    gain = ot.CompositeRandomVector(function, ot.RandomVector(rolls))
    return ot.ThresholdEvent(gain, ot.GreaterOrEqual(), 1.0)


def _format_gain(loop: Loop, names: list[str]) -> str:
    separator = " + " if loop.layer == "additive" else ") * (1 + "
    return f"{loop.amount} * (1 + {separator.join(names)})"


def _build_marginal(marginal: Marginal) -> Any:
    pieces = [ot.Beta(p.alpha, p.beta, p.low, p.high) for p in marginal.values()]
    weights = [tier.probability for tier in marginal.values()]
    return ot.Mixture(pieces, weights) if pieces[1:] else pieces[0]


if __name__ == "__main__":
    sys.exit(main())
