"""A case analysis as JSON."""

from contextlib import suppress

from magicka_runtime import resolve
from magicka_runtime.trace.steps import Step
from pytest_magicka.explain.analysis import CaseAnalysis, Diagnostic
from pytest_magicka.explain.causes import CellCauses, Counterfactual
from pytest_magicka.failures.model import StoredCase
from pytest_magicka.guards.runtime import RuntimeCrash
from pytest_magicka.reports.documents import Document, replace_non_finite


def create_case_document(analysis: CaseAnalysis, causes: CellCauses | None = None) -> Document:
    trace, names = analysis.reference_trace, analysis.runs.schema.cell_names
    states = trace.records.states[0].tolist() if trace else []
    document = {
        "id": analysis.target.id,
        "case": StoredCase.of(analysis.target.case).model_dump(),
        **_serialize_run(analysis, analysis.selected_index),
        "findings": [_serialize_diagnostic(analysis, item) for item in analysis.diagnostics],
        "steps": [_serialize_step(step) for step in trace.steps] if trace else [],
        "states": [dict(zip(names, state, strict=True)) for state in states],
        "trace": _serialize_trace(analysis),
        **({"why": _serialize_causes(causes)} if causes else {}),
    }
    return dict(replace_non_finite(document))


def _serialize_run(analysis: CaseAnalysis, run: int) -> Document:
    return {"executor": analysis.runs.get_executor(run), "perturbation": analysis.get_variant(run)}


def _serialize_trace(analysis: CaseAnalysis) -> Document | None:
    """Return None if the reference crashes in any run of the case."""
    with suppress(RuntimeCrash):
        case, executor = analysis.target.case, analysis.run.get_executor(0)
        return resolve(analysis.universe.reference, case, executor).trace.as_json()
    return None


def _serialize_diagnostic(analysis: CaseAnalysis, diagnostic: Diagnostic) -> Document:
    point = diagnostic.point
    return {
        "kind": diagnostic.kind,
        "message": f"{diagnostic.headline}.\n{diagnostic.detail}",
        **({} if diagnostic.run is None else _serialize_run(analysis, diagnostic.run)),
        **({"step": point.step, "turn": point.turns} if point else {}),
    }


def _serialize_step(step: Step) -> Document:
    return {
        "step": step.index,
        **step.token._asdict(),
        "accesses": [access._asdict() for access in step.accesses],
        "fault": step.fault,
    }


def _serialize_causes(causes: CellCauses) -> Document:
    def index_by_alteration(counterfactuals: list[Counterfactual] | None) -> Document | None:
        return None if counterfactuals is None else dict(counterfactuals)

    return {
        "cell": causes.cell,
        "values": causes.values,
        "steps": [slice_step.step.index for slice_step in causes.slice_steps],
        "origins": causes.origins,
        "without": index_by_alteration(causes.needed_steps),
        "moving": index_by_alteration(causes.needed_cells),
    }
