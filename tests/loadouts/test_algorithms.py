"""Each optimized algorithm is compared with a brute-force one."""

from itertools import pairwise, product

import networkx
import numpy as np
import pytest

from benchmarks.loadout_problems import PROBLEMS, build_dense_loadout
from pytest_magicka.layers import run_pipeline
from pytest_magicka.layers.analysis.criticality import (
    check_radius,
    compute_spectral_radius,
    maximize_radius,
)
from pytest_magicka.layers.analysis.cycle_detector import find_best_cycle, find_cyclic_components
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.stochastic.roll_evaluator import RollEvaluator
from tests.loadouts.helpers import build_item, build_loadout, build_modifier, build_skill


def draw_sparse(random, *shape):
    return random.uniform(0, 1.2, shape) * (random.random(shape) < 0.4)


def compute_radius(matrix):
    return np.abs(np.linalg.eigvals(matrix)).max()


def test_components_and_best_cycles_agree_with_enumeration():
    random = np.random.default_rng(0)
    comparison_count = 0
    for matrix in draw_sparse(random, 60, 6, 6):
        graph = networkx.DiGraph(matrix)
        cycles = list(networkx.simple_cycles(graph))
        on_cycles = {node for cycle in cycles for node in cycle}
        expected = [
            sorted(c) for c in networkx.strongly_connected_components(graph) if c & on_cycles
        ]
        components = find_cyclic_components(matrix > 0)
        assert [nodes.tolist() for nodes in components] == sorted(expected)
        for nodes in components:
            best = nodes[find_best_cycle(matrix[np.ix_(nodes, nodes)])]
            candidates = [best, *(cycle for cycle in cycles if cycle[0] in nodes)]
            means = [matrix[c, np.roll(c, -1)].prod() ** (1 / len(c)) for c in candidates]
            assert means[0] == pytest.approx(max(means))
            comparison_count += len(candidates) > 2
    assert comparison_count > 30


@pytest.mark.parametrize("starts", [[0, 1, 2, 3, 4], [0, 3, 4, 6, 9]], ids=["no pools", "pools"])
def test_elimination_and_policy_iteration_agree_with_enumeration(starts):
    rows = draw_sparse(np.random.default_rng(1), starts[-1], 4, 200) * 0.8
    choices = list(product(*(range(*bounds) for bounds in pairwise(starts))))
    best = np.array([max(compute_radius(rows[list(c), :, n]) for c in choices) for n in range(200)])
    assert 0.05 < (best >= 1).mean() < 0.95
    assert (check_radius(rows, np.array(starts))[0] == (best >= 1)).all()
    assert maximize_radius(rows, np.array(starts))[0] == pytest.approx(best, abs=1e-9)


def test_a_long_cycle_of_unequal_gains_breaks_even_exactly():
    ring = np.roll(np.diag([8.0] * 60 + [0.125] * 60), 1, axis=1)
    assert compute_spectral_radius(ring) == pytest.approx(1, abs=1e-11)


@pytest.mark.parametrize("pools", [[], ["mana"]])
def test_the_reduced_and_full_matrices_cross_on_the_same_rolls(pools):
    skills = {
        "hub": build_skill("cast mana", need=2, hit=0.5, crit=0.4, gold=0.3),
        "a": build_skill("hit crit", mana=0.6, gold=0.2),
        "b": build_skill("gold mana", mana=0.3, hit=0.1),
    }
    modifiers = {"quick": build_modifier("need.hub"), "echo": build_modifier("emit.hit@hub")}
    items = {"ring": build_item("quick", -0.9, 1), "charm": build_item("echo", 0, 2)}
    analysis = Analysis(build_loadout(skills, pools=pools, modifiers=modifiers, items=items))
    evaluator = RollEvaluator(analysis.flow, [region.nodes for region in analysis.regions])
    values = np.random.default_rng(2).uniform([[-0.9], [0]], [[1], [2]], (2, 500))
    crosses = evaluator.check_crossings(values)
    assert 0.1 < crosses.mean() < 0.9
    assert (crosses == (evaluator.compute_margins(values) >= 0)).all()


def test_two_hundred_skills_that_all_trigger_each_other_are_verified():
    report = run_pipeline(build_dense_loadout(200, 4)).report
    assert report.probability == pytest.approx(
        PROBLEMS["tiers, 1e-3"].compute_probability(), rel=0.2
    )
    assert report.warnings == ("CYCLE_LIST_TRUNCATED", "JOINT_GAIN_CYCLES")
    assert (report.cycle_count, len(report.loops[0].nodes)) == (100, 200)
    assert len(report.graph.edges) + report.graph.edges_omitted == 200 * 201
