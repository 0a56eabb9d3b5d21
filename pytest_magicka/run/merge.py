"""The third step: merge the jobs' results in the order of the plan, however they arrive."""

import hashlib
import json
from collections import deque
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from pytest_magicka.jobs.measurement import SweepJob
from pytest_magicka.jobs.model import Job, JobResult
from pytest_magicka.run.execution import StopRule
from pytest_magicka.run.planning import JobType
from pytest_magicka.sampling.collection import MAX_FAILURES_REACHED, SweepCounts
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet


class JobRecord(NamedTuple):
    """An entry of `shards` in run.json."""

    job: str
    status: Literal["whole", "lost"]
    executions: int
    digest: str
    cpu_seconds: float
    runtime_seconds: float


class JobResultCollector:
    """Merges each result once all earlier ones have arrived, so that few wait in memory."""

    def __init__(self, jobs: Sequence[Job[Any]], evidence: EvidenceSet) -> None:
        self.jobs = {job.name: job for job in jobs}
        self.evidence = evidence
        self.stop_rule = StopRule()
        self.records: list[JobRecord] = []
        self.lost_reasons: dict[JobType, str] = {}  # the first for each type
        self.expired_types: dict[JobType, None] = {}
        self.setup_error = ""
        self.input_files: list[str] = []
        self.has_spawned = False
        self._unmerged = deque(jobs)
        self._pending: dict[str, JobResult[Any]] = {}
        self._received: set[str] = set()

    def add_result(self, name: str, result: JobResult[Any]) -> None:
        if name in self._received:
            self.lost_reasons.setdefault(type(self.jobs[name]), f"{name} arrived twice.")
            return
        self._received.add(name)
        self._pending[name] = result
        while self._unmerged and self._unmerged[0].name in self._pending:
            self._merge_next()

    def close(self) -> None:
        while self._unmerged:
            self._merge_next()

    def _merge_next(self) -> None:
        job = self._unmerged.popleft()
        absent: JobResult[Any] = JobResult(lost_reason=f"The job {job.name} never arrived.")
        result = self._pending.pop(job.name, absent)
        seconds = round(result.cpu_seconds, 3), round(result.runtime_seconds, 3)
        self.input_files += result.input_files
        self.has_spawned |= result.has_spawned
        # Which jobs ran after a stop depends on the workers, so none of them counts.
        if reason := self.stop_rule.find_skip_reason(job):
            result = JobResult(lost_reason=reason)
        self.stop_rule.add_result(job, result)
        counts, reason = result.evidence[SweepCounts], result.lost_reason or result.stop_reason
        if (
            isinstance(job, SweepJob)
            and counts.case_count < len(job.span)
            and not result.has_expired
        ):
            reason = reason or MAX_FAILURES_REACHED
        if reason:
            self.lost_reasons.setdefault(type(job), reason)
        if result.has_expired:
            self.expired_types[type(job)] = None
        self.setup_error = self.setup_error or result.setup_error
        status: Literal["whole", "lost"] = "lost" if reason else "whole"
        digest = _compute_digest(result.evidence)
        self.records.append(JobRecord(job.name, status, counts.execution_count, digest, *seconds))
        self.evidence.merge(result.evidence)


def _compute_digest(evidence: EvidenceSet) -> str:
    """Hash it as JSON, since the bytes of a pickle also depend on which objects are identical."""

    def encode_value(value: Any) -> object:
        if isinstance(value, np.ndarray | np.generic):
            return hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, Evidence):  # as pairs, because JSON refuses a key that is a tuple
            fields = vars(value).items()
            return {name: [*v.items()] if isinstance(v, dict) else v for name, v in fields}
        return value.model_dump() if isinstance(value, BaseModel) else type(value).__name__

    content = json.dumps([evidence.list_values(), evidence.failures], default=encode_value)
    return hashlib.sha256(content.encode()).hexdigest()[:16]
