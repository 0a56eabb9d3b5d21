"""Rules may use deferred annotations, lazy imports, type parameters and frozendict."""

import importlib
import sys

import pytest

from magicka_runtime import GeneratedCase, RuneProgram, Token, WorldSnapshot, resolve
from magicka_runtime.dependencies import collect_dependencies

RULES = """
from typing import TYPE_CHECKING

lazy from lazy_curves import halve
from magicka_runtime import Domain, Integer, PythonRules, Rune, Schema

if TYPE_CHECKING:
    from magicka_runtime import World

BONUS = frozendict({0: 1, 1: 5})
schema = Schema(domains=[Domain("fire", Integer("heat", 0, 99))], runes=[Rune("cool", level=2)])

def cool(world: World, level: int) -> None:
    world.heat = halve(world.heat) + BONUS[level]

rules = PythonRules(cool)
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "lazy_rules.py").write_text(RULES)
    (tmp_path / "lazy_curves.py").write_text("def halve[T: int](n: T) -> T:\n    return n // 2\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("lazy_rules")
    for name in "lazy_rules", "lazy_curves":
        sys.modules.pop(name, None)


def test_rules_with_recent_language_features_compile_and_run(module):
    world = WorldSnapshot.of(module.schema, {"heat": 40})
    case = GeneratedCase(world, RuneProgram((Token("cool", (1,)),)))

    assert not module.rules.prepare(module.schema), "a note means that they were not compiled"
    assert resolve(module.rules, case).delta == {"heat": (40, 25)}


def test_a_lazily_imported_helper_is_reached_before_its_first_call(module):
    assert "lazy_curves" not in sys.modules
    assert [function.__name__ for function in collect_dependencies(module.cool).functions] == [
        "cool",
        "halve",
    ]
