"""Text and orderings that all renderings share."""

from collections import Counter
from collections.abc import Iterable, Mapping

from pytest_magicka.reports.documents import Document

VERDICT_DESCRIPTIONS = {
    "accepted": "Every gate ran at full volume and met the specification's threshold.",
    "passed": "Nothing failed, but this run was eased, so it cannot accept.",
    "failed": "A gate failed.",
    "incomplete": "Evidence is missing, so this run vouches for nothing.",
}
_SEVERITY_ORDER = "failed", "not_run", "waived", "not_applicable", "passed"


def list_gates(reports: Mapping[str, Document]) -> list[Document]:
    return [gate for report in reports.values() for gate in report["gates"]]


def format_title(report: Document) -> str:
    name: str = report["report"]
    return name.removesuffix("_report").replace("_", " ").capitalize()


def get_outcome(report: Document) -> str:
    if report["passed"]:
        return "passed"
    return "failed" if any(gate["status"] == "failed" for gate in report["gates"]) else "incomplete"


def sort_by_severity(gates: Iterable[Document]) -> list[Document]:
    return sorted(gates, key=lambda gate: _SEVERITY_ORDER.index(gate["status"]))


def format_gate_counts(gates: Iterable[Document]) -> str:
    """`2 failed, 42 passed`"""
    counts = Counter(gate["status"] for gate in sort_by_severity(gates))
    return ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in counts.items())


def group_unrun_gates(gates: Iterable[Document]) -> dict[str, list[str]]:
    """Group gate ids by message, since one lost job affects many gates."""
    reasons: dict[str, list[str]] = {}
    for gate in gates:
        if gate["status"] == "not_run":
            reasons.setdefault(gate["message"], []).append(gate["id"])
    return reasons


def select_smallest_margins(gates: Iterable[Document], count: int) -> list[Document]:
    """Return the `count` passing gates with the smallest margins."""
    passing = (gate for gate in gates if gate["status"] == "passed" and gate["checks"])
    candidates = [gate for gate in passing if _has_margin(gate["checks"][0])]
    return sorted(candidates, key=lambda gate: gate["checks"][0]["margin"])[:count]


def _has_margin(check: Document) -> bool:
    """An exact count and a share of 100% have no meaningful margin."""
    return bool(check["margin"]) and not (check["unit"] == "share" and check["measured"] >= 1)


def format_margin(check: Document) -> str:
    """Format the signed distance from the threshold, relative to the threshold."""
    margin = check["margin"]
    if not margin or not check["threshold"]:  # a relative margin is undefined
        return "met" if check["passed"] else "missed"
    if abs(margin) >= 10:
        return f"{margin:+,.0f}x"
    return f"{margin:+.0%}" if abs(margin) >= 0.01 else f"{100 * margin:+.1g}%"


def describe_volumes(run: Document) -> str:
    return ", ".join(f"{count} {name}" for name, count in format_volumes(run).items())


def format_volumes(run: Document) -> dict[str, str]:
    """Return the formatted non-zero volumes, by display name."""
    return {name.replace("_", " "): f"{n:,}" for name, n in run["volumes"].items() if n}
