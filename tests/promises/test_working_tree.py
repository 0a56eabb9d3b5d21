"""A run tests the working tree, and git's settings cannot hide a change to it."""

import os
import subprocess
import sys
from types import ModuleType

import pytest

from magicka_runtime import SetupError
from pytest_magicka.project.corpus_history import find_commit_problem
from pytest_magicka.project.demonstration import check_no_game_is_present
from pytest_magicka.project.git import find_commit
from pytest_magicka.project.provenance import (
    derive_run_seed,
    hash_uncommitted_files,
    list_untracked_inputs,
)
from pytest_magicka.project.shadowing import check_working_tree_is_loaded
from tests.promises.projects import Project

RULES = "def kindle(world):\n    world.heat += 3\n\n\ndef pour(world):\n    pass\n"


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_text(text)


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.commit()
    return project


@pytest.mark.parametrize("install_directory", ["../lib/dist-packages", "venv/site-packages"])
@pytest.mark.parametrize(
    ("files", "is_rejected"),
    [
        ({"game/rules.py": RULES + "# edited"}, True),
        ({"src/game/rules.py": "new"}, True),
        ({"libs/engine/game/rules.py": RULES + "# edited"}, True),
        ({"game/rules.py": RULES, "game/tuning.json": "2"}, True),
        ({"src/game/rules.py": RULES, "build/lib/game/rules.py": "old"}, False),
        ({"tests/game/rules.py": "def test_rules(): ..."}, False),
    ],
)
def test_an_installed_copy_must_equal_the_tree(files, is_rejected, install_directory, project):
    installed = (project.root / install_directory).resolve()
    write_files(installed, {"game/rules.py": RULES, "game/tuning.json": "1"})
    write_files(project.root, files)
    module = ModuleType("game.rules")
    module.__file__ = str(installed / "game/rules.py")
    if is_rejected:
        with pytest.raises(SetupError, match="would not judge your working tree"):
            check_working_tree_is_loaded([module], project.root, project.root)
    else:
        check_working_tree_is_loaded([module], project.root, project.root)


def test_an_extension_must_be_newer_than_its_source(tmp_path):
    write_files(tmp_path, {"gains.py": "", "gains.abi3.so": ""})
    module = ModuleType("gains")
    module.__file__ = str(tmp_path / "gains.abi3.so")
    check_working_tree_is_loaded([module], tmp_path, tmp_path)
    os.utime(module.__file__, (0, 0))
    with pytest.raises(SetupError, match="Rebuild the extension"):
        check_working_tree_is_loaded([module], tmp_path, tmp_path)


@pytest.mark.parametrize(
    "files",
    [
        {"games/forge/pyproject.toml": "[tool.magicka]"},
        {"pyproject.toml": "[tool.magika]"},
        {"pytest.ini": "[pytest]\nmagicka_universe = game:universe"},
        {"game.py": "from magicka_runtime import Game\nuniverse = Game()"},
    ],
)
def test_the_bundled_universe_is_never_substituted_for_a_game(files, tmp_path):
    write_files(tmp_path, {"pyproject.toml": "[project]\ndependencies = ['pytest-magicka']"})
    check_no_game_is_present(tmp_path)
    write_files(tmp_path, files)
    with pytest.raises(SetupError, match="No universe is configured"):
        check_no_game_is_present(tmp_path)


def test_a_repository_that_git_rejects_stops_the_run(project, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.root / "none"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(SetupError, match="dubious ownership"):
        find_commit(project.root)


def test_an_inherited_git_dir_is_ignored(project, monkeypatch):
    commit = find_commit(project.root)
    monkeypatch.setenv("GIT_DIR", "elsewhere")
    assert find_commit(project.root) == commit is not None


def test_no_setting_hides_an_uncommitted_baseline(project):
    project.run_git("config", "status.showUntrackedFiles", "no")
    write_files(project.corpus, {"baseline.jsonl": "first"})
    assert "committed" in find_commit_problem(project.corpus)
    project.commit()
    assert find_commit_problem(project.corpus) is None
    project.run_git("update-index", "--assume-unchanged", "magicka-corpus/baseline.jsonl")
    write_files(project.corpus, {"baseline.jsonl": "second"})
    assert "committed" in find_commit_problem(project.corpus)
    assert "magicka-corpus/baseline.jsonl" in hash_uncommitted_files(project.root, project.reports)


def test_each_edit_in_a_submodule_shows(project, tmp_path):
    (tmp_path / "inner").mkdir()
    inner = Project(tmp_path / "inner")
    inner.commit()
    project.run_git(
        "-c", "protocol.file.allow=always", "submodule", "add", str(inner.root), "engine"
    )
    project.run_git("config", "diff.ignoreSubmodules", "all")
    project.run_git("commit", "--message=Add the engine")
    digests = [hash_uncommitted_files(project.root, project.reports)]
    for text in "first", "second":
        project.write("engine/game.py", text)
        digests.append(hash_uncommitted_files(project.root, project.reports))
    assert {} == digests[0] != digests[1] != digests[2]


def test_the_seed_changes_only_with_files_that_could_affect_the_run(project):
    seed = derive_run_seed(project.root)
    project.run_git("commit", "--allow-empty", "--message=Try again")
    project.write("README.md", "Reworded.")
    project.commit()
    assert derive_run_seed(project.root) == seed
    project.write_game("# edited")
    project.commit()
    assert derive_run_seed(project.root) != seed


def test_a_child_process_may_have_read_any_untracked_file_but_an_output(project):
    write_files(project.root, {"tuning.json": "1", "out/run.json": "1", "run.log": "1"})
    untracked = list_untracked_inputs(project.root, [project.root / "out"], float("inf"))
    assert untracked == [project.root / "tuning.json"]


OBSERVE = """
import pathlib
from pytest_magicka.sandbox.input_files import InputObserver
root = pathlib.Path.cwd()
observer = InputObserver(root)
observer.start()
import helper
[path.read_text() for path in root.glob("runes/*.json")]
__import__("sqlite3").connect(f"file:{root}/balance.db?mode=ro", uri=True).close()
(root / "save").write_text("1"), (root / "save").read_text()
print(*(pathlib.Path(name).relative_to(root) for name in observer.collect_new_paths()))
"""


def test_the_files_that_are_imported_read_or_listed_are_observed(tmp_path):
    write_files(
        tmp_path, {"helper.py": "", "balance.db": "", "runes/fire.json": "1", "unread.json": "1"}
    )
    output = subprocess.check_output([sys.executable, "-c", OBSERVE], cwd=tmp_path, text=True)
    assert output.split() == ["balance.db", "helper.py", "runes", "runes/fire.json"]
