"""The jobs that repeat one case: to isolate a crash, to compare processes, or to explain it."""

import pickle
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Move, Play, Records
from magicka_runtime.arrays import Array
from magicka_runtime.games.global_random import find_used_generators, get_global_states
from magicka_runtime.games.observations import Observation
from magicka_runtime.games.players import play_moves
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.state.snapshots import take_snapshot
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.failures.model import AnyStoredCase, Failure, StoredPlay, store_case
from pytest_magicka.guards.active_call import BatchInputs
from pytest_magicka.guards.runtime import RuntimeCrash, run_around_crashes
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.jobs.search import find_case_failures
from pytest_magicka.replay.determinism import Recording, find_unseeded_generators, record_play
from pytest_magicka.replay.plays import create_player, get_play_source, hash_play
from pytest_magicka.sampling.cell_plays import execute_play, execute_segments
from pytest_magicka.sampling.evidence import EvidenceSet


@dataclass(frozen=True)
class BatchJob[T](Job[T]):
    role: str
    inputs: BatchInputs
    future: int
    origins: Array | None = None

    def build_batch(self, context: JobContext) -> Batch:
        return Batch(context.universe.schema, *self.inputs, self.future, self.origins)


@dataclass(frozen=True)
class CastJob(BatchJob[Records | str]):
    """Returns the batch's records, or how the runtime failed."""

    kind = "cast"

    def execute(self, context: JobContext, output: EvidenceSet) -> Records | str:
        try:
            return context.universe.runtimes[self.role].run(self.build_batch(context))
        except RuntimeCrash as crash:
            return crash.description


@dataclass(frozen=True)
class RerunBatchJob(BatchJob[None]):
    """Repeats a fatal batch in parts, so that the next exit of the sandbox identifies one."""

    kind = "rerun"

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        batch = self.build_batch(context)
        for part in _split_runs(batch) if len(batch) > 1 else _shorten_program(batch):
            with suppress(RuntimeCrash):  # an exception must not hide the fatal fault
                context.universe.runtimes[self.role].run(part)


def _split_runs(batch: Batch) -> Iterator[Batch]:
    yield from (batch.take([run]) for run in range(len(batch)))
    yield from (batch.take_programs(index, index + 1) for index in range(len(batch.tokens)))


def _shorten_program(batch: Batch) -> Iterator[Batch]:
    """Yield the empty program, each single token, and each prefix."""
    length = int(batch.lengths[0])
    yield batch.clear_programs()
    for step in range(length):
        tokens = batch.tokens[:, step : step + 1].copy()
        yield replace(batch, tokens=tokens, lengths=np.ones_like(batch.lengths))
    for prefix_length in range(2, length + 1):
        yield replace(batch, lengths=np.full_like(batch.lengths, prefix_length))


@dataclass(frozen=True)
class RerunSegmentsJob(Job[None]):
    """Repeats plays of compiled rules in ordinary batches, which crash isolation can split."""

    kind = "rerun_segments"
    role: str
    pickled_segments: bytes

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        universe, segments = context.universe, pickle.loads(self.pickled_segments)
        played = execute_segments(universe, segments, is_native=False)
        for _, batch in played.iterate_batches(np.flatnonzero(played.is_completed)):
            run_around_crashes(universe.runtimes[self.role], batch, len(batch))


@dataclass(frozen=True)
class RerunPlayJob(Job[None]):
    """Repeats suffixes of a fatal play, the shortest first."""

    kind = "rerun_play"
    role: str
    play: Play

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        moves, driver = self.play.moves, context.game.drivers[self.role]
        suffixes: list[tuple[Move, ...]] = [
            (Move(executor, (token,)),) for executor, spell in moves[-1:] for token in spell
        ]
        suffixes += [moves[-(2**power) :] for power in range(max(len(moves) - 1, 0).bit_length())]
        for suffix in suffixes:
            with suppress(GameCrash):  # an exception must not hide the fatal fault
                play_moves(
                    driver, *create_player(context.game.schema, Play(self.play.seed, suffix))
                )
        driver.end_moves()


class CaseObservation(NamedTuple):
    case: AnyStoredCase
    inputs: BatchInputs
    records: Records
    generators: list[str]  # the global ones that it drew from


@dataclass(frozen=True)
class ObserveCaseJob(Job[CaseObservation]):
    kind = "records"
    index: int  # in the workload
    role: str

    def execute(self, context: JobContext, output: EvidenceSet) -> CaseObservation:
        universe, workload = context.universe, context.plan.workload
        ((_, batch),) = workload.iterate_batches(universe, np.array([self.index]))
        global_states = get_global_states()
        records = universe.runtimes[self.role].run(batch)
        generators = list(find_used_generators(global_states))
        case = store_case(workload.get_case(universe, self.index))
        return CaseObservation(case, BatchInputs.extract(batch), records, generators)


@dataclass(frozen=True)
class ObservePlayJob(Job[tuple[Recording, list[str]]]):
    """Returns a play of the workload, and the unseeded global generators that it drew from."""

    kind = "observe"
    index: int
    role: str
    warm_up_count: int  # of states that are created first, to shift the play's addresses

    def execute(self, context: JobContext, output: EvidenceSet) -> tuple[Recording, list[str]]:
        schema, drivers = context.game.schema, context.game.drivers
        earlier = [drivers[self.role].start(seed) for seed in range(self.warm_up_count)]
        global_states = get_global_states()
        source = get_play_source(schema, context.plan.workload, self.index)
        recording = record_play(drivers["reference"], source)
        if self.role != "reference":
            recording = record_play(drivers[self.role], create_player(schema, recording.play))
        del earlier
        generators = find_unseeded_generators(drivers[self.role], global_states)
        return recording.drop_user_objects(), generators


class PlayAnalysis(NamedTuple):
    recording: Recording
    failures: Sequence[Failure] = ()
    hashes: Sequence[str] = ()


@dataclass(frozen=True)
class TracePlayJob(Job[PlayAnalysis]):
    kind = "trace_play"
    case: StoredPlay | CaseSeeds
    checks_properties: bool = True

    def execute(self, context: JobContext, output: EvidenceSet) -> PlayAnalysis:
        schema = context.universe.schema
        case = self.case.build(schema) if isinstance(self.case, StoredPlay) else self.case
        if isinstance(case, Play) and case.world:
            return self._trace_cells(context, case)
        driver = context.game.drivers["reference"]
        recording = record_play(driver, create_player(schema, case))
        analysis, crash = PlayAnalysis(recording.drop_user_objects()), recording.crash
        if not self.checks_properties:
            return analysis
        failures = find_case_failures(context, crash.play if crash else recording.play)
        hashes = () if crash else hash_play(driver, create_player(schema, case))[0]
        return analysis._replace(failures=failures, hashes=hashes)

    def _trace_cells(self, context: JobContext, play: Play) -> PlayAnalysis:
        universe, schema = context.universe, context.universe.schema
        played = execute_play(universe, play)
        moves = np.flatnonzero(played.is_completed)
        faults: dict[int, str | None] = {}
        for selected, batch in played.iterate_batches(moves):
            for move, codes in zip(selected, universe.reference.run(batch).faults, strict=True):
                faults[move] = next(filter(None, map(schema.get_fault_name, codes.tolist())), None)
        later = ((faults[move], played.get_after(move)) for move in moves.tolist())
        states = [(None, played.get_before(0)), *later]
        observations = [Observation(f, None, None, take_snapshot(w.as_dict())) for f, w in states]
        recording = Recording(Play(play.seed, play.moves[: len(moves)]), observations)
        return PlayAnalysis(recording, find_case_failures(context, play))
