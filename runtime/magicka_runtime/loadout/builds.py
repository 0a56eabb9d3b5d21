"""Loadouts, and the characters that they are built from."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import BeforeValidator, Field

from magicka_runtime.loadout.fields import Choice, Frozen, Name, Number, Text, TupleOf
from magicka_runtime.loadout.items import ItemInstance, ItemTemplate
from magicka_runtime.loadout.skills import MAX_SKILLS, Skill, Vocabulary

MAX_ITEMS = 64


def format_node_id(index: int) -> str:
    return f"skill_{index}"


class SkillPathway(Choice):
    """The source from which a character acquired a skill."""

    CLASS_SKILL = "class_skill"
    INTRINSIC = "intrinsic"
    ITEM_GRANTED = "item_granted"


class Dormancy(Choice):
    """A reason why a skill never runs. A loadout may `allow` either."""

    UNREACHABLE_SKILL = "UNREACHABLE_SKILL"
    UNSATISFIABLE_CONDITION = "UNSATISFIABLE_CONDITION"


class AcceptedLoop(Frozen):
    """A loop that is intentionally infinite."""

    skills: Annotated[TupleOf[Name], Field(min_length=1)]
    reason: Text

    def matches(self, skill_names: Sequence[str]) -> bool:
        """Return whether `skill_names` equals `skills`, as multisets if `skills` repeats a name."""
        if len(set(self.skills)) < len(self.skills):
            return Counter(self.skills) == Counter(skill_names)
        return set(self.skills) == set(skill_names)


def _instantiate_template(item: object) -> object:
    return item.create_default_instance() if isinstance(item, ItemTemplate) else item


_ItemInstances = Annotated[
    TupleOf[Annotated[ItemInstance, BeforeValidator(_instantiate_template)]],
    Field(max_length=MAX_ITEMS),
]


class _Build(Frozen):
    name: Name = "loadout"
    vocabulary: Vocabulary
    skills: Annotated[TupleOf[Skill], Field(max_length=MAX_SKILLS)] = ()
    max_probability: Annotated[Number, Field(ge=0, le=1)] = 0.0
    accept: TupleOf[AcceptedLoop] = ()
    allow: TupleOf[Dormancy] = ()


class Loadout(_Build):
    """A final list of skills, and the items. A template given as an item is instantiated."""

    items: _ItemInstances = ()

    @property
    def node_ids(self) -> tuple[str, ...]:
        return tuple(map(format_node_id, range(len(self.skills))))

    def with_granted_skills(self) -> Loadout:
        """Return this loadout with one copy of each item's granted skills appended."""
        granted = (skill for item in self.items for skill in item.template.skills)
        return Loadout.model_validate(dict(self) | {"skills": (*self.skills, *granted)})


class Ascender(_Build):
    """A character, which has each skill once however many relics grant it."""

    equipped_relics: _ItemInstances = ()

    def build_loadout(self) -> Loadout:
        shared_fields = {field: getattr(self, field) for field in _Build.model_fields}
        skills = [skill for skill, _ in self._collect_skills()]
        fields = shared_fields | {"skills": skills, "items": self.equipped_relics}
        return Loadout.model_validate(fields)

    def build_skill_pathways(self) -> dict[str, SkillPathway]:
        """Return the pathway of each node of `build_loadout()`."""
        pathways = (pathway for _, pathway in self._collect_skills())
        return {format_node_id(index): pathway for index, pathway in enumerate(pathways)}

    def _collect_skills(self) -> list[tuple[Skill, SkillPathway]]:
        skills_by_name: dict[str, tuple[Skill, SkillPathway]] = {}
        for skill in self.skills:
            is_class_skill = SkillPathway.CLASS_SKILL in skill.tags
            pathway = SkillPathway.CLASS_SKILL if is_class_skill else SkillPathway.INTRINSIC
            skills_by_name.setdefault(skill.name, (skill, pathway))
        for relic in self.equipped_relics:
            for skill in relic.template.skills:
                skills_by_name.setdefault(skill.name, (skill, SkillPathway.ITEM_GRANTED))
        return list(skills_by_name.values())
