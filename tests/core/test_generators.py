"""The bulk generators: seed stability, value coverage and input validation."""

import hashlib
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from magicka_runtime import (
    Boolean,
    Domain,
    Float,
    Integer,
    PythonRules,
    Rune,
    Schema,
    SetupError,
    Token,
    TraceDifference,
    Universe,
)
from magicka_runtime.world.cases import NO_AXIS
from magicka_strategies.axes import Axes
from magicka_strategies.builders import build_cells
from magicka_strategies.bulk import Generator
from magicka_strategies.choices import GENERATOR_VERSION, derive_seed, draw_choices
from magicka_strategies.input_metrics import Footprints, compute_world_metrics, estimate_rank
from tests.core.universes import POND, create_pond, loom, pond, ring

ARRAYS = "worlds", "turns", "seeds", "tokens", "lengths", "axes"
HEAT, WIND = POND.index["heat[0]"], POND.index["wind[0]"]


def draw_cases(universe, count, **options):
    return Generator(universe, **options).draw(("test",), np.arange(count))


def create_universe(*cells):
    schema = Schema(domains=[Domain("only", *cells)], runes=[Rune("rest")])
    return Universe(schema, reference=PythonRules())


def compute_splitmix(state):
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    state = (state ^ state >> 27) * 0x94D049BB133111EB % 2**64
    return state ^ state >> 31


def test_choices_are_splitmix64():
    assert (
        compute_splitmix(0x9E3779B97F4A7C15) == 0xE220A8397B1DCDAF
    )  # its first output from seed 0
    state = compute_splitmix(41 + derive_seed("purpose"))
    expected = [compute_splitmix((state + n * 0x9E3779B97F4A7C15) % 2**64) >> 11 for n in (1, 2, 3)]
    assert draw_choices(np.array([41]), "purpose", 3).tolist() == [expected]


def test_seeds_generate_the_same_cases_within_a_version():
    """A failure here invalidates every stored corpus: increment GENERATOR_VERSION."""
    cases = draw_cases(pond, 50)
    text = repr([getattr(cases, name).tolist() for name in ARRAYS])
    assert (GENERATOR_VERSION, hashlib.sha256(text.encode()).hexdigest()[:16]) == (
        1,
        "76f8566328da2b8b",
    )


@pytest.mark.parametrize("universe", [ring, create_pond(valid=lambda world: world.heat[0] > 0)])
def test_a_case_depends_on_its_index_and_not_on_its_block(universe):
    generator = Generator(universe, {"entropy": 0.7, "due": 1})
    order = np.array([17, 3, 3, 29, 0])
    all_cases = generator.draw(("test",), np.arange(30))
    others = generator.draw(("test",), order), Generator(universe).rebuild(all_cases.seeds[order])
    for name in ARRAYS:
        assert all(
            np.array_equal(getattr(o, name), getattr(all_cases, name)[order]) for o in others
        )
    assert generator.draw(("test",), np.array([17]))[0] == all_cases[17]
    assert generator.draw(("other",), np.array([17]))[0].world != all_cases[17].world


def test_cases_with_one_world_index_share_only_their_world():
    cases = Generator(pond).draw(("test",), np.arange(3), np.array([0, 0, 1]))
    assert cases[0].world == cases[1].world != cases[2].world
    assert cases[0].program != cases[1].program


def test_worlds_and_programs_are_uniformly_distributed():
    cases = draw_cases(pond, 4000)
    worlds = cases.worlds[:, 0]
    for cell, values in enumerate((worlds - POND.draw_low).T):
        if POND.is_integral[cell]:
            counts = np.bincount(values.astype(int))
            assert len(counts) == POND.span[cell] + 1
            assert counts.all()
            assert stats.chisquare(counts).pvalue > 1e-4
        else:
            assert stats.kstest(values / POND.span[cell], "uniform").pvalue > 1e-4
    assert np.abs(np.corrcoef(worlds.T) - np.eye(POND.cell_count)).max() < 0.07
    assert set(cases.lengths) == set(range(3, 9))
    tokens = {str(token) for case in range(30) for token in cases[case].program.tokens}
    assert tokens == {"boil(0)", "boil(1)", "boil(2)", "gust(0)", "gust(1)", "flood()"}


EDGE_UNIVERSES = [
    create_universe(Boolean("only")),
    create_universe(Float("x", -0.1, 0.3, count=2, grain=1), Boolean("y")),
    create_universe(Integer("x", -(2**52), 2**52), Integer("y", 0, 99, generate=(4, 5))),
]


@pytest.mark.parametrize("universe", [pond, ring, loom, *EDGE_UNIVERSES])
def test_a_perturbation_changes_one_domain_and_stays_in_range(universe):
    schema = universe.schema
    cases = draw_cases(universe, 200)
    axes = Axes(universe)
    changed = cases.worlds[:, 1:] != cases.worlds[:, :1]
    in_domain = schema.domain_of == axes.domains[cases.axes][..., None]
    assert (changed & in_domain).any(axis=2).all()
    assert not (changed & ~in_domain).any()
    assert ((schema.draw_low <= cases.worlds) & (cases.worlds <= schema.draw_high)).all()
    assert np.array_equal(schema.fit(cases.worlds), cases.worlds)


@pytest.mark.parametrize("universe", [pond, ring])
def test_perturbations_cover_domains_uniformly_and_draw_axes_without_replacement(universe):
    cases = draw_cases(universe, 1000)
    axes = Axes(universe)
    per_case = np.array([np.bincount(row) for row in axes.domains[cases.axes]])
    assert np.ptp(per_case, axis=1).max() == 1
    assert stats.chisquare(np.bincount(cases.axes.ravel())).pvalue > 1e-4
    assert {len(set(row)) for row in cases.axes} == {min(10, len(axes.all))}


def test_a_shift_moves_cells_by_4_to_16_grains():
    cases = draw_cases(ring, 200)
    shifts = np.char.startswith(np.array(cases.axis_names)[cases.axes], "shift")
    moves = (cases.worlds[:, 1:] - cases.worlds[:, :1])[shifts] / ring.schema.grain
    assert set(moves.ravel()) == {0, *range(4, 17), *range(-16, -3)}


def test_axes_follow_the_surfaces():
    cells = Integer("seen", 0, 99), Integer("made", 0, 99, count=2), Integer("idle", 0, 99)
    domain = Domain("d", *cells, read_surface=["seen"], write_surface=["made"])
    universe = Universe(Schema(domains=[domain], runes=[Rune("r")]), reference=PythonRules())
    cases = draw_cases(universe, 50)
    changed = cases.worlds[:, 1:] != cases.worlds[:, :1]
    for axis, name in enumerate(cases.axis_names):
        expected = [0] if name.endswith("(read)") else [1, 2]
        assert np.flatnonzero(changed[cases.axes == axis].any(axis=0)).tolist() == expected
    assert len(cases.axis_names) == 5
    assert Axes(universe).all[0].apply(cases[0].world).seen != cases[0].world.seen


def test_validity_holds_for_worlds_and_perturbations_and_rejections_are_counted():
    generator = Generator(create_pond(valid=lambda world: world.heat[0] > 0))
    cases = generator.draw(("test",), np.arange(100))
    assert (cases.worlds[..., HEAT] > 0).all()
    skipped = cases.seeds[:, 0] - draw_cases(pond, 100).seeds[:, 0]
    assert generator.rejected["valid"] == skipped.sum() > 50


def test_a_perturbation_that_is_never_valid_is_marked_and_changes_nothing():
    calm = {"wind": [0, 0], "mist": 0.0}
    universe = create_pond(builder=lambda _: calm, valid=lambda w: (*w.wind, w.mist) == (0, 0, 0))
    cases = draw_cases(universe, 10)
    unchanged = (cases.worlds[:, 1:] == cases.worlds[:, :1]).all(axis=2)
    assert np.array_equal(unchanged, cases.axes == NO_AXIS)
    assert set(unchanged.sum(axis=1)) == {3, 4}


def test_repair_holds_for_worlds_and_perturbations():
    cases = draw_cases(create_pond(repair=lambda world: {"heat[0]": world.heat[1]}), 50)
    assert np.array_equal(cases.worlds[..., HEAT], cases.worlds[..., HEAT + 1])
    assert (cases.worlds[:, 1:] != cases.worlds[:, :1]).any(axis=2).all()


def test_a_builder_and_legal_tokens_replace_uniform_draws():
    legal = [Token("boil", (2,)), Token("flood")]
    cases = draw_cases(
        create_pond(builder=lambda seed: {"wind[0]": seed % 199}, legal_tokens=legal), 20
    )
    assert np.array_equal(cases.worlds[:, 0, WIND], cases.seeds[:, 0] % 199)
    assert {token for case in range(20) for token in cases[case].program.tokens} == set(legal)


@dataclass
class CustomAxis:
    apply: object
    name: str = "own"
    domain: str = "fire"

    def expected_trace_difference(self):
        return TraceDifference.DOWNSTREAM


def test_a_custom_axis_is_used_and_is_replaced_where_it_changes_nothing():
    cases = draw_cases(
        create_pond(axes=[CustomAxis(lambda world: world.updated({"lit": True}))]), 40
    )
    custom = [p for case in range(40) for p in cases[case].perturbations if p.axis == "own"]
    assert {p.cells for p in custom} == {(("lit", True),)}
    assert (cases.axes != NO_AXIS).all()


@pytest.mark.parametrize(
    ("options", "expected_text"),
    [
        ({"valid": lambda world: False}, "too few valid worlds. Give the Universe a builder"),
        ({"builder": lambda seed: None}, "builder returned NoneType. Return a dict"),
        ({"builder": lambda seed: {"hat": 0}}, "builder returned: There is no cell 'hat'"),
        ({"repair": lambda world: world}, "repair returned WorldSnapshot. Return a dict"),
        ({"axes": [CustomAxis(lambda world: {})]}, "'own' returned dict"),
        ({"axes": [CustomAxis(lambda w: w.updated({"mist": 0}))]}, "'own' changed mist.*'fire'"),
    ],
)
def test_an_invalid_hook_raises_setup_error(options, expected_text):
    with pytest.raises(SetupError, match=expected_text):
        draw_cases(create_pond(**options), 20)


@pytest.mark.parametrize("test", ["entropy", "due", "false_beliefs", "unlike_domains", "rank"])
def test_an_unsatisfiable_minimum_is_ignored(test):
    full_footprints = Footprints(*np.ones((2, 3, POND.cell_count), bool), np.ones(3))
    cases = draw_cases(pond, 64, minimums={test: 99}, footprints=full_footprints)
    assert np.array_equal(cases.seeds, draw_cases(pond, 64).seeds)


@pytest.mark.parametrize("universe", [pond, ring])
def test_world_figures(universe):
    schema, worlds = universe.schema, draw_cases(universe, 40).worlds[:, 0]
    actual = compute_world_metrics(schema, worlds)
    for row, world in enumerate(worlds):
        units = ((world - schema.draw_low) / schema.span)[schema.domain_of >= 0]
        bins, domains = np.ceil(units * 8), schema.domain_of[schema.domain_of >= 0]
        variety = [np.log1p(len(set(bins[domains == domain]) - {0})) for domain in set(domains)]
        assert actual["entropy"][row] == pytest.approx(stats.entropy(variety, base=len(variety)))
        beliefs = zip(schema.group_cells["observation"], schema.observed, strict=True)
        assert actual["false_beliefs"][row] == sum(world[a] != world[b] for a, b in beliefs)
    assert actual["unlike_domains"].min() == len(schema.domains) - 1


def test_a_constant_world_scores_zero_on_every_metric():
    actual = compute_world_metrics(ring.schema, np.zeros((1, ring.schema.cell_count), np.int16))
    assert [figure.tolist() for figure in actual.values()] == [[0]] * 3


def test_a_sparse_world_is_not_flat():
    world = np.zeros((1, ring.schema.cell_count), np.int16)
    world[0, ring.schema.domain_starts[:-1]] = 100
    assert compute_world_metrics(ring.schema, world)["entropy"] == pytest.approx([1])


def test_estimated_rank():
    rng = np.random.default_rng(0)
    reads, writes = rng.random((2, 8, 12)) < 0.15
    tokens = rng.integers(-1, 8, (200, 9, 1))
    lengths = rng.integers(0, 10, 200)
    actual = estimate_rank(
        Footprints(reads, writes, 1.0 * (reads.any(1) & writes.any(1))), tokens, lengths
    )
    for rank, program, length in zip(actual, tokens[..., 0], lengths, strict=True):
        effective_runes = [
            r for r in program[:length] if r >= 0 and reads[r].any() and writes[r].any()
        ]
        assert rank == min(
            len(effective_runes),
            reads[effective_runes].any(0).sum(),
            writes[effective_runes].any(0).sum(),
        )
    assert len(set(actual)) > 4


def test_runes_that_often_do_nothing_lower_the_estimated_rank():
    footprints = Footprints(*np.ones((2, 1, 99), bool), np.array([0.5]))
    assert estimate_rank(footprints, np.zeros((1, 16, 1), int), np.array([16])).tolist() == [5]


@pytest.mark.parametrize("maximum", [1, 2, 6, 255, 10**9 + 6, 2**52 - 2])
def test_a_cell_takes_the_exact_remainder_of_its_choice(maximum):
    schema = Schema(domains=[Domain("all", Integer("n", 0, maximum))], runes=[Rune("rest")])
    last_multiple = 2**53 - 2**53 % (maximum + 1)
    choices = np.array([0, maximum, maximum + 1, last_multiple - 1, last_multiple, 2**53 - 1])[
        :, None
    ]
    assert np.array_equal(build_cells(schema, choices), choices % (maximum + 1))
