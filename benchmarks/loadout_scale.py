"""Time for files of 1 to 1,000 loadouts, through the library and the command, and for dense ones.

Run it as: python -m benchmarks.loadout_scale
"""

import subprocess
import sys
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import yaml

from benchmarks.loadout_problems import PROBLEMS, build_dense_loadout
from pytest_magicka.layers import file_entries, load_file, run_pipeline, search

SOURCE = Path(__file__).parents[1] / "loadouts" / "stormcaller.yaml"
COMMAND = [sys.executable, "-c", "from pytest_magicka.cli import main; main()", "loadouts"]


def measure_seconds(function: Callable[..., object], *arguments: object) -> float:
    start = perf_counter()
    function(*arguments)
    return perf_counter() - start


def write_file(directory: Path, count: int) -> Path:
    """Write `count` loadouts by repeating the repository's own. One in four needs sampling."""
    data = yaml.safe_load(SOURCE.read_text(encoding="utf-8"))
    del data["ascenders"]
    repeated = islice(cycle(data["loadouts"].values()), count)
    data["loadouts"] = {f"build_{index}": loadout for index, loadout in enumerate(repeated)}
    path = directory / f"{count}.yaml"
    path.write_text(yaml.safe_dump(data, sort_keys=False), encoding="utf-8")
    return path


def verify_with_library(path: Path) -> None:
    if not all(entry.verify().passed for entry in file_entries(path)):
        raise RuntimeError(f"A loadout of {path} failed.")


def verify_with_command(path: Path, *options: str) -> None:
    subprocess.run([*COMMAND, str(path), *options], check=True, stdout=subprocess.DEVNULL)


def benchmark_files() -> None:
    print("| loadouts | reading, s | library, s | command, s | command --json, s |")
    print("|---" * 5 + "|")
    with TemporaryDirectory() as directory:
        for count in (1, 10, 100, 1000):
            path = write_file(Path(directory), count)
            functions = load_file, verify_with_library, verify_with_command
            times = [measure_seconds(function, path) for function in functions]
            times.append(measure_seconds(verify_with_command, path, "--json"))
            print(f"| {count} | {' | '.join(f'{time:.3f}' for time in times)} |", flush=True)


def benchmark_dense_loadouts() -> None:
    probability = PROBLEMS["tiers, 1e-3"].compute_probability()
    print(f"\nThe true probability of each is {probability:.3g}.\n")
    print("| skills | tokens | slots | edges | probability | s |\n" + "|---" * 6 + "|")
    for skill_count, token_count in ((200, 1), (200, 16), (500, 4)):
        loadout = build_dense_loadout(skill_count, token_count)
        start = perf_counter()
        report = run_pipeline(loadout).report
        elapsed = perf_counter() - start
        edges = len(report.graph.edges) + report.graph.edges_omitted
        size = f"{skill_count} | {token_count} | {2 * token_count} | {edges:,}"
        print(f"| {size} | {report.probability:.3g} | {elapsed:.2f} |", flush=True)


def benchmark_search() -> None:
    templates = load_file(SOURCE).templates
    print("\n| search size | combos | s |\n" + "|---" * 3 + "|")
    for size in (4, 6):
        start = perf_counter()
        count = len(list(search(templates, size)))
        print(f"| {size} | {count} | {perf_counter() - start:.2f} |", flush=True)


if __name__ == "__main__":
    verify_with_library(SOURCE)  # warm-up: only the command's times include imports
    benchmark_files()
    benchmark_dense_loadouts()
    benchmark_search()
