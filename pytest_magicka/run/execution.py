"""The second step: execute some of a plan's jobs, in any process that has the project."""

from typing import Any

from pytest_magicka.jobs.measurement import SweepJob
from pytest_magicka.jobs.model import Job, JobResult, RunPlan
from pytest_magicka.jobs.search import SearchJob
from pytest_magicka.run.planning import SECOND_PROCESS_JOBS
from pytest_magicka.sampling.collection import MAX_FAILURES, MAX_FAILURES_REACHED
from pytest_magicka.sandbox.runner import Runner


class StopRule:
    """Once a job is fatal, or the sweep has enough failing cases, further jobs do not count."""

    def __init__(self) -> None:
        self.stop_reason = ""
        self._sweep_failure_count = 0

    def find_skip_reason(self, job: Job[Any]) -> str:
        has_enough = isinstance(job, SweepJob) and self._sweep_failure_count >= MAX_FAILURES
        return self.stop_reason or MAX_FAILURES_REACHED * has_enough

    def add_result(self, job: Job[Any], result: JobResult[Any]) -> None:
        self.stop_reason = self.stop_reason or result.stop_reason
        if isinstance(job, SweepJob):
            self._sweep_failure_count += result.evidence.failure_count


class PlanExecutor:
    """It sees only its own results, so it skips no job that the merge would count."""

    def __init__(self, runner: Runner, plan: RunPlan) -> None:
        self._runner, self._stop_rule = runner, StopRule()
        runner.plan = plan
        self.jobs = [job for job in plan.jobs if not isinstance(job, SECOND_PROCESS_JOBS)]

    def execute_job[T](self, job: Job[T]) -> JobResult[T]:
        if reason := self._stop_rule.find_skip_reason(job):
            return JobResult(lost_reason=reason)
        if isinstance(job, SearchJob) and self._runner.plan.has_process_caches:
            self._runner.close()
        result = self._runner.execute_job(job)
        self._stop_rule.add_result(job, result)
        return result
