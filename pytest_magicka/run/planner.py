"""The first step: check and time the runtimes, choose the cases, calibrate, and list the jobs."""

import math
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from magicka_runtime import Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.balance.evidence import BalanceEvidence
from pytest_magicka.gates.evaluation import list_needed_evidence
from pytest_magicka.gates.registry import build_gates
from pytest_magicka.gates.replay.preflight import PreflightEvidence
from pytest_magicka.guards.budget import Budget
from pytest_magicka.jobs.model import RUNTIME_CRASHED, Job, JobResult, RunPlan
from pytest_magicka.jobs.preparation import (
    BaselineJob,
    CalibrationJob,
    PreflightJob,
    PreflightSummary,
    StalenessJob,
)
from pytest_magicka.project.corpus_status import (
    check_corpus_kind,
    create_workload,
    find_stale_failures,
)
from pytest_magicka.project.provenance import compute_source_digests
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.workload import Workload
from pytest_magicka.run.estimate import CellCosts, check_budget
from pytest_magicka.run.game_budget import GameCosts
from pytest_magicka.run.planning import list_job_types, plan_jobs
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.volumes import POOL_CASES, Volumes
from pytest_magicka.sandbox.runner import Runner
from pytest_magicka.search.evidence import GuidedCounts

NOT_STARTED = "The run ended before its jobs began."


class Planner:
    """Builds `plan` in three calls: `run_preflight`, `select_cases` and `plan_gates`."""

    def __init__(
        self, project: Project, mode: str, seed: int, universe: Universe, runner: Runner
    ) -> None:
        self.project, self.mode, self.universe, self._runner = project, mode, universe, runner
        self.is_game = isinstance(universe, GameUniverse)
        self.start_time = time.time()
        self.end_time = math.inf  # of a game's budget
        self.profile = project.settings.gate_profile
        self.gates = build_gates(universe, self.profile)
        self.full_volumes = project.settings.get_volumes("full", is_game=self.is_game)
        volumes = project.settings.get_volumes(mode, is_game=self.is_game)
        self.plan = runner.plan = RunPlan(project.settings, seed, volumes)
        self.corpus = Corpus.load(project.corpus_directory)
        check_corpus_kind(self.corpus, is_game=self.is_game)
        self.evidence = EvidenceSet()
        self.preflight: PreflightSummary | None = None
        self.stop_reason = NOT_STARTED  # empty while jobs can be planned
        self.planned_types: Sequence[type[Evidence]] = ()
        self.unplanned_reasons: dict[type[Evidence], str] = {}
        self.unreplayable: dict[str, str] = {}  # by the id of a promoted case, the reason
        self.source_digests: dict[str, str | None] = {}

    def run_preflight(self, budget_seconds: float | None, worker_count: int) -> None:
        """Check and time the runtimes, and fit the volumes to a budget."""
        self.stop_reason = ""
        result = self._execute_job(self._create_preflight_job(budget_seconds))
        self.evidence.add(*result.evidence.list_values())
        self.preflight = result.value
        self.add_sources(result.value.source_files if result.value else ())
        if self.evidence[PreflightEvidence].findings and "preflight" not in self.profile.waivers:
            self.stop_reason = "The preflight failed."
        if not self.can_search:
            return
        if budget_seconds is not None:
            self._update_plan(volumes=self._fit_volumes(budget_seconds, worker_count))
        self._find_unreplayable()
        is_exhaustive = self.mode == "full" and budget_seconds is None
        case_count = None if is_exhaustive else self.plan.volumes.replay_cases
        workload = create_workload(self.corpus, case_count, self.unreplayable)
        self._update_plan(tests_every_mutant=is_exhaustive, workload=workload)

    def _create_preflight_job(self, budget_seconds: float | None) -> PreflightJob:
        if budget_seconds is not None:
            self._update_plan(budget=Budget(self.start_time, budget_seconds))
        return PreflightJob()

    def _find_unreplayable(self) -> None:
        self.unreplayable = find_stale_failures(self.corpus, self.universe)
        entries = [e for e in self.corpus.promoted.values() if e.id not in self.unreplayable]
        if entries:
            self.unreplayable |= self._execute_job(StalenessJob(entries)).value or {}

    def _fit_volumes(self, budget_seconds: float, worker_count: int) -> Volumes:
        costs = self._get_costs(self.gates)
        return costs.fit_volumes(self.plan.volumes, budget_seconds * worker_count)

    def _get_costs(self, gate_ids: Collection[str]) -> CellCosts | GameCosts:
        assert self.preflight is not None
        job_types = list_job_types(kinds := self._list_evidence_types(gate_ids))
        objective_count = len(self.universe.objectives) * (BalanceEvidence in kinds)
        if timings := self.preflight.game_timings:
            role_count = len(self.preflight.runtime_digests)
            return GameCosts(self.universe.schema, timings, job_types, role_count, objective_count)
        return CellCosts(
            self.universe.schema, self.preflight.seconds_per_run, job_types, objective_count
        )

    def estimate_seconds(self) -> float:
        return self._get_costs(self.gates).estimate_seconds(self.plan.volumes)

    def describe_volume(self) -> str:
        schema = self.universe.schema
        return f"{self.plan.volumes.count_cases(schema) * len(schema.executors):,} executions"

    def select_cases(self) -> None:
        """A generator that finds no valid case raises here, before any test is collected."""
        self._calibrate(())
        pool_count = min(self.full_volumes.replay_cases, POOL_CASES)
        seeds = create_workload(self.corpus, pool_count).seeds
        if not self.corpus.baseline:  # determinism and mutants still need the cases it would hold
            replay_count = self.plan.volumes.replay_cases
            drawn = self._execute_job(BaselineJob(max(pool_count, replay_count))).value
            seeds = seeds if drawn is None else drawn
            self._update_plan(workload=replace(self.plan.workload, seeds=seeds[:replay_count]))
        self._update_plan(pool=Workload(seeds[:pool_count]))

    def plan_gates(self, gate_ids: Collection[str], worker_count: int) -> RunPlan:
        self.planned_types = self._prepare_evidence(gate_ids, worker_count)
        if not self.stop_reason:
            kinds, volumes = self.planned_types, self.plan.volumes
            self._update_plan(jobs=plan_jobs(self.universe, volumes, kinds, self.corpus))
        elif self.can_search and GuidedCounts in self.planned_types:
            jobs = plan_jobs(self.universe, self.plan.volumes, [GuidedCounts], self.corpus)
            self._update_plan(jobs=jobs)
        return self.plan

    @property
    def can_search(self) -> bool:
        """A frequent exception prevents every measurement, but a search can avoid its rune."""
        is_fatal = any(failure.fatal for failure in self.evidence.failures)
        is_limited = self.is_game or self.plan.budget is not None  # by timings that are missing
        has_raised = self.stop_reason == RUNTIME_CRASHED and not (is_fatal or is_limited)
        return has_raised or not self.stop_reason

    def _prepare_evidence(
        self, gate_ids: Collection[str], worker_count: int
    ) -> list[type[Evidence]]:
        """Calibrate, and return the types of evidence that can be collected."""
        if self.plan.budget and not self.stop_reason:
            seconds = self._get_costs(gate_ids).estimate_seconds(self.plan.volumes)
            check_budget(seconds / worker_count, self.plan.budget.seconds)
        self._calibrate(kinds := self._list_evidence_types(gate_ids))
        return kinds

    def _list_evidence_types(self, gate_ids: Collection[str]) -> list[type[Evidence]]:
        gates = (gate for gate in self.gates.values() if gate.id in gate_ids)
        return list_needed_evidence(gates, self.universe, self.profile)

    def _calibrate(self, kinds: Sequence[type[Evidence]]) -> None:
        self._update_plan(calibration=self._execute_job(CalibrationJob(kinds)).value)

    def _update_plan(self, **changes: Any) -> None:
        self.plan = self._runner.plan = replace(self.plan, **changes)

    def _execute_job[T](self, job: Job[T]) -> JobResult[T]:
        if self.stop_reason:
            return JobResult()
        result = self._runner.execute_job(job).raise_setup_error()
        self.evidence.failures += result.evidence.failures
        self.add_sources(result.input_files)
        self.stop_reason = result.lost_reason
        return result

    def add_sources(self, files: Collection[str]) -> None:
        """A file keeps its first digest, so that an edit during the run shows as a change."""
        digests = compute_source_digests(self.project.root, set(files))
        self.source_digests = digests | self.source_digests
