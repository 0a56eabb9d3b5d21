import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_magicka.layers import Moment, Temporality, parse_temporality, register_temporality
from pytest_magicka.layers.analysis import conditions
from pytest_magicka.layers.analysis.conditions import Accumulate, check_condition
from tests.loadouts.helpers import build_skill, configure_hypothesis, verify_skills


class Every(Temporality):
    ticks: int
    phase: str = "day"

    def witness(self):
        return Moment(elapsed=self.ticks)


@pytest.fixture
def registered_every(monkeypatch):
    monkeypatch.setattr(conditions, "_KINDS", dict(conditions._KINDS))
    register_temporality(
        "every", Every, lambda e, moment: moment.elapsed % e.ticks == 0 and e.phase == "day"
    )


@pytest.mark.parametrize(
    ("condition", "warnings", "verdict"),
    [
        ("cast", [], "safe"),
        ("crit", ["UNSATISFIABLE_CONDITION"], "malformed"),
        ("window( ticks = 1e0, )", [], "safe"),
        ("window(ticks=0)", ["UNSATISFIABLE_CONDITION"], "malformed"),
        ("accumulate(threshold=3, cap=3)", [], "safe"),
        ("accumulate(threshold=3, cap=inf)", [], "safe"),
        ("accumulate(threshold=3, cap=nan)", ["UNPARSEABLE_CONDITION"], "safe"),
        ("window(3)", ["UNPARSEABLE_CONDITION"], "safe"),
        ("window(ticks=0, ticks=0)", ["UNPARSEABLE_CONDITION"], "safe"),
        ("window(ticks=1-1)", ["UNPARSEABLE_CONDITION"], "safe"),
        ("every(ticks=4)", [], "safe"),
        ("every(ticks=4, phase='dead of night')", ["UNSATISFIABLE_CONDITION"], "malformed"),
        ("every(ticks=0)", ["CONDITION_EVALUATION_ERROR"], "safe"),
        ("at dawn (or so)", ["OPAQUE_CONDITION"], "safe"),
    ],
)
@pytest.mark.usefixtures("registered_every")
def test_only_proven_unsatisfiability_fails_a_loadout(condition, warnings, verdict):
    report = verify_skills({"a": build_skill("cast", condition=condition)})
    assert (list(report.warnings), report.verdict) == (warnings, verdict)


@pytest.mark.parametrize(
    ("condition", "suggestion"),
    [("frozn", "frozen"), ("windw(ticks=1)", "window"), ("window(tiks=1)", "ticks")],
)
def test_a_misspelled_condition_suggests_the_closest_name(condition, suggestion):
    [notice] = verify_skills({"a": build_skill("cast", condition=condition)}).notices
    assert f"Did you mean {suggestion!r}?" in notice.message


_FRAGMENTS = ["window(", "accumulate(", "ticks", "threshold", "cap", "-1", "1e999", "nan"]
_FRAGMENTS += "=,()3'\"\\é"


@configure_hypothesis(600)
@given(st.lists(st.sampled_from([*_FRAGMENTS, " ", "\n"]) | st.text(max_size=2)).map("".join))
def test_arbitrary_text_either_parses_or_warns(suffix):
    for text in (suffix, f"window({suffix})", f"accumulate(threshold={suffix})"):
        warning = check_condition(text, set(), set()).warning
        try:
            parse_temporality(text)
        except ValueError:
            assert warning in ("UNPARSEABLE_CONDITION", "OPAQUE_CONDITION")
        else:
            assert warning in (None, "UNSATISFIABLE_CONDITION")


@configure_hypothesis(100)
@given(st.floats(-1e6, 1e6), st.floats(-1e6, 1e6), st.sampled_from(["", " ", "\t"]))
def test_a_formatted_call_parses_to_its_arguments(threshold, cap, space):
    text = f"accumulate({space}cap{space}={space}{cap},{space}threshold={threshold}{space})"
    assert parse_temporality(text) == Accumulate(threshold=threshold, cap=cap)
    assert check_condition(text, set(), set()).is_satisfiable == (cap >= threshold)
