"""The CPU seconds that the guided search and its peers need to find each bug of Barrow.

    python -m benchmarks.search [--atheris-python PYTHON] [--game DIRECTORY]
    python -m benchmarks.search --ablation

Start-up and compiling are not counted, and nothing is shrunk. Each figure is the median of the
seeds. atheris has no build for Python 3.15, so it needs another interpreter, with numpy, numba,
networkx, pydantic and scipy.
"""

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from dataclasses import fields
from pathlib import Path

from magicka_runtime import Universe
from pytest_magicka.gates.registry import SPECIFICATION, build_gates
from pytest_magicka.guards.runtime import guard_runtimes
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.guided.engine import GuidedSearch
from pytest_magicka.search.guided.inputs import Strategy

ROOT = Path(__file__).parents[1]
MAX_SECONDS = 10
STRATEGIES = {
    "everything": Strategy(),
    **{f"without {part.name}": Strategy(**{part.name: False}) for part in fields(Strategy)},
    "without any feedback": Strategy(coverage=False, distance=False, novelty=False),
}


def load_universe(bug: str) -> Universe:
    os.environ["BUG"] = bug
    sys.modules.pop("game", None)
    universe = guard_runtimes(importlib.import_module("game").universe)
    measure_search(universe, Strategy(), 0)  # compiles
    return universe


def measure_search(universe: Universe, strategy: Strategy, seed: int) -> float:
    start_time = time.process_time()
    search = GuidedSearch(universe, build_gates(universe, SPECIFICATION), seed, math.inf, strategy)
    log = search.target.checker.failure_log
    search.run(EvidenceSet(), lambda: bool(log) or time.process_time() > start_time + MAX_SECONDS)
    return time.process_time() - start_time if log else math.inf


def measure_peer(python: str, tool: str, directory: Path, bug: str, seed: int) -> float:
    command = [python, "peers.py", tool, f"--seed={seed}", f"--seconds={MAX_SECONDS}"]
    environment = os.environ | {"BUG": bug, "PYTHONPATH": str(ROOT / "runtime")}
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, check=True
    )
    result = json.loads(process.stdout.splitlines()[-1])
    return result["cpu_s"] if result["found"] else math.inf


def format_seconds(seconds: float) -> str:
    return f"{seconds:.2f}" if math.isfinite(seconds) else f"over {MAX_SECONDS}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--game", type=Path, default=ROOT / "tests" / "search" / "barrow")
    parser.add_argument("--atheris-python")
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    sys.path.insert(0, str(options.game))
    seeds = range(1, options.seeds + 1)
    strategies = STRATEGIES if options.ablation else {"guided search": Strategy()}
    peers = {"hypothesis": sys.executable, "atheris": options.atheris_python}
    peers = {tool: python for tool, python in peers.items() if python and not options.ablation}
    found_counts = dict.fromkeys([*strategies, *peers], 0)
    print("| Bug |", " | ".join(found_counts), "|")
    for bug in importlib.import_module("game").BUG_PATCHES:
        universe = load_universe(bug)
        samples = [
            [measure_search(universe, s, seed) for seed in seeds] for s in strategies.values()
        ]
        for tool, python in peers.items():
            samples.append([measure_peer(python, tool, options.game, bug, seed) for seed in seeds])
        medians = list(map(statistics.median, samples))
        for name, median in zip(found_counts, medians, strict=True):
            found_counts[name] += math.isfinite(median)
        print(f"| `{bug}` |", " | ".join(map(format_seconds, medians)), "|", flush=True)
    print("| Found |", " | ".join(map(str, found_counts.values())), "|")


if __name__ == "__main__":
    main()
