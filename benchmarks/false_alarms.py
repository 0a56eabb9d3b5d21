"""Measure the healthy universes' margin on each statistical gate. Exit with 1 if one fails.

Run it as: python -m benchmarks.false_alarms [--full] [--seeds N]
"""

import argparse
import sys
from collections.abc import Iterable

from threadpoolctl import threadpool_limits

from magicka_runtime import Universe
from pytest_magicka.gates.in_process import evaluate_universe
from pytest_magicka.gates.results import Check
from pytest_magicka.sampling.volumes import FAST, FULL, Volumes
from tests.gallery.builders import DEPTH_GATES, HEALTHY, get_worst_checks


def find_worst_checks_over_seeds(
    universe: Universe, seeds: Iterable[int], volumes: Volumes
) -> tuple[dict[str, Check], list[str]]:
    """Return the check with the smallest margin for each limit, and every failure message."""
    worst: dict[str, Check] = {}
    alarms = []
    for seed in seeds:
        results = evaluate_universe(universe, DEPTH_GATES, seed=seed, volumes=volumes)
        alarms += [f"seed {seed}, {r.id}: {r.message}" for r in results.values() if r.is_blocking]
        for key, check in get_worst_checks(results).items():
            worst[key] = min(worst.get(key, check), check, key=lambda candidate: candidate.margin)
    return worst, alarms


def format_table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    """Return `header` and `rows` as a Markdown table."""
    names = list(header)
    return "\n".join(f"| {' | '.join(row)} |" for row in (names, ["---"] * len(names), *rows))


def format_row(key: str, checks: list[Check | None]) -> list[str]:
    """List each distinct threshold, since some, such as `domain_removal`'s, vary by universe."""
    thresholds = dict.fromkeys(check.shown_threshold for check in checks if check)
    figures = (f"{c.shown_measured} ({c.margin + 0:+.0%})" if c else "" for c in checks)
    return [f"`{key}`", "; ".join(thresholds), *figures]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--full", action="store_true", help="full volumes: a minute for each seed")
    parser.add_argument("--seeds", type=int, help="default: 20, or 3 with --full")
    options = parser.parse_args()
    seeds = range(options.seeds or (3 if options.full else 20))
    with threadpool_limits(1):
        results = {
            name: find_worst_checks_over_seeds(universe, seeds, FULL if options.full else FAST)
            for name, universe in HEALTHY.items()
        }
    keys = sorted({key for worst, _ in results.values() for key in worst})
    rows = [format_row(key, [worst.get(key) for worst, _ in results.values()]) for key in keys]
    print(
        format_table(["Limit", "Threshold", *(f"{name}: worst (margin)" for name in results)], rows)
    )
    alarms = [f"{name}, {alarm}" for name, (_, alarms) in results.items() for alarm in alarms]
    print(f"\n{len(alarms)} false alarms in {len(seeds)} seeds of each.", *alarms, sep="\n")
    return int(bool(alarms))


if __name__ == "__main__":
    sys.exit(main())
