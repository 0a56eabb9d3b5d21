"""Input is never executed, and user-defined names are escaped in every output."""

import ast
import shlex
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import magicka_runtime
import magicka_strategies
import pytest_magicka
from magicka_runtime import Batch, RuneProgram, SetupError, Token, WorldSnapshot
from tests.promises import game
from tests.promises.projects import SWEEP, Project

UNSAFE_LOADERS = {"pickle", "marshal", "shelve", "dill", "cloudpickle", "eval", "unsafe_load"}
NAME = "<img src=x onerror=alert(1)> | **a** [b](c) ``` $(d)"
RENAMED = f"""
schema = Schema(
    domains=[Domain({NAME!r}, *schema.domains[0].fields), schema.domains[1]],
    runes=schema.runes,
    executors=[{NAME!r}, "adept"],
    program_length=(4, 8),
)

def run_engine(batch):
    records = rules.run(batch)
    records.states[find_rare_runs(batch, 13), 1:, 3] ^= 1
    return records
"""


def is_unsafe(node):
    match node:
        case ast.Name(id=name) | ast.alias(name=name) | ast.ImportFrom(module=name):
            return name in UNSAFE_LOADERS
        case ast.Attribute(attr=name):
            return name in UNSAFE_LOADERS
        case ast.keyword(arg="allow_pickle" | "shell", value=value):
            return ast.unparse(value) != "False"
    return False


@pytest.mark.parametrize("line", ["import pickle", "eval(text)", "np.load(f, allow_pickle=True)"])
def test_unsafe_calls_are_detected(line):
    assert any(map(is_unsafe, ast.walk(ast.parse(line))))


def test_no_input_is_read_with_pickle_or_eval():
    packages = pytest_magicka, magicka_runtime, magicka_strategies
    files = [file for package in packages for file in Path(package.__file__).parent.rglob("*.py")]
    nodes = ((file, node) for file in files for node in ast.walk(ast.parse(file.read_bytes())))

    assert len(files) > 100
    # These exchange values between the processes of one run, and store nothing.
    channels = {"process.py", "server.py", "job_dispatch.py", "worker.py", "saves.py", "testing.py"}
    channels |= {"runtime.py", "diagnosis.py"}  # the record of the active call
    assert {file.name for file, node in nodes if is_unsafe(node)} == channels


def test_a_program_past_the_limit_is_rejected():
    world = WorldSnapshot.of(game.schema, {})
    assert len(Batch.of(world, RuneProgram((Token("melt"),) * 4_096), "adept")) == 1
    with pytest.raises(SetupError, match="4,097 runes; the limit is 4,096"):
        Batch.of(world, RuneProgram((Token("melt"),) * 4_097), "adept")


def test_names_are_escaped_in_the_terminal_markdown_html_and_commands(tmp_path):
    project = Project(tmp_path, [*SWEEP, "two_way"], RENAMED)
    (project.root / "game.py").rename(project.root / "it's $(a) game.py")
    option = "--magicka-universe=it's $(a) game:universe"
    outcome = project.run_pytest(option)
    markdown = MarkdownIt("commonmark").enable("table")
    pages = [markdown.render(path.read_text("utf-8")) for path in project.reports.glob("*.md")]
    (html,) = project.reports.glob("*.html")
    command = outcome.output.partition("Run it again: ")[2].partition("\n")[0]

    assert outcome.get_gate_ids("failed") == {"two_way", "runtime_equivalence"}
    assert "&lt;img src=x onerror=alert(1)&gt; | **a** [b](c)" in "".join(pages)
    for page in (*pages, html.read_text("utf-8")):
        assert not any(markup in page for markup in ("<img src=x", "<strong>a<", 'href="c"'))
    assert shlex.split(command)[-1] == option
