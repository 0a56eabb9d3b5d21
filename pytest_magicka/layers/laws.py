"""Laws that the verifier satisfies on every loadout, as Hypothesis properties.

An example is JSON data, so a counterexample can be stored and replayed.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from hypothesis import strategies as st

from magicka_runtime.loadout import Ascender, Loadout, ThemeCatalog
from magicka_runtime.loadout.fields import Frozen
from magicka_strategies.loadouts import ascenders, loadouts, theme_catalogs
from pytest_magicka.layers.events import dump_events, load_events
from pytest_magicka.layers.pipeline import PipelineRun, replay, resume, run_pipeline
from pytest_magicka.layers.reports.report import LoadoutReport, Verdict
from pytest_magicka.layers.tick_simulation import is_nonterminating
from pytest_magicka.layers.verification import verify_compositional

Example = dict[str, Any]

# The laws hold at any precision, so they use a cheap one.
_PRECISION: Mapping[str, Any] = {"rel_error": 0.5, "max_samples": 4096}
_ROLL_COUNT = 3
# The verifier treats a margin of -1e-9 as supercritical, where exact arithmetic terminates.
_BREAK_EVEN_TOLERANCE = 1e-6


class Law(NamedTuple):
    """`check` returns None if an example satisfies the law, and otherwise a failure message."""

    description: str
    examples: st.SearchStrategy[Example]
    check: Callable[[Example], str | None]


class _Case(Frozen):
    loadout: Loadout
    seed: int
    catalog: ThemeCatalog

    def run(self, **options: Any) -> PipelineRun:
        return run_pipeline(self.loadout, seed=self.seed, **options, **_PRECISION)

    def reroll_loadout(self, attempt: int) -> Loadout:
        seed = (self.seed * _ROLL_COUNT + attempt) * len(self.loadout.items)
        items = (item.template.roll(seed + index) for index, item in enumerate(self.loadout.items))
        return self.loadout.model_copy(update={"items": tuple(items)})


@st.composite
def _draw_example(draw: st.DrawFn) -> Example:
    loadout = draw(loadouts() | ascenders().map(Ascender.build_loadout))
    seed = draw(st.integers(0, 2**32))
    catalog = draw(theme_catalogs(loadout))
    return _Case(loadout=loadout, seed=seed, catalog=catalog).model_dump(mode="json")


_EXAMPLES = _draw_example()


def _check_fold(case: _Case) -> Iterator[str]:
    run = case.run(theme_catalog=case.catalog)
    stored = load_events(dump_events(run.events))
    final_state = replay(run.events)
    if final_state.report != run.report:
        yield "Folding all the events does not give the run's report."
    for event_count in range(len(stored) + 1):
        if replay(stored[event_count:], replay(stored[:event_count])) != final_state:
            yield f"Replay from the state after {event_count} stored events gives another state."
        if event_count >= 2 and resume(stored[:event_count]) != run:
            yield f"Resuming after {event_count} stored events gives another run."


def _check_unit_rates(case: _Case) -> Iterator[str]:
    nodes = zip(case.loadout.node_ids, case.loadout.skills, strict=True)
    rates = {node: 1.0 for node, skill in nodes if skill.effective_cooldown_delay <= 1}
    if changed_fields := _find_differing_fields(
        case.run().report, case.run(damage_rates=rates).report
    ):
        yield f"Rates of 1 for {sorted(rates)} changed {', '.join(changed_fields)}."


def _check_theme_catalog(case: _Case) -> Iterator[str]:
    unthemed = case.run().report
    themed = case.run(theme_catalog=case.catalog).report
    if (changed_fields := _find_differing_fields(unthemed, themed)) != ["theme_membership_counts"]:
        yield f"A theme catalog must change only the counts, and it changed {changed_fields}."


def _check_rerolls(case: _Case) -> Iterator[str]:
    def count_themes(loadout: Loadout) -> Mapping[str, int]:
        return verify_compositional(loadout, theme_catalog=case.catalog).theme_membership_counts

    before = count_themes(case.loadout)
    for attempt in range(_ROLL_COUNT):
        if (after := count_themes(case.reroll_loadout(attempt))) != before:
            yield f"A re-roll changed the theme counts from {before} to {after}."


def _check_simulation(case: _Case) -> Iterator[str]:
    report = case.run().report
    loadouts_by_attempt = map(case.reroll_loadout, range(_ROLL_COUNT))
    rolls = [[item.modifier_values for item in loadout.items] for loadout in loadouts_by_attempt]
    if report.verdict is Verdict.SAFE:
        for roll in rolls:
            if is_nonterminating(case.loadout, roll):
                yield f"The verdict is safe, but the simulation never ends on the roll {roll}."
    elif report.witness and not _is_within_tolerance(report):
        witness = [item.modifier_values for item in report.witness.items]
        for roll in [witness, *(rolls if report.interval == (1, 1) else [])]:
            if is_nonterminating(case.loadout, roll) is False:
                yield f"The verifier says that the roll {roll} crosses, but the simulation ends."


def _is_within_tolerance(report: LoadoutReport) -> bool:
    """Return whether the witness's margin is negative but within the tolerance."""
    return report.witness is not None and -_BREAK_EVEN_TOLERANCE < report.witness.margin < 0


def _find_differing_fields(first: LoadoutReport, second: LoadoutReport) -> list[str]:
    first_fields = first.model_dump(mode="json")
    second_fields = second.model_dump(mode="json")
    return [key for key, value in first_fields.items() if repr(value) != repr(second_fields[key])]


def _create_law(description: str, find_failures: Callable[[_Case], Iterator[str]]) -> Law:
    def check(example: Example) -> str | None:
        return next(find_failures(_Case.model_validate(example)), None)

    return Law(description, _EXAMPLES, check)


LAWS: Mapping[str, Law] = {
    "loadout_fold": _create_law(
        "Folding or resuming from any checkpoint gives the same run.", _check_fold
    ),
    "loadout_unit_rates": _create_law("Damage rates of 1 change nothing.", _check_unit_rates),
    "loadout_theme_catalog": _create_law(
        "A theme catalog changes only the counts.", _check_theme_catalog
    ),
    "loadout_rerolls": _create_law(
        "Re-rolling items never changes the theme counts.", _check_rerolls
    ),
    "loadout_tick_simulation": _create_law(
        "Verdicts agree with a tick simulation.", _check_simulation
    ),
}
