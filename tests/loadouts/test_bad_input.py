"""A file cannot inject output, or use resources out of proportion to its size."""

import json

import pytest
from click.testing import CliRunner
from pydantic import ValidationError

from magicka_runtime import SetupError
from pytest_magicka.cli import main
from pytest_magicka.layers import Skill, file_entries, load_file
from pytest_magicka.layers.files import loadout_file, reader
from pytest_magicka.project.settings import Project
from tests.loadouts.helpers import build_document, build_skill


def write_file(directory, content, name="game.json"):
    path = directory / name
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")
    return path


def run_command(*arguments):
    return CliRunner().invoke(main, ["loadouts", *map(str, arguments)], color=True).output


def get_only_message(path):
    [entry] = file_entries(path)
    return entry.verify().message


def create_document(loadout="main", skill_name="a", tag="t", key="tags", condition="c", reason="r"):
    data = build_document({skill_name: build_skill("cast") | {key: [tag], "condition": condition}})
    accepted = {"skills": [skill_name], "reason": reason}
    return data | {"loadouts": {loadout: {"skills": [skill_name], "accept": [accepted]}}}


@pytest.mark.parametrize("position", ["loadout", "skill_name", "tag", "key", "condition", "reason"])
@pytest.mark.parametrize("text", ["a\n::error::\x1b[2J", "::error::a", "a ##[error]", "a\u202e"])
def test_an_unsafe_string_is_rejected_with_its_line(tmp_path, position, text):
    path = write_file(tmp_path, create_document(**{position: text}))
    output = run_command(path)
    assert f"{path}:1: " in output
    assert not any(unsafe in output for unsafe in ("\x1b[2J", "##[", "\u202e"))
    assert not any(line.lstrip().startswith("::") for line in output.splitlines())


def test_safe_names_and_multiline_text_are_accepted(tmp_path):
    name = "é 火 👩\u200d🚀\xa0x"
    path = write_file(tmp_path, create_document(name, name, reason="one\n  two\n"))
    assert load_file(path).builds[name].loadout.accept[0].reason == "one two"
    assert name in run_command(path)


def test_a_model_built_in_code_rejects_an_unsafe_name():
    with pytest.raises(ValidationError, match="control character"):
        Skill(name="a\nb", stacking="additive")


def test_a_file_name_is_escaped_by_the_command_and_rejected_by_the_plugin(tmp_path):
    path = write_file(tmp_path, "[", "a\n::error::b.json")
    assert "\n::error::" not in run_command(path) + run_command("--search", path)
    write_file(tmp_path, '[tool.magicka]\nloadouts = ["*.json"]', "pyproject.toml")
    with pytest.raises(SetupError, match="control character"):
        Project.find(tmp_path, None).list_loadout_files()


def test_only_the_first_report_lists_every_template_violation(tmp_path):
    data = {
        "skills": {f"s{index}": {"passive": True} for index in range(20)},
        "loadouts": {"first": {}, "second": {"skills": ["absent"]}},
    }
    first, second = (entry.verify() for entry in file_entries(write_file(tmp_path, data)))
    assert (len(first.result.violations), first.result.violations_omitted) == (20, 0)
    assert (len(second.result.violations), second.result.violations_omitted) == (4, 17)
    assert "'absent' is not a known skill" in second.message
    assert "lists 17 more" in second.message


def test_aliases_of_a_long_string_are_rejected(tmp_path):
    text = f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 100}]"
    assert "limit of 8,000,000 characters" in get_only_message(write_file(tmp_path, text, "a.yaml"))


def test_the_earlier_merge_source_takes_precedence(tmp_path):
    text = "skills: {a: {<<: [{need: 2}, {need: 3, stacking: additive}], passive: true}}"
    assert load_file(write_file(tmp_path, text, "a.yaml")).templates.skills["a"].need == 2


def test_an_integer_too_large_for_repr_is_rejected(tmp_path):
    assert "too large" in get_only_message(
        write_file(tmp_path, f"skills = 0x{'f' * 9000}", "a.toml")
    )


def test_reading_stops_at_the_limit_of_violations(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_VIOLATIONS", 5)
    path = write_file(tmp_path, {"loadouts": {"a": {"skills": ["absent"] * 6}, "b": {}}})
    assert "more than 5 violations" in get_only_message(path)


def test_templates_count_once_for_each_use(tmp_path, monkeypatch):
    monkeypatch.setattr(loadout_file, "MAX_EXPANDED_PARTS", 5)
    data = build_document({"a": build_skill("cast")})
    data["loadouts"] = {name: {"skills": ["a"]} for name in "xyz"}
    assert "the limit is 5. Split" in get_only_message(write_file(tmp_path, data))
