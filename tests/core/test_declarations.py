"""Every invalid declaration raises one SetupError that gives the location and the fix."""

import enum
import math
import pickle
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from magicka_runtime import (
    Batch,
    BatchFunction,
    Boolean,
    Domain,
    Enum,
    Float,
    Integer,
    PythonRules,
    Rune,
    RuneProgram,
    Schema,
    SetupError,
    Token,
    TraceDifference,
    Universe,
    WorldSnapshot,
)
from magicka_runtime.world.cases import CaseSeeds
from tests.core.universes import POND, boil, create_pond, drift, flood, gust, pond

X = Integer("x", 0, 9)
DEFAULT_WORLD = WorldSnapshot.of(POND, {})


def create_schema(*cells, **changes):
    return Schema(**{"domains": [Domain("d", *(cells or [X]))], "runes": [Rune("r")]} | changes)


def create_axis(**changes):
    attributes = {"name": "warm", "domain": "fire", "apply": lambda world: world}
    attributes["expected_trace_difference"] = lambda: TraceDifference.SOME
    return SimpleNamespace(**attributes | changes)


def prepare_rules(*runes, **named_rules):
    return PythonRules(*runes, compiled=False, **named_rules).prepare(POND)


def generator_rule(world):
    yield


INVALID_DECLARATIONS = [
    (lambda: Integer("my cell", 0, 9), "'my cell'.*use a Python identifier"),
    (lambda: Integer("turn", 0, 9), "'turn'.*other than"),
    (lambda: Integer("__class__", 0, 9), "'__class__'.*other than"),
    (lambda: Integer(3, 0, 9), "Cell 3.*identifier"),
    (lambda: Integer("x", 9, 0), "'x' ranges over 9..0. Give it two values"),
    (lambda: Integer("x", 0, 1.5), "'x': 1.5 is not an integer.*Float"),
    (lambda: Integer("x", 0, 2**53), r"'x'.*within 2\*\*52"),
    (lambda: Integer("x", 0, "9"), "'x': '9' is not a number"),
    (lambda: Integer("x", 0, 9, count=0), "'x': count=0. Use 1 or more"),
    (lambda: Integer("x", 0, 9, generate=5), r"'x': generate=5. Give it as \(low, high\)"),
    (lambda: Integer("x", 0, 9, generate=(0, 10)), "'x'.*inside its legal range"),
    (lambda: Integer("x", 0, 9, grain=0), "'x': use a grain above 0"),
    (lambda: Integer("x", 0, 9, grain=math.inf), "'x': inf is not an integer"),
    (lambda: Integer("x", 0, 9, observes=X), "'x': give observes= as the name"),
    (lambda: Float("x"), "'x'.*Give generate=.*finite"),
    (lambda: Float("x", 0, math.nan), "'x' ranges over"),
    (lambda: Float("x", None, 1), "'x': None is not a number"),
    (lambda: Float("x", 0, 1, tolerance=-1), "'x'.*tolerance of 0 or more"),
    (lambda: Float("x", 0, 1, tolerance=None), "'x': None is not a number"),
    (lambda: Enum("x", "ab"), "cell 'x' as a list of names"),
    (lambda: Enum("x", {"a", "b"}), "cell 'x'.*order matters"),
    (lambda: Enum("x", 3), "cell 'x' as a list"),
    (lambda: Enum("x", ["a"]), "'x'.*two values or more"),
    (lambda: Enum("x", ["a", "a"]), "cell 'x', 'a' is repeated.*Rename"),
    (lambda: Enum("x", enum.IntEnum("Kind", "A B")), "Number Kind.*0, 1, 2"),
    (lambda: Enum("x", enum.Enum("Kind", {"A": 0, "B": 1})), "Make Kind.*an IntEnum"),
    (lambda: Domain("d", [X]), "Domain 'd' needs cells as its arguments"),
    (lambda: Domain("d", X, read_surface=["xx"]), "'d' has no 'xx'. Did you mean 'x'"),
    (lambda: Domain("d", X, write_surface="x"), "surface of domain 'd' as a list"),
    (lambda: Rune("r", site=0), "Rune 'r': site=0. Give the number of values"),
    (lambda: Rune("r", site=range(3)), "Rune 'r'.*Give the number of values"),
    (lambda: Rune(boil), "needs a name"),
    (lambda: create_schema(X, X), "the cells, 'x' is repeated"),
    (lambda: create_schema(domains=[]), "at least one domain"),
    (lambda: create_schema(domains=[X]), r"Schema\(domains=...\) as a list of Domain"),
    (lambda: create_schema(runes=["r"]), r"Schema\(runes=...\) as a list of Rune"),
    (lambda: create_schema(runes=[Rune("r"), Rune("r")]), "the runes, 'r' is repeated"),
    (lambda: create_schema(time=X), r"Schema\(time=...\) as a list"),
    (lambda: create_schema(executors=[]), "one executor"),
    (lambda: create_schema(executors=4), "the executors as a list"),
    (lambda: create_schema(faults=["malformed"]), "'malformed' is built in"),
    (lambda: create_schema(faults=list(map(str, range(2**15)))), "at most 32,767"),
    (lambda: create_schema(program_length=20), r"program_length=20. Give \(shortest, longest\)"),
    (lambda: create_schema(program_length=(1, 10**9)), "from 1 to 4,096"),
    (lambda: create_schema(Boolean("x", count=10**12)), "the limit is 16,384. Declare"),
    (lambda: create_schema(observation=[Boolean("b")]), "'b' must name its truth"),
    (
        lambda: create_schema(observation=[Boolean("b", observes="xx")]),
        "'b' observes nothing.*mean 'x'",
    ),
    (lambda: create_schema(observation=[Boolean("b", observes="b")]), "'b' observes a belief"),
    (lambda: create_schema(observation=[Boolean("b", observes="x", count=2)]), "'b'.*same count"),
    (lambda: create_schema(causal=[Boolean("b", observes="x")]), "'b'.*Move it to"),
    (lambda: Universe("pond", reference=pond.reference), "must be a Schema"),
    (lambda: Universe(POND, reference=boil), "reference=.*Wrap it in PythonRules"),
    (lambda: Universe(POND, reference=PythonRules), "reference=.*is not a runtime"),
    (lambda: create_pond(under_test=3), "under_test=3.*is not a runtime"),
    (lambda: create_pond(valid=True), r"valid=...\) as a function"),
    (lambda: create_pond(axes=create_axis()), r"axes=...\) as a list"),
    (lambda: create_pond(axes=[boil]), "is not an axis. Give an object with"),
    (lambda: create_pond(axes=[create_axis(domain="fir")]), "'warm'.*Did you mean 'fire'"),
    (lambda: create_pond(axes=[create_axis(), create_axis()]), "the axes, 'warm' is repeated"),
    (
        lambda: create_pond(axes=[create_axis(expected_trace_difference=str)]),
        "give a TraceDifference",
    ),
    (lambda: create_pond(legal_tokens=["flood"]), "is a Token.*Got 'flood'"),
    (lambda: create_pond(legal_tokens=[Token("boil", 1)]), "tuple of operands"),
    (lambda: create_pond(legal_tokens=[Token("boil", (3,))]), r"boil\(3\) does not fit"),
    (lambda: BatchFunction(None), "Give it a function"),
    (lambda: PythonRules([boil]), "Give it plain functions"),
    (lambda: PythonRules(boil, boil=gust), r"universes.py:\d+: .*two rules named 'boil'"),
    (lambda: PythonRules(turn=generator_rule), r"declarations.py:\d+: .*Drop `yield`"),
    (lambda: prepare_rules(boil, gust), "'flood' has no rule"),
    (lambda: prepare_rules(boil, gust, flod=flood), r"py:\d+: .*Did you mean 'flood'"),
    (lambda: prepare_rules(gust, flood, boil=drift), r"define it as drift\(world, site\)"),
    (lambda: prepare_rules(gust, flood, boil=lambda site, world: None), r"\(world, site\)"),
    (lambda: prepare_rules(boil, gust, flood, turn=boil), r"define it as boil\(world\)"),
    (lambda: DEFAULT_WORLD.updated({"hat": 1}), "no cell 'hat'. Did you mean 'heat'"),
    (lambda: DEFAULT_WORLD.updated({"heat": 1}), "'heat' has 3 cells"),
    (lambda: DEFAULT_WORLD.updated({"scar": 10}), "scar cannot be 10: it holds integers in 0..9"),
    (lambda: DEFAULT_WORLD.updated({"scar": 0.5}), "scar cannot be 0.5"),
    (lambda: DEFAULT_WORLD.updated({"scar": None}), "Give it a number"),
    (lambda: DEFAULT_WORLD.updated({"phase": "stem"}), "Did you mean 'steam'"),
    (
        lambda: Batch.of(DEFAULT_WORLD, RuneProgram((Token("flood"),) * 4097), "ghost"),
        "limit is 4,096",
    ),
    (lambda: CaseSeeds.parse("1-2-3"), "four hexadecimal seeds"),
]


@pytest.mark.parametrize(
    ("declare", "expected_text"),
    INVALID_DECLARATIONS,
    ids=[expected_text for _, expected_text in INVALID_DECLARATIONS],
)
def test_an_invalid_declaration_raises_setup_error(declare, expected_text):
    with pytest.raises(SetupError, match=expected_text):
        declare()


def test_cells_are_numbered_by_domain_and_then_by_group():
    assert POND.cell_names[2:5] == ("heat[2]", "lit", "depth[0]")
    assert POND.cell_names[10:] == ("scar", "guess[0]", "guess[1]", "fuse")
    assert POND.domain_of.tolist() == [0] * 4 + [1] * 3 + [2] * 3 + [-1] * 4
    assert POND.observed.tolist() == [7, 8]
    assert POND.grain[[0, 3, 4, 10]].tolist() == [4, 1, 10 / 64, 1]


@pytest.mark.parametrize(
    ("cell", "dtype"),
    [
        (Integer("x", -32_767, np.int64(32_767)), np.int16),
        (Integer("x", 0, 32_768), np.float64),
        (Float("x", 0, 1), np.float64),
    ],
)
def test_worlds_are_int16_where_every_cell_fits(cell, dtype):
    assert create_schema(cell).dtype == dtype


def test_the_digest_depends_on_the_declarations():
    others = (
        create_schema(Integer("x", 0, 8)),
        create_schema(faults=["f"]),
        create_schema(runes=[Rune("r", a=2)]),
    )
    assert create_schema().digest == create_schema().digest
    assert len({create_schema().digest, *(other.digest for other in others)}) == 4


def test_a_world_is_read_and_changed_by_name():
    world = DEFAULT_WORLD.updated({"heat[1]": 5, "lit": True, "phase": "steam", "depth": [1, 2.5]})
    assert (world.heat, world["heat[1]"], world.phase) == ((-100, 5, -100), 5, 2)
    assert world.lit is True
    assert world.domains["water"] == {"depth": (1.0, 2.5), "phase": 2}
    assert (world.time_state, world.observation_state) == ({"fuse": 0}, {"guess": (0, 0)})
    assert world.id != DEFAULT_WORLD.id
    assert world.domain_fingerprints["air"] == DEFAULT_WORLD.domain_fingerprints["air"]
    assert pickle.loads(pickle.dumps(world)) == WorldSnapshot.of(POND, world.as_dict())


def test_a_universe_lists_its_missing_features():
    assert list(pond.missing_features) == ["under_test"]
    minimal = Universe(
        create_schema(), reference=BatchFunction(print, logs_reads=False, passes_turns=False)
    )
    assert set(minimal.missing_features) == {
        *("reads", "turns", "beliefs", "time"),
        *("executors", "domains", "runes", "under_test"),
    }


def test_a_rune_may_be_named_turn_and_be_decorated_by_numba():
    @numba.njit
    def turn(world):
        world.x = 7

    world = WorldSnapshot.of(create_schema(runes=[Rune("turn")]), {})
    batch = Batch.of(world, RuneProgram((Token("turn"),)), "caster")
    assert PythonRules(turn).interpreted().run(batch).after_cast.tolist() == [[7]]
