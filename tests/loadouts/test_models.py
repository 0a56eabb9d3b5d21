import copy

import numpy as np
import pytest
from hypothesis import given
from pydantic import ValidationError

from magicka_runtime.loadout import (
    DamageType,
    ItemTemplate,
    Modifier,
    RarityTier,
    Skill,
    Slot,
    ThemeCatalog,
)
from magicka_runtime.loadout.distributions import RandomStream, compute_correlation
from magicka_strategies.loadouts import ascenders, item_templates
from pytest_magicka.layers import (
    ComboSurface,
    SkillPathway,
    UnmappedModifierType,
    build_graph,
    derive_theme_covar,
    find_cross_boundary_edges,
)
from tests.loadouts.helpers import configure_hypothesis, load_case

CATALOG = ThemeCatalog(themes={"elemental": {DamageType.FIRE, "cold"}, "martial": {"physical"}})


def build_slot(name, layer="additive", rolls=None, **overrides):
    modifier = Modifier(name=name, layer=layer)
    return Slot(modifier=modifier, rolls=rolls or {"common": (0, 1)}, **overrides)


def test_models_and_their_mappings_are_immutable():
    ring = ItemTemplate(name="ring", slots=[build_slot("fire")]).create_default_instance()
    with pytest.raises(ValidationError, match="frozen"):
        ring.tier = RarityTier.RARE
    with pytest.raises(TypeError, match="frozen"):
        ring.modifier_values["fire"] = 9
    assert {copy.deepcopy(ring)} == {ring}


def test_a_skill_has_no_pathway():
    with pytest.raises(ValidationError, match="pathway"):
        Skill(name="strike", stacking="additive", pathway="intrinsic")


def test_an_item_starts_at_its_lowest_reachable_tier_mid_support():
    rolls = {"uncommon": (2, 4), "epic": (8, 9)}
    ring = ItemTemplate(
        name="ring", drops={"rare": 0.5, "epic": 0.5}, slots=[build_slot("a", rolls=rolls)]
    )
    start = ring.create_default_instance()
    assert (start.tier, start.modifier_values) == (RarityTier.RARE, {"a": 3})


@pytest.mark.parametrize(("layer", "merged"), [("additive", 1.0), ("multiplicative", 1.25)])
def test_two_slots_of_one_type_merge_by_their_layer(layer, merged):
    ring = ItemTemplate(name="ring", slots=[build_slot("fire", layer)] * 2)
    assert ring.create_default_instance().modifier_values == {DamageType.FIRE: merged}


@configure_hypothesis(40)
@given(item_templates())
def test_every_instance_has_exactly_the_modifier_types_of_its_template(template):
    rolled = template.roll(7)
    for instance in (template.create_default_instance(), rolled, rolled.reroll(8)):
        assert set(instance.modifier_values) == {slot.modifier.name for slot in template.slots}
        assert instance.tier in template.reachable_tiers


def test_the_copula_correlates_slots_and_preserves_their_marginals():
    slots = [build_slot("a", beta=(2, 6)), build_slot("b", rolls={"common": (1, 3)}, step=1)]
    ring = ItemTemplate(name="ring", slots=slots, covariance=[[4, -1.8], [-1.8, 1]])
    rolls = [ring.roll(seed) for seed in range(1500)]
    a, b = np.array([list(instance.modifier_values.values()) for instance in rolls]).T
    assert a.mean() == pytest.approx(0.25, abs=0.015)
    assert [(b == value).mean() for value in (1, 2, 3)] == pytest.approx([1 / 3] * 3, abs=0.04)
    assert np.corrcoef(a, b)[0, 1] < -0.7
    assert np.mean([instance.tier == "common" for instance in rolls]) == pytest.approx(
        0.6, abs=0.04
    )


def test_a_row_of_zero_variance_is_uncorrelated():
    assert compute_correlation([[0, 0, 0], [0, 4, 2], [0, 2, 1]]).tolist() == [
        [1, 0, 0],
        [0, 1, 1],
        [0, 1, 1],
    ]


def test_random_numbers_are_the_raw_bits_of_philox():
    bits = np.random.Philox(key=7).random_raw(3)
    assert RandomStream(7).draw_uniforms(3) == pytest.approx(bits / 2**64, abs=1e-15)


@configure_hypothesis(30)
@given(ascenders())
def test_an_ascender_has_each_skill_once_with_a_pathway(ascender):
    loadout = ascender.build_loadout()
    pathways = ascender.build_skill_pathways()
    assert len({skill.name for skill in loadout.skills}) == len(loadout.skills)
    assert tuple(pathways) == loadout.node_ids
    for skill, pathway in zip(loadout.skills, pathways.values(), strict=True):
        assert (pathway is SkillPathway.ITEM_GRANTED) == (skill not in ascender.skills)


def test_any_set_of_pairs_is_a_combo_surface():
    hero = load_case("cross_boundary", "hero")
    graph = build_graph(hero.loadout)
    pathways = hero.options.skill_pathways
    reversed_surface = ComboSurface(
        frozenset({(SkillPathway.ITEM_GRANTED, SkillPathway.CLASS_SKILL)})
    )
    assert find_cross_boundary_edges(graph, pathways, reversed_surface) == [("skill_2", "skill_0")]
    assert find_cross_boundary_edges(graph, pathways, ComboSurface(frozenset())) == []


def test_themes_are_disjoint():
    assert (CATALOG.find_theme("fire"), CATALOG.find_theme("luck")) == ("elemental", None)
    with pytest.raises(ValidationError, match="'fire' is in a and b"):
        ThemeCatalog(themes={"a": {"fire"}, "b": {"fire"}})


def test_a_theme_covariance_requires_a_theme_for_every_slot():
    slots = [build_slot("fire"), build_slot("physical"), build_slot("cold")]
    expected = ((1, 0.1, 0.6), (0.1, 1, 0.1), (0.6, 0.1, 1))
    assert derive_theme_covar(slots, CATALOG, within=0.6, between=0.1) == expected
    with pytest.raises(UnmappedModifierType, match="luck"):
        derive_theme_covar([*slots, build_slot("luck")], CATALOG)
    with pytest.raises(ValueError, match="between <= within"):
        derive_theme_covar(slots, CATALOG, within=0.2, between=0.3)
