"""The templates of a file: its vocabulary, drops, modifiers, themes, skills and items."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from magicka_runtime.loadout import (
    DEFAULT_DROPS,
    ItemTemplate,
    Modifier,
    RarityTier,
    Skill,
    ThemeCatalog,
    Vocabulary,
)
from magicka_runtime.loadout.fields import Frozen
from magicka_runtime.loadout.items import Drops
from pytest_magicka.layers.files.reader import Reader
from pytest_magicka.layers.templates.checks import find_defects
from pytest_magicka.layers.templates.errors import KeyPath

_FALLBACK_MODIFIER = {"name": "unknown", "layer": "additive"}


class Templates(NamedTuple):
    vocabulary: Vocabulary
    modifiers: Mapping[str, Modifier]
    skills: Mapping[str, Skill]
    items: Mapping[str, ItemTemplate]
    theme_catalog: ThemeCatalog | None


class _FileDrops(Frozen):
    drops: Drops


def read_templates(reader: Reader) -> Templates:
    data = reader.document.data
    fields = reader.read_fields(("vocabulary",), data.get("vocabulary"), Vocabulary)
    vocabulary, invalid_vocabulary = reader.build_model(Vocabulary, ("vocabulary",), fields)
    drop_fields = {"drops": data.get("drops") or DEFAULT_DROPS}
    drops = reader.build_model(_FileDrops, (), drop_fields, drops=DEFAULT_DROPS)[0].drops

    def build_template[Template: (Modifier, Skill, ItemTemplate)](
        model: type[Template], key_path: KeyPath, fields: Any, **fallbacks: str
    ) -> Template:
        name = str(key_path[-1]).strip()
        template, invalid_fields = reader.build_model(
            model, key_path, fields | {"name": name}, name=name, **fallbacks
        )
        if invalid_vocabulary:  # then no token can be checked
            invalid_fields |= {"triggers", "effects", "target"}
        defects = find_defects(template, vocabulary, reader.suggester)
        for code, field, message, dependent_field in defects:
            if invalid_fields.isdisjoint({field[0], dependent_field}):
                reader.add_violation(key_path + field, message, code)
        return template

    def read_section[Template: (Modifier, Skill)](
        model: type[Template], section: str, **fallbacks: str
    ) -> dict[str, Template]:
        return {
            name: build_template(model, path, reader.read_fields(path, value, model), **fallbacks)
            for name, path, value in iterate_named_entries(reader, section)
        }

    modifiers = read_section(Modifier, "modifiers", layer="additive")
    skills = read_section(Skill, "skills", stacking="additive")
    items = {}
    for name, key_path, value in iterate_named_entries(reader, "items"):
        fields = _read_item_fields(reader, key_path, value, drops, modifiers, skills)
        items[name] = build_template(ItemTemplate, key_path, fields)
    _check_targets(reader, modifiers, skills, vocabulary)
    if not invalid_vocabulary:
        _check_supplied_tokens(reader, vocabulary, skills)
    return Templates(vocabulary, modifiers, skills, items, _read_themes(reader, modifiers))


def iterate_named_entries(reader: Reader, section: str) -> Iterator[tuple[str, KeyPath, object]]:
    seen = set()
    for key, value in reader.read_table((section,), reader.document.data.get(section)).items():
        if not (name := key.strip()) or name in seen:
            reader.add_violation((section, key), "The name is blank or a duplicate. Rename it.")
        else:
            seen.add(name)
            yield name, (section, key), value


def _read_item_fields(
    reader: Reader,
    key_path: KeyPath,
    value: object,
    drops: Mapping[RarityTier, float],
    modifiers: Mapping[str, Modifier],
    skills: Mapping[str, Skill],
) -> dict[str, Any]:
    """Return an item's fields, with its modifier and skill names resolved to templates."""

    def resolve_slot(index: int, slot: object) -> object:
        if not isinstance(slot, dict) or "modifier" not in slot:
            return slot
        modifier_path = (*key_path, "slots", index, "modifier")
        modifier = reader.resolve_name(modifier_path, "modifier", slot["modifier"], modifiers)
        return slot | {"modifier": modifier or _FALLBACK_MODIFIER}

    fields = reader.read_fields(key_path, value, ItemTemplate)
    if isinstance(fields.get("slots"), list):
        fields["slots"] = [resolve_slot(index, slot) for index, slot in enumerate(fields["slots"])]
    granted = reader.resolve_names((*key_path, "skills"), "skill", fields.get("skills"), skills)
    return fields | {"skills": granted, "drops": fields.get("drops") or drops}


def _check_targets(
    reader: Reader,
    modifiers: Mapping[str, Modifier],
    skills: Mapping[str, Skill],
    vocabulary: Vocabulary,
) -> None:
    """A modifier whose target matches nothing would make a loadout appear safer than it is."""
    produced = {skill.name: skill.produced_tokens for skill in skills.values()}
    for name, modifier in modifiers.items():
        token, skill_name = modifier.parsed_target or (None, None)
        key_path = ("modifiers", name, "target")
        skill = reader.resolve_name(key_path, "skill", skill_name, skills) if skill_name else None
        if skill and token in vocabulary.trigger_tokens and token not in produced[skill.name]:
            message = f"{skill.name!r} does not emit {token!r}. Name a skill that does."
            reader.add_violation(key_path, message)


def _check_supplied_tokens(
    reader: Reader, vocabulary: Vocabulary, skills: Mapping[str, Skill]
) -> None:
    """An ambient or pool token that appears nowhere else is a misspelling."""
    declared = {*vocabulary.triggers, *vocabulary.states}
    used = {
        token
        for skill in skills.values()
        for token in (*skill.triggers, *skill.produced_tokens, skill.condition)
    }
    for key, tokens in (("ambient", vocabulary.ambient), ("pools", vocabulary.pools)):
        for index, token in enumerate(tokens):
            if token not in declared and token not in used:
                reader.add_unknown_name(("vocabulary", key, index), "token", token, declared)


def _read_themes(reader: Reader, modifiers: Mapping[str, Modifier]) -> ThemeCatalog | None:
    themes = {}
    for name, key_path, value in iterate_named_entries(reader, "themes"):
        members = reader.resolve_names(key_path, "modifier", value, modifiers)
        themes[name] = [modifier.name for modifier in members]
    if not themes:
        return None
    return reader.build_model(ThemeCatalog, (), {"themes": themes}, themes={})[0]
