"""A temporary project for the skirmish game, run in subprocesses."""

import re
from textwrap import dedent

from pytest_magicka.replay.corpus import Corpus
from tests.engines.projects import ROOT
from tests.plugin.host import HostProject

IMPORTS = """
import os, pickle, random, time
from magicka_runtime import *
from tests.games.skirmish import *
"""


class GameProject(HostProject):
    @classmethod
    def create(cls, directory, source="universe = create_game()", *settings, profile="engine"):
        project = cls(directory, {"PYTHONPATH": str(ROOT)})
        lines = ["[tool.magicka]", 'universe = "game:universe"', f'profile = "{profile}"']
        defaults = ["volumes.moves = 12_000", "volumes.replay_cases = 100"]
        keys = {setting.split()[0] for setting in settings}
        lines += [*settings, *(line for line in defaults if line.split()[0] not in keys)]
        project.write("pyproject.toml", "\n".join(lines))
        project.write_game(source)
        return project

    def write_game(self, source):
        self.write("game.py", IMPORTS + dedent(source))
        for compiled in self.directory.rglob("*.pyc"):
            compiled.unlink()

    def run_command(self, *arguments):
        return self.run_python("-c", "from pytest_magicka.cli import main; main()", *arguments)

    def get_gate(self, name):
        reports = (self.read_report(path.stem) for path in self.directory.glob("*/*_report.json"))
        return next(gate for report in reports for gate in report["gates"] if gate["id"] == name)

    def get_failures(self):
        corpus = Corpus.load(self.directory / "magicka-corpus", baseline=False)
        assert not corpus.problems
        return [entry.failure for entry in corpus.promoted.values()]

    def run_printed_test(self, gate):
        """Paste the test that the gate's failure printed, and run it."""
        message = self.get_gate(gate)["message"]
        self.write("test_pasted.py", re.search(r"(?s)to paste:\n(.*?)\nSee it step", message)[1])
        return self.rerun_printed_test()

    def rerun_printed_test(self):
        return self.run_pytest(
            "test_pasted.py", "-pno:magicka", "-pno:xdist", "-pno:hypothesispytest"
        )
