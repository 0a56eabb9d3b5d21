"""Layer I."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from magicka_strategies.loadouts import (
    DEFECT_CODES,
    VOCABULARY,
    broken_files,
    build_file_data,
    loadouts,
)
from pytest_magicka.layers import (
    ErrorCode,
    Loadout,
    Skill,
    TemplateError,
    file_entries,
    resolve_damage_rates,
    run_pipeline,
    verify_compositional,
    verify_stochastic,
)
from tests.loadouts.helpers import (
    build_document,
    build_item,
    build_loadout,
    build_modifier,
    build_skill,
    collect_violations,
    configure_hypothesis,
    load_document,
    save_document,
)


def build_valid_document():
    skills = {"strike": build_skill("cast hit", cooldown=4, hit=0.6)}
    return build_document(
        skills,
        modifiers={"echo": build_modifier("emit.hit")},
        items={"ring": build_item("echo", 0, 1)},
    )


def build_modified_document(path, value):
    data = container = build_valid_document()
    *keys, last_key = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in keys:
        container = container[key]
    container[last_key] = value
    return data


@configure_hypothesis(40)
@given(loadouts())
def test_a_valid_loadout_round_trips_through_a_file(loadout):
    assert load_document(build_file_data(loadout)).builds[loadout.name].loadout == loadout


@pytest.mark.parametrize("code", list(ErrorCode))
@configure_hypothesis(8)
@given(data=st.data())
def test_each_template_defect_gives_only_its_error_code(code, data):
    assert code in DEFECT_CODES
    broken = data.draw(broken_files(code=code))
    assert [(v.code, v.path) for v in collect_violations(broken.data)] == [(code, broken.path)]


@pytest.mark.parametrize(
    ("path", "value", "expected_text"),
    [
        ("skils", {}, "Did you mean 'skills'?"),
        ("drops", {"common": 0.5}, "sum to 0.5"),
        ("drops", {"comon": 1}, "Did you mean 'common'?"),
        ("drops", {"common": 1, "Common": 1}, "are equivalent"),
        ("themes", {"a": ["echo"], "b": ["echo"]}, "Keep it in one theme"),
        ("themes", {"a": ["ecko"]}, "Did you mean 'echo'?"),
        ("vocabulary.pools", ["manna"], "Did you mean 'mana'?"),
        ("skills.strike.nede", 2, "Did you mean 'need'?"),
        ("skills.strike.need", 0, "greater than 0"),
        ("skills.strike.need", float("nan"), "finite"),
        ("skills.strike.need", True, "not a number"),
        ("skills.strike.cooldown", 1.5, "integer"),
        ("skills.strike", build_skill("cast") | {"cooldown": -1}, "is negative"),
        (
            "modifiers.echo",
            build_modifier("emit.hit", "multiplicative", flat=True),
            "layer: additive",
        ),
        ("ascenders", {"hero": {"skill_pathways": {}}}, "derived"),
        ("skills.strike.stacking", "aditive", "Did you mean 'additive'?"),
        ("skills.strike.triggers", "cast", "Expected a list"),
        ("skills.strike.effects.0.amont", 1, "Did you mean 'amount'?"),
        ("skills.strike.effects.0", {"apply": "frozn"}, "Did you mean 'frozen'?"),
        ("skills.strike.effects.0", {"apply": "frozen", "emit": "hit"}, "Write two effects"),
        ("modifiers.echo.target", "hit", "Write emit.TOKEN"),
        ("modifiers.echo.target", "emit.hti", "Did you mean 'hit'?"),
        ("modifiers.echo.target", "need.strik", "Did you mean 'strike'?"),
        ("modifiers.echo.target", "emit.crit@strike", "does not emit 'crit'"),
        ("modifiers.echo.floor", 1, "Add flat: true"),
        ("items.ring.slots.0.modifier", "ecko", "Did you mean 'echo'?"),
        ("items.ring.slots.0.beta", [0, 1], "greater than 0"),
        ("items.ring.slots.0.step", 0.3, "multiples of step"),
        ("items.ring.slots.0.rolls", {"rare": [0, 1]}, "no roll for common"),
        ("items.ring.slots.0.rolls.common", [1, 0], "Write [0, 1]"),
        ("items.ring.slots.0.rolls.common", {"range": [0, 1], "bta": [1, 1]}, "mean 'beta'?"),
        ("items.ring.covariance", [[1, 0], [0, 1]], "Write 1 rows"),
        ("loadouts.main.items", ["rng"], "Did you mean 'ring'?"),
        ("loadouts.main.skills", ["strike"] * 501, "more than 500"),
        ("loadouts.main.allow", ["GAIN_CYCLE"], "UNREACHABLE_SKILL"),
        (
            "loadouts.main.accept",
            [{"skills": ["strike"]}],
            "accept[0].reason: This key is required",
        ),
        ("loadouts.main.accept", [{"skills": ["strik"], "reason": "x"}], "mean 'strike'?"),
        ("loadouts.main.skill_pathways", {"skill_1": "intrinsic"}, "not a known position"),
        ("ascenders", {"main": {}}, "Rename one"),
    ],
)
def test_a_violation_is_reported_once_with_its_fix(path, value, expected_text):
    [violation] = collect_violations(build_modified_document(path, value))
    assert violation.code == "SCHEMA"
    assert expected_text in str(violation)


def test_all_violations_in_one_template_are_reported_together():
    broken = {"triggers": ["hti"], "effects": [{"emit": "x"}], "charge_cost": -1, "need": "many"}
    assert {
        violation.code
        for violation in collect_violations(build_modified_document("skills.strike", broken))
    } == {
        "MISSING_STACKING",
        "SCHEMA",
        "UNKNOWN_TRIGGER",
        "UNKNOWN_EMISSION",
        "NEGATIVE_CHARGE_COST",
        "NON_POSITIVE_COOLDOWN",
    }


def test_granted_skills_count_toward_the_limit():
    data = build_modified_document("loadouts.main.skills", ["strike"] * 500)
    data["items"]["ring"]["skills"] = ["strike"]
    [violation] = collect_violations(data)
    assert "more than 500" in violation.message


def test_an_invalid_vocabulary_causes_no_violations_in_skills():
    [violation] = collect_violations(build_modified_document("vocabulary.triggers", "cast, hit"))
    assert violation.path == "vocabulary.triggers"


@pytest.mark.parametrize(
    ("emissions", "slots", "expected_text"),
    [(201, 1, "100,500 emissions"), (5, 1, "1,250,000 edges"), (1, 32, "288 slots")],
)
def test_a_loadout_that_exceeds_a_limit_is_rejected(emissions, slots, expected_text):
    data = build_modified_document(
        "loadouts.main", {"skills": ["strike"] * 500, "items": ["ring"] * 9}
    )
    data["skills"]["strike"]["effects"] *= emissions
    data["items"]["ring"]["slots"] *= slots
    with save_document(data) as file:
        [outcome] = [entry.verify() for entry in file_entries(file)]
    assert outcome.report["verdict"] == "invalid"
    assert expected_text in outcome.message


def test_a_singular_covariance_is_valid_and_an_asymmetric_one_is_not():
    data = build_modified_document("items.ring.covariance", [[1, 1], [1, 1]])
    data["items"]["ring"]["slots"] *= 2
    assert load_document(data).names == ("main",)
    data["items"]["ring"]["covariance"] = [[1, 0.2], [0.1, 1]]
    assert [violation.code for violation in collect_violations(data)] == ["COVARIANCE_NOT_PSD"]


_ARBITRARY_VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.sampled_from(["", " ", "hit"]),
    lambda child: (
        st.lists(child, max_size=2) | st.dictionaries(st.text(max_size=2), child, max_size=2)
    ),
    max_leaves=3,
)


def _iterate_paths(value, prefix=""):
    entries = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in entries:
        yield f"{prefix}{key}"
        if isinstance(child, dict | list):
            yield from _iterate_paths(child, f"{prefix}{key}.")


_OPTIONAL_PATHS = ["drops", "themes", "ascenders", "items.ring.covariance", "items.ring.drops"]
_OPTIONAL_PATHS += [
    f"loadouts.main.{key}" for key in ("accept", "allow", "damage_rates", "skill_pathways")
]


@configure_hypothesis(400)
@given(
    st.sampled_from([*_iterate_paths(build_valid_document()), *_OPTIONAL_PATHS]), _ARBITRARY_VALUES
)
def test_an_arbitrary_value_gives_a_verdict_or_a_located_violation(path, value):
    with save_document(build_modified_document(path, value)) as file:
        outcomes = [entry.verify() for entry in file_entries(file)]
    assert outcomes
    for outcome in outcomes:
        report = json.loads(json.dumps(outcome.report, allow_nan=False))
        assert all(violation["file"] == str(file) for violation in report.get("violations", ()))


@pytest.mark.parametrize("entry_point", [verify_compositional, verify_stochastic, run_pipeline])
def test_loadouts_made_in_code_pass_layer_one_too(entry_point):
    first = Skill(name="a", stacking="additive", triggers=["hti"], cooldown=1)
    second = first.model_copy(update={"cooldown": 2})
    with pytest.raises(TemplateError, match=r"(?s)Did you mean 'hit'.*Two different templates"):
        entry_point(Loadout(vocabulary=VOCABULARY, skills=[first, second]))


@pytest.mark.parametrize("rate", [-0.1, float("nan"), float("inf"), 0.26, 1])
def test_a_bad_damage_rate_is_never_clamped(rate):
    loadout = build_loadout({"a": build_skill("cast", cooldown=4), "b": build_skill("cast")})
    assert resolve_damage_rates(loadout, {"skill_1": 50}) == {"skill_0": 1, "skill_1": 50}
    with pytest.raises(ValueError, match=r"damage_rates\['skill_0'\]"):
        resolve_damage_rates(loadout, {"skill_0": rate})
