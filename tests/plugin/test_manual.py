"""Run the steps in the README, the tutorial and the page on extending."""

import re
import shlex
import shutil
from dataclasses import asdict

from pytest_magicka import plugin
from pytest_magicka.cli import main
from pytest_magicka.layers.laws import LAWS
from pytest_magicka.plugin.markers import MARKERS
from pytest_magicka.project.settings import Settings
from pytest_magicka.sampling.volumes import FAST, FULL
from tests.engines.projects import ROOT
from tests.plugin.host import HostProject


def read_page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def find_code_blocks(name):
    return re.findall(r"(?s)```(\w+)\n(.*?)```", read_page(name))


def run_command(host, command, *expected_lines):
    program, *arguments = shlex.split(command)
    output = (
        host.run_magicka(*arguments)
        if program == "magicka"
        else host.run_pytest(*arguments, "-n0").stdout
    )
    for line in expected_lines:
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert re.search(f"(?m)^{pattern}$", output), f"{line!r} is not in:\n{output}"
    return output


def apply_diff(host, diff):
    heading, *lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != sign) for sign in "+-")
    host.edit(heading.removeprefix("--- ").strip(), old, new)


def test_the_tutorial_leads_from_an_empty_directory_to_a_caught_bug_and_its_fix(tmp_path):
    host, transcript = HostProject(tmp_path), ""
    for language, text in find_code_blocks("tutorial.md"):
        if language == "diff":
            apply_diff(host, text)
        for step in re.split(r"(?m)^\$ ", text)[1:] if language == "console" else ():
            if step.startswith("pytest --magicka-full"):  # 200,000 moves take a minute
                host.edit("pyproject.toml", "200_000", "20_000")
            transcript += run_command(host, *step.splitlines())
    explained = run_command(host, re.search(r"step: (magicka explain \w+)", transcript)[1])
    assert "drain(" in explained
    assert (host.read_report("run")["mode"], host.read_report("run")["verdict"]) == (
        "full",
        "passed",
    )


def test_the_readme_opens_with_a_game_that_fails_as_shown(tmp_path):
    (_, game), (_, settings), (_, output), *_ = find_code_blocks("../README.md")
    host = HostProject(tmp_path)
    host.write("duel.py", game)
    host.write("pyproject.toml", settings)
    assert output in run_command(host, "pytest --magicka-fast -k invariant")


def test_the_examples_of_extending_hold_on_the_glade(tmp_path):
    host = HostProject(shutil.copytree(ROOT / "examples" / "glade", tmp_path / "glade"))
    *game, tests = (text for _, text in find_code_blocks("how-to/extending.md"))
    host.write("game.py", "\n".join(game))
    host.write("test_game.py", tests)
    host.edit("pyproject.toml", "glade:", "game:")
    host.edit("pyproject.toml", "information_loss =", "# information_loss =")
    result = host.run_fast(
        "-k", "relation:: or test_game or neutrality or no_survivors or information"
    )
    assert len(host.get_gate_ids("passed")) == 3 + 2 + 3, result.stdout
    losses = host.read_gate("compression_resistance_report", "information_loss")["checks"]
    assert [check["passed"] for check in losses if check["subject"] == "one climate"] == [True]
    assert (
        host.read_gate("mutation_survivor_report", "no_survivors")["details"]["mutants"][0]["id"]
        == "forgetful"
    )


def test_the_reference_page_names_everything_that_a_user_can_type(pytestconfig):
    text = read_page("reference/settings.md") + read_page("reference/loadouts-reference.md")
    options = [name.replace("_", "-") for name in vars(pytestconfig.option) if "magicka" in name]
    names = [
        *Settings.model_fields,
        *MARKERS,
        *LAWS,
        *(name for name in plugin.__all__ if name.startswith("magicka")),
    ]
    names += [f"--{option}" for option in options]
    names += [f"magicka {command}" for command in main.list_commands(None)]
    assert [name for name in names if f"| `{name}" not in text] == []
    for name, full in asdict(FULL).items():
        assert f"| `{name}` | {full:,} | {getattr(FAST, name):,} |" in text
