"""Reduce a game's state to a few numbers for each path, such as the highest `units.*.hp`.

All objects at one path are read as columns, which is several times faster than a snapshot.
"""

import zlib
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from itertools import chain, islice
from typing import Any

import numpy as np

from magicka_runtime.games.state.inspection import Category, classify_type, get_attributes
from pytest_magicka.search.guided.feedback import IS_READ_BY_INVARIANT, KEY_STRIDE

type Summary = dict[int, float]  # by key

_NUMBER_TYPES = frozenset({int, float, bool})
_MAX_DEPTH = 8
_MAX_VALUES = 512  # that are read at one path
_MAX_CHILDREN = 48  # of one path; further attributes, keys and strings are ignored
_MAX_INDEXED_ITEMS = 6  # a list of numbers up to this size has a path for each index
_VALUES_PER_OBSERVATION = 48  # a larger part of the state is read less often


class _Path:
    """Its key and the next three belong to its maximum, minimum, sum and count."""

    def __init__(self, checksum: int, is_read: bool, predicate_names: Container[object]) -> None:
        self.key = (checksum >> 5) * KEY_STRIDE + IS_READ_BY_INVARIANT * is_read
        self._is_read, self._predicate_names = is_read, predicate_names
        self._children: dict[object, _Path] = {}

    def get_child(self, name: object, *, is_attribute: bool = False) -> _Path | None:
        if (child := self._children.get(name)) is None and len(self._children) < _MAX_CHILDREN:
            checksum = zlib.crc32(f"{name!s:.200}".encode(errors="replace"), self.key)
            is_read = name in self._predicate_names or (self._is_read and not is_attribute)
            child = self._children[name] = _Path(checksum, is_read, self._predicate_names)
        return child


class StateSummarizer:
    def __init__(self, constant_ids: Container[int], predicate_names: Container[object]) -> None:
        self._root, self._constant_ids = _Path(0, False, predicate_names), constant_ids
        self._debts = Counter[object]()  # by top-level name: values that were read too early
        self._summary: Summary = {}
        self._visited_ids: set[int] = set()
        self._value_count = 0

    def iterate_parts(self, state: object) -> Iterator[tuple[object, Summary]]:
        """Yield the summary of each top-level part that is due, and of all scalars as None."""
        category, scalars = classify_type(type(state)), dict[int, float]()
        parts: Any = get_attributes(state) if category is Category.RECORD else state
        is_named = isinstance(parts, dict) and len(parts) <= _MAX_CHILDREN
        self._visited_ids = {id(state)}
        entries: Any = parts.items() if is_named else [("", state)]
        for name, value in entries:
            if (path := self._root.get_child(name if type(name) is str else "")) is None:
                continue
            if type(value) in _NUMBER_TYPES:
                scalars[path.key] = value
            elif self._debts[name] > 0:
                self._debts[name] -= _VALUES_PER_OBSERVATION
            else:
                self._summary, self._value_count = {}, 0
                with suppress(Exception):  # an unusual container only weakens the guidance
                    self._add_values(path, [value], _MAX_DEPTH)
                self._debts[name] = self._value_count - _VALUES_PER_OBSERVATION
                yield name, self._summary
        yield None, scalars

    def _add_values(self, path: _Path | None, values: Sequence[Any], depth: int) -> None:
        if path is None or not depth or not values:
            return
        classes = set(map(type, values))
        if classes <= _NUMBER_TYPES:
            self._value_count += 1 + len(values) // 8
            self._add_numbers(path, values)
            return
        self._value_count += len(values)
        if len(classes) == 1:
            self._add_objects(path, values, depth - 1)
            return
        for cls in sorted(classes, key=lambda cls: cls.__qualname__):
            members = [value for value in values if type(value) is cls]
            self._add_values(path.get_child(cls.__qualname__), members, depth)
            self._add_count(path, f"count of {cls.__qualname__}", len(members))

    def _add_numbers(self, path: _Path, numbers: Sequence[Any]) -> None:
        summary, key = self._summary, path.key
        summary[key] = max(numbers)
        if len(numbers) > 1:
            summary[key + 1], summary[key + 2] = min(numbers), sum(numbers)

    def _add_count(self, path: _Path, name: object, count: int) -> None:
        if child := path.get_child(name):
            self._summary[child.key + 3] = count

    def _add_objects(self, path: _Path, values: Sequence[Any], depth: int) -> None:
        """All `values` have one type."""
        category = classify_type(type(values[0]))
        if category is Category.ENUM or isinstance(values[0], str):
            for value, count in Counter(values).items():
                self._add_count(path, getattr(value, "_name_", value), count)
        elif category is Category.SCALAR:
            self._add_numbers(path, list(map(float, values)))
        elif category is Category.RECORD:
            rows = list(map(get_attributes, self._select_new(values)))
            self._add_columns(path, rows, depth, is_attribute=True)
        elif category is Category.ARRAY:
            arrays = (np.asarray(value) for value in values)
            numeric = [array for array in arrays if array.size and array.dtype.kind in "biuf"]
            extremes = [float(f(array)) for array in numeric for f in (np.max, np.min, np.sum)]
            self._add_values(path, extremes, 1)
        elif category in (Category.SEQUENCE, Category.SET, Category.MAPPING):
            self._add_containers(path, values, category, depth)

    def _select_new(self, objects: Sequence[Any]) -> list[Any]:
        """Skip an object that another path has shown, and count shared constants as one value."""
        visited = self._visited_ids
        new = [value for value in objects if id(value) not in visited]
        visited.update(key for key in map(id, new) if key not in self._constant_ids)
        return new

    def _add_containers(
        self, path: _Path, containers: Sequence[Any], category: Category, depth: int
    ) -> None:
        self._summary[path.key + 3] = max(map(len, containers))
        if category is Category.MAPPING:
            # Any other key's text may hold a memory address, which differs between processes.
            keys = (key for mapping in containers for key in islice(mapping, _MAX_CHILDREN))
            if all(issubclass(cls, str | Enum) for cls in set(map(type, keys))):
                self._add_columns(path, containers, depth)
                return
            containers = [mapping.values() for mapping in containers]
        items = list(islice(chain.from_iterable(containers), _MAX_VALUES))
        is_short = len(containers) == 1 and len(items) <= _MAX_INDEXED_ITEMS
        if is_short and category is Category.SEQUENCE and set(map(type, items)) <= _NUMBER_TYPES:
            self._add_columns(path, [dict(enumerate(items))], depth)
        else:
            self._add_values(path.get_child("*"), items, depth)

    def _add_columns(
        self, path: _Path, rows: Sequence[Any], depth: int, *, is_attribute: bool = False
    ) -> None:
        if len(rows) == 1:
            for name, value in islice(rows[0].items(), _MAX_CHILDREN):
                child = path.get_child(name, is_attribute=is_attribute)
                if child and type(value) in _NUMBER_TYPES:
                    self._summary[child.key] = value
                else:
                    self._add_values(child, (value,), depth)
            return
        for name in islice(dict.fromkeys(chain.from_iterable(rows)), _MAX_CHILDREN):
            column = [row[name] for row in rows if name in row]
            self._add_values(path.get_child(name, is_attribute=is_attribute), column, depth)
