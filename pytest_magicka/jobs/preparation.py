"""The jobs whose results go into the plan."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from magicka_runtime.arrays import Array
from magicka_runtime.dependencies import collect_dependencies
from magicka_runtime.games.survey import Survey
from magicka_runtime.games.universe import survey_universe
from magicka_runtime.locations import is_installed
from pytest_magicka.failures.model import StoredCase
from pytest_magicka.failures.staleness import (
    find_changed_start,
    find_illegal_move,
    find_world_rejection,
)
from pytest_magicka.gates.replay.preflight import PreflightEvidence
from pytest_magicka.jobs.game_preflight import GameTimings, check_game, measure_timings
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.jobs.preflight import check_runtimes
from pytest_magicka.replay.entries import PromotedCase
from pytest_magicka.replay.plays import create_baseline_seeds
from pytest_magicka.replay.workload import draw_baseline_seeds
from pytest_magicka.sampling.calibration import FittedState
from pytest_magicka.sampling.collection import run_shard, select_types
from pytest_magicka.sampling.evidence import Easings, Evidence, EvidenceSet
from pytest_magicka.sampling.measures import StatisticalEvidence

SURVEY_SECONDS = 30  # without a budget


@dataclass(frozen=True)
class SurveyJob(Job[Survey]):
    kind = "survey"
    with_cells: bool = False
    max_seconds: float = SURVEY_SECONDS

    def execute(self, context: JobContext, output: EvidenceSet) -> Survey:
        drivers = context.game.drivers
        return survey_universe(drivers, with_cells=self.with_cells, max_seconds=self.max_seconds)


class PreflightSummary(NamedTuple):
    runtime_digests: dict[str, str]  # by role
    source_files: list[str]
    remarks: list[str]
    seconds_per_run: dict[str, float]  # by role; of a universe of cells
    game_timings: GameTimings | None


@dataclass(frozen=True)
class PreflightJob(Job[PreflightSummary]):
    kind = "preflight"
    is_reference_only: bool = False
    max_seconds: float = math.inf

    def execute(self, context: JobContext, output: EvidenceSet) -> PreflightSummary:
        if context.is_game:
            return self._check_game(context, output)
        universe = context.universe
        universe = replace(universe, under_test=None) if self.is_reference_only else universe
        seconds = check_runtimes(universe, output)
        runtimes = universe.runtimes
        remarks = [line for one in runtimes.values() for line in one.prepare(universe.schema)]
        sources = _find_sources(context.root, {role: r.definition for role, r in runtimes.items()})
        return PreflightSummary(*sources, remarks, seconds, None)

    def _check_game(self, context: JobContext, output: EvidenceSet) -> PreflightSummary:
        game, timings = context.game, None
        roles = ["reference"] if self.is_reference_only else list(game.drivers)
        check_game(game, roles, self.max_seconds / 2, output)
        if "generated_cases" in context.checked_gates:
            output.add(Easings(["a game's flat cases are not rejected"]))
        is_failed = output[PreflightEvidence].findings and "preflight" in context.checked_gates
        if not (self.is_reference_only or is_failed):
            timings = measure_timings(game, context.checked_gates, min(self.max_seconds / 4, 0.2))
        sources = _find_sources(context.root, {role: game.drivers[role].files for role in roles})
        return PreflightSummary(*sources, [], {}, timings)


def _find_sources(
    root: Path, definitions: Mapping[str, object]
) -> tuple[dict[str, str], list[str]]:
    """Return the digest of each definition, and the files below `root` that they depend on."""
    dependencies = {
        role: collect_dependencies(definition) for role, definition in definitions.items()
    }
    paths = {root / file for one in dependencies.values() for file in one.files}
    files = sorted(str(p) for p in paths if p.is_relative_to(root) and not is_installed(p))
    return {role: one.digest for role, one in dependencies.items()}, files


@dataclass(frozen=True)
class StalenessJob(Job[dict[str, str]]):
    """Returns, by id, why the universe's own code no longer admits a promoted case."""

    kind = "check_stored"
    entries: Sequence[PromotedCase]

    def execute(self, context: JobContext, output: EvidenceSet) -> dict[str, str]:
        reasons = {entry.id: self._find_reason(context, entry) for entry in self.entries}
        return {case_id: reason for case_id, reason in reasons.items() if reason}

    def _find_reason(self, context: JobContext, entry: PromotedCase) -> str | None:
        if isinstance(case := entry.failure.case, StoredCase):
            return find_world_rejection(context.universe, case)
        if case.start:
            return find_world_rejection(context.universe, case.start)
        driver, play = context.game.drivers["reference"], case.build()
        return find_changed_start(driver, play.seed, entry.start) or find_illegal_move(driver, play)


@dataclass(frozen=True)
class BaselineJob(Job[Array]):
    """Returns the seeds of a new baseline."""

    kind = "baseline"
    case_count: int

    def execute(self, context: JobContext, output: EvidenceSet) -> Array:
        if context.is_game:
            return create_baseline_seeds(self.case_count)
        return draw_baseline_seeds(context.sampling.generator, self.case_count)


@dataclass(frozen=True)
class CalibrationJob(Job[FittedState]):
    kind = "calibrate"
    evidence_types: Sequence[type[Evidence]] = ()

    def execute(self, context: JobContext, output: EvidenceSet) -> FittedState:
        """A sweep of two cases fits what its measures use, and compiles their kernels."""
        run_shard(context.sampling, range(2), self.evidence_types, EvidenceSet())
        for kind in select_types(self.evidence_types, StatisticalEvidence):
            kind.calibrate(context.sampling.calibration)
        return context.sampling.calibration.export_state()
