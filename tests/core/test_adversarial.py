"""The edge search: which cases it generates, and that they depend only on its seed."""

import importlib
import sys
from types import SimpleNamespace

from hypothesis import strategies as st

from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search import edges, seeded_backend
from tests.core.universes import POND, pond


def draw_examples(strategy, seed=0, count=100):
    examples = []
    edges.search_examples(strategy, examples.append, seed, count, shrink=False)
    return examples


def test_the_literals_of_an_imported_module_change_no_example(tmp_path, monkeypatch):
    strategy = st.tuples(st.integers(0, 9999), st.floats(0, 9), st.binary(), st.text())
    expected = draw_examples(strategy)
    literals = [*range(1000, 9999, 7), *(n / 7 for n in range(50)), b"bytes", "text"]
    (tmp_path / "many_literals.py").write_text(f"VALUES = {literals}")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("many_literals")
    try:
        assert draw_examples(strategy) == expected != draw_examples(strategy, seed=1)
    finally:
        del sys.modules["many_literals"]


def test_hypothesis_takes_its_choices_from_the_seeded_backend(monkeypatch):
    monkeypatch.setattr(seeded_backend._SeededProvider, "draw_integer", lambda *a, **k: 77)
    assert set(draw_examples(st.integers(0, 9999), count=20)) <= {0, 77}


def test_a_failing_example_is_shrunk():
    failing = []

    def is_failing(number):
        failing.extend([number] * (number > 500))
        return number > 500

    edges.search_examples(st.integers(0, 9999), is_failing, 0, 50, shrink=True)
    assert failing[-1] == 501


def test_empty_overlong_malformed_and_typical_programs_are_tried(monkeypatch):
    programs = []
    monkeypatch.setattr(
        edges, "find_failures", lambda context, case: iter(programs.append(case.program) or ())
    )
    edges.search_edges(SimpleNamespace(universe=pond, seed=0), 0, 60, EvidenceSet())
    assert {0, 1, 8, 32} <= set(map(len, programs))
    assert not all(POND.is_valid_token(token) for program in programs for token in program.tokens)
