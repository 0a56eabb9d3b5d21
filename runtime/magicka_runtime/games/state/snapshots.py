"""A canonical, JSON-compatible record of a state. Stored hashes depend on its exact form.

A snapshot is a list of nodes, numbered breadth first. A node is `(label, keys, values)`, where
`label` is a class name or empty, and `keys` is None for a sequence. A value is a plain scalar,
`(node index,)`, or `(name, value)` for an enum member. Node 0 holds the root as its one value.
"""

import enum
import hashlib
import json
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from magicka_runtime.games.state.inspection import (
    PLAIN_TYPES,
    Category,
    cache_by_type,
    classify_type,
    get_attributes,
)

type Node = tuple[str, Sequence[str] | None, Sequence[Any]]
type Snapshot = list[Node]

MAX_NODES = 1_000_000
_SORT_DEPTH = 4  # of the contents by which objects in a set are ordered
_encode_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class UnsupportedState(Exception):
    """Part of a state cannot be compared. The message names the part."""


def take_snapshot(state: object) -> Snapshot:
    return _SnapshotBuilder().build(state)


def compute_digest(data: object) -> str:
    """Return 16 hexadecimal digits that identify a snapshot or other JSON-compatible `data`."""
    return hashlib.sha256(_encode_json(data).encode()).hexdigest()[:16]


def join_path(path: str, key: str) -> str:
    """Append `key` to `path`, as in `creatures[2]` and `creatures[2].hp`."""
    if key.startswith("["):
        return path + key
    return f"{path}.{key}".removeprefix(".") if key.isidentifier() else f"{path}[{key!r}]"


def iterate_entries(node: Node) -> Iterator[tuple[str, Any]]:
    _, keys, values = node
    return zip(keys or (f"[{index}]" for index in range(len(values))), values, strict=True)


def format_key(key: object) -> str | None:
    """Return a dict key or set member as text, or None if only its identity distinguishes it."""
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, str):
        return str.__str__(key)
    if isinstance(key, int | float):  # keys that are equal in Python get one text
        return f"[{int(key) if key.is_integer() else float(key)}]"
    if isinstance(key, enum.Enum):
        return str(key.name)
    category = classify_type(type(key))
    if key is None or category in (Category.TEXT, Category.NAMED):
        return f"[{_get_name(key) if category is Category.NAMED else repr(key)}]"
    if not isinstance(key, tuple):
        return None
    parts = [format_key(part) for part in key]
    return None if None in parts else f"[{', '.join(str(part).strip('[]') for part in parts)}]"


def _get_name(value: object) -> str:
    return str(getattr(value, "__name__", type(value).__name__))


def _unwrap_scalar(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, str):
        return str.__str__(value)
    return int(value) if isinstance(value, int) else float(value)


def _encode_member(member: enum.Enum) -> tuple[str, Any]:
    return member._name_ or "", member._value_ if type(member._value_) in PLAIN_TYPES else None


def _encode_random(generator: Any) -> str:
    _, words, gaussian = generator.getstate()
    checksum = zlib.crc32(struct.pack(f"<{len(words)}I", *words) + repr(gaussian).encode())
    return f"<random generator at state {checksum:08x}>"


_LEAF_ENCODERS: dict[Category, Callable[[Any], Any]] = {
    Category.ENUM: _encode_member,
    Category.SCALAR: _unwrap_scalar,
    Category.TEXT: repr,
    Category.NAMED: lambda value: f"<{_get_name(value)}>",
    Category.RANDOM: _encode_random,
}


@cache_by_type
def _get_leaf_encoder(cls: type) -> Callable[[Any], Any] | None:
    return _LEAF_ENCODERS.get(Category.NAMED if cls is object else classify_type(cls))


@lru_cache(maxsize=4096)
def _sort_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(names))


class _SnapshotBuilder:
    """Iterative, so that a long chain of objects cannot exhaust the stack."""

    def __init__(self) -> None:
        self._objects: list[Any] = []  # keeps temporaries alive, so that no id is reused
        self._indices: dict[int, tuple[int]] = {}
        self._nodes: Snapshot = []
        self._object_sets: deque[int] = deque()

    def build(self, state: object) -> Snapshot:
        objects, nodes = self._objects, self._nodes
        objects.append([state])
        while len(nodes) < len(objects) or self._object_sets:
            if len(nodes) < len(objects):
                value = objects[len(nodes)]
                nodes.append(_get_node_builder(type(value))(self, value))
            else:
                self._fill_object_set(self._object_sets.popleft())
            if len(objects) > MAX_NODES:
                raise UnsupportedState(f"The state holds more than {MAX_NODES:,} objects")
        return nodes

    def _encode_values(self, values: Iterable[Any]) -> list[Any]:
        return [value if type(value) in PLAIN_TYPES else self._encode(value) for value in values]

    def _encode(self, value: Any) -> Any:
        if encoder := _get_leaf_encoder(type(value)):
            return encoder(value)
        # The identity of equal tuples is an implementation detail, so each gets its own node.
        reference = None if isinstance(value, tuple | frozenset) else self._indices.get(id(value))
        if reference is None:
            reference = self._indices[id(value)] = (len(self._objects),)
            self._objects.append(value)
        return reference

    def _build_keyed_node(self, label: str, entries: dict[str, Any]) -> Node:
        keys = _sort_names(tuple(entries))
        return label, keys, self._encode_values(map(entries.__getitem__, keys))

    def build_record(self, instance: object) -> Node:
        return self._build_keyed_node(type(instance).__name__, get_attributes(instance))

    def build_sequence(self, sequence: Any) -> Node:
        if hasattr(sequence, "_fields"):
            return self._build_keyed_node(type(sequence).__name__, sequence._asdict())
        if type(sequence) is not list and (attributes := get_attributes(sequence)):
            items = {f"[{index}]": item for index, item in enumerate(sequence)}
            return self._build_keyed_node("", items | attributes)
        return "", None, self._encode_values(sequence)

    def build_array(self, array: Any) -> Node:
        items = array.tolist()
        return self.build_sequence(items if isinstance(items, list) else [items])

    def build_mapping(self, mapping: Any) -> Node:
        entries: dict[Any, Any] = {
            key if type(key) is str else format_key(key): value for key, value in mapping.items()
        }
        if None in entries or len(entries) < len(mapping):
            items = list(mapping.items())
            if _are_values(mapping):
                items = [items[index] for index in _order_by_contents(list(mapping))]
            return self.build_sequence(items)
        if type(mapping) is not dict and isinstance(mapping, dict):
            entries |= {f"[.{name}]": value for name, value in get_attributes(mapping).items()}
        return self._build_keyed_node("", entries)

    def build_set(self, members: Any) -> Node:
        entries: dict[Any, bool] = dict.fromkeys(map(format_key, members), True)
        if None in entries or len(entries) < len(members):
            if _are_values(members):
                members = list(members)
                return self.build_sequence([members[i] for i in _order_by_contents(members)])
            self._object_sets.append(len(self._nodes))
            return "", None, []
        return self._build_keyed_node("", entries)

    def _fill_object_set(self, index: int) -> None:
        """Fill node `index` last, so that members referenced elsewhere have an index to sort by."""

        def get_sort_key(member: object) -> tuple[tuple[int], str]:
            reference = (
                None if isinstance(member, tuple | frozenset) else self._indices.get(id(member))
            )
            return (reference, "") if reference else ((MAX_NODES,), _summarize(member, _SORT_DEPTH))

        members = sorted(self._objects[index], key=get_sort_key)
        self._nodes[index] = "", None, self._encode_values(members)

    def build_weak_reference(self, reference: Any) -> Node:
        return "", None, self._encode_values([reference()])

    def build_native(self, value: Any) -> Node:
        try:
            reduced = value.__reduce_ex__(4)
        except Exception:
            path = self._find_path(len(self._nodes)) or "The state"
            raise UnsupportedState(
                f"{path} holds a {type(value).__qualname__}, whose contents cannot be read"
            ) from None
        parts = [list(part) if isinstance(part, Iterator) else part for part in reduced[1:]]
        return type(value).__name__, None, self._encode_values(parts)

    def _find_path(self, index: int) -> str:
        for parent, node in enumerate(self._nodes):
            for key, value in iterate_entries(node):
                if value == (index,):
                    return join_path(self._find_path(parent), key) if parent else ""
        return ""


@cache_by_type
def _get_node_builder(cls: type) -> Callable[[_SnapshotBuilder, Any], Node]:
    return {
        Category.RECORD: _SnapshotBuilder.build_record,
        Category.SEQUENCE: _SnapshotBuilder.build_sequence,
        Category.ARRAY: _SnapshotBuilder.build_array,
        Category.MAPPING: _SnapshotBuilder.build_mapping,
        Category.SET: _SnapshotBuilder.build_set,
        Category.WEAK_REFERENCE: _SnapshotBuilder.build_weak_reference,
        Category.NATIVE: _SnapshotBuilder.build_native,
    }[classify_type(cls)]


def _are_values(keys: Iterable[object]) -> bool:
    """Return whether all `keys` are hashed by contents, like frozen dataclasses."""
    return all(type(key).__hash__ is not object.__hash__ for key in keys)


def _order_by_contents(keys: list[Any]) -> list[int]:
    """Return the sort order of `keys` at the least sufficient depth, as a key may be large."""
    for depth in range(1, _SORT_DEPTH + 1):
        texts = [_summarize(key, depth) for key in keys]
        if len({*texts}) == len(keys):
            break
    return sorted(range(len(keys)), key=texts.__getitem__)


def _summarize(value: Any, depth: int) -> str:
    """Return the contents of `value` to `depth`, independent of addresses and set order."""
    cls: type = type(value)
    if cls in PLAIN_TYPES:
        return repr(value)
    if encoder := _get_leaf_encoder(cls):
        return repr(encoder(value))
    category = classify_type(cls)
    if not depth or category in (Category.NATIVE, Category.WEAK_REFERENCE):
        return cls.__name__
    if category is Category.RECORD:
        value = get_attributes(value)
    if category in (Category.RECORD, Category.MAPPING):
        parts = [f"{format_key(key)}={_summarize(item, depth - 1)}" for key, item in value.items()]
    else:
        parts = [_summarize(item, depth - 1) for item in value]
    is_ordered = category in (Category.SEQUENCE, Category.ARRAY)
    return f"{cls.__name__}({', '.join(parts if is_ordered else sorted(parts))})"
