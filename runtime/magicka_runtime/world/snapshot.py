"""One world, as an immutable object with named cells."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.world.fields import Field
from magicka_runtime.world.schema import Schema


@dataclass(frozen=True, repr=False)
class WorldSnapshot:
    """Read a field as `world.heat` or `world["heat"]`, and one cell as `world["heat[2]"]`."""

    schema: Schema = field(compare=False)
    numbers: tuple[float, ...]
    turn: int = 0
    seed: int = 0

    @classmethod
    def of(cls, schema: Schema, cells: Mapping[str, Any], turn: int = 0, seed: int = 0) -> Self:
        """Return a world with `cells`. An omitted cell gets the lowest value that is generated."""
        defaults = tuple(schema.draw_low.astype(schema.dtype).tolist())
        return cls(schema, defaults, turn, seed).updated(cells)

    def updated(self, cells: Mapping[str, Any]) -> Self:
        """Return a copy with `cells` set, by field or cell name. An enum takes a label or index."""
        numbers = list(self.numbers)
        for name, item in cells.items():
            if (cell := self.schema.index.get(name)) is not None and isinstance(item, int | float):
                numbers[cell] = _encode_value(self.schema, cell, item)
                continue
            indices = self.schema.cells([name]).tolist()
            values = list(item) if np.ndim(item) else [item]
            if len(values) != len(indices):
                raise SetupError(
                    f"{name!r} has {len(indices)} cells, but got {len(values)} values."
                )
            for cell, value in zip(indices, values, strict=True):
                numbers[cell] = _encode_value(self.schema, cell, value)
        return replace(self, numbers=tuple(numbers))

    def __getitem__(self, name: str) -> Any:
        schema = self.schema
        if (cell := schema.index.get(name)) is not None:
            return schema.decode_value(cell, self.numbers[cell])
        return tuple(schema.decode_value(n, self.numbers[n]) for n in schema.cells([name]).tolist())

    def __getattr__(self, name: str) -> Any:
        if name == "schema" or name not in self.schema.fields:
            raise AttributeError(f"The world has no cell {name!r}.")
        return self[name]

    def __repr__(self) -> str:
        return f"WorldSnapshot({self.as_dict()}, turn={self.turn}, seed={self.seed})"

    def as_dict(self) -> dict[str, Any]:
        return self._get_values(self.schema.fields.values())

    def as_array(self) -> Array:
        return np.array(self.numbers, self.schema.dtype)

    def _get_values(self, fields: Iterable[Field]) -> dict[str, Any]:
        return {field.name: self[field.name] for field in fields}

    @property
    def id(self) -> str:
        return _compute_digest((self.as_dict(), self.turn, self.seed))

    @property
    def domains(self) -> dict[str, dict[str, Any]]:
        return {domain.id: self._get_values(domain.fields) for domain in self.schema.domains}

    @property
    def domain_fingerprints(self) -> dict[str, str]:
        return {name: _compute_digest(list(cells.values())) for name, cells in self.domains.items()}

    @property
    def causal_state(self) -> dict[str, Any]:
        return self._get_values(self.schema.groups["causal"])

    @property
    def observation_state(self) -> dict[str, Any]:
        return self._get_values(self.schema.groups["observation"])

    @property
    def execution_state(self) -> dict[str, Any]:
        return self._get_values(self.schema.groups["execution"])

    @property
    def time_state(self) -> dict[str, Any]:
        return self._get_values(self.schema.groups["time"])


def apply_hook(hook: str, world: WorldSnapshot, cells: object) -> WorldSnapshot:
    """Return `world` updated with the `cells` that a builder or a repair rule returned."""
    if not isinstance(cells, Mapping):
        raise SetupError(
            f"The universe's {hook} returned {type(cells).__name__}. Return a dict of values by "
            "cell name, or {} to change nothing."
        )
    try:
        return world.updated(cells)
    except SetupError as error:
        raise SetupError(f"In what the universe's {hook} returned: {error}") from None


def _compute_digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _encode_value(schema: Schema, cell: int, value: Any) -> float:
    declared, name = schema.field_of[cell], schema.cell_names[cell]
    if isinstance(value, str) and declared.labels:
        if value not in declared.labels:
            raise SetupError(f"{name} cannot be {value!r}. {suggest_name(value, declared.labels)}")
        return declared.labels.index(value)
    if not isinstance(value, int | float | np.number | np.bool_):
        raise SetupError(f"{name} cannot be {value!r}. Give it a number.")
    low, high = declared.legal
    number = float(value)
    if number < low or number > high or (declared.kind != "float" and not number.is_integer()):
        raise SetupError(f"{name} cannot be {value!r}: it holds {declared.kind}s in {low}..{high}.")
    return number if declared.kind == "float" else int(number)
