"""Encode a test's arguments as JSON values, which stay valid if a strategy changes.

JSON scalars and lists are stored unchanged. Any other value is `{type name: content}`.
"""

import json
import math
from collections.abc import Callable
from dataclasses import asdict, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np
from hypothesis.strategies import DataObject
from pydantic import BaseModel

from magicka_runtime import (
    GeneratedCase,
    Move,
    Perturbation,
    Play,
    RuneProgram,
    Schema,
    SemanticContract,
    Token,
    WorldSnapshot,
    loadout,
)
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.failures.model import StoredCase
from pytest_magicka.failures.staleness import find_cell_mismatch, find_token_mismatch
from pytest_magicka.replay import objects
from pytest_magicka.replay.objects import ReplayedData, SerializationError

# The fractions of its range at which to set a cell that is not stored.
FILL_FRACTIONS = 0.0, 0.5, 1.0

_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset, dict)}
_MODELS = {
    name: model
    for name in loadout.__all__
    if isinstance(model := getattr(loadout, name), type) and issubclass(model, BaseModel)
}


class Codec:
    """`get_schema` returns the project's schema, and is called only for a world."""

    def __init__(self, get_schema: Callable[[], Schema]) -> None:
        self._get_schema = get_schema

    def encode(self, value: Any) -> Any:
        """Match types exactly, because a subclass would be decoded as its base class."""
        kind = type(value)
        if kind is float:
            return value if math.isfinite(value) else {"float": repr(value)}
        if kind is str and not value.isprintable():  # it may hold half of a surrogate pair
            return {"str": list(map(ord, value))}
        if value is None or kind in (bool, int, str):
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if kind in _COLLECTIONS.values():
            items = self.encode(list(map(list, value.items()) if kind is dict else value))
            is_ordered = kind in (tuple, dict)
            return {kind.__name__: items if is_ordered else sorted(items, key=json.dumps)}
        if isinstance(value, DataObject | ReplayedData):
            return {"DataObject": self.encode(list(getattr(value, "values", ())))}
        if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
            shape = list(value.shape) if isinstance(value, np.ndarray) else None
            return {"ndarray": self.encode([value.dtype.name, shape, value.ravel().tolist()])}
        if (content := self._encode_content(value)) is not None:
            return {kind.__name__: content}
        return {"object": self.encode(objects.serialize_object(value))}

    def _encode_content(self, value: Any) -> Any:
        kind = type(value)
        if kind in (Decimal, Fraction, complex):
            return str(value)
        if kind is bytes:
            return value.hex()
        if kind in (Token, Move):
            return self.encode(list(value))
        if kind is Play:
            return self.encode([value.seed, value.moves])
        if kind is RuneProgram:
            return self.encode([value.tokens, value.seed])
        if kind is Perturbation:
            return self.encode([value.axis, value.cells])
        if kind is WorldSnapshot:
            return self._encode_world(value)
        if kind is GeneratedCase:
            parts = [value.world, value.program, value.perturbations, asdict(value.contract)]
            return self.encode([*parts, value.seeds and str(value.seeds)])
        if kind in _MODELS.values():
            return self.encode(value.model_dump(mode="json"))
        return None

    def _encode_world(self, world: WorldSnapshot) -> Any:
        if world.schema.cell_names != self._get_schema().cell_names:
            raise SerializationError("its world is not one of the configured universe")
        cells = dict(zip(world.schema.cell_names, self.encode(list(world.numbers)), strict=True))
        return {"cells": cells, "turn": world.turn, "seed": world.seed}

    def decode(self, data: Any, fill: float = 0.0) -> Any:
        if isinstance(data, list):
            return [self.decode(item, fill) for item in data]
        if not isinstance(data, dict):
            return data
        try:
            ((kind, content),) = data.items()
            if kind == "WorldSnapshot":
                return self._decode_world(fill, **content)
            return _BUILDERS[kind](self.decode(content, fill))
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise SerializationError(f"it no longer makes a value: {error!r}") from None

    def _decode_world(
        self, fill: float, cells: dict[str, Any], turn: int, seed: int
    ) -> WorldSnapshot:
        schema = self._get_schema()
        numbers = {name: self.decode(n) for name, n in cells.items()}
        if reason := find_cell_mismatch(numbers, schema):
            raise SerializationError(reason)
        defaults = schema.fit(schema.draw_low + fill * schema.span).tolist()
        numbers = dict(zip(schema.cell_names, defaults, strict=True)) | numbers
        stored = StoredCase(world=numbers, turn=turn, seed=seed, program=[], perturbations=[])
        return stored.build(schema).world


def _create_array(parts: list[Any]) -> Any:
    dtype, shape, values = parts
    return np.array(values, dtype)[0] if shape is None else np.array(values, dtype).reshape(shape)


def _create_case(parts: list[Any]) -> GeneratedCase:
    world, program, perturbations, contract, seeds = parts
    if reason := find_token_mismatch(program.tokens, world.schema, at_edges=True):
        raise SerializationError(reason)
    case = GeneratedCase(world, program, perturbations, SemanticContract(**contract))
    return replace(case, seeds=CaseSeeds.parse(seeds)) if seeds else case


_BUILDERS: dict[str, Callable[[Any], Any]] = {
    **_COLLECTIONS,
    **{name: model.model_validate for name, model in _MODELS.items()},
    **{kind.__name__: kind for kind in (float, complex, Decimal, Fraction)},
    "DataObject": ReplayedData,
    "ndarray": _create_array,
    "object": objects.deserialize_object,
    "str": lambda points: "".join(map(chr, points)),
    "bytes": bytes.fromhex,
    "Token": lambda parts: Token(*parts),
    "Move": lambda parts: Move(*parts),
    "Play": lambda parts: Play(*parts),
    "RuneProgram": lambda parts: RuneProgram(*parts),
    "Perturbation": lambda parts: Perturbation(*parts),
    "GeneratedCase": _create_case,
}
