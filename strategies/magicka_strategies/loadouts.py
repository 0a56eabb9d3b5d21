"""Hypothesis strategies for skills, item templates, loadouts and ascenders.

Numbers come from small grids, so that loops fall below, above and exactly at break-even. Every
value is valid by construction, and shrinks toward fewer and simpler parts.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from hypothesis import strategies as st

from magicka_runtime.loadout import (
    DEFAULT_DROPS,
    ApplyState,
    Ascender,
    Dormancy,
    EmitTrigger,
    ItemTemplate,
    Loadout,
    Modifier,
    ModifierLayer,
    RarityTier,
    Roll,
    Skill,
    Slot,
    StackBehavior,
    ThemeCatalog,
    Vocabulary,
)

__all__ = [
    "DEFECT_CODES",
    "VOCABULARY",
    "BrokenFile",
    "ascenders",
    "broken_files",
    "build_file_data",
    "item_templates",
    "loadouts",
    "skills",
    "theme_catalogs",
]

VOCABULARY = Vocabulary(
    triggers=("cast", "hit", "crit", "mana"), states=("burning",), ambient=("cast",)
)
_TOKENS = st.sampled_from(("hit", "mana", "crit"))
_AMOUNTS = st.sampled_from((1, 0.5, 0.25, 0.75, 2, 3, 0.3, 0))
_CONDITIONS = (
    "burning",
    "charge_available",
    "window(ticks=3)",
    "accumulate(threshold=3, cap=2)",
    "when the moon is full",
)
_COMMON, _RARE = RarityTier.COMMON, RarityTier.RARE
_DROPS = ({_COMMON: 1.0}, {_COMMON: 0.75, _RARE: 0.25}, DEFAULT_DROPS)


@st.composite
def skills(draw: st.DrawFn, *, name: str = "skill", is_ambient: bool = False) -> Skill:
    """Generate skills over `VOCABULARY`. With `is_ambient`, the environment triggers the skill."""
    triggers = draw(st.lists(_TOKENS, min_size=0 if is_ambient else 1, max_size=2, unique=True))
    emissions = st.builds(EmitTrigger, emit=_TOKENS, amount=_AMOUNTS)
    state_effects = [ApplyState(apply="burning")] * draw(st.booleans())
    cooldown = draw(st.integers(0, 4))
    cost = draw(st.integers(-2, 3))
    return Skill(
        name=name,
        stacking=draw(st.sampled_from(StackBehavior)),
        triggers=(*["cast"] * is_ambient, *triggers),
        effects=(*draw(st.lists(emissions, min_size=1, max_size=2)), *state_effects),
        need=draw(st.sampled_from((1, 2, 3))),
        cooldown=cooldown,
        passive=cooldown == 0,
        charge_cost=cost,
        grants_charge=cost < 0,
        condition=None if is_ambient else draw(st.sampled_from((None,) * 8 + _CONDITIONS)),
        tags=("class_skill",) * draw(st.booleans()),
    )


@st.composite
def item_templates(
    draw: st.DrawFn, *, name: str = "item", for_skills: Sequence[Skill] = ()
) -> ItemTemplate:
    """Generate valid items, which may target `for_skills` and may grant one of them."""
    slots = draw(st.lists(_draw_slot(_list_modifiers(for_skills)), min_size=1, max_size=3))
    grants = st.lists(st.sampled_from(for_skills), max_size=1) if for_skills else st.just([])
    return ItemTemplate(
        name=name,
        drops=draw(st.sampled_from(_DROPS)),
        slots=tuple(slots),
        skills=tuple(draw(grants)),
        covariance=draw(st.none() | _draw_covariance(len(slots))),
    )


def loadouts(*, max_skills: int = 4, max_items: int = 2) -> st.SearchStrategy[Loadout]:
    """Generate loadouts that pass Layer I, with copies, pools, dormant skills and modifiers."""
    return _draw_build_fields("items", max_skills, max_items).map(
        lambda fields: Loadout(**fields).with_granted_skills()
    )


def ascenders(*, max_skills: int = 4, max_relics: int = 2) -> st.SearchStrategy[Ascender]:
    fields = _draw_build_fields("equipped_relics", max_skills, max_relics)
    return fields.map(Ascender.model_validate)


@st.composite
def theme_catalogs(draw: st.DrawFn, loadout: Loadout) -> ThemeCatalog:
    """Generate catalogs that assign some modifier types of `loadout` to themes."""
    themes: dict[str, frozenset[str]] = dict.fromkeys(("tempo", "elemental"), frozenset())
    for name in sorted({name for item in loadout.items for name in item.modifier_values}):
        if theme := draw(st.sampled_from((*themes, None))):
            themes[theme] |= {name}
    return ThemeCatalog(themes=themes)


def build_file_data(loadout: Loadout) -> dict[str, Any]:
    """Convert a loadout from `loadouts()` to the JSON-serializable contents of a file."""

    def dump_section(templates: Sequence[Modifier | Skill | ItemTemplate]) -> dict[str, Any]:
        return {
            template.name: template.model_dump(mode="json", exclude={"name"})
            for template in templates
        }

    templates = [item.template for item in loadout.items]
    items = dump_section(templates)
    for item in items.values():
        item["skills"] = [skill["name"] for skill in item["skills"]]
        item["slots"] = [slot | {"modifier": slot["modifier"]["name"]} for slot in item["slots"]]
    granted_count = sum(len(template.skills) for template in templates)
    own_skills = loadout.skills[: len(loadout.skills) - granted_count]
    references = {
        "skills": [skill.name for skill in own_skills],
        "items": [template.name for template in templates],
    }
    rules = loadout.model_dump(mode="json", include={"allow", "accept", "max_probability"})
    return {
        "vocabulary": loadout.vocabulary.model_dump(mode="json"),
        "modifiers": dump_section(
            [slot.modifier for template in templates for slot in template.slots]
        ),
        "skills": dump_section(loadout.skills),
        "items": items,
        "loadouts": {loadout.name: references | rules},
    }


class BrokenFile(NamedTuple):
    """The contents of a file, and the code and path of the one violation in it."""

    data: dict[str, Any]
    code: str
    path: str


def _set_indefinite_covariance(item: dict[str, Any]) -> None:
    item["slots"] = item["slots"][:1] * 2
    item["covariance"] = [[1, 1.5], [1.5, 1]]


_DEFECTS: Mapping[str, tuple[str, Callable[[dict[str, Any]], object]]] = {
    "UNKNOWN_TRIGGER": ("skills", lambda skill: skill["triggers"].append("hti")),
    "UNKNOWN_EMISSION": ("skills", lambda skill: skill["effects"].append({"emit": "crti"})),
    "NEGATIVE_CHARGE_COST": ("skills", lambda s: s.update(charge_cost=-1, grants_charge=False)),
    "NON_POSITIVE_COOLDOWN": ("skills", lambda skill: skill.update(cooldown=0, passive=False)),
    "MISSING_STACKING": ("skills", lambda skill: skill.pop("stacking")),
    "MISSING_LAYER": ("modifiers", lambda modifier: modifier.pop("layer")),
    "COVARIANCE_NOT_PSD": ("items", _set_indefinite_covariance),
    "SCHEMA": ("items", lambda item: item["slots"][0]["rolls"].update(common=[1, 0])),
}
DEFECT_CODES = tuple(_DEFECTS)


@st.composite
def broken_files(draw: st.DrawFn, *, code: str | None = None) -> BrokenFile:
    """Generate file contents with one invalid template, whose error is one of `DEFECT_CODES`.

    The contents are plain data, because the models cannot hold a template with a missing field.
    """
    if code not in (None, *DEFECT_CODES):
        raise ValueError(f"code={code!r} is not an error code. Use one of {DEFECT_CODES}.")
    fields = draw(_draw_build_fields("items", max_skills=3, max_items=2, min_items=1))
    data = build_file_data(Loadout(**fields).with_granted_skills())
    code = code or draw(st.sampled_from(DEFECT_CODES))
    section, inject_defect = _DEFECTS[code]
    name = draw(st.sampled_from(sorted(data[section])))
    inject_defect(data[section][name])
    return BrokenFile(data, code, f"{section}.{name}")


@st.composite
def _draw_build_fields(
    draw: st.DrawFn, items_key: str, max_skills: int, max_items: int, min_items: int = 0
) -> dict[str, Any]:
    indices = range(draw(st.integers(1, max_skills)))
    distinct_skills = [
        draw(skills(name="abcdefgh"[n % 8] * (1 + n // 8), is_ambient=n == 0)) for n in indices
    ]
    max_copies = max_skills - len(distinct_skills)
    copies = draw(st.lists(st.sampled_from(distinct_skills), max_size=max_copies))
    count = draw(st.integers(min_items, max_items))
    items = [
        draw(item_templates(name=f"item_{n}", for_skills=distinct_skills)) for n in range(count)
    ]
    return {
        "vocabulary": VOCABULARY.model_copy(update={"pools": ("mana",) * draw(st.booleans())}),
        "skills": distinct_skills + copies,
        items_key: items,
        # Dormancy is usually allowed, or few loadouts would reach Layer III.
        "allow": draw(st.sampled_from((tuple(Dormancy),) * 3 + ((),))),
    }


def _list_modifiers(distinct_skills: Sequence[Skill]) -> list[Modifier]:
    emitted = [(effect.emit, skill.name) for skill in distinct_skills for effect in skill.emissions]
    targets = [f"emit.{token}" for token, _ in emitted] or ["emit.hit"]
    targets += [f"emit.{token}@{name}" for token, name in emitted]
    targets += [f"need.{skill.name}" for skill in distinct_skills]
    modifiers = [
        Modifier(name=f"{layer} {target}", layer=layer, target=target)
        for target in targets
        for layer in ModifierLayer
    ]
    additive = ModifierLayer.ADDITIVE
    modifiers += [
        Modifier(
            name=f"flat {target} to {floor}", layer=additive, target=target, flat=True, floor=floor
        )
        for target in targets
        for floor in (1, None)
    ]
    return [*modifiers, Modifier(name="fire", layer=additive)]


@st.composite
def _draw_slot(draw: st.DrawFn, modifiers: Sequence[Modifier]) -> Slot:
    modifier = draw(st.sampled_from(modifiers))
    bounds = st.sampled_from((0, 1, -1, -2) if modifier.flat else (0, 0.25, 0.5, 1, -0.25, -1))
    rolls = st.tuples(bounds, bounds).map(lambda pair: Roll(range=(min(pair), max(pair))))
    higher_tiers = draw(st.lists(st.sampled_from(list(RarityTier)[1:]), max_size=2, unique=True))
    return Slot(
        modifier=modifier,
        rolls={tier: draw(rolls) for tier in (_COMMON, *higher_tiers)},
        beta=draw(st.sampled_from(((1, 1), (2, 5), (3, 1), (0.5, 0.5)))),
        step=1 if modifier.flat else None,
    )


@st.composite
def _draw_covariance(draw: st.DrawFn, size: int) -> tuple[tuple[float, ...], ...]:
    """Draw the product of a matrix with its transpose: always valid, and often singular."""
    rows = [draw(st.tuples(st.integers(-1, 2), st.integers(-1, 2))) for _ in range(size)]
    return tuple(tuple(float(a * c + b * d) for c, d in rows) for a, b in rows)
