"""Valid files in several encodings and styles, and files that must be rejected."""

import json
import tomllib
import unicodedata

import pytest

from pytest_magicka.layers import file_entries, load_file
from pytest_magicka.layers.files.positions import find_toml_lines

YAML = """\
vocabulary: {triggers: [on, no], ambient: [on]}
skills:
  éclair:
    stacking: additive
    passive: true
    triggers: [on, no]
    effects:
      - {emit: no, amount: 0.0001}
loadouts:
  main:
    skills: [éclair]
"""
JSON = """{
\t"vocabulary": {"triggers": ["on", "no"], "ambient": ["on"]},
\t"skills": {"éclair": {
\t\t"stacking": "additive",
\t\t"passive": true,
\t\t"triggers": ["on", "no"],
\t\t"effects": [
\t\t\t{"emit": "no", "amount": 0.0001}]}},
\t"loadouts": {
\t\t"main": {
\t\t\t"skills": ["éclair"]}}
}
"""
TOML = """\
vocabulary = {triggers = ["on", "no"], ambient = ["on"]}
# a comment with [brackets] and "a quote
[skills."éclair"]
stacking = "additive"
passive = true
triggers = ["on", "no"]
effects = [
  {emit = "no", amount = 0.0001}]

[loadouts.main]
skills = ["éclair"]
"""
SOURCES = {"yaml": YAML, "json": JSON, "toml": TOML}
VARIANTS = {
    "clean": lambda text: text,
    "byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "exponent": lambda text: text.replace("0.0001", "1e-4"),
    "capital": lambda text: text.replace("additive", "Additive"),
    "decomposed accent": lambda text: text.replace("é", unicodedata.normalize("NFD", "é"), 1),
}


@pytest.fixture
def save_file(tmp_path):
    def write_file(suffix, content):
        path = tmp_path / f"game.{suffix}"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


def get_error_message(path):
    [entry] = file_entries(path)
    outcome = entry.verify()
    assert (outcome.passed, outcome.report["verdict"]) == (False, "invalid")
    return outcome.message


@pytest.mark.parametrize("suffix", SOURCES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_encoding_and_style_variants_give_the_same_builds(save_file, suffix, variant):
    expected = load_file(save_file("json", JSON)).builds
    assert expected["main"].loadout.skills[0].effects[0].amount == 1e-4
    assert load_file(save_file(suffix, VARIANTS[variant](SOURCES[suffix]))).builds == expected


@pytest.mark.parametrize("suffix", SOURCES)
@pytest.mark.parametrize(
    ("correct", "misspelled", "line"),
    [("passive", "pasive", 5), ("amount", "amont", 8), ("additive", "aditive", 4)],
)
def test_a_misspelling_gives_file_line_and_nearest_name(
    save_file, suffix, correct, misspelled, line
):
    path = save_file(suffix, SOURCES[suffix].replace(correct, misspelled).replace("\n", "\r\n"))
    [message] = [text for text in get_error_message(path).splitlines() if misspelled in text]
    assert f"{path}:{line}: " in message
    assert f"Did you mean {correct!r}?" in message


@pytest.mark.parametrize("suffix", SOURCES)
def test_a_repeated_key_gives_file_line_and_key(save_file, suffix):
    lines = SOURCES[suffix].splitlines(keepends=True)
    path = save_file(suffix, "".join([*lines[:5], *lines[4:]]))
    assert all(part in get_error_message(path) for part in (f"{path}:6: ", "passive", "repeated"))


def test_yaml_anchors_merges_and_blank_sections_are_read(save_file):
    text = YAML.replace("  éclair:", "  éclair: &base").replace(
        "loadouts:", "  404: {<<: *base, need: 2, passive: yes, tags: }\nitems:\nloadouts:"
    )
    skills = load_file(save_file("yaml", text)).templates.skills
    assert skills["404"] == skills["éclair"].model_copy(update={"name": "404", "need": 2})


def test_toml_lines_follow_arrays_of_tables_dotted_keys_and_long_strings():
    text = '[[a.b]]\nx = """\n[no]\n"""\n[[a.b]]\n[a.b.c]\n\'d.e\'.f = [1.5,\n 2]\n'
    assert tomllib.loads(text)["a"]["b"][1]["c"]["d.e"]["f"][1] == 2
    lines = find_toml_lines(text)
    assert (lines["a", "b", 0, "x"], lines["a", "b", 1, "c", "d.e", "f", 1]) == (2, 8)
    assert ("no",) not in lines


_DOUBLINGS = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
_INVALID_FILES = {
    "too large": ("yaml", "#" * 3_000_000, "larger than 2 MiB"),
    "aliases": ("yaml", "a0: &a0 x\n" + _DOUBLINGS, "aliases expanded"),
    "alias of itself": ("yaml", "a: &a [*a]", "no finished &a"),
    "deep YAML": ("yaml", "a: " + "[" * 100_000, " nest"),
    "40-level YAML": ("yaml", "a: " + "[" * 40 + "]" * 40, "nested more than 32"),
    "deep JSON": ("json", "[" * 100_000, "nested more than 32"),
    "40-level JSON": ("json", '{"a":' * 40 + "1" + "}" * 40, "nested more than 32"),
    "deep TOML": ("toml", "a = " + "[" * 100_000, "nested more than 32"),
    "deep TOML key": ("toml", "a." * 100_000 + "a = 1", "nested more than 32"),
    "deep quoted TOML key": ("toml", '"a b".' * 900 + "a = 1", ":1: Values are nested more"),
    "two documents": ("yaml", YAML + "---\n" + YAML, ":13: A second document"),
    "tag": ("yaml", "a: !include b", "!include"),
    "bad YAML": ("yaml", "a: [1\nb: 2", ":2: This is not valid YAML"),
    "bad JSON": ("json", '{\n"a" 1}', ":2: This is not valid JSON"),
    "bad TOML": ("toml", "a = 1\nb = ", ":2: This is not valid TOML"),
    "tab": ("yaml", "a:\n\tb: 1", "The line is '\\tb: 1'"),
    "unpaired surrogate": ("json", '{"skills": {"\\ud83d": {}}}', "unpaired surrogate"),
    "control character": ("yaml", "a: \x00", "not valid YAML"),
    "another encoding": ("yaml", YAML.encode("cp1252"), ":3: The text is not UTF-8"),
    "empty": ("yaml", "", "must be a table"),
    "no loadouts": ("json", "{}", "nothing to verify"),
    "unknown format": ("txt", YAML, "End the name in .yaml"),
}


@pytest.mark.parametrize("name", _INVALID_FILES)
def test_an_invalid_file_is_one_failing_entry_with_the_reason(save_file, name):
    suffix, content, expected_text = _INVALID_FILES[name]
    assert expected_text in get_error_message(save_file(suffix, content))


def test_a_missing_file_is_a_failing_entry(tmp_path):
    assert "cannot be opened" in get_error_message(tmp_path / "absent.yaml")


def test_a_violation_in_one_loadout_does_not_affect_the_others(save_file):
    data = json.loads(JSON)
    data["loadouts"] |= {"typo": {"skills": ["eclair"]}, "rates": {"damage_rates": {"skill_0": 1}}}
    entries = file_entries(save_file("json", json.dumps(data)))
    verdicts = {entry.name: entry.verify().report["verdict"] for entry in entries}
    assert verdicts == {"main": "safe", "typo": "invalid", "rates": "invalid"}
