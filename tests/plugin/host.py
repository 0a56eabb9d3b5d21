"""A temporary host project with a tiny universe, run in subprocesses."""

import json
import textwrap

from tests.engines.projects import Project

GAME = """
from magicka_runtime import *

schema = Schema(
    domains=[Domain(name, Integer(name, 0, 99, count=2)) for name in ("sand", "wind")],
    runes=[Rune("drift", site=2), Rune("gust", site=2)],
    executors=["child", "giant"],
    program_length=(3, 5),
)

def drift(world, site):
    amount = min(world.wind[site] // 2, world.sand[site], 99 - world.sand[1 - site])
    world.sand[site] -= amount
    world.sand[1 - site] += amount

def gust(world, site):
    world.wind[site] = (world.wind[site] + world.sand[site] * (1 + world.executor)) // 3

def calm(world):
    for site in range(2):
        world.wind[site] //= 2

rules = PythonRules(drift, gust, turn=calm, compiled=False)
"""
SETTINGS = """
[tool.magicka.volumes]
executions = 1_000
calibration_runs = 300
rune_probes = 32
replay_cases = 20
relation_cases = 1_000
mutants = 10
mutant_executions = 300
[tool.magicka.waive]
generated_cases = "It is tiny."
"""


class HostProject(Project):
    @classmethod
    def create_with_game(cls, directory, arguments="", preamble=""):
        universe = f"universe = Universe(schema, reference=rules, {arguments})"
        return cls.from_source(
            directory, "\n".join([GAME, textwrap.dedent(preamble), universe]), SETTINGS
        )

    def write(self, name, text):
        (self.directory / name).parent.mkdir(parents=True, exist_ok=True)
        (self.directory / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.directory / name).read_text(encoding="utf-8")
        assert old in text
        (self.directory / name).write_text(text.replace(old, new), encoding="utf-8")

    def run_pytest(self, *options):
        # An edit within the same second must not be hidden by cached bytecode.
        return self.run_python("-B", "-m", "pytest", *options)

    def run_fast(self, *options):
        return self.run_pytest("--magicka-fast", "--magicka-seed=0", "-n0", *options)

    def list_files(self):
        return {path for path in self.directory.rglob("*") if path.is_file()}

    def list_promoted_examples(self):
        """Return the sorted (owner, example) pairs in the corpus."""
        files = self.directory.glob("magicka-corpus/failures/*.jsonl")
        lines = [json.loads(line) for file in files for line in file.read_bytes().splitlines()[1:]]
        return sorted(
            ((line["owner"], line["example"]) for line in lines if "owner" in line), key=repr
        )
