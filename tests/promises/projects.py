"""Temporary projects, and the results of the commands that run in them."""

import json
import os
import re
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent
from xml.etree import ElementTree

import psutil

from pytest_magicka.gates.registry import GATES, REPORTS
from pytest_magicka.replay.corpus import Corpus

GAME = Path(__file__).with_name("game.py").read_text()
TIMEOUT_SECONDS = 600  # only a hung run reaches it
# Without cached bytecode, each run takes about 50% longer.
EXCLUDED_ENVIRONMENT_PREFIXES = "PYTEST_", "GITHUB_", "PYTHONDONTWRITEBYTECODE"
VOLUMES = {
    "executions": 400,
    "worlds": 200,
    "programs": 100,
    "replay_cases": 20,
    "adversarial_cases": 10,
    "calibration_runs": 100,
    "rune_probes": 16,
}
SWEEP = "volume", "runtime_equivalence", "no_crashes"
REPLAY = "preflight", "replay_corpus", "replay_drift", "replay_determinism"


class Project:
    """A project with the custom profile and tiny volumes. Gates not in `gates` are waived."""

    def __init__(self, directory, gates=SWEEP, change="", **settings):
        self.root, self._temp_directory = directory / "project", directory / "scratch"
        self.root.mkdir(exist_ok=True)
        self._temp_directory.mkdir(exist_ok=True)
        self.reports, self.corpus = self.root / "magicka-reports", self.root / "magicka-corpus"
        self.configure(gates, **settings)
        self.write_game(change)

    def configure(self, gates, volumes=None, thresholds=None, **settings):
        lines = ["[tool.magicka]", 'universe = "game:universe"', 'profile = "custom"']
        lines += [f"{name} = {value}" for name, value in settings.items()]
        lines += [f"volumes.{name} = {n}" for name, n in (VOLUMES | (volumes or {})).items()]
        lines += [f'thresholds."{key}" = {n!r}' for key, n in (thresholds or {}).items()]
        lines += [f'waive.{gate} = "not the subject"' for gate in GATES if gate not in gates]
        self.write("pyproject.toml", "\n".join([*lines, "[tool.pytest.ini_options]"]))

    def write_game(self, change="", **universe_arguments):
        """Write game.py with the source `change` appended, passing on `universe_arguments`."""
        arguments = ", ".join(f"{name}={source}" for name, source in universe_arguments.items())
        self.write("game.py", f"{GAME}\n{dedent(change)}\nuniverse = create_universe({arguments})")

    def write(self, name, text):
        (self.root / name).write_text(dedent(text) + "\n", encoding="utf-8")
        # Cached bytecode would hide an edit of equal length within the same second.
        for compiled in self.root.rglob("*.pyc"):
            compiled.unlink()

    def start(self, *arguments):
        environment = {
            name: v
            for name, v in os.environ.items()
            if not name.startswith(EXCLUDED_ENVIRONMENT_PREFIXES)
        }
        return subprocess.Popen(
            [sys.executable, *arguments],
            cwd=self.root,
            env=environment | {"TMPDIR": str(self._temp_directory), "PY_COLORS": "0"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )

    def start_pytest(self, *options, mode="full"):
        workers = (
            [] if any(option.startswith(("-n", "-pno:xdist")) for option in options) else ["-n0"]
        )
        default_options = f"--magicka-{mode}", "--magicka-seed=1", "--junitxml=junit.xml"
        return self.start("-m", "pytest", *default_options, *workers, *options)

    def finish(self, process):
        """Wait for `process`. Assert that no internal error, process or temporary file remains."""
        try:
            output = process.communicate(timeout=TIMEOUT_SECONDS)[0]
        finally:
            process.kill()
        assert "INTERNALERROR" not in output, output
        wait_until(lambda: not self._list_processes())
        assert not [p.name for p in self._temp_directory.iterdir() if not p.match("pytest-of-*")]
        assert not [*self.root.rglob("*partial"), *self.root.rglob("*.lock")]
        return RunResult(self, process.returncode, output)

    def run_pytest(self, *options, mode="full"):
        """Run pytest, and assert that every output reports the same verdict."""
        return self.finish(self.start_pytest(*options, mode=mode)).check_consistency()

    def run_magicka(self, *arguments):
        main = "from pytest_magicka.cli import main; main()"
        return self.finish(self.start("-c", main, *arguments))

    def run_git(self, *arguments):
        identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
        command = ["git", *identity, "-c", "commit.gpgsign=false", *arguments]
        subprocess.run(command, cwd=self.root, check=True, capture_output=True)

    def commit(self):
        self.write(".gitignore", "magicka-reports\njunit.xml\n__pycache__\n.hypothesis")
        self.run_git("init", "--initial-branch=main")
        self.run_git("add", "--all")
        self.run_git("commit", "--message=Save")

    def _list_processes(self):
        processes = psutil.process_iter(["cwd"])
        return [process for process in processes if process.info["cwd"] == str(self.root)]

    @property
    def promoted(self):
        """The failures in the corpus, which must be valid and contain no duplicates."""
        corpus = Corpus.load(self.corpus, baseline=False)
        lines = sum(len(path.read_bytes().splitlines()) - 1 for path in self.failure_files)
        assert not corpus.problems
        assert lines == len(corpus.promoted)
        return corpus.promoted

    @property
    def failure_files(self):
        return sorted(self.corpus.glob("failures/*"))


@dataclass
class RunResult:
    project: Project
    exit_code: int
    output: str

    def __post_init__(self):
        self.run, self.gates, self.reports = {}, {}, {}
        for path in self.project.reports.glob("*_report.json"):
            self.reports[path.stem] = report = json.loads(path.read_bytes())
            self.gates |= {gate["id"]: gate for gate in report["gates"]}
        with suppress(OSError):
            self.run = json.loads((self.project.reports / "run.json").read_bytes())

    @property
    def verdict(self):
        return self.run["verdict"]

    def get_gate_ids(self, status):
        return {name for name, gate in self.gates.items() if gate["status"] == status}

    def get_message(self, gate):
        return self.gates[gate]["message"]

    def get_failures(self, gate):
        return self.gates[gate]["details"]["failures"]

    @property
    def junit(self):
        """Each item's name, with failure, error, skipped or passed."""
        cases = ElementTree.parse(self.project.root / "junit.xml").iter("testcase")
        return {c.get("name"): c[0].tag if len(c) else "passed" for c in cases if c.get("name")}

    @property
    def figures(self):
        """The run's results, excluding its id and timings."""
        shards = [(s["job"], s["status"], s["digest"]) for s in self.run["shards"]]
        return self.gates, shards, self.run["volumes"], self.run["digests"]["runtimes"]

    def check_consistency(self):
        is_success = self.verdict in ("accepted", "passed")
        last_line = self.output.rstrip().splitlines()[-1]
        assert last_line.startswith(f"magicka: {self.verdict}"), self.output
        assert (self.exit_code == 0) == is_success, self.output
        assert self.junit["verdict"] == ("passed" if is_success else "failure")
        assert (self.verdict == "failed") == bool(self.get_gate_ids("failed"))
        assert set(self.reports) >= set(REPORTS)
        for name, report in self.reports.items():
            self._check_report(report, (self.project.reports / f"{name}.md").read_text("utf-8"))
        return self

    def _check_report(self, report, markdown):
        statuses = {gate["id"]: gate["status"] for gate in report["gates"]}
        assert report["run_id"] == self.run["run_id"]
        assert report["passed"] == {"failed", "not_run"}.isdisjoint(statuses.values())
        assert markdown.partition("\n")[0].endswith(": passed") == report["passed"]
        assert f"**{self.verdict}**" in markdown
        for gate in statuses.keys() & GATES.keys():
            status = statuses[gate]
            assert re.search(
                rf"^\| {gate} \| \S+ {status.replace('_', '.')} \|", markdown, re.MULTILINE
            )
            if status in ("passed", "failed"):
                assert re.search(rf"^{gate} +{status} ", self.output, re.MULTILINE)
                item = "passed" if status == "passed" else "failure"
                assert self.junit.get(gate, item) == item


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_rare_case(case, heat):
    """Return whether a base or perturbed world of `case` matches `game.find_rare_runs`."""
    worlds = [case.world, *(case.world | cells for _, cells in case.perturbations)]
    melts = any(rune == "melt" for rune, _ in case.program)
    return melts and any(world["heat"] == heat and world["fuel"] < 25 for world in worlds)
