"""Run a case, diagnose its failures, and select the run that shows them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Perturbation, Records, SetupError, Universe
from magicka_runtime.errors import suggest_name
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.trace.hashes import compute_case_hashes
from magicka_runtime.trace.steps import Step, decode_steps
from magicka_runtime.world.cases import Cases
from pytest_magicka.explain.execution_points import (
    CrashLocation,
    ExecutionPoint,
    locate_crash,
    locate_divergence,
)
from pytest_magicka.explain.lookup import CaseTarget
from pytest_magicka.failures.model import ROLE_NAMES
from pytest_magicka.guards.runtime import RuntimeCrash
from pytest_magicka.replay.workload import list_changed_hashes
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.properties import LogConsistency
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.sampling.volumes import FAST


class Diagnostic(NamedTuple):
    kind: str  # crash, mismatch, unexplained or drift
    headline: str
    detail: str = ""
    run: int | None = None  # among all runs of the case
    point: ExecutionPoint | None = None


class ReferenceTrace(NamedTuple):
    """The reference's records of one run, up to any crash."""

    run: Batch
    records: Records
    is_complete: bool

    @property
    def steps(self) -> list[Step]:
        return decode_steps(self.run, self.records, 0)


@dataclass(frozen=True)
class CaseAnalysis:
    """The universe's runtimes must raise `RuntimeCrash` when they fail."""

    universe: Universe
    target: CaseTarget
    requested_executor: str | None = None
    requested_variant: int | None = None  # 0 is the base world, and the perturbations count from 1
    _crash_locations: dict[tuple[str, int], CrashLocation | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        executor, known = self.requested_executor, self.universe.schema.executors
        if executor is not None and executor not in known:
            raise SetupError(f"No executor is {executor!r}. {suggest_name(executor, known)}")
        if not 0 <= (self.requested_variant or 0) < self._variant_count:
            raise SetupError(
                f"This case has no perturbation {self.requested_variant}. Give a number up to "
                f"{self._variant_count - 1}, or 0 for the base world."
            )

    @property
    def _variant_count(self) -> int:
        return 1 + len(self.target.case.perturbations)

    @cached_property
    def runs(self) -> Batch:
        return replace(Cases.from_cases([self.target.case]).build_batch(), by_token=True)

    @cached_property
    def _allowed_runs(self) -> list[int]:
        """The runs that the user's options allow, the base runs first."""
        allowed = [
            run
            for run in range(len(self.runs))
            if self.requested_executor in (None, self.runs.get_executor(run))
            and self.requested_variant in (None, self.get_variant(run))
        ]
        return sorted(allowed, key=self.get_variant)

    @cached_property
    def _results(self) -> dict[str, Records | RuntimeCrash]:
        """Execute all runs in one batch, as the gates do: some faults occur only in a batch."""
        results: dict[str, Records | RuntimeCrash] = {}
        for role, runtime in self.universe.runtimes.items():
            try:
                results[role] = runtime.run(self.runs)
            except RuntimeCrash as crash:
                results[role] = crash
        return results

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        """In descending order of severity."""
        crashes = [c for c in self._results.values() if isinstance(c, RuntimeCrash)]
        results = list(map(self._diagnose_crash, crashes) if crashes else self._find_mismatches())
        if isinstance(records := self._results["reference"], Records):
            results += [*self._find_inconsistent_logs(records), *self._find_drift(records)]
        return results

    @cached_property
    def selected_index(self) -> int:
        failing = [item.run for item in self.diagnostics if item.run is not None]
        return next((run for run in failing if run in self._allowed_runs), self._allowed_runs[0])

    @cached_property
    def run(self) -> Batch:
        return self.runs.take([self.selected_index])

    @property
    def primary_diagnostic(self) -> Diagnostic | None:
        """The most severe diagnostic that has an execution point in the selected run."""
        located = (item for item in self.diagnostics if item.point)
        return next((item for item in located if item.run == self.selected_index), None)

    def get_variant(self, run: int) -> int:
        return run % self._variant_count

    @property
    def perturbation(self) -> Perturbation | None:
        return (None, *self.target.case.perturbations)[self.get_variant(self.selected_index)]

    def describe_run(self, run: int) -> str:
        variant = self.get_variant(run)
        return f"cast by {self.runs.get_executor(run)}{f', perturbation {variant}' * bool(variant)}"

    @cached_property
    def reference_trace(self) -> ReferenceTrace | None:
        """None if the reference crashes before the first rune."""
        if isinstance(records := self._results["reference"], Records):
            return ReferenceTrace(self.run, records.take(np.array([self.selected_index])), True)
        if location := self._locate_crash("reference", self.selected_index):
            return ReferenceTrace(*location.before, False) if location.before else None
        return ReferenceTrace(self.run, self.universe.reference.run(self.run), True)

    @cached_property
    def control_records(self) -> Records | None:
        with suppress(RuntimeCrash):
            return self.universe.reference.run(self.run.clear_programs())
        return None

    def _locate_crash(self, role: str, run: int) -> CrashLocation | None:
        """Cached, since each call may cost a process or a full timeout."""
        if (role, run) not in self._crash_locations:
            runtime = self.universe.runtimes[role]
            self._crash_locations[role, run] = locate_crash(runtime, self.runs.take([run]))
        return self._crash_locations[role, run]

    def _diagnose_crash(self, crash: RuntimeCrash) -> Diagnostic:
        role_name = ROLE_NAMES[crash.runtime.role]
        for run in dict.fromkeys([*self._allowed_runs, *range(len(self.runs))]):
            single_run = self.runs.take([run])
            try:
                crash.runtime.run(single_run)
            except RuntimeCrash:
                if location := self._locate_crash(crash.runtime.role, run):
                    point, description, _ = location
                    headline = f"{role_name} breaks {point.describe(single_run)}"
                    return Diagnostic("crash", headline, f"It {description}", run, point)
        batch = f"the case's {len(self.runs):,} runs"
        headline = f"{role_name} breaks on {batch} together, and on none alone"
        return Diagnostic("crash", headline, f"It {crash.description}")

    def _find_mismatches(self) -> Iterator[Diagnostic]:
        expected, actual = self._results["reference"], self._results.get("under_test")
        if not (isinstance(expected, Records) and isinstance(actual, Records)):
            return
        if unequal := np.flatnonzero(
            find_unequal_runs(self.runs.schema, expected, actual)
        ).tolist():
            run = next((run for run in self._allowed_runs if run in unequal), unequal[0])
            single_run = self.runs.take([run])
            indices = np.array([run])
            point = locate_divergence(single_run, expected.take(indices), actual.take(indices))
            count = f"They differ in {len(unequal):,} of the case's {len(self.runs):,} runs."
            detail = f"{describe_difference(self.runs, expected, actual, run)}\n{count}"
            headline = f"The runtimes part {point.describe(single_run)}"
            yield Diagnostic("mismatch", headline, detail, run, point)

    def _find_inconsistent_logs(self, records: Records) -> Iterator[Diagnostic]:
        cases = Cases.from_cases([self.target.case])
        sample = Sample(SamplingContext(self.universe, 0, FAST), cases, np.zeros(1, np.int64))
        sample.records = records
        if len(LogConsistency.find_failing_runs(sample)):
            for run, message, _ in LogConsistency.describe_failures(sample):
                headline = "The reference's log does not explain what it did"
                yield Diagnostic("unexplained", headline, message, run)

    def _find_drift(self, records: Records) -> Iterator[Diagnostic]:
        stored = self.target.hashes
        drifted = stored and list_changed_hashes(stored, compute_case_hashes(self.runs, records)[0])
        if drifted:
            yield Diagnostic(
                "drift",
                "The reference no longer does what the corpus recorded",
                f"These hashes differ: {', '.join(drifted)}. If the change is meant, accept it "
                "with `magicka corpus migrate --reason 'why'`.",
            )
