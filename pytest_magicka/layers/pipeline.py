"""A run as a sequence of six events, with a checkpoint after each."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple, get_args

from magicka_runtime.loadout import Loadout, SkillPathway, ThemeCatalog
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.events import (
    CyclesDetected,
    Event,
    GraphConstructed,
    LoadoutAssembled,
    ReportFinalized,
    StochasticSampleCompleted,
    TemplateRegistered,
)
from pytest_magicka.layers.reports.report import LoadoutReport, merge_reports
from pytest_magicka.layers.stochastic import Precision, build_stochastic_report
from pytest_magicka.layers.templates.checks import check_templates
from pytest_magicka.layers.verification import Options, Rates


class PipelineState(NamedTuple):
    """The events recorded so far, one field for each, in order."""

    templates: TemplateRegistered | None = None
    assembly: LoadoutAssembled | None = None
    graph: GraphConstructed | None = None
    cycles: CyclesDetected | None = None
    sample: StochasticSampleCompleted | None = None
    final: ReportFinalized | None = None

    @property
    def report(self) -> LoadoutReport | None:
        return self.final.report if self.final else None


class PipelineRun(NamedTuple):
    events: tuple[Event, ...]
    report: LoadoutReport


def run_pipeline(
    loadout: Loadout,
    *,
    seed: int = 0,
    damage_rates: Rates | None = None,
    skill_pathways: Mapping[str, SkillPathway] | None = None,
    theme_catalog: ThemeCatalog | None = None,
    **precision: Any,
) -> PipelineRun:
    """Run all three layers. `precision` takes `rel_error`, `confidence` and `max_samples`.

    Raises `TemplateError` if Layer I fails, and `ValueError` for invalid `damage_rates`.
    """
    items = tuple(item.template for item in loadout.items)
    templates = TemplateRegistered(
        vocabulary=loadout.vocabulary, skills=loadout.skills, items=items
    )
    assembly = LoadoutAssembled(
        loadout=loadout,
        options=Options.create(damage_rates, skill_pathways, theme_catalog),
        seed=seed,
        precision=Precision.model_validate(precision),
    )
    return resume([templates, assembly])


def replay(events: Iterable[Event], state: PipelineState | None = None) -> PipelineState:
    """Fold `events` into `state` without computing. Raises `ValueError` if one is out of order."""
    return reduce(_apply_event, events, state or PipelineState())


def resume(events: Sequence[Event]) -> PipelineRun:
    """Keep the given events and compute the rest.

    After the first event alone, the templates are assembled with the default seed and options.
    """
    state = replay(events)
    if state.templates is None:
        raise ValueError("There are no events to resume from. Start with run_pipeline(loadout).")
    assembly = state.assembly or _create_default_assembly(state.templates)
    check_templates(assembly.loadout)
    analysis = Analysis(assembly.loadout)
    graph = state.graph or GraphConstructed(graph=analysis.graph)
    cycles = state.cycles or CyclesDetected(report=assembly.options.build_report(analysis))
    sampled = state.sample or StochasticSampleCompleted(
        report=build_stochastic_report(analysis, assembly.seed, assembly.precision)
    )
    final = state.final or ReportFinalized(
        report=merge_reports(assembly.loadout, cycles.report, sampled.report)
    )
    return PipelineRun((state.templates, assembly, graph, cycles, sampled, final), final.report)


def _apply_event(state: PipelineState, event: Event) -> PipelineState:
    index = sum(recorded is not None for recorded in state)
    expected_types = get_args(Event)[index : index + 1]
    if not isinstance(event, expected_types):
        expected = expected_types[0].__name__ if expected_types else "no further event"
        raise ValueError(
            f"Got {type(event).__name__} where {expected} was expected. "
            "Replay the events of one run, in their order."
        )
    return PipelineState._make((*state[:index], event, *state[index + 1 :]))


def _create_default_assembly(templates: TemplateRegistered) -> LoadoutAssembled:
    items = tuple(template.create_default_instance() for template in templates.items)
    loadout = Loadout(vocabulary=templates.vocabulary, skills=templates.skills, items=items)
    return LoadoutAssembled(loadout=loadout, options=Options(), seed=0, precision=Precision())
