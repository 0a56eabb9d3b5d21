"""The three-layer loadout verifier, as a library.

It reports whether a loadout can go infinite, with what probability over item rolls, and why.
`templates` is Layer I, `composition` Layer II and `stochastic` Layer III; the last two share
`analysis`. `laws` imports Hypothesis, so it is not imported here.
"""

from magicka_runtime.loadout import (
    AcceptedLoop,
    ApplyState,
    Ascender,
    DamageType,
    Effect,
    EmitTrigger,
    ItemInstance,
    ItemTemplate,
    Loadout,
    Modifier,
    ModifierLayer,
    RarityTier,
    Roll,
    Skill,
    SkillPathway,
    Slot,
    StackBehavior,
    ThemeCatalog,
    Vocabulary,
)
from pytest_magicka.layers.analysis.conditions import (
    Moment,
    Temporality,
    parse_temporality,
    register_temporality,
)
from pytest_magicka.layers.analysis.graph import TriggerGraph
from pytest_magicka.layers.combo_search import Combo, search
from pytest_magicka.layers.composition.combo_surface import ComboSurface, find_cross_boundary_edges
from pytest_magicka.layers.composition.theme_membership import (
    UnmappedModifierType,
    derive_theme_covar,
    theme_membership_counts,
)
from pytest_magicka.layers.events import (
    CyclesDetected,
    Event,
    GraphConstructed,
    LoadoutAssembled,
    ReportFinalized,
    StochasticSampleCompleted,
    TemplateRegistered,
    dump_events,
    load_events,
)
from pytest_magicka.layers.files import (
    Build,
    Entry,
    LoadoutFile,
    Outcome,
    Templates,
    file_entries,
    load_file,
)
from pytest_magicka.layers.pipeline import PipelineRun, PipelineState, replay, resume, run_pipeline
from pytest_magicka.layers.reports.records import (
    Cycle,
    Estimate,
    Loop,
    LoopKind,
    Pace,
    Status,
    WarningCode,
    Witness,
)
from pytest_magicka.layers.reports.report import (
    CompositionalReport,
    InvalidReport,
    LoadoutReport,
    StochasticReport,
    Verdict,
)
from pytest_magicka.layers.reports.text import explain
from pytest_magicka.layers.templates.checks import check_templates
from pytest_magicka.layers.templates.errors import ErrorCode, TemplateError, Violation
from pytest_magicka.layers.verification import (
    DamageRateData,
    build_graph,
    resolve_damage_rates,
    verify_compositional,
    verify_stochastic,
)

__all__ = [
    "AcceptedLoop",
    "ApplyState",
    "Ascender",
    "Build",
    "Combo",
    "ComboSurface",
    "CompositionalReport",
    "Cycle",
    "CyclesDetected",
    "DamageRateData",
    "DamageType",
    "Effect",
    "EmitTrigger",
    "Entry",
    "ErrorCode",
    "Estimate",
    "Event",
    "GraphConstructed",
    "InvalidReport",
    "ItemInstance",
    "ItemTemplate",
    "Loadout",
    "LoadoutAssembled",
    "LoadoutFile",
    "LoadoutReport",
    "Loop",
    "LoopKind",
    "Modifier",
    "ModifierLayer",
    "Moment",
    "Outcome",
    "Pace",
    "PipelineRun",
    "PipelineState",
    "RarityTier",
    "ReportFinalized",
    "Roll",
    "Skill",
    "SkillPathway",
    "Slot",
    "StackBehavior",
    "Status",
    "StochasticReport",
    "StochasticSampleCompleted",
    "TemplateError",
    "TemplateRegistered",
    "Templates",
    "Temporality",
    "ThemeCatalog",
    "TriggerGraph",
    "UnmappedModifierType",
    "Verdict",
    "Violation",
    "Vocabulary",
    "WarningCode",
    "Witness",
    "build_graph",
    "check_templates",
    "derive_theme_covar",
    "dump_events",
    "explain",
    "file_entries",
    "find_cross_boundary_edges",
    "load_events",
    "load_file",
    "parse_temporality",
    "register_temporality",
    "replay",
    "resolve_damage_rates",
    "resume",
    "run_pipeline",
    "search",
    "theme_membership_counts",
    "verify_compositional",
    "verify_stochastic",
]
