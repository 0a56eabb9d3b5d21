"""Test a structural mutant and a control against one gate, on samples of increasing size.

A small sample kills only if the gate fails the mutant on each of three independent draws, and
passes the control on each. A universe that the gate passes on nine such draws in ten is so killed
with a probability of 0.1% at each size. At the volume `mutant_executions` one draw decides, as it
does for the universe itself. A mutant that passes there may have drawn too many exempt worlds,
so it survives only if it also passes a larger sample.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

from magicka_runtime import Runtime, Universe
from pytest_magicka.gates.in_process import evaluate_gates
from pytest_magicka.gates.model import Gate, Profile
from pytest_magicka.gates.mutation.records import MutantStatus
from pytest_magicka.gates.results import GateResult
from pytest_magicka.mutation.model import MutantOutcome, altering
from pytest_magicka.mutation.structural.model import exempt_worlds
from pytest_magicka.mutation.structural.rewriting import Rewrite
from pytest_magicka.sampling.volumes import EARLY_DRAW_COUNT, Volumes

_RETRY_FACTOR = 8


class _Trial(NamedTuple):
    volumes: Volumes
    seeds: range


class SequentialTest:
    def __init__(self, universe: Universe, volumes: Volumes, profile: Profile) -> None:
        self._universe = universe
        # In a collapsed universe every case may be flat, and must not be rejected.
        thresholds = {**profile.thresholds, "generated_cases.rank": 0, "generated_cases.due": 0}
        self._profile = replace(profile, thresholds=thresholds, uses_intervals=False)
        self._trials = [
            _Trial(size, range(1 + index * EARLY_DRAW_COUNT, 1 + (index + 1) * EARLY_DRAW_COUNT))
            for index, size in enumerate(volumes.list_early_samples())
        ]
        self._trials.append(_Trial(volumes.scale_for_mutants(), range(1)))
        larger = replace(volumes, mutant_executions=_RETRY_FACTOR * volumes.mutant_executions)
        self._retry = (
            _Trial(larger.scale_for_mutants(), range(-1, 0)) if volumes.weakens_mutants else None
        )
        unchanged = partial(exempt_worlds, 0.1, "control", Rewrite(universe))
        self._control = altering(unchanged)(universe.reference)
        self._control_results: dict[tuple[str, object, int], GateResult] = {}

    def _run_gate(self, runtime: Runtime, gate: Gate, volumes: Volumes, seed: int) -> GateResult:
        """Evaluate `gate` alone, with no second runtime or corpus that could detect the mutant."""
        universe = replace(self._universe, reference=runtime, under_test=None)
        volumes = replace(volumes, worlds=volumes.count_cases(universe.schema))  # one for each case
        return evaluate_gates(universe, [gate], seed, volumes, self._profile)[gate.id]

    def _find_control_problem(self, gate: Gate, trial: _Trial) -> GateResult | None:
        for seed in trial.seeds:
            if (key := (gate.id, gate.evidence_types, seed)) not in self._control_results:
                result = self._run_gate(self._control, gate, trial.volumes, seed)
                self._control_results[key] = result
            if self._control_results[key].status != "passed":
                return self._control_results[key]
        return None

    def test_control(self, gate: Gate) -> MutantOutcome:
        """The control survives if it passes `gate` at any sample size."""
        for trial in self._trials:
            if (problem := self._find_control_problem(gate, trial)) is None:
                return MutantOutcome("survived", gate.id)
        assert problem is not None
        status: MutantStatus = "killed" if problem.status == "failed" else "left out"
        return MutantOutcome(status, gate.id, _describe_result(problem))

    def test_mutant(self, runtime: Runtime, gate: Gate) -> MutantOutcome:
        """Try the gate's cheap measurements first, if it has any."""
        attempts = [(gate.cheap_part or gate, trial) for trial in self._trials]
        attempts += [(gate, self._trials[-1])] if gate.cheap_part else []
        outcomes = []
        for part, trial in attempts:
            outcomes.append(self._run_trial(runtime, part, trial))
            if outcomes[-1].status == "killed":
                return outcomes[-1]
        survivals = [outcome for outcome in outcomes if outcome.status == "survived"]
        if survivals and self._retry:
            retried = self._run_trial(runtime, gate.cheap_part or gate, self._retry)
            return retried if retried.status == "killed" else survivals[-1]
        return (survivals or outcomes)[-1]

    def _run_trial(self, runtime: Runtime, gate: Gate, trial: _Trial) -> MutantOutcome:
        if problem := self._find_control_problem(gate, trial):
            note = f"{gate.id} does not pass the control: {_describe_result(problem)}"
            return MutantOutcome("left out", note=note)
        for seed in trial.seeds:
            result = self._run_gate(runtime, gate, trial.volumes, seed)
            if result.status != "failed":
                status: MutantStatus = "survived" if result.status == "passed" else "left out"
                return MutantOutcome(status, gate.id, _describe_result(result))
        return MutantOutcome("killed", gate.id, _describe_result(result))


def _describe_result(result: GateResult) -> str:
    return str(result.checks[0]) if result.checks else result.message
