"""Infer a layout of cells from the paths and values that play reached."""

import enum
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from magicka_runtime.errors import SetupError
from magicka_runtime.games.cells.layout import Layout, LayoutField, LayoutNode, encode_constant
from magicka_runtime.games.cells.sampling import PathNode, PathTree
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.paths import WILDCARD, Pattern, matches_segment
from magicka_runtime.games.state.snapshots import format_key
from magicka_runtime.world.fields import LARGEST_INTEGER, Kind
from magicka_runtime.world.schema import GROUPS, MAX_CELLS

_MAX_LABELS = 30
_MAX_NAMED_KEYS = 16  # a dict with more string keys is a collection, not a record
_MAX_SAMPLE_VALUES = 500_000


class _Cell(NamedTuple):
    node: PathNode
    is_presence: bool
    values: dict[int, Any]  # by sample

    @property
    def name(self) -> str:
        return (self.node.name or "state") + " (present)" * self.is_presence


@dataclass
class _Group:
    """The cells that become one field."""

    name: str
    owner: Pattern
    cells: list[_Cell] = field(default_factory=list)
    truths: list[_Cell] = field(default_factory=list)

    @property
    def group(self) -> str:
        return "causal" if self.owner.group == "truth" else self.owner.group

    @property
    def is_varying(self) -> bool:
        return any(cell.is_presence or len({*cell.values.values()}) > 1 for cell in self.cells)


def infer_layout(
    game: GameDeclaration, tree: PathTree, faults: Sequence[str], *, uses_snapshot: bool
) -> Layout | None:
    """Return the layout of the cells in `tree`, or None if no value in any domain changes."""
    groups = _select_groups(game, _group_cells(tree.root, list(game.domains or ())))
    if not any(group.group == "domains" for group in groups):
        return None
    cells = [cell for group in groups for cell in group.cells]
    if len(cells) > MAX_CELLS:
        largest = max(groups, key=lambda group: len(group.cells))
        raise SetupError(
            f"The game's paths cover {len(cells):,} values, {len(largest.cells):,} of them at "
            f"{largest.name!r}; the limit is {MAX_CELLS:,}. Name fewer in Game(domains=...), or "
            'set profile = "engine".'
        )
    fields = [_infer_field(group) for group in groups]
    sample_count = min(tree.sample_count, _MAX_SAMPLE_VALUES // len(cells))
    columns = [
        column
        for group, inferred in zip(groups, fields, strict=True)
        for column in _encode_samples(group, inferred, sample_count)
    ]
    samples = list(map(list, zip(*columns, strict=True)))
    nodes = _list_nodes(tree.root, cells, uses_snapshot)
    return Layout(nodes, fields, sorted(faults), samples, uses_snapshot)


def _iterate_nodes(node: PathNode, pattern: str = "") -> Iterator[tuple[PathNode, str]]:
    """Yield each node with its pattern, in which indices and collection keys are wildcards."""
    yield node, pattern or "state"
    for child in _sort_children(node):
        is_record_key = isinstance(child.key, str) and len(node.children) <= _MAX_NAMED_KEYS
        is_literal = child.is_named or child.access == "attribute"
        is_literal |= child.access == "key" and is_record_key
        segment = str(format_key(child.key)).strip("[]") if is_literal else WILDCARD
        yield from _iterate_nodes(child, f"{pattern}.{segment}".removeprefix("."))


def _sort_children(node: PathNode) -> list[PathNode]:
    """Keep the order of attributes, and sort keys, whose order may depend on the process."""
    children = list(node.children.values())
    if all(child.access == "attribute" for child in children):
        return children
    return sorted(children, key=lambda c: (c.key if isinstance(c.key, int) else 0, c.name))


def _group_cells(root: PathNode, domains: list[str]) -> list[_Group]:
    groups: dict[tuple[str, str, str], _Group] = {}
    for node, pattern in _iterate_nodes(root):
        for cell in _create_cells(node):
            if owner := _find_owner(node, domains):
                name = pattern + " (present)" * cell.is_presence
                key = name, owner.group, owner.domain
                groups.setdefault(key, _Group(name, owner)).cells.append(cell)
    counts = Counter(group.name for group in groups.values())
    for group in groups.values():
        if counts[group.name] > 1:
            group.name += f" ({group.owner.domain or group.owner.group})"
    return list(groups.values())


def _create_cells(node: PathNode) -> Iterator[_Cell]:
    samples = node.parent.expanded_in if node.parent else node.present_in
    if node.access == "member":
        yield _Cell(node, False, {sample: sample in node.present_in for sample in samples})
        return
    # Label code 0 already means absent. A member of an entity list always gets a presence cell,
    # since it may be removed although every sample had it.
    is_entity = node.parent is not None and _choose_identity(node.parent, False) is not None
    if (is_entity or samples - node.present_in) and not any(map(_is_label, node.values.values())):
        yield _Cell(node, True, {sample: sample in node.present_in for sample in samples})
    if node.values:
        yield _Cell(node, False, node.values)


def _find_owner(node: PathNode, domains: list[str]) -> Pattern | None:
    """Return the pattern that owns `node`, or else the first domain that owns a descendant."""
    if node.owner and node.owner.group != "observation":
        return node.owner
    owners = [owner for child in _sort_children(node) if (owner := _find_owner(child, domains))]
    ranks = {domain: rank for rank, domain in enumerate(domains)}
    return min(owners, key=lambda owner: ranks.get(owner.domain, len(ranks)), default=node.owner)


def _is_label(value: object) -> bool:
    is_bit_set = isinstance(value, int) and abs(value) > LARGEST_INTEGER
    return is_bit_set or isinstance(value, str | enum.Enum)


def _select_groups(game: GameDeclaration, groups: list[_Group]) -> list[_Group]:
    """Return groups in schema order, keeping constant ones only in a domain with no others."""
    beliefs = [group for group in groups if group.group == "observation"]
    others = [group for group in groups if group.group != "observation"]
    for belief in beliefs:
        _pair_with_truths(belief, game.observation[belief.owner.text], others)
    true_nodes = {cell.node for belief in beliefs for cell in belief.truths}
    varying = {(group.group, group.owner.domain) for group in others if group.is_varying}
    kept = [
        group
        for group in others
        if group.is_varying
        or any(cell.node in true_nodes for cell in group.cells)
        or (game.domains is not None and (group.group, group.owner.domain) not in varying)
    ]
    domain_order = list(game.domains or dict.fromkeys(group.owner.domain for group in kept))
    return sorted(
        [*kept, *(belief for belief in beliefs if belief.cells)],
        key=lambda group: (
            ("domains", *GROUPS).index(group.group),
            domain_order.index(group.owner.domain) if group.group == "domains" else 0,
        ),
    )


def _pair_with_truths(belief: _Group, truth: str, groups: list[_Group]) -> None:
    """Match wildcards in order, and drop each belief cell whose truth is in no sample."""
    candidates: defaultdict[int, list[_Cell]] = defaultdict(list)
    for cell in (cell for group in groups for cell in group.cells if not cell.is_presence):
        candidates[len(cell.node.keys)].append(cell)
    segments, pairs = belief.owner.segments, []
    for cell in (cell for cell in belief.cells if not cell.is_presence):
        keys = cell.node.keys
        bound = iter([key for s, key in zip(segments, keys, strict=False) if s == WILDCARD])
        expected = [(s, next(bound) if s == WILDCARD else None) for s in truth.split(".")]
        expected += [(WILDCARD, key) for key in keys[len(segments) :]]
        for candidate in candidates[len(expected)]:
            if all(
                key == bound_key if segment == WILDCARD else matches_segment(segment, key)
                for (segment, bound_key), key in zip(expected, candidate.node.keys, strict=True)
            ):
                pairs.append((cell, candidate))
                break
    belief.cells, belief.truths = [cell for cell, _ in pairs], [true for _, true in pairs]


def _infer_field(group: _Group) -> LayoutField:
    # A belief shares its truth's range and labels, so that the two can be compared.
    values = [value for cell in (*group.truths, *group.cells) for value in cell.values.values()]
    labels: list[Any] = []
    kind: Kind
    if any(map(_is_label, values)):
        ranked = Counter(value for c in group.truths or group.cells for value in c.values.values())
        labels = sorted(ranked, key=lambda label: (-ranked[label], str(label)))[:_MAX_LABELS]
        kind, low, high = "enum", 0.0, len(labels) + 1.0
    elif all(isinstance(value, bool) for value in values):
        kind, low, high = "boolean", 0.0, 1.0
    else:
        kind = "float" if any(isinstance(value, float) for value in values) else "integer"
        finite = [float(value) for value in values if abs(value) < 1e300] or [0.0]
        low = min(finite)
        high = max(finite)
        high = high if high > low else low + max(abs(low), 1)
    return LayoutField(
        group.name,
        group.group,
        group.owner.domain,
        kind,
        [cell.name for cell in group.cells],
        low,
        high,
        list(map(encode_constant, labels)),
        [cell.name for cell in group.truths],
    )


def _encode_samples(group: _Group, inferred: LayoutField, count: int) -> Iterator[list[float]]:
    """Yield each cell's value in each sample, with NaN for a value that cannot be written."""
    codes = {repr(label): code for code, label in enumerate(inferred.labels, start=1)}
    for cell in group.cells:
        values = {} if cell.is_presence else cell.values
        if inferred.kind == "enum":
            by_value = {
                v: codes.get(repr(encode_constant(v)), math.nan) for v in {*values.values()}
            }
            values = {sample: by_value[value] for sample, value in values.items()}
        yield [float(values.get(sample, math.nan)) for sample in range(count)]


def _list_nodes(root: PathNode, cells: list[_Cell], uses_snapshot: bool) -> list[LayoutNode]:
    numbers = {(cell.node, cell.is_presence): number for number, cell in enumerate(cells)}
    needed = {root}
    for cell in cells:
        ancestor: PathNode | None = cell.node
        while ancestor is not None and ancestor not in needed:
            needed.add(ancestor)
            ancestor = ancestor.parent
    nodes = [node for node, _ in _iterate_nodes(root) if node in needed]
    indices: dict[PathNode | None, int] = {node: index for index, node in enumerate(nodes)}
    return [
        LayoutNode(
            indices.get(node.parent, -1),
            node.access,
            encode_constant(node.key),
            numbers.get((node, False)),
            numbers.get((node, True)),
            node.is_array,
            node.is_value,
            _choose_identity(node, uses_snapshot),
        )
        for node in nodes
    ]


def _choose_identity(node: PathNode, uses_snapshot: bool) -> str | None:
    """Return what identifies the members of a variable-length list, or None to use indices."""
    is_list = any(access == "index" for access, _ in node.children)
    # Each snapshot is made of new objects.
    identities = [name for name in node.identities if name or not uses_snapshot]
    return identities[0] if is_list and identities and len(node.lengths) > 1 else None
