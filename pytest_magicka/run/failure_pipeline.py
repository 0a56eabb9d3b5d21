"""From the failures that jobs found to those that a run reports and promotes, one for a cause."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from magicka_runtime import Schema
from magicka_runtime.trace.causes import LOG_PATH, TURN_SUBJECT
from pytest_magicka.failures.model import EQUIVALENCE, SAVE_LOAD, Failure, StoredCase, StoredPlay
from pytest_magicka.jobs.reduction import LoopJob, ShrinkJob
from pytest_magicka.jobs.replay import HashCaseJob, SampleStartJob
from pytest_magicka.replay.corpus import Corpus, Promoted
from pytest_magicka.replay.entries import Hashes, PromotedCase, PromotedExample
from pytest_magicka.replay.renaming import add_names
from pytest_magicka.sandbox.runner import Runner

type _RunKey = tuple[bytes, int, int, bytes]  # world, turn, seed and program
type _Related = Mapping[str | None, Collection[str]]  # by cause, those that any of its cases showed

_MAX_FULLY_SHRUNK = 8  # causes; more of them share the time of so many


@dataclass
class FailurePipeline:
    schema: Schema
    runner: Runner
    corpus: Corpus
    seconds_per_run: float
    deadline: float  # a Unix time, for shrinking

    def deduplicate_and_shrink(self, failures: Iterable[Failure]) -> list[Failure]:
        """Return the smallest failure of each cause, with the count of them all."""
        groups = _group_by_cause(self._match_stored(failures))
        effort, reduced = min(_MAX_FULLY_SHRUNK / max(len(groups), 1), 1), []
        for group in groups:
            reduced += self._reduce_group(group, effort)
        # Shrinking may have met a fatal failure of a cause that is already listed.
        distinct = list(map(self._combine_group, _group_by_cause(reduced)))
        related = {g[0].cause: {name for f in g for name in f.related_causes} for g in groups}
        return list(map(self._add_loop, _merge_related(distinct, related, self._is_new)))

    def _combine_group(self, group: list[Failure]) -> Failure:
        """A stored case is preferred, and then a play, which shows that a player can get there."""

        def rank_failure(failure: Failure) -> tuple[bool, bool, bool, int]:
            is_case = isinstance(failure.case, StoredCase)
            return self._is_new(failure), not failure.shrunk, is_case, failure.case.size

        best = min(group, key=rank_failure)
        gate = next(filter(None, (failure.gate for failure in (best, *group))), None)
        seeds = next(filter(None, (failure.seeds for failure in (best, *group))), None)
        count = sum(failure.count for failure in group)
        return best.model_copy(update={"gate": gate, "seeds": seeds, "count": count})

    def _reduce_group(self, group: list[Failure], effort: float) -> list[Failure]:
        """A stored case that is not shrunk is one whose run ended first."""
        failure = self._combine_group(group)
        if failure.shrunk or failure.fatal or failure.needs_two_processes:
            return [failure]  # crash isolation has shrunk a fatal one
        job = ShrinkJob(failure, self.seconds_per_run, self.deadline, effort)
        result = self.runner.execute_job(job)  # a smaller case may crash the sandbox
        shrunk = (result.value or failure).model_copy(update={"count": failure.count})
        return list(self._match_stored([shrunk, *result.evidence.failures]))

    def _add_loop(self, failure: Failure) -> Failure:
        is_property = failure.kind == "violation" and failure.gate != SAVE_LOAD
        if not (is_property and isinstance(failure.case, StoredPlay)):
            return failure
        job = LoopJob(failure.gate or "", failure.case, self.deadline)
        loop = self.runner.execute_job(job, isolates_crash=False).value
        return failure.model_copy(update={"loop": loop or ""})

    def create_entries(self, failures: Iterable[Failure]) -> list[Promoted]:
        """Return a corpus entry for each new failure."""
        entries: dict[str, Promoted] = {}
        for failure in filter(self._is_new, failures):
            if failure.is_of_relation:
                example = _create_example(failure)
                entries[example.id] = example
            elif (case_id := failure.case.id) not in entries:
                hashes, start = self._compute_hashes(failure), self._sample_start(failure)
                entries[case_id] = PromotedCase(
                    id=case_id, failure=failure, hashes=hashes, start=start
                )
        return [add_names(entry, self.schema) for entry in entries.values()]

    def _compute_hashes(self, failure: Failure) -> Hashes | None:
        """Use a job for each case, so that one which is fatal does not lose the others."""
        # A violation's hashes would be those of the bug, and would drift when it is fixed.
        if failure.runtime == "reference" or failure.kind in ("violation", "nondeterminism"):
            return None
        return self.runner.execute_job(HashCaseJob(failure.case), isolates_crash=False).value

    def _sample_start(self, failure: Failure) -> dict[str, str]:
        if failure.case.world is not None or failure.kind == "nondeterminism":
            return {}
        job = SampleStartJob(failure.case.seed)
        return self.runner.execute_job(job, isolates_crash=False).value or {}

    def _is_new(self, failure: Failure) -> bool:
        if failure.is_of_relation:
            return _create_example(failure).id not in self.corpus.examples
        return failure.case.id not in self.corpus.promoted

    def _match_stored(self, failures: Iterable[Failure]) -> Iterator[Failure]:
        """A crash identifies one run. If that run belongs to a promoted case, that case failed."""
        for failure in failures:
            entry = self.corpus.promoted.get(failure.case.id)
            if entry is None and failure.runtime and isinstance(failure.case, StoredCase):
                entry = self._entries_by_run.get(self._list_runs(failure.case)[0])
            is_stored = entry and not failure.is_of_relation
            yield _merge_stored(failure, entry.failure) if entry and is_stored else failure

    @cached_property
    def _entries_by_run(self) -> dict[_RunKey, PromotedCase]:
        return {
            run: entry
            for entry in self.corpus.promoted.values()
            if isinstance(entry.failure.case, StoredCase)
            for run in self._list_runs(entry.failure.case)
        }

    def _list_runs(self, stored: StoredCase) -> list[_RunKey]:
        case = stored.build(self.schema)
        program = self.schema.encode(case.program).tobytes()
        worlds = case.world, *(change.apply(case.world) for change in case.perturbations)
        return [(world.as_array().tobytes(), world.turn, world.seed, program) for world in worlds]


def _group_by_cause(failures: Iterable[Failure]) -> list[list[Failure]]:
    groups = defaultdict[object, list[Failure]](list)
    for failure in failures:
        groups[failure.kind, failure.cause].append(failure)
    return list(groups.values())


def _merge_related(
    failures: list[Failure], related: _Related, is_new: Callable[[Failure], bool]
) -> list[Failure]:
    """Count a new failure under a difference that explains it, the rarest first."""
    kept = dict(enumerate(failures))
    for index in sorted(kept, key=lambda index: failures[index].count):
        failure = kept[index]
        for other_index, other in kept.items() if is_new(failure) else ():
            if other_index != index and _is_effect(failure, other, related):
                gates = other.gate, *failure.gate_ids
                gate = next((gate for gate in gates if gate not in (None, EQUIVALENCE)), None)
                changes = {"count": other.count + failure.count, "gate": gate}
                kept[other_index] = other.model_copy(update=changes)
                del kept[index]
                break
    return list(kept.values())


def _is_effect(failure: Failure, other: Failure, related: _Related) -> bool:
    """One wrong value may leave its range, or make another field or a whole entity differ first."""
    cause = other.cause or ""
    if other.kind != "mismatch" or failure.kind != "mismatch":
        field = cause.rpartition(" ")[2]
        return other.kind == "mismatch" and failure.cause == f"under_test left {field}"
    if cause.endswith(LOG_PATH) and not (failure.cause or "").endswith(LOG_PATH):
        return False  # a wrong value must not be reported as a harmless read
    if cause in failure.related_causes or cause.startswith(
        (f"{failure.cause}.", f"{failure.cause}[")
    ):
        return True
    # A turn does many things, so two of its bugs can meet in a case that is not shrunk.
    return not cause.startswith(f"{TURN_SUBJECT} ") and failure.cause in related.get(cause, ())


def _create_example(failure: Failure) -> PromotedExample:
    """The corpus stores a relation's failure as an example that its gate owns."""
    case = json.loads(failure.case.model_dump_json())
    return PromotedExample(owner=failure.gate or "", example=case)


def _merge_stored(failure: Failure, stored: Failure) -> Failure:
    """Combine the present symptom with the stored case and its origin."""
    origin = {"case": stored.case, "seeds": stored.seeds, "shrunk": stored.shrunk or failure.shrunk}
    # Only the failure itself can name a violated invariant.
    inherits_gate = stored.kind == failure.kind or stored.cause is None
    gate = failure.gate or (stored.gate if inherits_gate else None)
    return failure.model_copy(update=origin | {"gate": gate})
