"""The merged results depend on the plan, and never on the order of arrival."""

import pickle
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from magicka_runtime.vm import universe as ring
from pytest_magicka.gates.registry import BUILT_IN_GATES
from pytest_magicka.jobs.measurement import SweepJob
from pytest_magicka.jobs.model import JobResult
from pytest_magicka.jobs.search import EdgeJob
from pytest_magicka.replay.corpus import Corpus
from pytest_magicka.run.merge import JobResultCollector
from pytest_magicka.run.planning import get_producers, plan_jobs
from pytest_magicka.sampling.collection import SweepCounts
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.volumes import FAST
from pytest_magicka.search.evidence import EdgeCases

SHARDS = [SweepJob(range(10 * part, 10 * part + 10), [], part=part) for part in range(10)]
EMPTY_CORPUS = Corpus(Path())


def merge_results(order, failure_count=0, fatal_part=None):
    collector = JobResultCollector(SHARDS, EvidenceSet())
    for part in order:
        result = JobResult()
        result.evidence.add(SweepCounts(10))
        result.evidence.failures = [SimpleNamespace(part=part, count=1)] * failure_count
        if part == fatal_part:
            result.lost_reason, result.is_fatal = "A runtime crashed.", True
        collector.add_result(SHARDS[part].name, pickle.loads(pickle.dumps(result)))
    collector.close()
    return collector


@settings(derandomize=True, deadline=None, database=None)
@given(st.permutations(range(10)), st.integers(0, 9))
def test_counting_stops_at_the_first_fatal_job_or_the_100th_failure(order, fatal_part):
    failures = merge_results(order, 30, fatal_part).evidence.failures
    expected = [part for part in range(min(fatal_part, 3) + 1) for _ in range(30)]
    assert [failure.part for failure in failures] == expected


def test_each_shard_must_arrive_exactly_once():
    assert merge_results(range(10)).lost_reasons == {}
    assert merge_results([*range(10), 4]).lost_reasons == {SweepJob: "sweep[4] arrived twice."}
    assert merge_results(range(9)).lost_reasons == {SweepJob: "The job sweep[9] never arrived."}


def test_a_long_edge_search_is_split_into_jobs_that_add_up():
    jobs = plan_jobs(ring, replace(FAST, adversarial_cases=2_300), [EdgeCases], EMPTY_CORPUS)
    assert [job.case_count for job in jobs if isinstance(job, EdgeJob)] == [1_000, 1_000, 300]


def test_only_the_controllers_own_evidence_has_no_producer():
    gates = BUILT_IN_GATES.values()
    unproduced = {g.id for g in gates if not all(map(get_producers, g.evidence_types))}
    assert unproduced == {"preflight", "replay_corpus", "stored_failures"}


def test_a_full_plan_round_trips_through_pickle():
    kinds = [kind for gate in BUILT_IN_GATES.values() for kind in gate.evidence_types]
    jobs = plan_jobs(ring, FAST, kinds, EMPTY_CORPUS)
    assert pickle.loads(pickle.dumps(jobs)) == jobs
    assert len({job.name for job in jobs}) == len(jobs)


class Totals(Evidence):
    count: int
    sums: np.ndarray
    names: list[str]
    by_key: dict[str, int]


def test_evidence_merges_field_by_field_and_leaves_its_inputs_unchanged():
    first = Totals(1, np.array([200], np.uint8), ["a"], {"x": 1})
    evidence = EvidenceSet()
    evidence.add(first, Totals(2, np.array([100], np.uint8), ["b"], {"x": 2, "y": 0}))

    total = evidence[Totals]
    assert (total.count, total.sums.tolist()) == (3, [300])
    assert (total.names, total.by_key) == (["a", "b"], {"x": 3, "y": 0})
    assert (first.sums.tolist(), first.names, first.by_key) == ([200], ["a"], {"x": 1})
