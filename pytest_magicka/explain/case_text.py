"""Describe a run, rune by rune and then turn by turn."""

from collections.abc import Iterator
from textwrap import indent

import numpy as np

from magicka_runtime import Schema
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.trace.steps import Step
from pytest_magicka.explain.analysis import CaseAnalysis, Diagnostic, ReferenceTrace
from pytest_magicka.explain.formatting import (
    format_cell,
    format_change,
    format_count,
    format_token,
    format_write,
    wrap_items,
)
from pytest_magicka.failures.model import store_case
from pytest_magicka.mutation.rules_source import get_python_rules

MAX_CHANGES = 8  # listed for a whole cast or turn


def describe_case(analysis: CaseAnalysis) -> Iterator[str]:
    yield from describe_overview(analysis)
    if trace := analysis.reference_trace:
        yield from _describe_cast(analysis, trace)
        yield from _describe_turns(analysis, trace)
    for diagnostic in analysis.diagnostics:
        yield from ("", _format_headline(analysis, diagnostic), indent(diagnostic.detail, "  "))
    if analysis.primary_diagnostic and get_python_rules(analysis.universe):
        yield from ("", "With --pdb, the reference stops there in the debugger.")


def describe_overview(analysis: CaseAnalysis) -> Iterator[str]:
    target, schema = analysis.target, analysis.runs.schema
    yield f"Case {target.id}, {target.origin}, {analysis.describe_run(analysis.selected_index)}."
    if isinstance(analysis.universe, GameUniverse):
        start = store_case(analysis.universe.starts.get(target.case.world.seed).play)
        yield from ("Its world is the state after this play:", start.show(schema))
    if perturbation := analysis.perturbation:
        base, world = target.case.world, analysis.run.get_world(0)
        changes = [
            format_change(schema, name, base[name], world[name]) for name, _ in perturbation.cells
        ]
        yield f"Before the cast, the world was perturbed along {perturbation.axis}:"
        yield from wrap_items("  ", changes)
    yield from (_format_headline(analysis, diagnostic) for diagnostic in analysis.diagnostics)
    if not analysis.diagnostics:
        yield from _describe_success(analysis)


def _format_headline(analysis: CaseAnalysis, diagnostic: Diagnostic) -> str:
    if diagnostic.run is None or diagnostic.run == analysis.selected_index:
        return f"{diagnostic.headline}."
    return f"{diagnostic.headline}, in another run: {analysis.describe_run(diagnostic.run)}."


def _describe_success(analysis: CaseAnalysis) -> Iterator[str]:
    runs = format_count(len(analysis.runs), "run")
    if analysis.universe.under_test:
        yield f"The runtimes agree in its {runs}."
    elif isinstance(analysis.universe, GameUniverse):
        yield f"The game finishes its {runs}."
    else:
        yield f"The reference finishes its {runs}. There is no runtime under test to compare."
    if failure := analysis.target.failure:
        yield "It was promoted for this:"
        yield indent(failure.message, "  ")


def _describe_cast(analysis: CaseAnalysis, trace: ReferenceTrace) -> Iterator[str]:
    schema, steps, diagnostic = trace.run.schema, trace.steps, analysis.primary_diagnostic
    marked_step = diagnostic.point.step if diagnostic and diagnostic.point else None
    is_mismatch = diagnostic and diagnostic.kind == "mismatch"
    marker = "the runtimes part here" if is_mismatch else "the runtime under test breaks here"
    unlogged = "" if analysis.universe.reference.logs_reads else " This engine logs no reads."
    tokens = analysis.run.program(0).tokens
    yield from ("", f"The cast has {format_count(len(tokens), 'rune')}.{unlogged}")
    for step in steps:
        note = f"  <-- {marker}" if step.index == marked_step else ""
        yield f"{step.index:>4}  {format_token(schema, step.token)}{note}"
        yield from _describe_accesses(schema, step)
    if len(steps) < len(tokens):
        token = format_token(schema, tokens[len(steps)])
        yield f"{len(steps):>4}  {token}  <-- the reference breaks here"
    elif steps:
        before, after = trace.run.worlds[0], trace.records.after_cast[0]
        changes = _format_changes(schema, before, after, is_different(before, after))
        yield from ("", f"In all, it changed {format_count(len(changes), 'cell')}.")
        yield from wrap_items("        ", changes, MAX_CHANGES)


def _describe_accesses(schema: Schema, step: Step) -> Iterator[str]:
    writes = step.writes
    rows = {
        "read": list(dict.fromkeys(format_cell(schema, a.cell, a.value) for a in step.reads)),
        "changed": [format_write(schema, write) for write in writes if write.is_change],
        "rewrote": [format_cell(schema, a.cell, a.value) for a in writes if not a.is_change],
        "fault": [step.fault] if step.fault else [],
    }
    if not (rows["changed"] or rows["fault"]):
        rows["changed"] = ["nothing"]
    for label, items in rows.items():
        yield from wrap_items(f"        {label:<9}", items)


def _describe_turns(analysis: CaseAnalysis, trace: ReferenceTrace) -> Iterator[str]:
    """Compare with a control run that casts nothing, to isolate the effect of the cast."""
    schema, states, control = trace.run.schema, trace.records.states[0], analysis.control_records
    if len(states) == 1:
        return
    if not analysis.universe.reference.passes_turns:
        yield from ("", "Nothing follows: this universe has no turn.")
        return
    if control is None:
        yield from ("", "What followed cannot be told: the reference breaks when nothing is cast.")
        return
    yield from ("", "What followed, as (the world left alone) -> (the world after this cast):")
    was_changed = is_different(states[0], control.states[0, 0])
    for turn in range(1, len(states)):
        is_changed = is_different(states[turn], control.states[0, turn])
        is_new = is_changed & ~was_changed
        was_changed |= is_changed
        first_time = f", {is_new.sum():,} for the first time:" if is_new.any() else "."
        cell_count = format_count(int(is_changed.sum()), "cell")
        yield f"  turn {turn}: the cast shows in {cell_count}{first_time}"
        mask = is_new if is_new.any() else is_changed
        changes = _format_changes(schema, control.states[0, turn], states[turn], mask)
        yield from wrap_items("        ", changes, MAX_CHANGES)


def _format_changes(schema: Schema, before: Array, after: Array, mask: Array) -> list[str]:
    """Format the differences, in descending order of their share of the cell's range."""
    cells = np.flatnonzero(mask).tolist()
    old, new = before.tolist(), after.tolist()
    cells.sort(key=lambda cell: -abs(new[cell] - old[cell]) / (float(schema.span[cell]) or 1))
    return [format_change(schema, schema.cell_names[cell], old[cell], new[cell]) for cell in cells]
