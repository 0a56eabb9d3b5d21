"""Turn a gate's evidence into its result."""

import math
from collections.abc import Iterable, Sequence

from magicka_runtime import Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.reproduction import format_reproduction
from pytest_magicka.gates.model import (
    MAX_LISTED,
    Conclusion,
    Findings,
    Gate,
    GateContext,
    Measurement,
    MissingFeature,
    Profile,
)
from pytest_magicka.gates.results import Check, GateResult, Status, check_zero_count
from pytest_magicka.sampling.evidence import Evidence

_MAX_SHOWN_CHECKS = 6
_UNDECIDED = "The sample is too small to decide. Use --magicka-full, or a longer budget."


def find_exemption(gate: Gate, universe: Universe, profile: Profile) -> GateResult | None:
    """Return the result of a gate that is not measured: waived, left out or missing a part."""
    status: Status
    if gate.id in profile.waivers:
        status, message = "waived", profile.waivers[gate.id]
    elif not profile.has_gate(gate):
        status, message = "not_applicable", "The profile leaves it out."
    elif parts := [
        universe.missing_features[part]
        for part in gate.required_features
        if part in universe.missing_features
    ]:
        status, message = (
            profile.missing_feature_status,
            f"The universe lacks {' and '.join(parts)}.",
        )
        if status == "failed":
            message += ' Add that, or set profile = "custom" under [tool.magicka].'
    else:
        return None
    return GateResult(gate.id, gate.report.file_stem, status, message)


def list_needed_evidence(
    gates: Iterable[Gate], universe: Universe, profile: Profile
) -> list[type[Evidence]]:
    measured = (gate for gate in gates if not find_exemption(gate, universe, profile))
    return list(dict.fromkeys(kind for gate in measured for kind in gate.evidence_types))


def evaluate_gate(gate: Gate, context: GateContext, profile: Profile) -> GateResult:
    if exemption := find_exemption(gate, context.universe, profile):
        return exemption
    failures = [failure for failure in context.evidence.failures if gate.id in failure.gate_ids]
    if failures and not gate.describes_failures:
        return _report_failures(gate, context, failures, profile)
    reasons = dict.fromkeys(filter(None, map(context.missing.get, gate.evidence_types)))
    if reasons and not failures:  # a counterexample stands, whatever else is missing
        return GateResult(gate.id, gate.report.file_stem, "not_run", " ".join(reasons))
    evidence = (context.evidence[kind] for kind in gate.evidence_types)
    return _report_findings(gate, gate.compute_measurements(context, *evidence), profile)


def _report_findings(gate: Gate, findings: Findings, profile: Profile) -> GateResult:
    report, checks, notes = gate.report.file_stem, list[Check](), list[str]()
    details, gaps = dict[str, object](), list[Measurement]()
    for finding in findings:
        match finding:
            case Conclusion(status, message):
                return GateResult(gate.id, report, status, message)
            case Measurement():
                checks.append(_check_measurement(gate, finding, profile))
            case MissingFeature(subject, description, limit):
                gaps.append(Measurement(f"{subject} (lacks {description})", math.nan, 0, limit))
            case dict():
                details |= finding
            case str():
                notes.append(finding)
    if profile.missing_feature_status == "failed":
        checks += (_check_measurement(gate, gap, profile) for gap in gaps)
    elif gaps:
        details["left_out"] = [gap.subject for gap in gaps]
    if not checks:
        message = " ".join(notes) or "Nothing to measure."
        return GateResult(gate.id, report, profile.missing_feature_status, message, (), details)
    checks.sort(key=lambda check: (not check.has_failed, check.passed, check.margin))
    if all(check.passed for check in checks):
        return GateResult(gate.id, report, "passed", "", tuple(checks), details)
    if failed := [check for check in checks if check.has_failed]:
        message = "\n".join([*_format_checks(failed), gate.advice, *notes])
        return GateResult(gate.id, report, "failed", message, tuple(checks), details)
    undecided = _format_checks([check for check in checks if not check.passed])
    message = "\n".join([_UNDECIDED, *undecided])
    return GateResult(gate.id, report, "not_run", message, tuple(checks), details)


def _format_checks(checks: Sequence[Check]) -> list[str]:
    lines = [f"{check}." for check in checks]
    if hidden := lines[_MAX_SHOWN_CHECKS:]:
        lines[_MAX_SHOWN_CHECKS:] = [f"And {len(hidden):,} more, in the report."]
    return lines


def _check_measurement(gate: Gate, measurement: Measurement, profile: Profile) -> Check:
    subject, value, sample_size, name, example, interval = measurement
    comparison, _, unit = gate.limits[name]
    limit = comparison, profile.get_threshold(gate, name), unit
    interval = interval if profile.uses_intervals else None
    return Check(subject, float(value), *limit, int(sample_size), name, example, interval)


def _report_failures(
    gate: Gate, context: GateContext, failures: Sequence[Failure], profile: Profile
) -> GateResult:
    """Each of `failures` has its own cause."""
    count, has_several = sum(failure.count for failure in failures), len(failures) > 1
    heading = _format_count(count) + f", with {len(failures):,} causes" * has_several
    descriptions = []
    for failure in failures[:MAX_LISTED]:
        title = [f"{failure.cause}: {_format_count(failure.count)}."] * has_several
        own_gate = failure.gate_ids[0]
        if own_gate not in (None, gate.id, *profile.waivers) and own_gate in profile.gate_ids:
            lines = [f"{own_gate} shows it: magicka explain {failure.case.id}"]
        else:
            lines = describe_failure(context.universe, context.universe_name, failure)
        descriptions.append("\n".join([*title, *lines]))
    if hidden := failures[MAX_LISTED:]:
        descriptions.append(f"And {len(hidden):,} more causes, in the report.")
    message = f"{heading}.\n{'\n\n'.join(descriptions)}"
    check = check_zero_count("failing cases", count, max(context.case_count, count))
    details = {"failures": [f.model_dump(mode="json") | {"count": f.count} for f in failures]}
    return GateResult(gate.id, gate.report.file_stem, "failed", message, (check,), details)


def _format_count(count: int) -> str:
    return f"{count:,} failing case{'s' * (count > 1)}"


def describe_failure(universe: Universe, universe_name: str, failure: Failure) -> list[str]:
    lines = [failure.describe(universe.schema)]
    if failure.seeds:
        lines.append(f"Found in case {failure.seeds}.")
    if isinstance(universe, GameUniverse):
        lines.append(format_reproduction(failure, universe.game, universe_name))
    return [*lines, f"See it step by step: magicka explain {failure.case.id}"]
