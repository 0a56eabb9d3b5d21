"""Examples round-trip through the corpus."""

import enum
import math
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from magicka_runtime import Domain, Float, Integer, PythonRules, Rune, Schema, Universe
from magicka_runtime import WorldSnapshot as World
from magicka_strategies import cases
from magicka_strategies.loadouts import loadouts
from pytest_magicka.replay.entries import PromotedExample
from pytest_magicka.replay.objects import SerializationError
from pytest_magicka.replay.values import Codec


def create_schema(*cells):
    return Schema(domains=[Domain("pond", *cells)], runes=[Rune("stir", site=2)])


schema = create_schema(Integer("depth", 0, 99, count=2), Float("salt", generate=(0, 1)))
universe = Universe(schema, reference=PythonRules(stir=lambda world, site: None))
hashable = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.text(st.characters()),
    st.binary(),
)
builtin_values = st.recursive(
    hashable | st.sets(hashable) | st.frozensets(hashable),
    lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(hashable, inner),
    max_leaves=8,
)


def store_and_load(value, new_schema=schema):
    line = PromotedExample(owner="test", example=Codec(lambda: schema).encode(value))
    read = PromotedExample.model_validate_json(line.model_dump_json())
    assert read.id == line.id
    return Codec(lambda: new_schema).decode(read.example)


@pytest.mark.parametrize("values", [builtin_values, cases(universe), loadouts()], ids=range(3))
@settings(deadline=None, max_examples=40)
@given(data=st.data())
def test_a_value_round_trips_through_the_corpus(values, data):
    value = data.draw(values)
    read = store_and_load(value)
    assert (type(read), read) == (type(value), value)


def test_edge_values_round_trip():
    values = [2**200, -0.0, 1.0, math.nan, -math.inf, "\ud800", {"tuple": [1]}, {1: (True,)}]
    assert repr(store_and_load(values)) == repr(values)
    assert math.isnan(store_and_load(World.of(schema, {"salt": math.nan})).salt)


def test_a_world_loads_with_a_new_cell_but_not_with_a_possibly_renamed_one():
    world = World.of(schema, {"depth": [7, 80]}, turn=2)
    weed, depth, salt = Integer("weed", 3, 9), *schema.fields.values()
    read = store_and_load(world, create_schema(weed, depth, salt))
    assert (read.as_dict(), read.turn) == ({"weed": 3, "depth": (7, 80), "salt": 0}, 2)
    with pytest.raises(SerializationError, match="'salt' is no longer declared, and 'weed' is new"):
        store_and_load(world, create_schema(weed, depth))
    with pytest.raises(SerializationError, match="can no longer hold 80"):
        store_and_load(world, create_schema(Integer("depth", 0, 50, count=2), salt))


class Element(enum.Flag):
    FIRE = 1
    ICE = 2


class Point(NamedTuple):
    x: int
    element: Element


@dataclass(frozen=True, slots=True)
class Unit:
    path: list
    cost: Fraction


def test_user_objects_round_trip():
    path = [Point(1, Element.ICE), Point(2, Element.FIRE | Element.ICE)]
    values = [Unit(path, Fraction(1, 3)), Decimal("0.10"), np.int16(4), np.eye(2, dtype=np.float32)]
    assert repr(store_and_load(values)) == repr(values)


@dataclass
class Wand:
    power: int
    gems: list = field(default_factory=list)


def test_a_field_that_a_dataclass_has_gained_takes_its_default():
    def read(state):
        return Codec(lambda: schema).decode({"object": [__name__, "Wand", {"dict": state}]})

    assert read([["power", 3]]) == Wand(3)
    with pytest.raises(SerializationError, match="lacks the field 'power'"):
        read([])


def test_stored_data_cannot_name_a_class_of_a_library():
    with pytest.raises(SerializationError, match="outside its attributes"):
        Codec(lambda: schema).decode({"object": ["subprocess", "Popen", {"dict": []}]})


@pytest.mark.parametrize(
    "value",
    [
        [len],
        enum.IntEnum("Size", "SMALL").SMALL,
        replace(World.of(schema, {}), schema=create_schema(Integer("mud", 0, 9, count=3))),
    ],
    ids=["object", "subclass", "foreign world"],
)
def test_a_value_that_cannot_round_trip_is_rejected(value):
    with pytest.raises(SerializationError):
        store_and_load(value)
