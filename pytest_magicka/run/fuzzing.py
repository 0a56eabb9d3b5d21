"""Run the guided search for a duration, in rounds. After each, its plays and failures are saved."""

import os
import time
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from magicka_runtime import SetupError
from magicka_strategies.choices import derive_seed
from pytest_magicka.failures.model import Failure
from pytest_magicka.jobs.fuzzing import ArchiveUpdate, FuzzJob
from pytest_magicka.jobs.model import JobResult
from pytest_magicka.jobs.search import PromotedJob
from pytest_magicka.project.settings import Project
from pytest_magicka.replay.corpus import promote_failures
from pytest_magicka.replay.fuzz_corpus import get_corpus_path, load_plays, save_plays
from pytest_magicka.run.run import Run, start_run
from pytest_magicka.sandbox.runner import Runner
from pytest_magicka.search.evidence import GuidedCounts, SearchCounts

_FIRST_ROUND_SECONDS, _MAX_ROUND_SECONDS = 1, 15  # rounds double in length


class FuzzProgress(NamedTuple):
    seconds: float
    move_count: int
    feature_count: int
    play_count: int  # in the saved corpus
    cause_count: int


class FuzzFinding(NamedTuple):
    failure: Failure
    path: Path | None  # None if the corpus had it already


@dataclass
class _Worker:
    runner: Runner
    seed: int
    unseen: list[str]  # plays of the saved corpus
    plays: dict[str, None] = field(default_factory=dict)  # of its archive
    retained: list[str] = field(default_factory=list)  # saved until it has played them all
    move_count: int = 0
    feature_count: int = 0

    def apply_update(self, update: ArchiveUpdate, counts: GuidedCounts) -> None:
        self.retained = [*self.retained, *self.unseen] if update.pending_count else []
        self.unseen = []
        for line in update.removed:
            self.plays.pop(line, None)
        self.plays |= dict.fromkeys(update.added)
        self.move_count, (self.feature_count,) = counts.move_count, counts.feature_counts


class Fuzzer:
    def __init__(self, project: Project, seed: int, worker_count: int) -> None:
        # No gate of depth is run, so the planner must prepare none.
        settings = project.settings.model_copy(update={"profile": "engine"})
        self._project, self._seed = replace(project, settings=settings), seed
        self.corpus_path = get_corpus_path(project.root, project.require_universe())
        self.resumed_plays = load_plays(self.corpus_path)
        self.best_scores = SearchCounts()
        self._worker_count, self._lost_move_count = worker_count, 0
        self._causes: set[tuple[str, str | None]] = set()
        self._stop_path = self.corpus_path.with_name(f"stop-{os.getpid()}")
        self._is_searching = False

    def request_stop(self) -> bool:
        """End `run` once it has reported this round. Return False if no search is running."""
        was_searching, self._is_searching = self._is_searching, False
        if was_searching:
            self._stop_path.touch()
        return was_searching

    def run(self, seconds: float) -> Generator[FuzzProgress | FuzzFinding]:
        start_time = time.monotonic()
        with ExitStack() as stack:
            pool = stack.enter_context(ThreadPoolExecutor(self._worker_count))
            run = stack.enter_context(closing(start_run(self._project, "full", self._seed)))
            self.universe = run.planner.universe
            yield from self._check_stored(run)
            workers = [self._create_worker(run, n, stack) for n in range(self._worker_count)]
            round_seconds = float(_FIRST_ROUND_SECONDS)
            # However short the duration, one round is run.
            remaining = max(start_time + seconds - time.monotonic(), round_seconds)
            save_plays(self.corpus_path, self.resumed_plays)  # creates the stop file's directory
            stack.callback(self._stop_path.unlink, missing_ok=True)
            self._is_searching = True
            while remaining > 0 and self._is_searching:
                limit = min(round_seconds, remaining)
                jobs = [
                    FuzzJob(worker.seed, limit, self._stop_path, worker.unseen, part=index)
                    for index, worker in enumerate(workers)
                ]
                results = list(pool.map(Runner.execute_job, [w.runner for w in workers], jobs))
                self._stop_path.unlink(missing_ok=True)
                plays = self._merge_results(workers, results)
                yield from self._report_new(run, [f for r in results for f in r.evidence.failures])
                for result in results:
                    _raise_unless_recoverable(result)
                move_count = self._lost_move_count + sum(worker.move_count for worker in workers)
                feature_count = max(worker.feature_count for worker in workers)
                elapsed = time.monotonic() - start_time
                yield FuzzProgress(elapsed, move_count, feature_count, plays, len(self._causes))
                round_seconds = min(2 * round_seconds, _MAX_ROUND_SECONDS)
                remaining = start_time + seconds - time.monotonic()

    def _check_stored(self, run: Run) -> Iterator[FuzzFinding]:
        """A cause that a stored failure shows is not promoted again."""
        run.planner.run_preflight(None, self._worker_count)
        run.worker_runner.plan = run.planner.plan
        stored = run.worker_runner.execute_job(PromotedJob()).raise_setup_error()
        yield from self._report_new(run, run.planner.evidence.failures + stored.evidence.failures)
        if not run.planner.can_search:
            raise SetupError(f"{run.planner.stop_reason} `pytest --magicka-fast` shows why.")

    def _create_worker(self, run: Run, index: int, stack: ExitStack) -> _Worker:
        runner = Runner(self._project.root)
        runner.plan = run.planner.plan
        stack.callback(runner.interrupt)
        # Each plays its share of the corpus first, and the others' plays in the next round.
        share = self.resumed_plays[index :: self._worker_count]
        return _Worker(runner, derive_seed(self._seed, index, "fuzz"), share)

    def _merge_results(
        self, workers: list[_Worker], results: list[JobResult[ArchiveUpdate]]
    ) -> int:
        """Exchange the new plays and save the corpus. Return its size."""
        for worker, result in zip(workers, results, strict=True):
            if result.value:
                worker.apply_update(result.value, result.evidence[GuidedCounts])
            else:  # its search is lost, and would meet the same fault with the same seed
                worker.runner.close()
                self._lost_move_count += worker.move_count
                worker.unseen = list(
                    dict.fromkeys([*worker.plays, *worker.retained, *worker.unseen])
                )
                worker.plays, worker.move_count, worker.seed = {}, 0, worker.seed + 2
        for worker, result in zip(workers, results, strict=True):
            self.best_scores.best_scores |= {
                gate: [*filter(None, [self.best_scores.find_best(gate)]), *scores]
                for gate, scores in result.evidence[SearchCounts].best_scores.items()
            }
            for other in workers if result.value else ():
                added = result.value.added if result.value and other is not worker else ()
                other.unseen += (line for line in added if line not in other.plays)
        lines = {line: None for w in workers for line in (*w.plays, *w.retained, *w.unseen)}
        save_plays(self.corpus_path, lines)
        return len(lines)

    def _report_new(self, run: Run, failures: list[Failure]) -> Iterator[FuzzFinding]:
        new = [failure for failure in failures if (failure.kind, failure.cause) not in self._causes]
        self._causes |= {(failure.kind, failure.cause) for failure in new}
        pipeline = run.create_pipeline()
        for failure in pipeline.deduplicate_and_shrink(new):
            entries = pipeline.create_entries([failure])
            path = promote_failures(self._project.writable_corpus_directory, entries)
            yield FuzzFinding(failure, path)


def _raise_unless_recoverable(result: JobResult[ArchiveUpdate]) -> None:
    if result.raise_setup_error().lost_reason and not result.evidence.failures:
        raise SetupError(result.lost_reason)
