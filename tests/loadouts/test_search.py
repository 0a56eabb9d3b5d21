from collections import Counter
from itertools import combinations_with_replacement

import pytest
from hypothesis import given

from magicka_strategies.loadouts import build_file_data, loadouts
from pytest_magicka.layers import ItemTemplate, Loadout, Skill, load_file, run_pipeline, search
from tests.loadouts.helpers import (
    CASES,
    build_document,
    build_skill,
    configure_hypothesis,
    load_document,
)

LOW_PRECISION = {"max_samples": 256}


def search_case(file, size):
    combos = search(load_file(CASES / f"{file}.yaml").templates, size)
    return [combo.skills + combo.items for combo in combos]


def test_a_combo_includes_copies_and_the_skill_that_starts_the_loop():
    assert search_case("scepter_reversal", 3) == []
    assert search_case("scepter_reversal", 5) == [
        ("land", "scepter", "scepter", "rock"),
        ("land", "scepter", "rock", "rock"),
    ]


def test_an_item_that_crosses_with_probability_zero_is_not_a_combo():
    assert search_case("zero_probability", 2) == [("strike", "fading_charm")]


def test_a_skill_that_only_supplies_a_state_is_part_of_the_combo():
    chill = build_skill("cast") | {"effects": [{"apply": "frozen"}]}
    skills = {"chill": chill, "shatter": build_skill("cast hit", hit=1, condition="frozen")}
    assert [c.skills for c in search(load_document(build_document(skills)).templates)] == [
        ("chill", "shatter")
    ]


def test_too_many_combinations_are_rejected_before_any_is_tried():
    templates = load_document(
        build_document({f"s{n}": build_skill("cast hit", hit=0.1) for n in range(100)})
    ).templates
    with pytest.raises(ValueError, match="Use a size of 3"):
        search(templates, 4)


@configure_hypothesis(25)
@given(loadouts(max_skills=3, max_items=1))
def test_the_search_agrees_with_verifying_every_combination(loadout):
    templates = load_document(build_file_data(loadout)).templates
    candidates = [*templates.skills.values(), *templates.items.values()]
    expected = []
    for selection in (c for n in (1, 2, 3) for c in combinations_with_replacement(candidates, n)):
        names = Counter(candidate.name for candidate in selection)
        combined = Loadout(
            vocabulary=loadout.vocabulary,
            skills=[candidate for candidate in selection if isinstance(candidate, Skill)],
            items=[candidate for candidate in selection if isinstance(candidate, ItemTemplate)],
            allow=["UNREACHABLE_SKILL", "UNSATISFIABLE_CONDITION"],
        ).with_granted_skills()
        is_new = not any(subset <= names for subset in expected)
        if is_new and run_pipeline(combined, **LOW_PRECISION).report.verdict != "safe":
            expected.append(names)
    assert [Counter(c.skills + c.items) for c in search(templates, 3, **LOW_PRECISION)] == expected
