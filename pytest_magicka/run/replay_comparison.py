"""Compare the replay's hashes with the stored ones, and with those of a second process."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from magicka_runtime import Batch, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.games.observations import find_divergence
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_runtime.trace.hashes import CaseHashes
from pytest_magicka.failures.model import ROLE_NAMES, Failure
from pytest_magicka.gates.replay import replay_determinism
from pytest_magicka.gates.replay.replay_determinism import DeterminismEvidence
from pytest_magicka.gates.replay.replay_drift import DriftEvidence, RuntimeDrift
from pytest_magicka.jobs.diagnosis import ObserveCaseJob, ObservePlayJob
from pytest_magicka.jobs.model import Job
from pytest_magicka.project.corpus_status import list_case_ids
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.replay.determinism import create_determinism_failure
from pytest_magicka.replay.workload import Workload
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sandbox.runner import Runner

_COMPARED_CASES = 3  # of those that differ between processes, until one shows where


def find_drift(corpus: Corpus, workload: Workload, hashes: Array) -> DriftEvidence:
    """`hashes` is [case, role, hash]."""
    expected, drifts = corpus.expected_hashes, []
    indices = {id_: n for n, id_ in enumerate(list_case_ids(workload)) if expected.get(id_)}
    ids, names = list(indices), np.array(CaseHashes._fields)
    stored = np.array([expected[id_] for id_ in ids], "S16").reshape(-1, len(names))
    by_role = hashes[list(indices.values())].swapaxes(0, 1)
    for runtime, actual in zip(ROLE_NAMES.values(), by_role, strict=False):
        is_hashed = actual[:, 0] != b""
        is_wrong = (actual != stored) & is_hashed[:, None]
        drifted = {
            ids[n]: names[is_wrong[n]].tolist() for n in np.flatnonzero(is_wrong.any(axis=1))
        }
        drifts.append(RuntimeDrift(runtime.lower(), int(is_hashed.sum()), drifted))
    return DriftEvidence(drifts)


def compare_processes(
    universe: Universe, runners: Sequence[Runner], first: Array, second: Array, output: EvidenceSet
) -> None:
    """Add the evidence on determinism to `output`, and a failure that shows one difference."""
    is_hashed = (first[..., 0] != b"") & (second[..., 0] != b"")
    is_different = (first != second).any(axis=2) & is_hashed
    workload, roles = runners[0].plan.workload, list(ROLE_NAMES)
    # Promoted cases come first. They follow the seeds in the workload.
    rows = sorted(np.argwhere(is_different).tolist(), key=lambda row: row[0] < len(workload.seeds))
    compare = (
        _compare_plays if isinstance(universe, GameUniverse) else partial(_compare_cases, universe)
    )
    failures = (compare(runners, index, roles[role]) for index, role in rows[:_COMPARED_CASES])
    notes = []
    if failure := next(filter(None, failures), None):
        output.failures.append(failure)
    elif rows:
        notes.append(
            f"The case {list_case_ids(workload)[rows[0][0]]} differs between two processes, and "
            "not when each runs it first. State leaks from earlier cases, so reset every "
            "module-level counter and cache for each; or it is nondeterministic now and then."
        )
    counts = int(is_hashed.any(axis=1).sum()), int(is_different.any(axis=1).sum())
    output.add(DeterminismEvidence(*counts, notes))


def _observe_in_new_sandbox[T](runner: Runner, job: Job[T]) -> T | None:
    """Otherwise a leak from earlier cases would look like nondeterminism."""
    runner.close()
    return runner.execute_job(job, isolates_crash=False).value


def _compare_cases(
    universe: Universe, runners: Sequence[Runner], index: int, role: str
) -> Failure | None:
    first, second = (_observe_in_new_sandbox(one, ObserveCaseJob(index, role)) for one in runners)
    if first is None or second is None:
        return None
    lines = [f"{ROLE_NAMES[role]} gives another result for this case in another process."]
    if first.generators:
        lines.append(
            f"It draws from the global generator of {' and '.join(first.generators)}. Unless it "
            "seeds that from the world's seed in each run, it is nondeterministic."
        )
    batch, names = Batch(universe.schema, *first.inputs), ("first process", "second process")
    for run in np.flatnonzero(find_unequal_runs(universe.schema, first.records, second.records))[
        :1
    ].tolist():
        lines += [
            "The engine is nondeterministic. The usual causes are the order of a set, hash(), the "
            "clock and an unseeded generator.",
            describe_difference(batch, first.records, second.records, run, names),
        ]
    if len(lines) == 1:
        lines.append(
            "Run alone it agrees in both. Either state leaks into it from the cases that ran "
            "before it, or a rare random draw makes it vary, as from an unseeded generator."
        )
    gate, message = replay_determinism.GATE.id, "\n".join(lines)
    return Failure(
        kind="nondeterminism", message=message, case=first.case, gate=gate, cause=gate, runtime=role
    )


def _compare_plays(runners: Sequence[Runner], index: int, role: str) -> Failure | None:
    first, second = (
        _observe_in_new_sandbox(runner, ObservePlayJob(index, role, warm_up_count=3 * number))
        for number, runner in enumerate(runners)
    )
    if first is None or second is None:
        return None
    (recording, generators), (other, _) = first, second
    if not (divergence := find_divergence(recording.observations, other.observations)):
        return None
    finding = "is nondeterministic: the same seed and moves give another result in another process."
    gate = replay_determinism.GATE.id
    return create_determinism_failure(role, gate, recording.play, divergence, generators, finding)
