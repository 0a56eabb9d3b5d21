"""Every Python example in the manual runs, and every TOML and YAML example loads."""

import runpy
import tomllib

import pytest
import yaml
from click.testing import CliRunner

from pytest_magicka.cli import main
from tests.manual.pages import PAGES, find_code_blocks

# These examples need a project or a process of their own, which other tests give them.
PAGES_RUN_ELSEWHERE = {
    "README.md",
    "docs/how-to/extending.md",
    "docs/how-to/games.md",
    "docs/how-to/loadouts.md",
}


def list_pages_with(language):
    return [page for page in PAGES if find_code_blocks(page, language)]


@pytest.mark.parametrize("page", sorted(set(list_pages_with("python")) - PAGES_RUN_ELSEWHERE))
def test_the_python_examples_run_as_one_program(page, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(find_code_blocks(page, "python")), encoding="utf-8")
    for name, value in runpy.run_path(str(script)).items():
        if name.startswith("test_"):
            value()


@pytest.mark.parametrize("page", list_pages_with("toml"))
def test_the_toml_examples_are_valid_settings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for code in find_code_blocks(page, "toml"):
        assert "magicka" in tomllib.loads(code)["tool"]
        (tmp_path / "pyproject.toml").write_text(code, encoding="utf-8")
        # The command validates the settings before it looks for reports.
        assert "run.json" in CliRunner().invoke(main, ["verify-reports"]).output


@pytest.mark.parametrize("page", list_pages_with("yaml"))
def test_the_yaml_examples_parse(page):
    for code in find_code_blocks(page, "yaml"):
        assert yaml.safe_load(code)
