"""Find the paths at which two snapshots differ.

States are compared by value: whether two equal objects are one object does not count. So that a
port can use other types, a dict equals an object with the same attributes, and an enum member
equals its name and its value.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from magicka_runtime.games.state.snapshots import Snapshot, iterate_entries, join_path
from magicka_runtime.names import escape_name

_ABSENT = object()
_MAX_TEXT_LENGTH = 120
_MAX_SHOWN_ENTRIES = 6


class Difference(NamedTuple):
    path: str
    first: str
    second: str


def find_differences(first: Snapshot, second: Snapshot) -> Iterator[Difference]:
    """Yield differences breadth first, so that an aliased object is named by its shortest path."""
    if first == second:
        return
    pending = deque([("", _get_root(first), _get_root(second))])
    visited: set[tuple[int, int]] = set()
    while pending:
        path, left, right = pending.popleft()
        if _is_reference(left) and _is_reference(right):
            if (pair := (left[0], right[0])) in visited:
                continue
            visited.add(pair)
            left_node, right_node = first[left[0]], second[right[0]]
            if len({left_node[0], right_node[0]} - {""}) < 2:
                left_entries = dict(iterate_entries(left_node))
                right_entries = dict(iterate_entries(right_node))
                for key in left_entries | right_entries:
                    values = left_entries.get(key, _ABSENT), right_entries.get(key, _ABSENT)
                    pending.append((join_path(path, key), *values))
                continue
        elif _are_equal(left, right):
            continue
        yield Difference(
            escape_name(path or "the state"),
            escape_name(_format_value(first, left)),
            escape_name(_format_value(second, right)),
        )


def _get_root(snapshot: Snapshot) -> Any:
    _, _, values = snapshot[0]
    return values[0]


def _is_reference(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 1


def _is_enum_member(value: object) -> bool:
    return isinstance(value, tuple | list) and len(value) == 2


def _are_equal(left: Any, right: Any) -> bool:
    if _is_enum_member(left) and _is_enum_member(right):
        return bool(left[0] == right[0])
    for member, other in (left, right), (right, left):
        if _is_enum_member(member):
            return other is not None and other in member
    return bool(left == right or (left != left and right != right))


def _format_value(snapshot: Snapshot, value: Any, depth: int = 2) -> str:
    if value is _ABSENT:
        return "absent"
    if _is_enum_member(value):
        return str(value[0])
    text = _format_node(snapshot, value[0], depth) if _is_reference(value) else repr(value)
    return text if len(text) <= _MAX_TEXT_LENGTH else f"{text[:_MAX_TEXT_LENGTH]}..."


def _format_node(snapshot: Snapshot, index: int, depth: int) -> str:
    label, keys, values = node = snapshot[index]
    entries = list(islice(iterate_entries(node), _MAX_SHOWN_ENTRIES if depth else 0))
    parts = [
        f"{key}=" * (keys is not None) + _format_value(snapshot, value, depth - 1)
        for key, value in entries
    ]
    contents = ", ".join([*parts, *["..."] * (len(values) > len(parts))])
    if label:
        return f"{label}({contents})"
    return f"[{contents}]" if keys is None else f"{{{contents}}}"
