"""Plan a game's run: survey the game first, and keep its budget by deadlines."""

import math
import time
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from magicka_runtime.games.universe import GameUniverse, create_universe
from pytest_magicka.jobs.preparation import SURVEY_SECONDS, CalibrationJob, PreflightJob, SurveyJob
from pytest_magicka.jobs.search import CacheDetectionJob
from pytest_magicka.replay.plays import create_baseline_seeds, create_long_play_seeds
from pytest_magicka.replay.workload import Workload
from pytest_magicka.run.game_budget import DEPTH_JOBS, compute_deadlines
from pytest_magicka.run.planner import Planner
from pytest_magicka.run.planning import get_producers
from pytest_magicka.sampling.evidence import Evidence
from pytest_magicka.sampling.volumes import Volumes

_PREPARATION_SHARE = 0.1  # of a budget, for the survey and again for the preflight
_CALIBRATION_SHARE = 0.7


def _is_of_depth(kind: type[Evidence]) -> bool:
    return not DEPTH_JOBS.isdisjoint(get_producers(kind))


class GamePlanner(Planner):
    universe: GameUniverse

    def _create_preflight_job(self, budget_seconds: float | None) -> PreflightJob:
        seconds: float = SURVEY_SECONDS
        if budget_seconds is not None:
            self.end_time = self.start_time + budget_seconds
            seconds = min(seconds, budget_seconds * _PREPARATION_SHARE)
        self._update_plan(has_process_caches=bool(self._execute_job(CacheDetectionJob()).value))
        with_cells = any(map(_is_of_depth, self._list_evidence_types(self.gates)))
        if survey := self._execute_job(SurveyJob(with_cells, seconds)).value:
            self.universe = create_universe(self.universe.drivers, survey)
            self._update_plan(survey=survey)
        return PreflightJob(max_seconds=seconds)

    def _fit_volumes(self, budget_seconds: float, worker_count: int) -> Volumes:
        """The search is better the longer it runs, so it may grow to the full volume."""
        self._update_plan(volumes=replace(self.plan.volumes, moves=self.full_volumes.moves))
        return super()._fit_volumes(self.end_time - time.time(), worker_count)

    def describe_volume(self) -> str:
        executions = f" and {super().describe_volume()}" if self.universe.survey.layout else ""
        return f"{self.plan.volumes.moves:,} moves{executions}"

    def select_cases(self) -> None:
        workload, volumes = self.plan.workload, self.plan.volumes
        seeds = (
            workload.seeds if self.corpus.baseline else create_baseline_seeds(volumes.replay_cases)
        )
        long_plays = create_long_play_seeds(self.plan.seed, volumes.long_play_count)
        self._update_plan(
            workload=Workload(
                np.concatenate([seeds, long_plays]), workload.promoted, len(long_plays)
            ),
            pool=Workload(create_baseline_seeds(self.full_volumes.replay_cases)),
        )

    def _prepare_evidence(
        self, gate_ids: Collection[str], worker_count: int
    ) -> list[type[Evidence]]:
        """If the calibration crashes or runs out of time, whole plays are still checked."""
        kinds = self._list_evidence_types(gate_ids)
        depth_kinds = list(filter(_is_of_depth, kinds))
        if depth_kinds and not self.stop_reason:
            deadline = self.start_time + (self.end_time - self.start_time) * _CALIBRATION_SHARE
            self._update_plan(deadlines={CalibrationJob: deadline})
            self._calibrate(depth_kinds)
            if self.stop_reason:
                self.unplanned_reasons = dict.fromkeys(depth_kinds, self.stop_reason)
                kinds = [kind for kind in kinds if kind not in depth_kinds]
                self.stop_reason = ""
        if math.isfinite(self.end_time):
            has_depth = any(map(_is_of_depth, kinds))
            self._update_plan(deadlines=compute_deadlines(time.time(), self.end_time, has_depth))
        return kinds
