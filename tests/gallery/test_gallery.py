"""Every fake fails the gates named for it, and the universes that they were made from pass."""

from dataclasses import replace

import numpy as np
import pytest

from magicka_runtime.vm.reference import runes
from pytest_magicka.gates.compression.rune_smoothness import measure_causes
from pytest_magicka.gates.in_process import evaluate_universe
from pytest_magicka.gates.registry import GATES
from pytest_magicka.mutation.structural.domains import simplify_domains, simplify_pairs
from pytest_magicka.sampling.causes import CONTEXT_CAUSES, Causes
from tests.gallery import GALLERY
from tests.gallery.builders import DEPTH_GATES, HALF_RING, HEALTHY, RING, VOLUMES, replace_rules

EXPECTED_FAILURES = [
    pytest.param(fake, key, id=f"{fake.name}-{key}") for fake in GALLERY for key in fake.caught_by
]


@pytest.mark.parametrize(("fake", "key"), EXPECTED_FAILURES)
def test_a_fake_fails_its_named_gate_on_a_measured_figure(fake, key):
    check = fake.get_worst_check(key)
    assert check.n > 0
    assert check.has_failed, check
    assert fake.results[key.partition(".")[0]].status == "failed"


@pytest.mark.parametrize("universe", [*HEALTHY.values(), HALF_RING], ids=[*HEALTHY, "half Ring"])
def test_the_healthy_universes_pass_every_gate_at_the_same_volumes(universe):
    results = evaluate_universe(universe, DEPTH_GATES, volumes=VOLUMES)
    assert {gate: r.message for gate, r in results.items() if r.status != "passed"} == {}


@pytest.fixture(scope="module")
def discontinuous_ring():
    """Valid rules with discontinuous effects: a minimum cost, and a rare threshold event."""

    def kindle(world, here, there):
        if world.aether[here] >= 16:
            runes.kindle(world, here, there)

    def haunt(world, here, there):
        runes.haunt(world, here, there)
        if world.heat[there] >= 124:
            world.matter[here] = world.matter[there] = world.water[there] = 0

    return replace_rules(HALF_RING, kindle, haunt)


@pytest.mark.parametrize("seed", range(5))
def test_a_threshold_is_not_taken_for_a_hash(discontinuous_ring, seed):
    results = evaluate_universe(
        discontinuous_ring, ["rune_smoothness", "not_noise"], seed=seed, volumes=VOLUMES
    )
    assert [result.message for result in results.values()] == ["", ""]


def measure_stride(strides, redrawings):
    """Return the stride figure of a rune with one field, given each probe's change in effect."""
    strides = np.array(strides)
    redrawings = np.array(redrawings)
    sums = dict.fromkeys(Causes._fields, 0) | {
        "probe_counts": len(strides),
        "unrelated_squares": redrawings @ redrawings,
        "redrawn_squares": redrawings @ redrawings,
        "redrawn_distances": redrawings.sum(),
        "large_step_squares": strides @ strides,
        "large_step_distances": strides.sum(),
    }
    causes = Causes(**{name: np.array([total, 0.0, 0.0]) for name, total in sums.items()})
    figures = measure_causes(0, "drill", causes, ["rest", *CONTEXT_CAUSES])
    return next(figure.value for figure in figures if figure.limit == "stride")


def test_a_cost_that_a_smooth_rune_must_meet_is_not_taken_for_a_coarse_hash():
    limit = GATES["rune_smoothness"].limits["stride"].value
    crossing_a_cost = measure_stride([25] * 16 + [2.5] * 84, [25] * 12 + [7] * 88)
    assert crossing_a_cost < limit < measure_stride(range(100), range(100))


def test_merging_two_domains_that_hold_enums_and_booleans_is_caught():
    marches = HEALTHY["Marches"]
    merging = next(m for m in simplify_pairs(marches) if m.name == "forest + faith are merged")
    mutant = merging.create_mutant()
    merged = replace(marches, reference=mutant.mutate(marches.reference), under_test=None)
    result = evaluate_universe(merged, ["domain_merging"], volumes=VOLUMES)["domain_merging"]
    assert result.status == "failed"
    assert result.checks[0].subject == "forest + faith"


@pytest.mark.parametrize("name", ["Loom", "Ring", "Marches"])
def test_a_domain_that_decides_all_is_caught_however_long_the_programs(name):
    universe = HEALTHY[name]
    mutant = next(m for m in simplify_domains(universe) if "decides all" in m.name).create_mutant()
    mutated = replace(universe, reference=mutant.mutate(universe.reference), under_test=None)
    result = evaluate_universe(mutated, ["domain_dominance"], volumes=VOLUMES)["domain_dominance"]
    worst = max((c for c in result.checks if c.name == "world"), key=lambda c: c.measured)
    assert worst.subject == universe.schema.domain_names[0]
    assert worst.measured > worst.threshold


def test_every_statistical_gate_is_failed_by_some_fake():
    named = {key.partition(".")[0] for fake in GALLERY for key in fake.caught_by}
    assert named == set(DEPTH_GATES)


def test_a_fake_cannot_replace_a_function_that_does_not_exist():
    def no_such_helper(world):
        pass

    with pytest.raises(LookupError, match="no_such_helper"):
        replace_rules(RING, no_such_helper)
