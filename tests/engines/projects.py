"""Run the command-line interfaces as subprocesses in a temporary project."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).parents[2]


@dataclass
class Project:
    directory: Path
    env: dict = field(default_factory=dict)

    @classmethod
    def from_source(cls, directory, source, *settings):
        """Create a project with the custom profile, for the `universe` that `source` defines."""
        lines = ["[tool.magicka]", 'universe = "game:universe"', 'profile = "custom"', *settings]
        (directory / "pyproject.toml").write_text("\n".join(lines))
        (directory / "game.py").write_text(source)
        return cls(directory, {"PYTHONPATH": str(ROOT)})

    def run_magicka(self, *arguments):
        result = self.run_python("-c", "from pytest_magicka.cli import main; main()", *arguments)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def run_fast(self, *options, launcher=("-m", "pytest")):
        return self.run_python(*launcher, "--magicka-fast", "--magicka-seed=0", "-n0", *options)

    def run_python(self, *arguments):
        return subprocess.run(
            [sys.executable, *arguments],
            cwd=self.directory,
            env=os.environ | self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )

    def read_report(self, name):
        return json.loads((self.directory / "magicka-reports" / f"{name}.json").read_bytes())

    def read_gate(self, report, name):
        return next(gate for gate in self.read_report(report)["gates"] if gate["id"] == name)

    def get_gate_ids(self, status):
        reports = (
            self.read_report(p.stem) for p in self.directory.glob("magicka-reports/*_report.json")
        )
        gates = [gate for report in reports for gate in report["gates"]]
        return {gate["id"] for gate in gates if gate["status"] == status}
