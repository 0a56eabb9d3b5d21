"""The engine's hello frame. Cells are sent by index, so its schema must equal the universe's."""

import math
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, PositiveInt, ValidationError

from magicka_runtime.adapters.child_process.frames import ProtocolError
from magicka_runtime.world.fields import Field, Kind
from magicka_runtime.world.schema import Schema


class _StrictModel(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)


class _Field(_StrictModel):
    name: str
    kind: Kind
    count: PositiveInt | None = None
    low: float = -math.inf
    high: float = math.inf
    labels: tuple[str, ...] = ()

    @classmethod
    def from_field(cls, field: Field) -> Self:
        named = {name: getattr(field, name) for name in ("name", "kind", "count", "labels")}
        return cls(**named, low=float(field.legal[0]), high=float(field.legal[1]))

    def describe_cells(self) -> Iterator[str]:
        """Yield each cell's description lazily, because the engine's `count` may be huge."""
        low, high = (repr(float(bound)).removesuffix(".0") for bound in (self.low, self.high))
        values = {"enum": f" of {list(self.labels)}", "boolean": ""}
        value_type = self.kind + values.get(self.kind, f" in {low}..{high}")
        for index in range(self.count or 1):
            yield f"{self.name}{f'[{index}]' if self.count else ''} ({value_type})"


class _Rune(_StrictModel):
    name: str
    operands: tuple[int, ...] = ()


class Hello(_StrictModel):
    number: Literal["i16", "f64"]
    logs_reads: bool
    passes_turns: bool
    cells: tuple[_Field, ...]
    runes: tuple[_Rune, ...]
    executors: tuple[str, ...]
    faults: tuple[str, ...] = ()

    @classmethod
    def from_schema(cls, schema: Schema, logs_reads: bool, passes_turns: bool) -> Self:
        """Return the hello that an engine for `schema` must send."""
        return cls(
            number="i16" if schema.dtype.kind == "i" else "f64",
            logs_reads=logs_reads,
            passes_turns=passes_turns,
            cells=tuple(map(_Field.from_field, schema.fields.values())),
            runes=tuple(
                _Rune(name=rune.name, operands=tuple(size for _, size in rune.operands))
                for rune in schema.runes
            ),
            executors=schema.executors,
            faults=schema.faults,
        )

    @classmethod
    def parse(cls, payload: bytes | memoryview) -> Self:
        try:
            return cls.model_validate_json(bytes(payload))
        except ValidationError as error:
            first = error.errors()[0]
            location = ".".join(map(str, first["loc"])) or "the JSON"
            raise ProtocolError(f"sent a faulty hello: {location}: {first['msg']}") from None

    def find_difference(self, engine: Self) -> str | None:
        """Describe the first mismatch between this hello and that of `engine`, or return None."""
        engine_declarations = engine._describe_declarations()
        for kind, declarations in self._describe_declarations().items():
            for index, (expected, actual) in enumerate(
                zip_longest(declarations, engine_declarations[kind])
            ):
                if expected != actual:
                    return (
                        f"{kind} {index} is {actual or 'missing'} in the engine, and "
                        f"{expected or 'missing'} in the schema. Declare the same {kind}s in "
                        "both, in the same order"
                    )
        if engine.number != self.number:
            return (
                f"its numbers are {engine.number}, and this schema's are {self.number}. Use those"
            )
        for option in ("logs_reads", "passes_turns"):
            if (value := getattr(engine, option)) != getattr(self, option):
                return f"it declares that {option} is {value}. Give ChildProcess {option}={value}"
        return None

    def _describe_declarations(self) -> dict[str, Iterable[str]]:
        return {
            "cell": (cell for field in self.cells for cell in field.describe_cells()),
            "rune": (f"{rune.name} with operands {list(rune.operands)}" for rune in self.runes),
            "executor": map(repr, self.executors),
            "fault": map(repr, self.faults),
        }
