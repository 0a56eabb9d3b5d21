"""The built-in properties of every run: equal runtimes, and a log that explains the effects."""

from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np

from magicka_runtime import Records
from magicka_runtime.arrays import Array
from magicka_runtime.trace.causes import group_by_cause
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.trace.consistency import describe_inconsistent_log, find_inconsistent_logs
from magicka_runtime.trace.steps import Access, decode_steps
from pytest_magicka.failures.model import GATE_BY_KIND, Failure, Kind
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample, compare_with_base_runs


class RunProperty(SweepEvidence):
    """A property of each base and perturbed run. An instance counts the runs that were checked."""

    failure_kind: ClassVar[Kind]
    needs_perturbations = True
    checked_count: int = 0
    failed_count: int = 0

    @staticmethod
    def check_runs(sample: Sample) -> Array:
        """Return a flag for each run, which is true where the property fails."""
        raise NotImplementedError

    @classmethod
    def describe_failures(cls, sample: Sample) -> Iterator[tuple[int, str, dict[str, Any]]]:
        """Yield a failing run for each cause, with its message and the `Failure`'s other fields."""
        raise NotImplementedError

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        flags = sample.compute_once(cls.check_runs)
        return cls(len(flags), int(np.count_nonzero(flags)))

    @classmethod
    def find_failing_runs(cls, sample: Sample) -> Array:
        return np.flatnonzero(sample.compute_once(cls.check_runs))

    @classmethod
    def iterate_failures(cls, sample: Sample) -> Iterator[Failure]:
        is_checked = GATE_BY_KIND[cls.failure_kind] not in sample.context.unchecked_gates
        if is_checked and len(cls.find_failing_runs(sample)):
            for run, message, details in cls.describe_failures(sample):
                case = sample.cases[run // sample.runs.lanes]
                yield Failure.of(cls.failure_kind, message, case, case.seeds, **details)


def _count_cases(sample: Sample, runs: Array) -> int:
    return len(np.unique(runs // sample.runs.lanes))


class Equivalence(RunProperty):
    failure_kind = "mismatch"

    @staticmethod
    def check_runs(sample: Sample) -> Array:
        if sample.context.universe.under_test is None:
            return np.zeros(0, bool)
        actual = sample.compute_once(_run_under_test)
        return find_unequal_runs(sample.schema, sample.records, actual)

    @classmethod
    def describe_failures(cls, sample: Sample) -> Iterator[tuple[int, str, dict[str, Any]]]:
        compared = sample.runs, sample.records, sample.compute_once(_run_under_test)
        for name, runs, step, related in group_by_cause(*compared, cls.find_failing_runs(sample)):
            message = describe_difference(*compared, run := int(runs[0]), first_step=step)
            count = _count_cases(sample, runs)
            yield run, message, {"cause": name, "related_causes": related, "count": count}


def _run_under_test(sample: Sample) -> Records:
    assert sample.context.universe.under_test is not None
    return sample.context.universe.under_test.run(sample.runs)


class LogConsistency(RunProperty):
    """The log gives the values read and the final state, and equal reads give equal effects."""

    failure_kind = "unexplained"

    @staticmethod
    def check_runs(sample: Sample) -> Array:
        if sample.schema.is_inferred:  # a game's log omits its turns, and state that no path names
            return np.zeros(len(sample.runs), bool)
        flags = sample.compute_once(_find_inconsistent_logs).copy()
        if sample.context.universe.reference.logs_reads:
            has_hidden_read = sample.compute_once(compare_with_base_runs).hidden_read
            flags.reshape(-1, sample.cases.variants)[:, 1:] |= has_hidden_read
        return flags

    @classmethod
    def describe_failures(cls, sample: Sample) -> Iterator[tuple[int, str, dict[str, Any]]]:
        runs = cls.find_failing_runs(sample)
        details = {"cause": "the log is incomplete", "count": _count_cases(sample, runs)}
        yield int(runs[0]), cls._describe_run(sample, int(runs[0])), details

    @staticmethod
    def _describe_run(sample: Sample, run: int) -> str:
        runs, records, schema = sample.runs, sample.records, sample.schema
        if sample.compute_once(_find_inconsistent_logs)[run]:
            return describe_inconsistent_log(runs, records, run)
        base_steps = decode_steps(runs, records, run - run % sample.cases.variants)
        for base, step in zip(base_steps, decode_steps(runs, records, run), strict=True):
            has_same_effect = _are_equal(base.writes, step.writes) and base.fault == step.fault
            if _are_equal(base.reads, step.reads) and not has_same_effect:
                break
        return (
            f"Step {base.index}, {base.token}, cast by {runs.get_executor(run)}, logged the same "
            "reads in two worlds and had different effects. A read is missing from the log.\n"
            f"  base:      {base.format(schema)}\n  perturbed: {step.format(schema)}"
        )


def _find_inconsistent_logs(sample: Sample) -> Array:
    return find_inconsistent_logs(sample.runs, sample.records)


def _are_equal(first: list[Access], second: list[Access]) -> bool:
    """Compare as text, so that NaN equals NaN."""
    return repr([(a.cell, a.value) for a in first]) == repr([(a.cell, a.value) for a in second])
