"""Structural mutants are distinct, and are killed only by a gate that passes the control."""

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from magicka_runtime.trace.consistency import find_inconsistent_logs
from magicka_runtime.trace.hashes import compute_case_hashes
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.vm import universe as ring
from magicka_strategies.bulk import Generator
from pytest_magicka.gates.registry import CUSTOM, GATES, SPECIFICATION, STATISTICAL_GATES
from pytest_magicka.mutation.structural.domains import simplify_domains
from pytest_magicka.mutation.structural.selection import StructuralMutants
from pytest_magicka.mutation.structural.sequential import SequentialTest
from pytest_magicka.sampling.volumes import FULL
from tests.core.universes import pond
from tests.mutation.test_mutants import create_tester

FAMILIES = {"collapse", "domain", "pair", "rune", "executor", "causal edge", "time", "observation"}


@cache
def list_mutants(*, required_first=True):
    mutants = StructuralMutants(ring, SPECIFICATION, weakens=True)
    return mutants.list_in_order(required_first=required_first)


def create_weakest_mutant():
    return list(next(simplify_domains(ring)).iterate_weakened_mutants(SPECIFICATION))[-1]


def create_test(**thresholds):
    return SequentialTest(ring, FULL, replace(CUSTOM, thresholds=thresholds))


def test_each_mode_takes_every_family_and_each_mutant_predicts_a_gate_of_depth():
    assert {mutant.family for mutant in list_mutants()[:500]} == FAMILIES
    assert len({mutant.family for mutant in list_mutants(required_first=False)[:50]}) >= 7
    assert {mutant.expected_gate for mutant in list_mutants()} <= set(STATISTICAL_GATES)
    assert len({mutant.name for mutant in list_mutants()}) == len(list_mutants())


def test_mutants_of_full_strength_are_distinct_and_have_consistent_logs():
    batch = Generator(ring).draw(("test",), np.arange(16), perturbations=0).build_base_batch()
    names = defaultdict(
        list, {str(compute_case_hashes(batch, ring.reference.run(batch))): ["control"]}
    )
    for mutant in (mutant for mutant in list_mutants() if "% of worlds" not in mutant.name):
        records = mutant.mutate(ring.reference).run(batch)
        assert find_defect(batch, records) is None, mutant.name
        assert not find_inconsistent_logs(batch, records).any(), mutant.name
        names[str(compute_case_hashes(batch, records))].append(mutant.name)
    assert [group for group in names.values() if len(group) > 1] == []


def test_a_weaker_mutant_leaves_its_share_of_worlds_unchanged():
    batch = Generator(ring).draw(("test",), np.arange(2_000), perturbations=0).build_base_batch()
    mutant = create_weakest_mutant()
    heat = mutant.mutate(ring.reference).run(batch).after_cast[:, :6]
    assert mutant.name == "heat is read-only, in 90% of worlds"
    assert (heat != batch.worlds[:, :6]).any(axis=1).mean() == pytest.approx(0.1, abs=0.02)


def test_a_mutant_is_killed_only_by_its_gates_own_threshold():
    runtime = create_weakest_mutant().mutate(ring.reference)
    gate = GATES["domain_mutation"]
    assert create_test().test_mutant(runtime, gate)[:2] == ("killed", "domain_mutation")
    assert create_test(domain_mutation=0.01).test_mutant(runtime, gate).status == "survived"
    assert create_test().test_mutant(runtime, GATES["domain_appearance"]).status == "survived"


def test_a_gate_that_fails_the_control_kills_nothing():
    test, gate = create_test(domain_mutation=1.01), GATES["domain_mutation"]
    runtime = next(simplify_domains(ring)).create_mutant().mutate(ring.reference)
    assert test.test_mutant(runtime, gate).status == "left out"
    assert test.test_control(gate).status == "killed"


def test_a_collapse_that_cannot_be_made_is_listed_with_its_reason():
    waived = dict.fromkeys(set(STATISTICAL_GATES) - {"distinct_executors"}, "not the subject")
    universe = replace(pond, under_test=None)
    rows = list(
        create_tester(universe, replace(CUSTOM, waivers=waived)).test_structural_mutants(0, 1)
    )
    notes = {row.id: row.note for row in rows if row.family == "collapse"}
    assert len(notes) == 10
    assert notes["single rune"] == "distinct_runes does not run."
