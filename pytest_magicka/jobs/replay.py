"""The jobs that replay and hash the stored cases."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, zip_longest

import numpy as np

from magicka_runtime import Play
from magicka_runtime.arrays import Array
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.trace.hashes import CaseHashes, compute_case_hashes
from magicka_runtime.world.cases import Cases
from pytest_magicka.failures.game_failures import create_crash_failure
from pytest_magicka.failures.model import AnyStoredCase
from pytest_magicka.failures.staleness import sample_start
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.replay.plays import create_player, get_play_source, hash_play
from pytest_magicka.replay.workload import hash_case_runs
from pytest_magicka.sampling.cell_plays import get_last_case
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet


class ReplayHashes(Evidence):
    # At most one array, [case, role, hash]. A game's row is empty if its play crashed or never ran.
    arrays: list[Array] = field(default_factory=list)


class SecondProcessHashes(ReplayHashes):
    pass


@dataclass(frozen=True)
class ReplayJob(Job[None]):
    kind = "replay"
    is_interruptible = True

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        output.add(ReplayHashes([hashes := _allocate_hashes(context)]))
        _fill_hashes(context, _order_cases(context), hashes, output)


@dataclass(frozen=True)
class DeterminismJob(Job[None]):
    """Repeats the replay in another order, in a sandbox with another hash seed."""

    kind = "determinism"
    is_interruptible = True

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        order = _order_cases(context)
        # Reversed within growing groups, so that a budget leaves both processes the same plays.
        cuts = 2 ** np.arange(len(order).bit_length() if context.is_game else 0)
        order = np.concatenate([group[::-1] for group in np.split(order, cuts)])
        output.add(SecondProcessHashes([hashes := _allocate_hashes(context)]))
        _fill_hashes(context, order, hashes, output)


@dataclass(frozen=True)
class RecordJob(Job[Array]):
    """Returns the reference's hashes, as [case, hash]."""

    kind = "record"

    def execute(self, context: JobContext, output: EvidenceSet) -> Array:
        hashes = _allocate_hashes(context)[:, :1]
        _fill_hashes(context, np.arange(len(hashes)), hashes, output)
        return hashes[:, 0]


def _allocate_hashes(context: JobContext) -> Array:
    roles = context.game.drivers if context.is_game else context.universe.runtimes
    return np.zeros((len(context.plan.workload), len(roles), len(CaseHashes._fields)), "S16")


def _order_cases(context: JobContext) -> Array:
    """A budget may end a game's replay, so promoted plays come first, then the others in turn."""
    workload = context.plan.workload
    if not context.is_game:
        return np.arange(len(workload))
    stored_count, seed_count = len(workload.seeds) - workload.unstored_count, len(workload.seeds)
    pairs = zip_longest(range(stored_count), range(stored_count, seed_count))
    seeded = [index for index in chain(*pairs) if index is not None]
    return np.array([*range(seed_count, len(workload)), *seeded], np.int64)


def _fill_hashes(context: JobContext, order: Array, hashes: Array, output: EvidenceSet) -> None:
    """Hash the runtime under test too, if `hashes` has a second role."""
    universe, workload, has_port = context.universe, context.plan.workload, hashes.shape[1] > 1
    if not context.is_game:
        universe = universe if has_port else replace(universe, under_test=None)
        for indices, batch in workload.iterate_batches(universe, order):
            hashes[indices] = np.array(hash_case_runs(universe, batch), "S16").swapaxes(0, 1)
        return
    drivers = context.game.drivers
    for index in order.tolist():
        source = get_play_source(universe.schema, workload, index)
        try:
            hashes[index, 0], play = hash_play(drivers["reference"], source)
        except GameCrash as crash:
            failure = create_crash_failure(crash)
            output.failures += (
                [] if any(map(failure.has_same_cause, output.failures)) else [failure]
            )
            continue
        if has_port:
            with suppress(GameCrash):  # the search for mismatches reports it
                script = create_player(universe.schema, play)
                hashes[index, 1], _ = hash_play(drivers["under_test"], script)


@dataclass(frozen=True)
class HashCaseJob(Job[CaseHashes]):
    kind = "hash_case"
    case: AnyStoredCase

    def execute(self, context: JobContext, output: EvidenceSet) -> CaseHashes:
        schema = context.universe.schema
        if isinstance(case := self.case.build(schema), Play):
            if context.is_game:
                return hash_play(context.game.drivers["reference"], create_player(schema, case))[0]
            case = get_last_case(context.universe, case)
        batch = Cases.from_cases([case]).build_batch()
        return compute_case_hashes(batch, context.universe.reference.run(batch))[0]


@dataclass(frozen=True)
class SampleStartJob(Job[dict[str, str]]):
    kind = "sample_start"
    seed: int

    def execute(self, context: JobContext, output: EvidenceSet) -> dict[str, str]:
        return sample_start(context.game.drivers["reference"], self.seed)
