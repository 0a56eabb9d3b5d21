"""Describe the causes of one cell's value."""

from collections.abc import Iterator, Sequence

from magicka_runtime import Schema
from magicka_runtime.arrays import is_different
from pytest_magicka.explain.analysis import CaseAnalysis
from pytest_magicka.explain.case_text import describe_overview
from pytest_magicka.explain.causes import (
    MAX_SINGLE_CELLS,
    CellCauses,
    Counterfactual,
    ReadSource,
    SliceStep,
)
from pytest_magicka.explain.formatting import (
    MAX_ITEMS,
    format_cell,
    format_count,
    format_token,
    format_values,
    format_write,
    wrap_items,
)


def describe_causes(analysis: CaseAnalysis, causes: CellCauses) -> Iterator[str]:
    schema, reference = analysis.runs.schema, analysis.universe.reference
    yield from describe_overview(analysis)
    yield from ("", _describe_values(analysis, causes), "")
    if not causes.slice_steps:
        yield "No rune wrote it."
    else:
        qualifier = "that lead to it" if reference.logs_reads else "that changed it"
        yield f"The steps {qualifier}, the latest first:"
        for slice_step in causes.slice_steps:
            yield from _describe_slice_step(schema, slice_step)
    if causes.origins:
        cell_count = format_count(len(causes.origins), "cell")
        yield from ("", f"They go back to {cell_count} of the world as it began:")
        yield from wrap_items("  ", sorted(causes.origins, key=schema.index.__getitem__))
    alteration = "one step is left out"
    yield from _describe_counterfactuals(schema, causes, causes.needed_steps, alteration)
    if not reference.logs_reads:
        scope = "one cell" if schema.cell_count <= MAX_SINGLE_CELLS else "a whole field"
        alteration = f"{scope} starts at the far end of its range"
        yield from _describe_counterfactuals(schema, causes, causes.needed_cells, alteration)


def _describe_values(analysis: CaseAnalysis, causes: CellCauses) -> str:
    schema = analysis.runs.schema
    first, cast, *turns = format_values(schema, causes.cell, *causes.values)
    is_complete = analysis.reference_trace is not None and analysis.reference_trace.is_complete
    when = "after the cast" if is_complete or turns else "when the reference broke"
    later = f", then {', '.join(turns)} in the turns that follow"
    has_turns = bool(turns) and analysis.universe.reference.passes_turns
    return f"{causes.cell} is {first} at first and {cast} {when}{later * has_turns}."


def _describe_slice_step(schema: Schema, slice_step: SliceStep) -> Iterator[str]:
    def format_source(source: ReadSource) -> str:
        origin = "" if source.step is None else f" (step {source.step})"
        return format_cell(schema, source.read.cell, source.read.value) + origin

    fault = f", with the fault {slice_step.step.fault}" if slice_step.step.fault else ""
    yield f"{slice_step.step.index:>4}  {format_token(schema, slice_step.step.token)}{fault}"
    yield from wrap_items("        wrote    ", [format_write(schema, w) for w in slice_step.writes])
    yield from wrap_items("        from     ", list(map(format_source, slice_step.sources)))


def _describe_counterfactuals(
    schema: Schema, causes: CellCauses, results: Sequence[Counterfactual] | None, alteration: str
) -> Iterator[str]:
    def format_outcome(result: Counterfactual) -> str:
        pairs = list(zip(result.values, causes.values[1:], strict=True))
        turn = next(turn for turn, pair in enumerate(pairs) if is_different(*pair))
        when = f"turn {turn}" if turn else "the cast"
        altered, original = format_values(schema, causes.cell, *pairs[turn])
        return f"{result.alteration}: {altered}, not {original}, after {when}"

    yield ""
    if results is None:
        yield f"The reference breaks in some run where {alteration}."
    elif not results:
        yield f"{causes.cell} comes out the same whenever {alteration}."
    else:
        yield f"{causes.cell} comes out otherwise if {alteration}:"
        yield from (f"  {format_outcome(result)}" for result in results[:MAX_ITEMS])
        if results[MAX_ITEMS:]:
            yield f"  and {len(results) - MAX_ITEMS:,} more"
