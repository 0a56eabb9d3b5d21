"""A loadout file: its templates, and the loadouts and ascenders that are built from them."""

from collections.abc import Mapping
from itertools import chain
from os import PathLike
from typing import Any, NamedTuple

from magicka_runtime.loadout import Ascender, ItemInstance, Loadout
from magicka_runtime.loadout.skills import MAX_SKILLS
from pytest_magicka.layers.files.document import read_document
from pytest_magicka.layers.files.limits import MAX_EXPANDED_PARTS
from pytest_magicka.layers.files.reader import Reader
from pytest_magicka.layers.files.templates import Templates, iterate_named_entries, read_templates
from pytest_magicka.layers.pipeline import PipelineRun, run_pipeline
from pytest_magicka.layers.templates.checks import find_exceeded_limits
from pytest_magicka.layers.templates.errors import KeyPath, TemplateError, Violation
from pytest_magicka.layers.verification import Options, resolve_damage_rates

_BUILD_SECTIONS = ("loadouts", "ascenders")
_SECTIONS = ("vocabulary", "drops", "modifiers", "themes", "skills", "items", *_BUILD_SECTIONS)


class Build(NamedTuple):
    """A loadout with the options that its file declares."""

    loadout: Loadout
    options: Options

    def run(self, *, seed: int = 0, **precision: Any) -> PipelineRun:
        return run_pipeline(self.loadout, seed=seed, **dict(self.options), **precision)


class LoadoutFile(NamedTuple):
    """The valid parts of a file. `rate_violations` are separate, because Layer II raises them."""

    templates: Templates
    builds: Mapping[str, Build]
    template_violations: tuple[Violation, ...]
    build_violations: Mapping[str, tuple[Violation, ...]]
    rate_violations: Mapping[str, Violation]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.builds)

    def get_violations(self, name: str, max_shared: int | None = None) -> tuple[Violation, ...]:
        """Return up to `max_shared` template violations, then those of the build `name`."""
        violations = self.template_violations[:max_shared] + self.build_violations[name]
        return violations or ((self.rate_violations[name],) if name in self.rate_violations else ())


def load_file(path: str | PathLike[str]) -> LoadoutFile:
    """Run Layer I on the file at `path`. Raises one `TemplateError` with every violation."""
    file = read_file(path)
    build_violations = chain.from_iterable(file.build_violations.values())
    if violations := (*file.template_violations, *build_violations):
        raise TemplateError(violations)
    return file


def read_file(path: str | PathLike[str]) -> LoadoutFile:
    """Like `load_file`, but it raises only if the file cannot be read or exceeds a limit."""
    reader = Reader(read_document(path))
    for key in reader.document.data:
        if key not in _SECTIONS:
            reader.add_unknown_name((key,), "section", key, _SECTIONS)
    templates = read_templates(reader)
    entries = [
        entry for section in _BUILD_SECTIONS for entry in iterate_named_entries(reader, section)
    ]
    template_violations = tuple(reader.violations)
    items = {name: item.create_default_instance() for name, item in templates.items.items()}
    builds: dict[str, Build] = {}
    violations: dict[str, tuple[Violation, ...]] = {}
    rate_violations: dict[str, Violation] = {}
    part_count = 0
    for name, key_path, value in entries:
        first_violation_index = len(reader.violations)
        if name in builds:
            reader.add_violation(key_path, "A loadout has this name too. Rename one of them.")
        builds[name] = _read_build(reader, key_path, value, templates, items)
        part_count += _count_parts(builds[name].loadout)
        _check_part_count(reader, key_path, part_count)
        for message in find_exceeded_limits(builds[name].loadout):
            reader.add_violation(key_path, message)
        violations[name] = (*violations.get(name, ()), *reader.violations[first_violation_index:])
        if rate_error := _find_rate_error(builds[name]):
            rates_path = (*key_path, "damage_rates")
            rate_violations[name] = reader.document.create_violation(rates_path, rate_error)
    return LoadoutFile(templates, builds, template_violations, violations, rate_violations)


def _read_build(
    reader: Reader,
    key_path: KeyPath,
    value: object,
    templates: Templates,
    items: Mapping[str, ItemInstance],
) -> Build:
    is_loadout = key_path[0] == "loadouts"
    model, items_key = (Loadout, "items") if is_loadout else (Ascender, "equipped_relics")
    fields = reader.read_fields(key_path, value, model, Options)
    option_fields = {key: fields.pop(key) for key in Options.model_fields if key in fields}
    references: tuple[tuple[str, str, Mapping[str, Any]], ...] = (
        ("skills", "skill", templates.skills),
        (items_key, "item", items),
    )
    for key, kind, by_name in references:
        fields[key] = reader.resolve_names((*key_path, key), kind, fields.get(key), by_name)
    required_fields = {"name": str(key_path[1]).strip(), "vocabulary": templates.vocabulary}
    instance, _ = reader.build_model(model, key_path, fields | required_fields, **required_fields)
    if isinstance(instance, Ascender):
        if "skill_pathways" in option_fields:
            message = "An ascender's skill_pathways are derived. Remove this key."
            reader.add_violation((*key_path, "skill_pathways"), message)
        option_fields["skill_pathways"] = instance.build_skill_pathways()
    option_fields["theme_catalog"] = templates.theme_catalog
    options, _ = reader.build_model(Options, key_path, option_fields)
    build = Build(_assemble_loadout(reader, key_path, instance), options)
    _check_references(reader, key_path, build, templates)
    return build


def _count_parts(loadout: Loadout) -> int:
    slot_count = sum(len(item.template.slots) for item in loadout.items)
    skill_parts = sum(1 + len(skill.triggers) + len(skill.effects) for skill in loadout.skills)
    return slot_count + skill_parts


def _check_part_count(reader: Reader, key_path: KeyPath, part_count: int) -> None:
    """Limit the expanded size: each reference to a template counts as a copy of it."""
    if part_count > MAX_EXPANDED_PARTS:
        message = (
            f"The loadouts up to this one have {part_count:,} skills, triggers, effects and slots "
            f"in total; the limit is {MAX_EXPANDED_PARTS:,}. Split the file."
        )
        raise TemplateError([reader.document.create_violation(key_path, message)])


def _assemble_loadout(reader: Reader, key_path: KeyPath, instance: Any) -> Loadout:
    """Count the skills first: granted skills can exceed the limit, and validation is slow."""
    is_ascender = isinstance(instance, Ascender)
    items = instance.equipped_relics if is_ascender else instance.items
    skill_lists = [instance.skills, *(item.template.skills for item in items)]
    if is_ascender:  # an ascender has each skill once, so copies of a relic add none
        distinct_lists = {id(skills): skills for skills in skill_lists}.values()
        skill_count = len({skill.name for skills in distinct_lists for skill in skills})
    else:
        skill_count = sum(map(len, skill_lists))
    if skill_count > MAX_SKILLS:
        message = f"The loadout has more than {MAX_SKILLS} skills. Remove some."
        reader.add_violation((*key_path, "skills"), message)
        return Loadout(name=instance.name, vocabulary=instance.vocabulary)
    loadout: Loadout = instance.build_loadout() if is_ascender else instance.with_granted_skills()
    return loadout


def _check_references(
    reader: Reader, key_path: KeyPath, build: Build, templates: Templates
) -> None:
    for index, entry in enumerate(build.loadout.accept):
        skills_path = (*key_path, "accept", index, "skills")
        reader.resolve_names(skills_path, "skill", list(entry.skills), templates.skills)
    nodes = build.loadout.node_ids
    for node in build.options.skill_pathways or ():
        if node not in nodes:
            reader.add_unknown_name((*key_path, "skill_pathways", node), "position", node, nodes)


def _find_rate_error(build: Build) -> str | None:
    if build.options.damage_rates is not None:
        try:
            resolve_damage_rates(build.loadout, build.options.damage_rates)
        except ValueError as error:
            return str(error)
    return None
