"""Reports as text, shared by the command line and the pytest plugin."""

from collections import Counter
from collections.abc import Iterator, Sequence

from magicka_runtime.loadout import Dormancy
from pytest_magicka.layers.reports.records import Estimate, Loop, Pace, Status, WarningCode, Witness
from pytest_magicka.layers.reports.report import InvalidReport, LoadoutReport, Verdict

_MAX_NAMES = 12
_MAX_VIOLATIONS = 50
_LOOP_WARNINGS = (WarningCode.GAIN_CYCLE, WarningCode.JOINT_GAIN_CYCLES)


def explain(report: LoadoutReport | InvalidReport, *, advise: bool = True) -> str:
    """Return `report` as text: the verdict, loops and warnings, and with `advise` the fixes."""
    if isinstance(report, InvalidReport):
        headline = f"{report.name} is invalid."
        lines = [str(violation) for violation in report.violations[:_MAX_VIOLATIONS]]
        if excess_count := len(report.violations[_MAX_VIOLATIONS:]):
            lines.append(f"... and {excess_count} more.")
        if omitted := report.violations_omitted:
            lines.append(f"The file's first loadout lists {omitted:,} more in the templates.")
    else:
        headline = _format_headline(report)
        lines = [*_format_details(report), *(_format_advice(report) if advise else ())]
    return "\n".join([headline, *(f"  {line}" for line in lines)])


def format_names(names: Sequence[str]) -> str:
    """Format `names` as `scepter, rock x3`, truncated after `_MAX_NAMES` distinct names."""
    entries = [name if count == 1 else f"{name} x{count}" for name, count in Counter(names).items()]
    excess_count = len(entries) - _MAX_NAMES
    suffix = f" and {excess_count} more" if excess_count > 0 else ""
    return ", ".join(entries[:_MAX_NAMES]) + suffix


def format_probability(estimate: Estimate, confidence: float) -> str:
    if estimate.interval is None:
        return "not measured"
    low, high = estimate.interval
    if estimate.probability is None:
        return f"unknown, at most {high:.3g}"
    if estimate.status is Status.EXACT:
        return f"exactly {estimate.probability:g}"
    return f"{estimate.probability:.3g} ({confidence * 100:g}% interval {low:.3g} to {high:.3g})"


def _format_headline(report: LoadoutReport) -> str:
    probability = format_probability(report, report.confidence)
    match report.verdict:
        case Verdict.MALFORMED:
            return f"{report.name} is malformed: some of its skills can never run."
        case Verdict.SAFE:
            return f"{report.name} is safe: no roll of its items goes infinite."
        case Verdict.UNDECIDED:
            return (
                f"{report.name} is undecided: the probability of going infinite is {probability}."
            )
    return f"{report.name} can go infinite, with probability {probability}."


def _format_details(report: LoadoutReport) -> Iterator[str]:
    for index, loop in enumerate(report.loops):
        yield f"Loop {index + 1}: {format_names(loop.skills)}"
        lines = [*_format_loop(loop)]
        if report.loop_estimates:
            lines += _format_estimate(report.loop_estimates[index], report.confidence)
        yield from (f"  {line}" for line in lines)
    if report.loops_truncated:
        yield "Its pools allow more loops than are listed. The probability counts them all."
    if report.loops:
        suffix = ": limited by charge, which slows a loop but cannot end it" * (report.eta < 1)
        yield f"Charge recovered over charge spent (eta) is {report.eta:.3g}{suffix}."
    for notice in report.notices:
        if notice.code not in _LOOP_WARNINGS:
            yield f"{notice.message} [{notice.code}]"


def _format_loop(loop: Loop) -> Iterator[str]:
    cycle = loop.best_cycle
    ellipsis = ["..."] if len(cycle.skills) > _MAX_NAMES else []
    path = " -> ".join([*cycle.skills[:_MAX_NAMES], *ellipsis, cycle.skills[0]])
    joint_suffix = "" if cycle.sustains else "; it takes several cycles together"
    yield f"best cycle   {path}: gain {cycle.gain:.6g} against cost {cycle.cost:.6g}{joint_suffix}"
    backlog_suffix = f"; {loop.piles_up} piles up" if loop.piles_up else ""
    yield f"kind         {loop.kind}, margin {loop.margin:+.4g} at the worst roll{backlog_suffix}"
    if loop.pace is Pace.INSTANT:
        yield f"pace         {loop.pace}: nothing holds it back, so it would freeze the game"
    else:
        yield f"pace         {loop.pace}, up to {loop.executions_per_tick:.3g} executions a tick"
    if loop.accepted_because:
        yield f"accepted     {loop.accepted_because}"


def _format_estimate(estimate: Estimate, confidence: float) -> Iterator[str]:
    yield f"probability  {format_probability(estimate, confidence)}"
    if estimate.witness and estimate.status is Status.EXACT:
        example = f", such as {_format_witness(estimate.witness)}" if estimate.witness.items else ""
        yield f"crosses on   every roll{example}"
    elif estimate.witness:
        yield f"crosses on   {_format_witness(estimate.witness)}"


def _format_witness(witness: Witness) -> str:
    def format_values(modifiers: Sequence[tuple[str, float]]) -> str:
        listed = ", ".join(f"{name} {value:+.6g}" for name, value in modifiers)
        return f" ({listed})" if listed else ""

    items = witness.items
    return "; ".join(
        f"{item.tier} {item.item}{format_values([*item.modifier_values.items()])}" for item in items
    )


def _format_advice(report: LoadoutReport) -> Iterator[str]:
    for entry in report.unmatched_accepts:
        names = format_names(entry.skills)
        yield f"No loop has just the accepted skills {names}. Correct or remove it."
    estimate = report.unaccepted or report
    if estimate.interval is None:
        codes = ", ".join(code for code in report.warnings if code in Dormancy)
        yield f"Supply what they wait for, remove them, or write allow: [{codes}]."
        return
    if report.unaccepted and estimate.interval[1] > 0:
        probability = format_probability(estimate, report.confidence)
        yield f"Without the accepted loops the probability is {probability}."
    if estimate.interval[1] > report.max_probability:
        yield (
            f"max_probability is {report.max_probability:g}. "
            "Weaken the loop, list it under accept, or raise max_probability."
        )
    elif estimate.interval[1] > 0:
        yield f"That is within max_probability, {report.max_probability:g}."
