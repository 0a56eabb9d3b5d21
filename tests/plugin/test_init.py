"""The files that `magicka init` writes or preserves. The tutorial's test runs the starter."""

import pytest
import yaml
from click.testing import CliRunner

from pytest_magicka.cli import main
from pytest_magicka.project.settings import Project
from tests.plugin.host import HostProject


@pytest.fixture
def host(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return HostProject(tmp_path)


def invoke_init():
    return CliRunner().invoke(main, ["init"])


def read_files(host):
    return {path: path.read_bytes() for path in host.list_files()}


def test_the_workflow_runs_in_full_verifies_and_always_uploads(host):
    assert invoke_init().exit_code == 0
    workflow = yaml.safe_load((host.directory / ".github/workflows/magicka.yml").read_bytes())
    steps = workflow["jobs"]["gates"]["steps"]
    commands = [step["run"] for step in steps if "run" in step]
    verify = "magicka verify-reports --require-verdict passed --max-overrides 1"
    assert commands[1:3] == ["pytest --magicka-full", verify]
    assert [(step["with"]["path"], step["if"]) for step in steps if "if" in step] == [
        ("magicka-corpus/failures", "always() && steps.restore.outcome == 'success'"),
        ("magicka-reports", "always()"),
        ("magicka-corpus/failures", "failure() || cancelled()"),
    ]
    restore, save = (step["with"] for step in steps if "cache" in step.get("uses", ""))
    assert restore["path"] == save["path"]
    assert save["key"].startswith(restore["restore-keys"])


@pytest.mark.parametrize(
    "old",
    [
        b"",
        b"[project]\nname = 'caf\xc3\xa9' # no newline",
        b"\xef\xbb\xbf[tool.ruff]\r\nfix = true\r\n",
    ],
    ids=["empty", "no last newline", "Windows"],
)
def test_settings_are_appended_to_the_existing_bytes(host, old):
    (host.directory / "pyproject.toml").write_bytes(old)
    assert invoke_init().exit_code == 0
    new = (host.directory / "pyproject.toml").read_bytes()
    assert new.startswith(old)
    assert new.count(b"\r\n") == (new.count(b"\n") if b"\r\n" in old else 0)
    assert Project.find(host.directory).settings.universe == "starter_universe:universe"


def test_init_overwrites_nothing_and_is_idempotent(host):
    for name in "starter_universe.py", ".github/workflows/magicka.yml", ".gitignore":
        host.write(name, "mine")
    before = read_files(host)
    assert invoke_init().output.count("Kept") == 3
    after = read_files(host)
    assert before.items() < after.items()
    assert invoke_init().exit_code == 0
    assert read_files(host) == after


@pytest.mark.parametrize("text", ["[project", "tool = { ruff = {} }"])
def test_settings_that_cannot_be_extended_are_rejected_and_nothing_is_written(host, text):
    host.write("pyproject.toml", text)
    before = read_files(host)
    result = invoke_init()
    assert (result.exit_code, read_files(host)) == (1, before)
    assert result.output.startswith("Error: pyproject.toml")
