"""A gate for each of a universe's invariants, objectives and relations."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from magicka_runtime import Invariant, Objective, Universe
from pytest_magicka.gates.model import (
    Conclusion,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    at_most,
)
from pytest_magicka.search.evidence import PerturbedFindings, RelationChecks, SearchCounts
from pytest_magicka.search.relations import get_relations

_MAX_PERTURBED_FINDINGS = 20

_create_property_gate = partial(
    Gate, advice="No move was checked. Make sure that a spell can be cast.", is_user_defined=True
)


def create_user_gates(universe: Universe) -> Iterator[Gate]:
    yield from map(_create_invariant_gate, universe.invariants)
    yield from map(_create_objective_gate, universe.objectives)
    yield from map(_create_relation_gate, get_relations(universe))


def _create_invariant_gate(invariant: Invariant) -> Gate:
    def compute_measurements(context: GateContext, search: SearchCounts) -> Findings:
        yield Measurement("moves that violate it", 0, search.check_counts.get(invariant.gate, 0))
        yield list_perturbed_findings(context, invariant.gate)
        if closest := search.find_best(invariant.gate):
            yield {"closest_margin": abs(closest.score), "best_case": closest.case.model_dump()}

    limits = {"": at_most(0)}
    return _create_property_gate(
        invariant.gate, Report.EQUIVALENCE, compute_measurements, limits=limits
    )


def _create_objective_gate(objective: Objective) -> Gate:
    gate, max_score = objective.gate, objective.max_score

    def compute_measurements(context: GateContext, search: SearchCounts) -> Findings:
        if (best := search.find_best(gate)) is None:
            yield Measurement("best score, of no casts", 0, 0)
            return
        score, case = best
        if max_score is None:
            subject = f"a score was found: {score:g} at best, with no max_score"
            yield Measurement(subject, 1, search.check_counts[gate])
        else:
            yield Measurement("best score", score, search.check_counts[gate])
        yield {"best_score": score, "best_case": case.model_dump()}

    limit = at_least(1) if max_score is None else at_most(0)._replace(value=float(max_score))
    return _create_property_gate(gate, Report.EQUIVALENCE, compute_measurements, limits={"": limit})


def _create_relation_gate(gate: str) -> Gate:
    def compute_measurements(context: GateContext, checks: RelationChecks) -> Findings:
        if gate in checks.errors:
            yield Conclusion("failed", checks.errors[gate])
        failure = next((f for f in context.evidence.failures if f.gate == gate), None)
        yield Measurement("counterexamples", failure is not None, checks.run_counts[gate])
        case = failure.case.model_dump() if failure else None
        yield {"stored": checks.stored_counts[gate], "counterexample": case}
        if failure:
            yield failure.describe(context.schema)
            yield f"See it step by step: magicka explain {failure.case.id}"

    return Gate(
        gate,
        Report.METAMORPHIC,
        compute_measurements,
        limits={"": at_most(0)},
        advice="Fix the rules, or the relation if it is not meant to hold.",
        is_user_defined=True,
        describes_failures=True,
    )


def list_perturbed_findings(context: GateContext, gate: str) -> dict[str, Any]:
    counts = Counter(context.evidence[PerturbedFindings].counts.get(gate))
    commonest = dict(counts.most_common(_MAX_PERTURBED_FINDINGS))
    return {"in_perturbed_states": commonest} if counts else {}
