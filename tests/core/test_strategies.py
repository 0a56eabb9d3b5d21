"""The Hypothesis strategies: value coverage and shrinking."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from hypothesis import strategies as st

from magicka_runtime import Domain, Float, Integer, Rune, Schema, Token, Universe, WorldSnapshot
from magicka_strategies import cases, perturbations, rune_programs, worlds
from tests.core.universes import POND, create_pond, pond

SEARCH = settings(
    database=None, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
SHORT_SEARCH = settings(SEARCH, max_examples=30)
DEFAULT_WORLD = WorldSnapshot.of(POND, {})


def find_minimal(strategy, condition):
    return find(strategy, condition, settings=settings(SEARCH, max_examples=500))


def test_a_world_shrinks_to_minimum_values_except_for_the_required_cell():
    assert find_minimal(worlds(pond), lambda world: True) == DEFAULT_WORLD
    minimal = find_minimal(worlds(pond), lambda world: world.heat[1] >= 7)
    assert minimal.numbers == DEFAULT_WORLD.updated({"heat[1]": minimal.heat[1]}).numbers


def test_a_program_shrinks_to_the_needed_tokens():
    def has_gust_at_site_one(program):
        return Token("gust", (1,)) in program.tokens

    assert str(find_minimal(rune_programs(pond), has_gust_at_site_one)) == "gust(1)"
    assert str(find_minimal(rune_programs(pond, min_runes=2), bool)) == "boil(0) boil(0)"


@pytest.mark.parametrize("token", [Token("?"), Token("boil", (3,)), Token("boil", (-1,))])
def test_malformed_tokens_are_reached(token):
    program = find_minimal(
        rune_programs(pond, malformed=True), lambda program: token in program.tokens
    )
    assert program.tokens == (token,)


def draw_examples(strategy, count):
    examples = []

    @settings(SEARCH, max_examples=count)
    @given(strategy)
    def record_example(example):
        examples.append(example)

    record_example()
    return examples


def create_universe(program_length):
    schema = Schema(domains=POND.domains, runes=POND.runes, program_length=program_length)
    return Universe(schema, reference=pond.reference)


def test_most_cases_have_the_declared_length_and_a_varied_world():
    examples = draw_examples(cases(create_universe((12, 16))), 100)
    assert sum(12 <= len(case.program) <= 16 for case in examples) > 60
    assert sum(case.world.wind == DEFAULT_WORLD.wind for case in examples) < 40


def test_a_declared_length_beyond_the_buffer_of_hypothesis_is_drawn():
    assert 4096 in map(len, draw_examples(rune_programs(create_universe((4096, 4096))), 6))


def test_a_program_shrinks_below_the_declared_length():
    programs = rune_programs(create_universe((12, 16)))
    assert len(find_minimal(programs, lambda program: True)) == 0
    assert len(find_minimal(programs, lambda program: len(program) >= 9)) == 9


def test_a_case_shrinks_to_the_minimal_example():
    case = find_minimal(cases(pond), lambda case: len(case.perturbations) >= 2)
    assert (case.world, len(case.program), len(case.perturbations)) == (DEFAULT_WORLD, 0, 2)


def test_worlds_at_their_limits_go_past_the_generated_range_where_it_is_finite():
    cells = Integer("x", -99, 99, generate=(0, 9)), Float("y", generate=(0, 1))
    wide = Universe(
        Schema(domains=[Domain("d", *cells)], runes=[Rune("r")]), reference=pond.reference
    )
    assert find_minimal(worlds(wide, at_limits=True), bool).numbers == (-99, 0)
    assert find_minimal(worlds(wide, at_limits=True), lambda world: world.x > 9).x == 99


@SHORT_SEARCH
@given(cases(pond, min_perturbations=10))
def test_cases_are_legal_and_each_perturbation_changes_one_domain(case):
    assert WorldSnapshot.of(POND, case.world.as_dict()).numbers == case.world.numbers
    assert POND.well_formed(POND.encode(case.program)).all()
    assert len(case.perturbations) == 10
    for perturbation in case.perturbations:
        changed = perturbation.apply(case.world).as_array() != case.world.as_array()
        [domain] = set(POND.domain_of[changed])
        assert perturbation.axis.endswith(POND.domain_names[domain])


STRICT = create_pond(
    repair=lambda world: {"heat[0]": world.heat[1]},
    valid=lambda world: world.wind[0] < 150,
    legal_tokens=[Token("gust", (1,)), Token("flood")],
)


@SHORT_SEARCH
@given(worlds(STRICT), rune_programs(STRICT, max_runes=3), st.data())
def test_repair_validity_and_legal_tokens_hold(world, program, data):
    perturbed = data.draw(perturbations(STRICT, world)).apply(world)
    assert perturbed != world
    assert all(w.heat[0] == w.heat[1] and w.wind[0] < 150 for w in (world, perturbed))
    assert set(program.tokens) <= set(STRICT.legal_tokens)
    assert len(program) <= 3


@SHORT_SEARCH
@given(worlds(create_pond(builder=lambda seed: {"scar": seed % 10})))
def test_a_builder_makes_the_worlds(world):
    assert np.array_equal(world.numbers, DEFAULT_WORLD.updated({"scar": world.seed % 10}).numbers)


def test_the_bulk_generators_import_neither_hypothesis_nor_numba():
    code = "import sys, magicka_strategies.bulk; print({'hypothesis', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
