"""The entry points to Layers II and III, and the options that they take."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import ConfigDict, RootModel

from magicka_runtime.loadout import Loadout, SkillPathway, ThemeCatalog
from magicka_runtime.loadout.fields import LARGEST_NUMBER, Frozen, Name, NotBool, Table
from pytest_magicka.layers.analysis.graph import TriggerGraph
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.composition.layer import build_compositional_report
from pytest_magicka.layers.reports.report import CompositionalReport, StochasticReport
from pytest_magicka.layers.stochastic import Precision, build_stochastic_report
from pytest_magicka.layers.templates.checks import check_templates

_DEFAULT_PRECISION = Precision.model_construct()


class DamageRateData(RootModel[Table[Name, Annotated[float, NotBool]]]):
    """Executions per tick by node id, so that copies of a skill can differ."""

    model_config = ConfigDict(frozen=True, defer_build=True)


Rates = DamageRateData | Mapping[str, float]


class Options(Frozen):
    """Inputs that cannot be derived from a loadout, and are never inferred."""

    damage_rates: DamageRateData | None = None
    skill_pathways: Table[Name, SkillPathway] | None = None
    theme_catalog: ThemeCatalog | None = None

    @classmethod
    def create(
        cls,
        damage_rates: Rates | None,
        skill_pathways: Mapping[str, SkillPathway] | None,
        theme_catalog: ThemeCatalog | None,
    ) -> Options:
        rates = None if damage_rates is None else DamageRateData.model_validate(damage_rates)
        return cls(damage_rates=rates, skill_pathways=skill_pathways, theme_catalog=theme_catalog)

    def build_report(self, analysis: Analysis) -> CompositionalReport:
        data = self.damage_rates
        rates = None if data is None else resolve_damage_rates(analysis.loadout, data)
        return build_compositional_report(analysis, rates, self.skill_pathways, self.theme_catalog)


def build_graph(loadout: Loadout) -> TriggerGraph:
    return _analyze_loadout(loadout).graph


def verify_compositional(
    loadout: Loadout,
    *,
    damage_rates: Rates | None = None,
    skill_pathways: Mapping[str, SkillPathway] | None = None,
    theme_catalog: ThemeCatalog | None = None,
) -> CompositionalReport:
    """Run Layer II: check structure, loops and charge at the worst roll.

    Raises `TemplateError` if Layer I fails, and `ValueError` for invalid `damage_rates`.
    """
    options = Options.create(damage_rates, skill_pathways, theme_catalog)
    return options.build_report(_analyze_loadout(loadout))


def verify_stochastic(
    loadout: Loadout,
    *,
    seed: int = 0,
    rel_error: float = _DEFAULT_PRECISION.rel_error,
    confidence: float = _DEFAULT_PRECISION.confidence,
    max_samples: int = _DEFAULT_PRECISION.max_samples,
) -> StochasticReport:
    """Run Layer III: estimate the probability that rolled items make `loadout` supercritical.

    Raises `TemplateError` if Layer I fails. The status is `skipped` if Layer II fails.
    """
    precision = Precision(rel_error=rel_error, confidence=confidence, max_samples=max_samples)
    return build_stochastic_report(_analyze_loadout(loadout), seed, precision)


def resolve_damage_rates(loadout: Loadout, data: Rates) -> dict[str, float]:
    """Return every node's rate, without clamping. Nodes absent from `data` get 1, unchecked."""
    declared_rates = DamageRateData.model_validate(data).root
    skills = dict(zip(loadout.node_ids, loadout.skills, strict=True))
    for node, rate in declared_rates.items():
        label = f"damage_rates[{node!r}]={rate:g}"
        if node not in skills:
            hint = f"Use skill_0 to skill_{len(skills) - 1}" if skills else "Remove it"
            raise ValueError(f"{label} names no occupied position. {hint}.")
        if not 0 <= rate <= LARGEST_NUMBER:
            raise ValueError(f"{label} is not a rate. Use a number from 0 to {LARGEST_NUMBER:g}.")
        if (delay := skills[node].effective_cooldown_delay) > 0 and rate > 1 / delay:
            raise ValueError(
                f"{label} is too fast for a {delay}-tick cooldown. Use {1 / delay} or less."
            )
    return {node: declared_rates.get(node, 1.0) for node in skills}


def _analyze_loadout(loadout: Loadout) -> Analysis:
    check_templates(loadout)
    return Analysis(loadout)
