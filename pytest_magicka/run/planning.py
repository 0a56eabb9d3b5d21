"""Which jobs produce each type of evidence. The jobs never depend on the number of workers."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from magicka_runtime import Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.coverage.source_coverage import CoverageEvidence
from pytest_magicka.gates.mutation.mutation_control import ControlEvidence
from pytest_magicka.gates.mutation.records import MutantEvidence
from pytest_magicka.gates.replay.replay_determinism import DeterminismEvidence
from pytest_magicka.gates.replay.replay_drift import DriftEvidence
from pytest_magicka.gates.replay.save_load import LoadedSaves
from pytest_magicka.jobs.measurement import RuneProbeJob, SweepJob
from pytest_magicka.jobs.model import Job
from pytest_magicka.jobs.mutation import ControlJob, CoverageJob, MutantJob
from pytest_magicka.jobs.replay import DeterminismJob, ReplayJob
from pytest_magicka.jobs.saves import LoadJob, SaveJob
from pytest_magicka.jobs.search import EdgeJob, PromotedJob, PropertyJob, RelationJob, SearchJob
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.sampling.collection import select_types
from pytest_magicka.sampling.evidence import Evidence
from pytest_magicka.sampling.measures import ProbeEvidence, SweepEvidence
from pytest_magicka.sampling.properties import RunProperty
from pytest_magicka.sampling.volumes import Volumes
from pytest_magicka.search.evidence import EdgeCases, GuidedCounts, RelationChecks, SearchCounts
from pytest_magicka.search.relations import get_relations

_SHARD_CASES = 2_500
# Up to this volume there are two searches. Beyond it, their number and their size grow alike, since
# more of them occupy more workers, and longer ones climb further.
_SEARCH_MOVES = 100_000
_MIN_SHARDS = 10
_EARLY_SHARDS = 3
_EDGE_CASES = 1_000  # Hypothesis keeps each example of a search in memory
_MAX_MUTANT_JOBS = 8
_MIN_STRUCTURAL_MUTANTS = 16  # for each job, since each process runs its own controls
_MIN_RUNTIME_MUTANTS = 128  # for each job, since each process parses the source

type JobType = type[Job[Any]]

# Every search for failing cases also checks those that failed before.
_PRODUCERS: dict[type[Evidence], tuple[JobType, ...]] = {
    RunProperty: (SweepJob, PromotedJob),
    SweepEvidence: (SweepJob,),
    ProbeEvidence: (RuneProbeJob,),
    EdgeCases: (EdgeJob, PromotedJob),
    SearchCounts: (SearchJob, PropertyJob, PromotedJob),
    GuidedCounts: (SearchJob, PromotedJob),
    RelationChecks: (RelationJob,),
    DriftEvidence: (ReplayJob, PromotedJob),
    DeterminismEvidence: (ReplayJob, PromotedJob, DeterminismJob),
    LoadedSaves: (SaveJob, LoadJob),
    CoverageEvidence: (CoverageJob,),
    ControlEvidence: (ControlJob, MutantJob),
    MutantEvidence: (MutantJob,),
}
# These run in the controller's own sandbox, whose hash seed differs from the workers'.
SECOND_PROCESS_JOBS = DeterminismJob, LoadJob


def get_producers(kind: type[Evidence]) -> tuple[JobType, ...]:
    """Return no job type for evidence that the controller makes itself."""
    return next((_PRODUCERS[base] for base in kind.__mro__ if base in _PRODUCERS), ())


def list_job_types(kinds: Iterable[type[Evidence]]) -> set[JobType]:
    return {job_type for kind in kinds for job_type in get_producers(kind)}


def plan_jobs(
    universe: Universe, volumes: Volumes, kinds: Sequence[type[Evidence]], corpus: Corpus
) -> list[Job[Any]]:
    needed = list_job_types(kinds)
    jobs = [job for job in _iterate_jobs(universe, volumes, kinds, corpus) if type(job) in needed]
    return sorted(jobs, key=_rank_game_job) if isinstance(universe, GameUniverse) else jobs


def _iterate_jobs(
    universe: Universe, volumes: Volumes, kinds: Sequence[type[Evidence]], corpus: Corpus
) -> Iterator[Job[Any]]:
    """Long jobs come first, so that the workers finish together on the sweep's equal shards."""
    is_game = isinstance(universe, GameUniverse)
    has_saves = is_game and "save" not in universe.missing_features
    yield PromotedJob()
    for part, start in enumerate(range(0, volumes.adversarial_cases, _EDGE_CASES)):
        yield EdgeJob(min(_EDGE_CASES, volumes.adversarial_cases - start), part=part)
    yield ReplayJob()
    if has_saves:
        yield SaveJob(volumes.save_count)
    search_count = 2 * math.ceil(math.sqrt(volumes.moves / _SEARCH_MOVES))
    yield from (SearchJob(-(-volumes.moves // search_count), part=n) for n in range(search_count))
    if not is_game:
        yield from (PropertyJob(s, part=n) for n, s in _split_range(volumes.relation_cases))
    for part, gate in enumerate(get_relations(universe)):
        yield RelationJob(gate, [e for e in corpus.examples.values() if e.owner == gate], part=part)
    for part, kind in enumerate(select_types(kinds, ProbeEvidence)):
        yield RuneProbeJob(kind, part=part)
    yield from (CoverageJob(), ControlJob())
    yield from _split_mutants(volumes.mutants)
    for part, span in _split_range(volumes.count_cases(universe.schema)):
        yield SweepJob(span, select_types(kinds, SweepEvidence), part=part)
    yield DeterminismJob()
    if has_saves:
        yield LoadJob()


def _split_range(count: int) -> Iterator[tuple[int, range]]:
    size = max(min(_SHARD_CASES, math.ceil(count / _MIN_SHARDS)), 1)
    return enumerate(range(start, min(start + size, count)) for start in range(0, count, size))


def _split_mutants(count: int) -> Iterator[MutantJob]:
    part = 0
    for is_structural, size in (False, _MIN_RUNTIME_MUTANTS), (True, _MIN_STRUCTURAL_MUTANTS):
        job_count = min(math.ceil(count / size), _MAX_MUTANT_JOBS)
        yield from (MutantJob(is_structural, n, job_count, part=part + n) for n in range(job_count))
        part += job_count


def _rank_game_job(job: Job[Any]) -> int:
    """Most of the sweep comes last, since a budget can end it early and lose no gate."""
    if isinstance(job, SECOND_PROCESS_JOBS):
        return 4
    if isinstance(job, SweepJob):
        return 0 if job.part < _EARLY_SHARDS else 3
    return {RuneProbeJob: 1, ControlJob: 2, MutantJob: 2}.get(type(job), 0)
