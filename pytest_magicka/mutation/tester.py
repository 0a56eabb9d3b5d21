"""Create the mutants of a universe, and test each against the gates."""

__lazy_modules__ = ["pytest_magicka.mutation.source"]

import math
import operator
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice, zip_longest

import numpy as np

from magicka_runtime import Batch, Records, Runtime, SetupError
from magicka_runtime.errors import suggest_name
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_strategies.choices import derive_seed
from pytest_magicka.gates.evaluation import find_exemption
from pytest_magicka.gates.model import Profile
from pytest_magicka.gates.mutation.records import MutantRecord
from pytest_magicka.gates.registry import GATES, STATISTICAL_GATES
from pytest_magicka.guards.runtime import GuardedRuntime, RuntimeCrash
from pytest_magicka.mutation.behaviour import iterate_alterations
from pytest_magicka.mutation.games import GameMutant, PlayPool, create_game_mutants
from pytest_magicka.mutation.model import ANY_GATE, Inapplicable, Mutant, MutantOutcome, altering
from pytest_magicka.mutation.pool import CasePool
from pytest_magicka.mutation.rules_source import RuleSource, get_python_rules, trace_lines
from pytest_magicka.mutation.source import SourceMutant, create_source_mutants
from pytest_magicka.mutation.structural.selection import StructuralMutants
from pytest_magicka.mutation.structural.sequential import SequentialTest
from pytest_magicka.replay.workload import Workload
from pytest_magicka.sampling.context import SamplingContext

type AnyMutant = Mutant | GameMutant | SourceMutant
COMPARING_GATES = "runtime_equivalence", "replay_drift"
RUNTIME_GATES = (*COMPARING_GATES, "no_crashes")
MAX_PLAYS = 256
MAX_CASES = 2_048  # before a mutant counts as a survivor
LINE_BUDGET_FACTOR = 20  # times the line count of the longest original run


def _shuffle_mutants[M: AnyMutant](mutants: list[M]) -> list[M]:
    return sorted(mutants, key=lambda mutant: derive_seed(mutant.name))


def _create_record(mutant: AnyMutant, outcome: MutantOutcome) -> MutantRecord:
    is_shown = outcome.status == "survived" and not isinstance(mutant, Mutant | GameMutant)
    diff = mutant.diff if is_shown else ""  # type: ignore[union-attr]
    return MutantRecord(*outcome, mutant.name, mutant.family, mutant.expected_gate, diff)


class MutationTester:
    """With `is_exhaustive`, includes every runtime mutant and every required structural one."""

    def __init__(
        self,
        context: SamplingContext,
        profile: Profile,
        workload: Workload,
        *,
        is_exhaustive: bool = True,
    ) -> None:
        universe = self.universe = context.universe
        self.volumes, self.profile = context.volumes, profile
        self._workload, self._is_exhaustive = workload, is_exhaustive
        self.pool = CasePool(universe, workload)
        self._sequential_test = SequentialTest(self.universe, self.volumes, profile)
        # Without a second runtime, the stored hashes detect a changed record.
        gates = (g for g in COMPARING_GATES if find_exemption(GATES[g], universe, profile) is None)
        self.comparing_gate = next(gates, "")

    @cached_property
    def rule_source(self) -> RuleSource | None:
        rules = get_python_rules(self.universe)
        return RuleSource(rules, self.universe, self.pool) if rules else None

    @cached_property
    def _files(self) -> frozenset[str]:
        functions = self.rule_source.functions if self.rule_source else ()
        return frozenset(function.__code__.co_filename for function in functions)

    @cached_property
    def _play_pool(self) -> PlayPool:
        assert isinstance(self.universe, GameUniverse)
        return PlayPool(self.universe, self._workload)

    @cached_property
    def _structural(self) -> StructuralMutants:
        return StructuralMutants(self.universe, self.profile, weakens=self.volumes.weakens_mutants)

    @cached_property
    def structural_order(self) -> list[Mutant]:
        return self._structural.list_in_order(required_first=self._is_exhaustive)

    @property
    def _structural_count(self) -> int:
        return max(self.volumes.mutants, len(self._structural.required) * self._is_exhaustive)

    @property
    def _user_structural_mutants(self) -> list[Mutant]:
        return [m for m in self._user_mutants if m.expected_gate not in RUNTIME_GATES]

    def test_structural_mutants(self, start: int, step: int) -> Iterator[MutantRecord]:
        """Test every `step`-th mutant from `start`. The next mutant replaces one left out."""
        yield from map(self.test_mutant, self._user_structural_mutants[start::step])
        for mutant, reason in self._structural.impossible_collapses if start == 0 else ():
            yield _create_record(mutant, MutantOutcome("left out", note=reason))
        quota = remaining = len(range(start, self._structural_count, step))
        for index, mutant in enumerate(self.structural_order[start::step]):
            if not remaining:
                return
            record = self.test_mutant(mutant)
            remaining -= record.status != "left out"
            if record.status != "left out" or index < quota:
                yield record

    @cached_property
    def _source_mutants(self) -> list[SourceMutant]:
        if not (self.comparing_gate and self.rule_source):
            return []
        return list(create_source_mutants(self.rule_source.functions))

    @property
    def exclusions(self) -> dict[str, str]:
        return {m.name: m.exclusion for m in self._source_mutants if m.exclusion}

    def list_runtime_mutants(self) -> list[AnyMutant]:
        """Return the user's mutants, and all built-in ones or a fixed sample of each family."""
        user_mutants = [m for m in self._user_mutants if m.expected_gate in RUNTIME_GATES]
        source = [mutant for mutant in self._source_mutants if not mutant.exclusion]
        if self._is_exhaustive:
            return [*user_mutants, *self._behaviour_mutants, *source]
        pairs = zip_longest(_shuffle_mutants(self._behaviour_mutants), _shuffle_mutants(source))
        return [*user_mutants, *islice(filter(None, chain(*pairs)), self.volumes.mutants)]

    @cached_property
    def _behaviour_mutants(self) -> list[Mutant | GameMutant]:
        gate = self.comparing_gate
        if not gate:
            return []
        if isinstance(self.universe, GameUniverse):
            return list(create_game_mutants(self.universe))
        pairs = iterate_alterations(self.universe.schema, *self.pool.first_runs)
        return [Mutant(name, altering(alteration), gate, "behaviour") for name, alteration in pairs]

    @cached_property
    def _user_mutants(self) -> list[Mutant]:
        known = dict.fromkeys((*STATISTICAL_GATES, *RUNTIME_GATES))
        mutants = []
        for mutator in self.universe.mutators:
            name, gate = mutator.name, mutator.expected_detection_reason()
            if gate not in known:
                raise SetupError(f"Mutant {name!r} expects {gate!r}. {suggest_name(gate, known)}")
            mutants.append(Mutant(name, mutator.mutate, gate))
        return mutants

    def test_mutant(self, mutant: AnyMutant) -> MutantRecord:
        """An error in the harness gives the status "error", and does not kill `mutant`."""
        try:
            outcome = self._run_mutant(mutant)
        except Inapplicable as reason:
            outcome = MutantOutcome("left out", note=str(reason))
        except RuntimeCrash, GameCrash:  # of the original runtime, which is reported as a failure
            raise
        except Exception:
            outcome = MutantOutcome("error", note=traceback.format_exc(limit=-3))
        return _create_record(mutant, outcome)

    def _run_mutant(self, mutant: AnyMutant) -> MutantOutcome:
        expected = mutant.expected_gate
        if isinstance(mutant, GameMutant):
            outcome = self._play_pool.test_mutant(mutant, self.comparing_gate, MAX_PLAYS)
        elif not isinstance(mutant, Mutant):
            outcome = self._run_source_mutant(mutant)
        elif expected in RUNTIME_GATES:
            blocks = self.pool.iterate_blocks(MAX_CASES, perturbed=True)
            outcome = self._compare_records(mutant.mutate(self.pool.original), blocks)
        else:
            runtime = mutant.mutate(self.universe.reference)
            outcome = self._sequential_test.test_mutant(runtime, GATES[expected])
        required_gate = self.comparing_gate if expected in COMPARING_GATES else expected
        if outcome.status == "killed" and required_gate not in (ANY_GATE, outcome.gate):
            return MutantOutcome("survived", note=f"It failed {outcome.gate}, and not {expected}.")
        return outcome

    def _compare_records(
        self, mutated: Runtime, blocks: Iterable[tuple[Batch, Records]], max_lines: int = 0
    ) -> MutantOutcome:
        guarded, run_count = GuardedRuntime(mutated, "under_test"), 0
        for batch, expected in blocks:
            limit = max_lines * len(batch)
            try:
                with trace_lines(self._files, limit) if limit else nullcontext():
                    records = guarded.call(batch)
            except RuntimeCrash as crash:
                return MutantOutcome("killed", "no_crashes", crash.description.partition("\n")[0])
            if find_unequal_runs(batch.schema, expected, records).any():
                return MutantOutcome("killed", self.comparing_gate)
            run_count += len(batch)
        return MutantOutcome("survived", note=f"Its records are unchanged in {run_count:,} runs.")

    @cached_property
    def _interpreted(self) -> Runtime:
        assert self.rule_source is not None
        return self.rule_source.runtime

    @cached_property
    def _line_coverage(self) -> tuple[dict[tuple[str, int], list[int]], int]:
        """The first runs that execute each line, and the maximum line count of a run."""
        batch, runs_by_line, max_lines = self.pool.first_runs[0], defaultdict(list), 0
        step = len(batch.schema.executors) + 1  # cycles through the executors
        for run in range(0, len(batch), step):
            with trace_lines(self._files, math.inf) as lines:
                self._interpreted.run(batch.take([run]))
            max_lines = max(max_lines, lines.count)
            for line in lines.reached:
                runs_by_line[line].append(run)
        return runs_by_line, max_lines

    def _iterate_source_blocks(
        self, runs: list[int], max_cases: int
    ) -> Iterator[tuple[Batch, Records]]:
        batch, records = self.pool.first_runs
        for subset in filter(None, (runs[:1], runs[1:5], runs[5:])):
            yield batch.take(subset), records.take(np.array(subset))
        yield from self.pool.iterate_blocks(max_cases, perturbed=False)

    def _run_source_mutant(self, mutant: SourceMutant, max_cases: int = MAX_CASES) -> MutantOutcome:
        try:
            mutated = mutant.mutate(self._interpreted)
        except SyntaxError as error:
            raise Inapplicable(f"It does not load: {error.msg}") from None
        runs_by_line, max_lines = self._line_coverage
        blocks = self._iterate_source_blocks(runs_by_line[mutant.file, mutant.line], max_cases)
        return self._compare_records(mutated, blocks, LINE_BUDGET_FACTOR * (max_lines + 1_000))

    def test_universe_controls(self) -> Iterator[MutantRecord]:
        """Test that the unchanged universe passes every gate that must kill a mutant."""
        mutants = *self._user_structural_mutants, *self.structural_order[: self._structural_count]
        for gate in dict.fromkeys(mutant.expected_gate for mutant in mutants):
            if (outcome := self._sequential_test.test_control(GATES[gate])).status != "left out":
                yield MutantRecord(*outcome, "the universe, rewritten with no change")

    def test_runtime_controls(self) -> Iterator[MutantRecord]:
        """Test that a no-op mutant of each family survives."""
        if self.comparing_gate and isinstance(self.universe, GameUniverse):
            unchanged = GameMutant("the game, wrapped with no change", "cast_spell", operator.call)
            outcome = self._play_pool.test_mutant(unchanged, self.comparing_gate, max_plays=8)
            yield MutantRecord(*outcome, unchanged.name)
        elif self.comparing_gate:
            no_op = altering(lambda runtime, batch: runtime.run(batch))(self.pool.original)
            outcome = self._compare_records(no_op, self.pool.iterate_blocks(16, perturbed=True))
            yield MutantRecord(*outcome, "the runtime, wrapped with no change")
        for mutant in self._source_mutants[:1]:
            outcome = self._run_source_mutant(replace(mutant, new=mutant.old), max_cases=16)
            yield MutantRecord(*outcome, "the source, reloaded with no change")
