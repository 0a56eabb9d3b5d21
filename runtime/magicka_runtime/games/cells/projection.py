"""Read a state's cells, by code generated from its layout, and write cells back."""

import keyword
import math
import struct
from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.games.cells.layout import Layout, LayoutNode, decode_constant

type Slots = defaultdict[int, list[Any]]  # for each list of entities, the identity in each slot


class Projection:
    def __init__(self, layout: Layout) -> None:
        self.nodes = layout.nodes
        self.keys = [decode_constant(node.key) for node in layout.nodes]
        self.children: list[list[int]] = [[] for _ in layout.nodes]
        for index, node in enumerate(layout.nodes[1:], start=1):
            self.children[node.parent].append(index)
        self.node_of = {n.cell: index for index, n in enumerate(layout.nodes) if n.cell is not None}
        self.kinds, self.labels, self._codes = [], [], []
        for field in layout.fields:
            labels = [None, *map(decode_constant, field.labels)]
            count = len(field.cell_names)
            self.kinds += [field.kind] * count
            self.labels += [labels] * count
            self._codes += [{label: code for code, label in enumerate(labels)}] * count
        self._zeros = [0] * len(self.kinds)
        self._pack = struct.Struct(f"{len(self.kinds)}d").pack
        self._read_cells = self._compile(reads_cells=True)
        self._read_containers = self._compile(reads_cells=False)

    def bind(self, root: object) -> Binding:
        """Locate the containers of `root`, and assign each entity its slot."""
        binding = Binding(self, [None] * len(self.nodes), defaultdict(list))
        self._read_containers(root, binding.containers, binding.slots)
        return binding

    def read(self, root: object, slots: Slots) -> bytes:
        """Return every cell of `root` as packed float64, with 0 for an absent cell."""
        row = self._zeros.copy()
        self._read_cells(root, row, slots)
        try:
            return self._pack(*row)
        except struct.error, OverflowError:  # a value has a different type than in the survey
            return self._pack(*(_convert_to_float(value, 0) for value in row))

    def find_present_cells(self, root: object) -> Array:
        """Return a bool [cell] mask of the cells that exist in `root`."""
        row = [None] * len(self.kinds)
        self._read_cells(root, row, defaultdict(list))
        values = np.array([_convert_to_float(value, math.nan) for value in row])
        present: Array = ~np.isnan(values) & ((values != 0) | (np.array(self.kinds) != "enum"))
        return present

    def _compile(self, *, reads_cells: bool) -> Callable[[Any, list[Any], Slots], None]:
        body = [f"    {line}" for line in self._generate_node(0, reads_cells)]
        names: dict[str, Any] = {"keys": self.keys, "codes": self._codes, "align": _align_entities}
        exec("\n".join(["def read(v0, output, slots):", *body, "    pass"]), names)
        function: Callable[[Any, list[Any], Slots], None] = names["read"]
        return function

    def _generate_node(self, index: int, reads_cells: bool) -> Iterator[str]:
        """Yield the statements for node `index`, whose non-None value is in `v<index>`."""
        node, value = self.nodes[index], f"v{index}"
        if not reads_cells:
            yield f"output[{index}] = {value}"
        else:
            if node.presence_cell is not None:
                yield f"output[{node.presence_cell}] = 1"
            if node.cell is not None:
                yield from _generate_try(
                    f"output[{node.cell}] = {self._generate_cast(node.cell, value)}"
                )
            if node.is_array:
                yield from _generate_try(f"{value} = {value}.tolist()")
        if node.identity is not None:
            yield from _generate_try(f"{value} = align({value}, slots[{index}], {node.identity!r})")
        for child in self.children[index]:
            yield from self._generate_child(child, self._generate_access(child, value), reads_cells)

    def _generate_child(self, index: int, expression: str, reads_cells: bool) -> Iterator[str]:
        node = self.nodes[index]
        if not (self.children[index] or reads_cells):
            return
        if not self.children[index] and node.presence_cell is None and node.cell is not None:
            yield from _generate_try(
                f"output[{node.cell}] = {self._generate_cast(node.cell, expression)}"
            )
            return
        yield from _generate_try(f"v{index} = {expression}", f"v{index} = None")
        yield f"if v{index} is not None:"
        yield from (f"    {line}" for line in self._generate_node(index, reads_cells))

    def _generate_access(self, index: int, parent: str) -> str:
        key = self.keys[index]
        match self.nodes[index].access:
            case "attribute" if key.isascii() and key.isidentifier() and not keyword.iskeyword(key):
                return f"{parent}.{key}"
            case "attribute":
                return f"getattr({parent}, keys[{index}])"
            case "key":  # a subscript would add the key to a defaultdict
                return f"{parent}.get(keys[{index}])"
            case "member":
                return f"(keys[{index}] in {parent})"
        return f"{parent}[{int(key)}]"

    def _generate_cast(self, cell: int, expression: str) -> str:
        if self.kinds[cell] == "enum":
            return f"codes[{cell}].get({expression}, {len(self.labels[cell])})"
        return f"not not {expression}" if self.kinds[cell] == "boolean" else expression


def _generate_try(statement: str, fallback: str = "pass") -> tuple[str, str]:
    """Wrap `statement` in `try`, which has no cost unless the path is absent."""
    return f"try: {statement}", f"except Exception: {fallback}"


def _convert_to_float(value: Any, default: float) -> float:
    return float(value) if isinstance(value, Real) and abs(value) < 1e300 else default  # type: ignore[operator]


def _align_entities(members: Sequence[Any], slots: list[Any], identity: str) -> list[Any]:
    """Return `members` by slot, with None for a removed one. A new member gets the next slot."""
    if not identity:
        by_identity = {id(member): member for member in members}
    elif members and isinstance(members[0], Mapping):
        by_identity = {member[identity]: member for member in members}
    else:
        by_identity = {getattr(member, identity): member for member in members}
    aligned = [by_identity.pop(key, None) for key, _ in slots]
    slots += by_identity.items()  # holding each member keeps its id from being reused
    return [*aligned, *by_identity.values()]


class Binding:
    """The containers of one state, by node."""

    def __init__(self, projection: Projection, containers: list[Any], slots: Slots) -> None:
        self._projection, self.containers, self.slots = projection, containers, slots

    def is_writable(self, cell: int, constants: Container[int]) -> bool:
        """Return False for a cell in an object shared by all states, or a read-only property."""
        projection, index = self._projection, self._projection.node_of.get(cell, 0)
        if projection.children[index]:  # a scalar in some states and a container in others
            return False
        node = projection.nodes[index]
        while index and isinstance(self.containers[node.parent], tuple | frozenset):
            node = projection.nodes[index := node.parent]
        if not index or id(container := self.containers[node.parent]) in constants:
            return False
        if node.access != "attribute":
            return node.access == "member" or hasattr(container, "__setitem__")
        member = getattr(type(container), projection.keys[index], None)
        return not isinstance(member, property) or member.fset is not None

    def write(self, cell: int, number: float) -> None:
        projection = self._projection
        match projection.kinds[cell]:
            case "enum":
                value = projection.labels[cell][int(number)]
            case "boolean":
                value = bool(number)
            case kind:
                value = int(number) if kind == "integer" else number
        self.replace(projection.node_of[cell], value)

    def replace(self, index: int, value: Any) -> None:
        """Set node `index` to `value`, rebuilding immutable ancestors as needed."""
        node: LayoutNode = self._projection.nodes[index]
        self.containers[index] = value
        if not index:
            return
        if self._projection.nodes[node.parent].identity == "":  # the entity keeps its slot
            self.slots[node.parent][self._projection.keys[index]] = id(value), value
        container, key = self.containers[node.parent], self._projection.keys[index]
        if isinstance(container, frozenset):
            self.replace(node.parent, container | {key} if value else container - {key})
        elif isinstance(container, tuple):
            items = list(container)
            items[key if node.access == "index" else container._fields.index(key)] = value  # type: ignore[attr-defined]
            self.replace(node.parent, tuple.__new__(type(container), items))
        elif node.access == "member":
            (container.add if value else container.discard)(key)
        elif node.access == "attribute":
            object.__setattr__(container, key, value)
        else:
            container[key] = value
