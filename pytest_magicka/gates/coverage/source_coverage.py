"""Do the cases reach every line and branch of the rules?

The share of lines and branches that the first 5,000 stored cases reach, for each source file of the
reference. It covers every function of yours that the rules name or call, and applies only to
Python rules.

    lines and branches of game.py: 97.5% (n = 80); at least 100% is required.
    Not reached: game.py:41 (a branch)
"""

from dataclasses import field
from typing import NamedTuple

from pytest_magicka.gates.model import (
    MAX_LISTED,
    Conclusion,
    Findings,
    Gate,
    GateContext,
    Report,
    at_least,
    measure_share,
)
from pytest_magicka.sampling.evidence import Evidence


class FileCoverage(NamedTuple):
    file: str
    total: int  # lines and branches
    missed: list[str]


class CoverageEvidence(Evidence):
    files: list[FileCoverage] = field(default_factory=list)
    skipped_functions: list[str] = field(default_factory=list)


def compute_measurements(context: GateContext, evidence: CoverageEvidence) -> Findings:
    for file, total, missed in evidence.files:
        yield measure_share(f"lines and branches of {file}", total - len(missed), total)
        yield from (f"Not reached: {file}:{line}" for line in missed[:MAX_LISTED])
    if evidence.skipped_functions:
        yield {"skipped": evidence.skipped_functions}
    if not evidence.files:
        yield Conclusion("not_applicable", "The reference is not Python rules with a source file.")


GATE = Gate(
    "source_coverage",
    Report.COVERAGE,
    compute_measurements,
    limits={"": at_least(1.0)},
    advice="No case reaches that code. Make it reachable, or remove it.",
)
