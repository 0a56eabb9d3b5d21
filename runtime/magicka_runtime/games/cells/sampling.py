"""Record the concrete paths, and their values, in states that play reached."""

from collections import deque
from collections.abc import Container, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from magicka_runtime.games.cells.layout import encode_constant
from magicka_runtime.games.paths import (
    WILDCARD,
    Access,
    Child,
    Pattern,
    get_children,
    matches_segment,
)
from magicka_runtime.games.state.inspection import Category, classify_type, get_attributes
from magicka_runtime.games.state.snapshots import format_key, join_path

_MAX_DEPTH = 10
_MAX_CHILDREN = 4_096
_MAX_NODES = 100_000
_IDENTITY_ATTRIBUTES = "id", "uid"
_LEAF_CATEGORIES = Category.SCALAR, Category.ENUM


@dataclass(eq=False)
class PathNode:
    parent: PathNode | None
    access: Access
    key: Any
    name: str  # such as creatures[2].hp
    is_named: bool  # by a literal segment of a declared path
    owner: Pattern | None = None
    children: dict[tuple[Access, Any], PathNode] = field(default_factory=dict)
    values: dict[int, Any] = field(default_factory=dict)  # by sample, where it is a scalar
    present_in: set[int] = field(default_factory=set)
    expanded_in: set[int] = field(default_factory=set)  # samples in which its children were read
    lengths: set[int] = field(default_factory=set)
    identities: list[str] = field(default_factory=lambda: [*_IDENTITY_ATTRIBUTES, ""])
    is_array: bool = False
    is_value: bool = False

    @property
    def keys(self) -> tuple[Any, ...]:
        return () if self.parent is None else (*self.parent.keys, self.key)


class _Visit(NamedTuple):
    node: PathNode
    value: Any
    depth: int
    patterns: Sequence[Pattern]  # whose first `depth` segments match
    owner: Pattern | None


class PathTree:
    """With `has_default_domains`, each top-level attribute or key is a domain."""

    def __init__(self, patterns: Sequence[Pattern], *, has_default_domains: bool) -> None:
        self.root = PathNode(None, "attribute", None, "", is_named=True)
        self.sample_count = 0
        self._patterns, self._has_default_domains = patterns, has_default_domains
        self._node_count = 0

    def add_sample(self, state: object, constants: Container[int]) -> None:
        """Record `state` breadth first, so that an aliased object belongs to its shortest path."""
        is_flat = not any(child.access != "index" for child in get_children(state))
        owner = _create_domain("state") if self._has_default_domains and is_flat else None
        pending, seen = deque([_Visit(self.root, state, 0, self._patterns, owner)]), {}
        while pending:
            node, value, depth, patterns, owner = visit = pending.popleft()
            node.owner = owner
            node.present_in.add(self.sample_count)
            if classify_type(type(value)) in _LEAF_CATEGORIES:
                node.values[self.sample_count] = value.item() if hasattr(value, "dtype") else value
                continue
            is_shared_table = id(value) in constants and isinstance(value, list | dict)
            is_repeated = id(value) in seen and not isinstance(value, tuple | frozenset)
            if patterns or not (is_repeated or is_shared_table or depth >= _MAX_DEPTH):
                seen[id(value)] = value
                pending += self._expand_node(visit)
        self.sample_count += 1

    def _expand_node(self, visit: _Visit) -> list[_Visit]:
        node, value, depth, patterns, owner = visit
        patterns = [pattern for pattern in patterns if len(pattern.segments) > depth]
        heads = [pattern.segments[depth] for pattern in patterns]
        children = get_children(value, heads)[:_MAX_CHILDREN]
        node.expanded_in.add(self.sample_count)
        node.is_array |= isinstance(value, np.ndarray)
        node.is_value |= isinstance(value, tuple | set | frozenset)
        if children and children[0].access == "index":
            node.identities = [
                name for name in node.identities if _is_unique_identity(name, children)
            ]
        node.lengths.add(len(children))
        visits = []
        for child in children:
            pairs = zip(patterns, heads, strict=True)
            matched = [pattern for pattern, head in pairs if matches_segment(head, child.key)]
            child_owner = self._choose_owner(child, matched, owner, depth)
            if child.value is not None and (matched or child_owner):
                is_named = any(pattern.segments[depth] != WILDCARD for pattern in matched)
                if child_node := self._get_node(node, child, is_named):
                    visits.append(_Visit(child_node, child.value, depth + 1, matched, child_owner))
        return visits

    def _choose_owner(
        self, child: Child, matched: list[Pattern], inherited: Pattern | None, depth: int
    ) -> Pattern | None:
        """Return the most specific pattern. A truth pattern applies only without another owner."""
        if inherited is None and not depth and self._has_default_domains:
            inherited = _create_domain(str(format_key(child.key)).strip("[]"))
        ending = [
            pattern
            for pattern in matched
            if len(pattern.segments) == depth + 1 and not (pattern.group == "truth" and inherited)
        ]
        return min(
            ending,
            key=lambda pattern: (pattern.group == "truth", pattern.segments.count(WILDCARD)),
            default=inherited,
        )

    def _get_node(self, parent: PathNode, child: Child, is_named: bool) -> PathNode | None:
        if (node := parent.children.get((child.access, child.key))) or (
            self._node_count >= _MAX_NODES
        ):
            return node
        try:
            encode_constant(child.key)
        except TypeError:  # the key is compared by identity, so no other state has it
            return None
        name = join_path(parent.name, str(format_key(child.key)))
        node = PathNode(parent, child.access, child.key, name, is_named)
        parent.children[child.access, child.key] = node
        self._node_count += 1
        return node


def _create_domain(name: str) -> Pattern:
    return Pattern("domains", name, name, "domains")


def _is_unique_identity(attribute: str, members: list[Child]) -> bool:
    """Return whether `attribute`, or object identity for "", is unique among `members`."""
    identities = set()
    for _, _, member in members:
        category = classify_type(type(member))
        if category not in (Category.RECORD, Category.MAPPING):
            return False
        if attribute:
            fields = member if category is Category.MAPPING else get_attributes(member)
            identities.add(format_key(fields[attribute]) if attribute in fields else None)
        else:  # a frozen entity is replaced by each change
            is_frozen = getattr(getattr(member, "__dataclass_params__", None), "frozen", False)
            identities.add(None if is_frozen else str(id(member)))
    return None not in identities and len(identities) == len(members)
