"""The report of each layer, and the verdict derived from them."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, Literal

from magicka_runtime.loadout import AcceptedLoop, Loadout, SkillPathway
from magicka_runtime.loadout.fields import Frozen, Table
from pytest_magicka.layers.reports.records import (
    Cycle,
    Drawing,
    Estimate,
    Loop,
    Notice,
    Status,
    Unbounded,
    WarningCode,
    Witness,
)
from pytest_magicka.layers.templates.errors import ErrorCode, Violation


class Verdict(StrEnum):
    INVALID = "invalid"
    MALFORMED = "malformed"
    SAFE = "safe"
    CAN_GO_INFINITE = "can_go_infinite"
    UNDECIDED = "undecided"


class _WithWarnings(Frozen):
    warnings: tuple[WarningCode, ...] = ()
    notices: tuple[Notice, ...] = ()


class CompositionalReport(_WithWarnings):
    """Layer II's result. `well_formed` is true if each structural check passes or is allowed."""

    well_formed: bool
    all_reachable: bool
    conditions_satisfiable: bool
    has_gain_cycle: bool
    worst_case_margin: float
    eta: Unbounded
    outlier_candidate: bool
    loops: tuple[Loop, ...]
    loops_truncated: bool
    unmatched_accepts: tuple[AcceptedLoop, ...]
    cycle_count: int
    cycles: tuple[Cycle, ...]
    skill_pathways: Table[str, SkillPathway]
    cross_boundary_edges: tuple[tuple[str, str], ...]
    theme_membership_counts: Table[str, int]
    graph: Drawing


class StochasticReport(_WithWarnings, Estimate):
    """Layer III's result: the probability that any loop is supercritical.

    `loop_estimates` has the order of Layer II's `loops`. `unaccepted` excludes the accepted loops,
    and is None if there are none.
    """

    seed: int
    confidence: float
    margin_mean: float | None = None
    margin_quantiles: Table[str, float] | None = None
    largest_margin: float | None = None
    witnesses: tuple[Witness, ...] = ()
    loop_estimates: tuple[Estimate, ...] = ()
    unaccepted: Estimate | None = None


class _WithVerdict(Frozen):
    name: str
    verdict: Verdict
    passed: bool


class LoadoutReport(CompositionalReport, StochasticReport, _WithVerdict):
    """The fields of both reports, their merged warnings and one verdict."""

    max_probability: float


class InvalidReport(_WithVerdict):
    """The result that replaces a `LoadoutReport` when Layer I fails."""

    verdict: Literal[Verdict.INVALID] = Verdict.INVALID
    passed: Literal[False] = False
    probability: None = None
    errors: tuple[tuple[ErrorCode, str], ...]
    violations: tuple[Violation, ...]
    violations_omitted: int = 0  # of the templates; the file's first report lists them all

    @classmethod
    def create(
        cls, name: str, violations: tuple[Violation, ...], omitted_count: int = 0
    ) -> InvalidReport:
        errors = tuple((violation.code, violation.path) for violation in violations)
        return cls(
            name=name, errors=errors, violations=violations, violations_omitted=omitted_count
        )


def collect_warning_codes(notices: Iterable[Notice]) -> tuple[WarningCode, ...]:
    return tuple(sorted({notice.code for notice in notices}))


def merge_reports(
    loadout: Loadout, compositional: CompositionalReport, stochastic: StochasticReport
) -> LoadoutReport:
    notices = compositional.notices + stochastic.notices
    interval = (stochastic.unaccepted or stochastic).interval
    is_within_limit = interval is not None and interval[1] <= loadout.max_probability
    merged: dict[str, Any] = {"notices": notices, "warnings": collect_warning_codes(notices)}
    return LoadoutReport(
        name=loadout.name,
        verdict=_derive_verdict(stochastic),
        passed=is_within_limit and not compositional.unmatched_accepts,
        max_probability=loadout.max_probability,
        **dict(compositional) | dict(stochastic) | merged,
    )


def _derive_verdict(stochastic: StochasticReport) -> Verdict:
    if stochastic.status is Status.SKIPPED:
        return Verdict.MALFORMED
    if stochastic.witness is not None:
        return Verdict.CAN_GO_INFINITE
    return Verdict.SAFE if stochastic.status is Status.EXACT else Verdict.UNDECIDED
