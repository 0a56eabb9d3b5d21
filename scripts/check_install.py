"""Install the last commit outside the checkout, and run each example against that installation.

    python scripts/check_install.py python3.15

Each Python gets a fresh environment from a wheel, and another from a local git URL. Each of those
recompiles its kernels, so allow several minutes for each.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
EXTRA_PACKAGES = "chess", "gymnasium", "pytest-cov", "pytest-randomly"
RECORD, FAST = "magicka corpus record", "pytest --magicka-fast --magicka-seed=0"


class Scenario(NamedTuple):
    name: str  # a directory under examples/, or any other name for an empty directory
    commands: tuple[str, ...]
    required_program: str | None = None


SCENARIOS = (
    Scenario("demonstration", (FAST,)),
    Scenario("starter", ("magicka init", RECORD, f"{FAST} --cov=.")),
    Scenario("glade", (RECORD, FAST)),
    Scenario("marches", (RECORD, FAST)),
    Scenario("cartpole", (RECORD, FAST)),
    Scenario("chess", (RECORD, f"{FAST} --magicka-budget=20s")),
    Scenario("rust_engine", ("magicka conformance", RECORD, FAST), required_program="cargo"),
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    parser.add_argument("--only", choices=["wheel", "git"], help="install only from this source")
    options, failures = parser.parse_args(), 0
    with tempfile.TemporaryDirectory(prefix="magicka-install-") as temporary:
        clone = Path(temporary) / "clone"
        subprocess.run(["git", "clone", "-q", ROOT, clone], check=True)
        for source in [options.only] if options.only else ["wheel", "git"]:
            url = build_wheel(clone).as_uri() if source == "wheel" else f"git+{clone.as_uri()}"
            for python in options.pythons:
                print(f"{python}, from {source}", flush=True)
                work_directory = Path(tempfile.mkdtemp(dir=temporary))
                bin_directory = install(python, url, work_directory / "venv")
                failures += sum(
                    not run_scenario(scenario, clone, work_directory, bin_directory)
                    for scenario in SCENARIOS
                )
    return int(failures > 0)


def build_wheel(clone: Path) -> Path:
    directory = clone.with_name("dist")
    pip = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "-w", directory, clone]
    subprocess.run(pip, check=True)
    (wheel,) = directory.glob("*.whl")
    return wheel


def install(python: str, url: str, venv: Path) -> Path:
    """Install `url` into a new environment at `venv`, and return its executables' directory."""
    subprocess.run([python, "-m", "venv", venv], check=True)
    bin_directory = venv / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run([bin_directory / "pip", "install", "-q", url, *EXTRA_PACKAGES], check=True)
    return bin_directory


def run_scenario(
    scenario: Scenario, clone: Path, work_directory: Path, bin_directory: Path
) -> bool:
    if scenario.required_program and not shutil.which(scenario.required_program):
        print(
            f"  {scenario.name}: skipped, because there is no {scenario.required_program}",
            flush=True,
        )
        return True
    directory = work_directory / scenario.name
    example = clone / "examples" / scenario.name
    start_time = time.monotonic()
    shutil.copytree(example, directory) if example.is_dir() else directory.mkdir()
    problem = find_problem(scenario, directory, bin_directory)
    seconds = time.monotonic() - start_time
    print(f"  {scenario.name}, {seconds:.0f} s: {problem or 'as expected'}", flush=True)
    return problem is None


def find_problem(scenario: Scenario, directory: Path, bin_directory: Path) -> str | None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    for command in scenario.commands:
        program, *arguments = shlex.split(command)
        result = subprocess.run(
            [bin_directory / program, *arguments],
            cwd=directory,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        if result.returncode:
            return f"`{command}` ended with {result.returncode}\n{result.stdout}"
    run = json.loads((directory / "magicka-reports" / "run.json").read_bytes())
    return None if run["verdict"] == "passed" else f"the run gave {run['verdict']}"


if __name__ == "__main__":
    sys.exit(main())
