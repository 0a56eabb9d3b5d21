"""Snapshots, differences and copies of every kind of state."""

import enum
import json
import random
import threading
import weakref
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np
import pydantic
import pytest

from magicka_runtime.games.state.copying import Constants, Copier
from magicka_runtime.games.state.differences import find_differences
from magicka_runtime.games.state.partial import PartialCopier
from magicka_runtime.games.state.snapshots import UnsupportedState, compute_digest, take_snapshot

Point = namedtuple("Point", "x y")


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Plain:
    def __init__(self, **attributes):
        vars(self).update(attributes)

    @cached_property
    def size(self):
        return 1


class Other(Plain):
    pass


@dataclass(slots=True)
class Slotted:
    value: object


@dataclass(frozen=True)
class Frozen:
    value: object


class Model(pydantic.BaseModel):
    values: list[int]
    _secret: int = 0


SWORD = Plain(damage=3)
CONSTANTS = Constants()


def create_state():
    owner = Plain(hp=1)
    owner.pet = Plain(owner=owner, hp=2)
    return Plain(
        owner=owner,
        alias=owner.pet,
        slotted=Slotted([1]),
        frozen=Frozen((1, [2])),
        model=Model(values=[1, 2]),
        point=Point(1, [2]),
        queue=deque([Plain(hp=3)], maxlen=4),
        table={"a": [1], 2: None, Colour.RED: 1.5, (1, 2): "x"},
        by_object={owner: 7},
        counts=Counter(a=1),
        groups=defaultdict(list, a=[1]),
        ordered=OrderedDict(a=1),
        constant=frozendict(a=(1,)),
        marks={"a", Colour.BLUE},
        crowd={Plain(hp=n) for n in range(5)},
        grid=np.zeros((2, 2)),
        generator=random.Random(1),
        numpy_generator=np.random.default_rng(1),
        colour=Colour.RED,
        share=Fraction(1, 3),
        nothing=float("nan"),
        weak=weakref.ref(owner),
        heal=lambda: setattr(owner, "hp", 9),
        weapon=SWORD,
    )


def list_paths(first, second):
    return [one.path for one in find_differences(take_snapshot(first), take_snapshot(second))]


CHANGES = {
    "owner.hp": lambda state: state.heal(),
    "alias.hp": lambda state: setattr(state.owner.pet, "hp", 0),
    "owner.extra": lambda state: setattr(state.owner, "extra", 0),
    "slotted.value[1]": lambda state: state.slotted.value.append(2),
    "frozen.value[1][0]": lambda state: state.frozen.value[1].pop(),
    "model.values[1]": lambda state: state.model.values.pop(),
    "model._secret": lambda state: setattr(state.model, "_secret", 1),
    "point.y[0]": lambda state: state.point.y.pop(),
    "queue[0].hp": lambda state: setattr(state.queue[0], "hp", 0),
    "table.a[0]": lambda state: state.table["a"].pop(),
    "table[1, 2]": lambda state: state.table.pop((1, 2)),
    "table.RED": lambda state: state.table.update({Colour.RED: 2}),
    "by_object[0][1]": lambda state: state.by_object.update({state.owner: 8}),
    "counts.a": lambda state: state.counts.update("a"),
    "groups.b": lambda state: state.groups["b"],
    "marks.BLUE": lambda state: state.marks.remove(Colour.BLUE),
    "crowd[4].hp": lambda state: setattr(max(state.crowd, key=lambda one: one.hp), "hp", 5),
    "grid[1][0]": lambda state: state.grid.put(2, 1),
    "generator": lambda state: state.generator.random(),
    "colour": lambda state: setattr(state, "colour", Colour.BLUE),
    "share": lambda state: setattr(state, "share", Fraction(1, 4)),
    "alias": lambda state: setattr(state.alias, "__class__", Other),
}


@pytest.mark.parametrize("path", CHANGES)
def test_a_change_to_a_copy_shows_at_its_path_and_leaves_the_original(path):
    state = create_state()
    digest = compute_digest(take_snapshot(state))
    duplicate = Copier(CONSTANTS).copy(state, {})
    assert compute_digest(take_snapshot(duplicate)) == digest

    CHANGES[path](duplicate)
    assert list_paths(state, duplicate) == [path]
    assert compute_digest(take_snapshot(state)) == digest


def test_a_numpy_generator_is_compared_by_its_state():
    state = create_state()
    state.numpy_generator.random()
    (path,) = list_paths(state, create_state())
    assert path.startswith("numpy_generator")


def test_a_recipe_gives_independent_copies_that_share_constants():
    state = create_state()
    copier = Copier(CONSTANTS)
    recipe = copier.prepare(state, {})
    first, second = (copier.copy(state, recipe.create_memo()) for _ in range(2))
    first.queue[0].hp = 0

    assert recipe.ids
    assert list_paths(state, second) == []
    assert list_paths(second, first) == ["queue[0].hp"]
    assert first.weapon is SWORD
    assert first.alias is first.owner.pet


def test_the_digest_ignores_addresses_order_and_caches_and_round_trips_through_json():
    states = [create_state() for _ in range(20)]
    assert states[0].owner.size
    states[1].table = dict(reversed(states[1].table.items()))
    snapshots = list(map(take_snapshot, states))

    assert len({compute_digest(snapshot) for snapshot in snapshots}) == 1
    assert not list(find_differences(snapshots[0], json.loads(json.dumps(snapshots[1]))))


def test_the_stored_form_of_a_snapshot_is_fixed():
    state = Slotted({"b": [1.5, None], "a": Colour.RED, 3: {"x"}})
    assert json.dumps(take_snapshot(state), separators=(",", ":")) == (
        '[["",null,[[1]]],["Slotted",["value"],[[2]]],["",["[3]","a","b"],[[3],["RED","red"],[4]]],'
        '["",["x"],[true]],["",null,[1.5,null]]]'
    )


def test_a_long_chain_needs_no_recursion():
    def create_chain(last):
        node = Plain(next=None, value=last)
        for _ in range(5_000):
            node = Plain(next=node)
        return node

    (path,) = list_paths(create_chain(1), create_chain(2))
    assert path.endswith("next.value")


def test_a_key_that_became_text_differs_and_equal_aliases_do_not():
    shared = [1]
    assert list_paths({1: 0}, {"1": 0}) == ["[1]", "['1']"]
    assert list_paths([shared, shared], [[1], [1]]) == []


def test_what_cannot_be_read_is_named_by_its_path(tmp_path):
    expected_text = r"parts\[1\].log holds a TextIOWrapper"
    with (tmp_path / "log").open("w") as file, pytest.raises(UnsupportedState, match=expected_text):
        take_snapshot(Plain(parts=[threading.Lock(), Plain(log=file)]))


@pytest.mark.parametrize(
    "read", [lambda state: state.board[0], lambda state: vars(state)["board"][0]]
)
def test_a_partial_copy_never_shows_a_later_value(read):
    state = Plain(board=[1], mana=5)
    earlier = Plain(board=[1], mana=5)
    copier = PartialCopier(Copier(CONSTANTS, is_read_only=True))
    first = copier.copy(state, {}, lambda: earlier)
    state.board[0], state.mana = 2, 4

    assert (first.mana, copier.has_missed) == (5, False)
    assert isinstance(first, Plain)
    assert (read(first), copier.has_missed) == (1, True)
    second = copier.copy(state, {}, lambda: None)
    state.board[0] = 3
    assert (read(second), copier.has_missed) == (2, False)


@dataclass(frozen=True)
class Position:
    x: int
    y: int


def test_keys_and_members_that_are_values_are_compared_in_any_order():
    a = Position(0, 1)
    b = Position(5, 2)
    c = Position(3, 3)
    first = Plain(heat={a: 1, b: 2}, current=b, visited={a, b, c})
    second = Plain(heat={b: 2, a: 1}, current=Position(5, 2), visited={c, b, a})

    assert list_paths(first, second) == []
    second.heat[b] = 3
    assert list_paths(first, second) == ["heat[1][1]"]
