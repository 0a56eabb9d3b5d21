"""One run on one universe, from its plan to its gates' results. It never calls a runtime itself."""

import math
import traceback
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.evaluation import evaluate_gate, find_exemption
from pytest_magicka.gates.model import Gate, GateContext
from pytest_magicka.gates.mutation.records import MutantEvidence
from pytest_magicka.gates.registry import GATES
from pytest_magicka.gates.replay import preflight, stored_failures
from pytest_magicka.gates.replay.preflight import PreflightEvidence
from pytest_magicka.gates.replay.replay_determinism import DeterminismEvidence
from pytest_magicka.gates.replay.replay_drift import DriftEvidence
from pytest_magicka.gates.replay.stored_failures import StoredFailureEvidence
from pytest_magicka.gates.results import GateResult
from pytest_magicka.guards.budget import BUDGET_ENDED
from pytest_magicka.jobs.measurement import ExampleJob, SweepJob
from pytest_magicka.jobs.model import RunPlan
from pytest_magicka.jobs.replay import DeterminismJob, ReplayHashes, ReplayJob, SecondProcessHashes
from pytest_magicka.jobs.saves import LoadJob, SavedGames
from pytest_magicka.jobs.search import PromotedJob
from pytest_magicka.project.corpus_status import check_corpus, check_stored_failures
from pytest_magicka.project.loading import load_universe
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import Promoted
from pytest_magicka.run.failure_pipeline import FailurePipeline
from pytest_magicka.run.game_planner import GamePlanner
from pytest_magicka.run.merge import JobResultCollector
from pytest_magicka.run.planner import NOT_STARTED, Planner
from pytest_magicka.run.planning import SECOND_PROCESS_JOBS, get_producers
from pytest_magicka.run.replay_comparison import compare_processes, find_drift
from pytest_magicka.sampling.collection import SweepCounts
from pytest_magicka.sampling.evidence import Evidence
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.volumes import SWEEP_VOLUMES, Volumes
from pytest_magicka.sandbox.process import SECOND_HASH_SEED
from pytest_magicka.sandbox.runner import Runner
from pytest_magicka.search.evidence import PerturbedFindings, SearchCounts

_MAX_PERTURBED_REMARKS = 3


def start_run(project: Project, mode: str, seed: int) -> Run:
    runner = Runner(project.root, SECOND_HASH_SEED)
    runner.start()  # the sandbox loads while this process does
    try:
        universe = load_universe(project.require_universe(), project.root)
        planner_type = GamePlanner if isinstance(universe, GameUniverse) else Planner
        return Run(planner_type(project, mode, seed, universe, runner), runner)
    except BaseException:
        runner.close()
        raise


class Run:
    def __init__(self, planner: Planner, runner: Runner) -> None:
        self.planner, self._runner = planner, runner
        # Its hash seed is the workers'. It executes their jobs if there are none, and shrinks.
        self.worker_runner = Runner(planner.project.root)
        self.collector = JobResultCollector([], planner.evidence)
        self._new_entries: list[Promoted] = []
        self._results: dict[str, GateResult] = {}

    def plan_gates(self, gate_ids: Collection[str], worker_count: int) -> RunPlan:
        plan = self.planner.plan_gates(gate_ids, worker_count)
        self.collector = JobResultCollector(plan.jobs, self.planner.evidence)
        if DeterminismJob() in plan.jobs and worker_count > 1:  # one worker, one call at a time
            self._runner.start(DeterminismJob())
        return plan

    def execute_second_process_jobs(self) -> None:
        """Call this after the workers' jobs."""
        saves = self.planner.evidence[SavedGames].saves
        for job in self.planner.plan.jobs:
            if self.collector.stop_rule.stop_reason:
                self._runner.close()
            elif isinstance(job, SECOND_PROCESS_JOBS):
                result = self._runner.execute_job(
                    LoadJob(saves) if isinstance(job, LoadJob) else job
                )
                self.collector.add_result(job.name, result)

    @cached_property
    def context(self) -> GateContext:
        """The merged evidence. The first access closes the collector and shrinks the failures."""
        planner, evidence = self.planner, self.planner.evidence
        self.collector.close()
        self.worker_runner.plan = planner.plan
        planner.add_sources(self.collector.input_files)
        missing = self._find_missing_evidence()
        self._add_corpus_evidence(missing)
        pipeline = self.create_pipeline()
        evidence.failures = pipeline.deduplicate_and_shrink(evidence.failures)
        self._new_entries = pipeline.create_entries(evidence.failures)
        name = planner.project.require_universe()
        return GateContext(planner.universe, self._get_reached_volumes(), evidence, missing, name)

    def create_pipeline(self) -> FailurePipeline:
        planner, preflight = self.planner, self.planner.preflight
        seconds_per_run = sum(preflight.seconds_per_run.values()) if preflight else 0
        deadline = planner.plan.deadlines.get(ExampleJob, math.inf)  # both follow the plan's jobs
        schema, runner = planner.universe.schema, self.worker_runner
        return FailurePipeline(schema, runner, planner.corpus, seconds_per_run or 1e-3, deadline)

    def _find_missing_evidence(self) -> dict[type[Evidence], str]:
        kinds = {kind for gate in self.planner.gates.values() for kind in gate.evidence_types}
        reasons = {kind: self._find_missing_reason(kind) for kind in kinds}
        return {kind: reason for kind, reason in reasons.items() if reason}

    def _find_missing_reason(self, kind: type[Evidence]) -> str:
        planner, producers = self.planner, get_producers(kind)
        if kind is PreflightEvidence:
            is_complete = planner.preflight or planner.evidence[PreflightEvidence].findings
            return "" if is_complete else planner.stop_reason
        if not producers or (issubclass(kind, ProbeEvidence) and kind in planner.evidence):
            return ""  # a probe is one job, which does not need the others of its type
        lost_reasons = filter(None, map(self.collector.lost_reasons.get, producers))
        if reason := planner.stop_reason or next(lost_reasons, ""):
            return reason
        if kind not in planner.planned_types:
            return planner.unplanned_reasons.get(kind, "It was not selected.")
        if kind is DriftEvidence and not planner.corpus.baseline:
            return "There is no baseline to replay."
        is_empty = SweepJob in producers and not planner.evidence[SweepCounts].case_count
        return BUDGET_ENDED if is_empty else ""

    def _add_corpus_evidence(self, missing: Collection[type[Evidence]]) -> None:
        planner, evidence, corpus = self.planner, self.planner.evidence, self.planner.corpus
        evidence.add(
            check_corpus(corpus, planner.full_volumes.replay_cases, planner.mode == "full"),
            check_stored_failures(planner.project, corpus, planner.unreplayable),
        )
        if self.collector.lost_reasons.keys() & {ReplayJob, PromotedJob}:
            return
        for hashes in evidence[ReplayHashes].arrays:
            # A port's state has other types, and so other hashes. Equivalence compares it.
            comparable = hashes[:, :1] if planner.is_game else hashes
            evidence.add(find_drift(corpus, planner.plan.workload, comparable))
            for other in (
                () if DeterminismEvidence in missing else evidence[SecondProcessHashes].arrays
            ):
                runners = self.worker_runner, self._runner
                compare_processes(planner.universe, runners, hashes, other, evidence)

    def _get_reached_volumes(self) -> Volumes:
        """A game's sweep that the budget ended is judged on the cases that it measured."""
        planner, volumes = self.planner, self.planner.plan.volumes
        if not (planner.is_game and self.collector.expired_types):
            return volumes
        share = planner.evidence[SweepCounts].case_count / volumes.count_cases(
            planner.universe.schema
        )
        return replace(
            volumes, **{n: max(int(getattr(volumes, n) * share), 1) for n in SWEEP_VOLUMES}
        )

    def list_new_entries(self) -> list[Promoted]:
        return self._new_entries if self.context.evidence.failures else []

    def list_remarks(self) -> list[str]:
        """Return what the user should know about the jobs, besides the gates' results."""
        evidence = self.planner.evidence
        expired = ", ".join(job_type.kind for job_type in self.collector.expired_types)
        remarks = [f"The budget cut these jobs short: {expired}."] if expired else []
        findings = evidence[PerturbedFindings].counts.items()
        counts = Counter(
            {f"{gate}: {text}": n for gate, row in findings for text, n in row.items()}
        )
        return [
            *remarks,
            *self._describe_best_plays(),
            *evidence[MutantEvidence].describe_untried_collapses(),
            *(
                f"In {count:,} perturbed states, which fail no gate: {text}"
                for text, count in counts.most_common(_MAX_PERTURBED_REMARKS)
            ),
        ]

    def _describe_best_plays(self) -> Iterator[str]:
        search, project = self.planner.evidence[SearchCounts], self.planner.project
        for gate, result in self._results.items():
            if result.status == "passed" and (best := search.find_best(gate)):
                is_objective = gate.startswith("objective::")
                figure = (
                    f"scores {best.score:g}"
                    if is_objective
                    else f"comes within {abs(best.score):g}"
                )
                command = project.qualify_commands(f"magicka explain {best.case.id}")
                yield f"{gate}: the best play {figure}. See it with: {command}"

    def list_exempt_gates(self) -> list[str]:
        universe, profile = self.planner.universe, self.planner.profile
        return [g.id for g in self.planner.gates.values() if find_exemption(g, universe, profile)]

    def list_refuted_gates(self) -> list[str]:
        """Return the gates that fail in any run, whether they were selected or not."""
        evidence = self.context.evidence
        ids = {gate for failure in evidence.failures for gate in failure.gate_ids}
        ids |= {preflight.GATE.id} if evidence[PreflightEvidence].findings else set()
        ids |= {stored_failures.GATE.id} if evidence[StoredFailureEvidence].problems else set()
        ids -= set(self.list_exempt_gates())
        return [gate for gate in self.planner.gates if gate in ids]

    def get_result(self, gate_id: str) -> GateResult:
        if gate_id not in self._results:
            result = self._evaluate_gate(self.planner.gates.get(gate_id) or GATES[gate_id])
            message = "\n".join([result.message, *self._build_example(result)])
            message = self.planner.project.qualify_commands(message)
            self._results[gate_id] = replace(result, message=message)
        return self._results[gate_id]

    def _evaluate_gate(self, gate: Gate) -> GateResult:
        context = self.context
        try:
            result = evaluate_gate(gate, context, self.planner.profile)
        except Exception:  # an error of our own is neither a pass nor the universe's failure
            message = f"An error in pytest-magicka:\n{traceback.format_exc()}"
            return GateResult(gate.id, gate.report.file_stem, "not_run", message)
        failed = [check for check in result.checks if check.has_failed]
        if math.isfinite(self.planner.end_time) and failed and not any(c.n for c in failed):
            message = f"Within the budget, nothing was observed for {failed[0].subject}."
            return GateResult(gate.id, result.report, "not_run", message)
        return result

    def _build_example(self, result: GateResult) -> list[str]:
        if result.example is None or self.planner.stop_reason:
            return []
        outcome = self._runner.execute_job(ExampleJob(result.example), isolates_crash=False)
        if outcome.value is not None:
            return ["\n  ".join(outcome.value)]
        crashes = (failure.message for failure in outcome.evidence.failures)
        return [
            f"No example can be shown. {next(crashes, outcome.setup_error or outcome.lost_reason)}"
        ]

    def interrupt(self) -> None:
        """End the running jobs. The failures found so far are kept, but not shrunk."""
        self.worker_runner.interrupt()
        self._runner.interrupt()
        if not self.collector.jobs:
            self.planner.stop_reason = self.planner.stop_reason or NOT_STARTED

    def close(self) -> None:
        self.worker_runner.close()
        self._runner.close()
