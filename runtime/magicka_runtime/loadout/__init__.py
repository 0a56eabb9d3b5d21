"""Frozen models of skills, items and loadouts. `pytest_magicka.layers` verifies them."""

from magicka_runtime.loadout.builds import (
    AcceptedLoop,
    Ascender,
    Dormancy,
    Loadout,
    SkillPathway,
    format_node_id,
)
from magicka_runtime.loadout.items import (
    DEFAULT_DROPS,
    ItemInstance,
    ItemTemplate,
    RarityTier,
    Roll,
    Slot,
)
from magicka_runtime.loadout.modifiers import (
    DamageType,
    Modifier,
    ModifierLayer,
    Target,
    ThemeCatalog,
)
from magicka_runtime.loadout.skills import (
    CHARGE_AVAILABLE,
    ApplyState,
    Effect,
    EmitTrigger,
    Skill,
    StackBehavior,
    Vocabulary,
)

__all__ = [
    "CHARGE_AVAILABLE",
    "DEFAULT_DROPS",
    "AcceptedLoop",
    "ApplyState",
    "Ascender",
    "DamageType",
    "Dormancy",
    "Effect",
    "EmitTrigger",
    "ItemInstance",
    "ItemTemplate",
    "Loadout",
    "Modifier",
    "ModifierLayer",
    "RarityTier",
    "Roll",
    "Skill",
    "SkillPathway",
    "Slot",
    "StackBehavior",
    "Target",
    "ThemeCatalog",
    "Vocabulary",
    "format_node_id",
]
