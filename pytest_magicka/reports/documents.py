"""A run's results as plain JSON documents: one for each report, and one for the run."""

import math
import os
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from pytest_magicka.gates.coverage.volume import VolumeEvidence, count_reached_volumes
from pytest_magicka.gates.mutation.records import MutantEvidence
from pytest_magicka.gates.replay.replay_drift import DriftEvidence
from pytest_magicka.gates.results import Check, GateResult
from pytest_magicka.run.run import Run
from pytest_magicka.sampling.properties import Equivalence
from pytest_magicka.search.evidence import SearchCounts

type Document = dict[str, Any]

READINGS = {
    "domain_participation_report": [
        "Removal and merging are judged on the executions that access the domains concerned."
    ],
    "causal_rank_report": [
        "95% of cases must meet their contract. The misses are listed, and stay in every figure."
    ],
    "metamorphic_response_report": [
        "A change of delta is required where the cast accesses a perturbed cell."
    ],
    "compression_resistance_report": [
        "Each execution meets every attack in one of its variants, and each figure states its n.",
        "An attack is judged on the executions that it concerns, and a fitted model by R^2.",
    ],
}
ZERO_VOLUMES = {
    "worlds": 0,
    "programs": 0,
    "executions": 0,
    "perturbed_runs": 0,
    "compared_runs": 0,
    "mutants": 0,
    "replay_cases": 0,
}


def replace_non_finite(value: Any) -> Any:
    """JSON has no NaN and no infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, dict):
        return {key: replace_non_finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [replace_non_finite(item) for item in value]
    return value


def _serialize_check(check: Check) -> Document:
    formatted = {"shown_measured": check.shown_measured, "shown_threshold": check.shown_threshold}
    values = {key: value for key, value in vars(check).items() if key != "example"}
    return values | formatted | {"passed": check.passed, "margin": check.margin}


def _serialize_gate(result: GateResult) -> Document:
    """The top-level measurement of a gate is that of its worst check."""
    checks = [_serialize_check(check) for check in result.checks]
    worst = checks[0] if checks else {"n": 0}
    return {
        "id": result.id,
        "status": result.status,
        **{key: worst.get(key) for key in ("measured", "threshold", "n", "comparison", "subject")},
        "message": result.message.encode(errors="backslashreplace").decode(),
        "checks": checks,
        "details": dict(result.details),
    }


def create_report_documents(run_id: str, results: Iterable[GateResult]) -> dict[str, Document]:
    reports: dict[str, Document] = {}
    for result in results:
        name = result.report
        header = {"report": name, "passed": True, "run_id": run_id}
        report = reports.setdefault(
            name, header | {"readings": READINGS.get(name, []), "gates": []}
        )
        report["gates"].append(replace_non_finite(_serialize_gate(result)))
        report["passed"] &= not result.is_blocking
    return reports


def create_universe_document(run: Run | None) -> Document:
    """Return the part of run.json that describes the universe and the volumes."""
    if run is None:
        return {"volumes": ZERO_VOLUMES, "digests": {"sources": {}}, "shards": [], "notes": []}
    context, planner = run.context, run.planner
    evidence = context.evidence
    preflight = planner.preflight
    search = context.evidence[SearchCounts]
    replayed_counts = (runtime.replayed_count for runtime in evidence[DriftEvidence].runtimes)
    volumes = count_reached_volumes(context, evidence[VolumeEvidence]) | {
        "compared_runs": evidence[Equivalence].checked_count,
        "mutants": evidence[MutantEvidence].structural_count,
        "replay_cases": min(replayed_counts, default=0),
    }
    if planner.is_game:
        volumes |= {"plays": search.play_count, "moves": search.move_count}
    return {
        "volumes": volumes,
        "planned_volumes": asdict(planner.plan.volumes),
        "corpus": os.path.relpath(planner.corpus.directory, planner.project.root),
        "digests": {
            "schema": context.schema.digest,
            "runtimes": preflight.runtime_digests if preflight else {},
            "sources": planner.source_digests,
            "corpus": planner.corpus.digest,
        },
        "shards": [record._asdict() for record in run.collector.records],
        "notes": [*(preflight.remarks if preflight else ()), *run.list_remarks()],
    }
