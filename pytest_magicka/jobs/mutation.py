"""The jobs that measure source coverage, and that test mutants and their controls."""

__lazy_modules__ = ["pytest_magicka.mutation.source_coverage", "pytest_magicka.mutation.tester"]

from dataclasses import dataclass, replace
from functools import lru_cache

from pytest_magicka.gates.coverage.source_coverage import CoverageEvidence
from pytest_magicka.gates.mutation.mutation_control import ControlEvidence
from pytest_magicka.gates.mutation.records import MutantEvidence
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.mutation.source_coverage import measure_source_coverage
from pytest_magicka.mutation.tester import MutationTester
from pytest_magicka.sampling.evidence import Easings, EvidenceSet


@lru_cache(maxsize=1)
def _get_tester(context: JobContext) -> MutationTester:
    plan = context.plan
    workload = replace(plan.pool, promoted=plan.workload.promoted)
    profile = plan.settings.gate_profile
    return MutationTester(
        context.sampling, profile, workload, is_exhaustive=plan.tests_every_mutant
    )


def _list_easings(tester: MutationTester) -> Easings:
    skipped = tester.rule_source.skipped if tester.rule_source else ()
    return Easings([f"coverage and mutants leave out {text}" for text in skipped])


@dataclass(frozen=True)
class CoverageJob(Job[None]):
    kind = "coverage"

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        tester = _get_tester(context)
        if source := tester.rule_source:
            files = measure_source_coverage(source, tester.pool)
            output.add(CoverageEvidence(files, source.skipped), _list_easings(tester))


@dataclass(frozen=True)
class ControlJob(Job[None]):
    kind = "control"

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        output.add(ControlEvidence(list(_get_tester(context).test_universe_controls())))


@dataclass(frozen=True)
class MutantJob(Job[None]):
    """Tests every `step`-th mutant, from the index `start`."""

    kind = "mutants"
    is_structural: bool
    start: int
    step: int

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        tester = _get_tester(context)
        if self.is_structural:
            output.add(MutantEvidence(has_no_structural_mutants=not tester.structural_order))
            records = tester.test_structural_mutants(self.start, self.step)
        else:
            if self.start == 0:  # only these jobs parse the source, so they run its controls
                controls = ControlEvidence(list(tester.test_runtime_controls()))
                output.add(
                    MutantEvidence(exclusions=tester.exclusions), controls, _list_easings(tester)
                )
            records = map(
                tester.test_mutant, tester.list_runtime_mutants()[self.start :: self.step]
            )
        for record in records:
            output.add(MutantEvidence([record]))
            context.active_call.end_call()
