"""The location of each cell in a game's state, as data that can be sent between processes."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from magicka_runtime.games.paths import Access
from magicka_runtime.names import escape_name
from magicka_runtime.world.fields import GRAINS_PER_RANGE, LARGEST_INTEGER, Domain, Field, Kind
from magicka_runtime.world.schema import GROUPS, Schema

ABSENT_LABEL = "(absent)"
OTHER = "(other)"  # a label or a fault that the survey did not see
ILLEGAL_TOKEN = "(illegal token)"
CRASH = "(crash in a perturbed state)"


@dataclass(frozen=True)
class LayoutNode:
    """One concrete path. Node 0 is the root, and a parent precedes its children."""

    parent: int
    access: Access
    key: Any  # from encode_constant
    cell: int | None = None  # holds its value
    presence_cell: int | None = None
    is_array: bool = False
    is_value: bool = False  # a tuple or a set, which is read as one value
    # In a list of entities, the attribute that identifies a member, or "" for object identity.
    identity: str | None = None


@dataclass(frozen=True)
class LayoutField:
    """The cells of one pattern, such as `creatures.*.hp`."""

    name: str
    group: str
    domain: str
    kind: Kind
    cell_names: list[str]
    low: float
    high: float
    labels: list[Any] = field(default_factory=list)  # from encode_constant; code 0 is absence
    truths: list[str] = field(default_factory=list)  # for a belief, the true cell of each cell


@dataclass(frozen=True)
class Layout:
    nodes: list[LayoutNode]
    fields: list[LayoutField]  # in the schema's order
    faults: list[str]
    samples: list[list[float]]  # [state that play reached, cell], with NaN where absent
    uses_snapshot: bool  # paths resolve in get_snapshot's result, which cannot be written to


@dataclass(frozen=True)
class _PathField(Field):
    names: tuple[str, ...] = field(default=(), repr=False)
    true_names: tuple[str, ...] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        """Skip validation, because an inferred field has no declaration."""

    @property
    def cell_names(self) -> list[str]:
        return list(self.names)

    @property
    def truths(self) -> list[str]:
        return list(self.true_names)


def build_schema(move_schema: Schema, layout: Layout) -> Schema:
    def select_fields(group: str, domain: str = "") -> list[Field]:
        return [_build_field(f) for f in layout.fields if (f.group, f.domain) == (group, domain)]

    names = dict.fromkeys(f.domain for f in layout.fields if f.group == "domains")
    causal, observation, execution, time = map(select_fields, GROUPS)
    return Schema(
        domains=[Domain(escape_name(name), *select_fields("domains", name)) for name in names],
        runes=move_schema.runes,
        causal=causal,
        observation=observation,
        execution=execution,
        time=time,
        executors=move_schema.executors,
        faults=[*dict.fromkeys(map(escape_name, layout.faults)), OTHER, ILLEGAL_TOKEN, CRASH],
        program_length=move_schema.program_length,
        is_inferred=True,
    )


def _build_field(source: LayoutField) -> Field:
    observed = source.low, source.high
    legal = {"integer": (-LARGEST_INTEGER, LARGEST_INTEGER), "float": (-1e300, 1e300)}
    grain = (source.high - source.low) / GRAINS_PER_RANGE
    labels = (_format_label(label) for label in source.labels)
    return _PathField(
        escape_name(source.name),
        source.kind,
        legal.get(source.kind, observed),
        observed,
        grain if source.kind == "float" else max(-(-grain // 1), 1),
        count=len(source.cell_names) if source.cell_names != [source.name] else None,
        labels=(ABSENT_LABEL, *labels, OTHER) if source.kind == "enum" else (),
        names=tuple(map(escape_name, source.cell_names)),
        true_names=tuple(map(escape_name, source.truths)),
    )


def _format_label(label: Any) -> str:
    return escape_name(str(label["name"] if isinstance(label, dict) else label))


def encode_constant(value: object) -> Any:
    """Encode a key or label as JSON. Raise TypeError unless it is a scalar, enum or tuple."""
    if isinstance(value, enum.Enum):
        cls = type(value)
        member = value.value if isinstance(value, enum.Flag) else value.name
        return {"class": [cls.__module__, cls.__qualname__], "name": member}
    if isinstance(value, tuple):
        return list(map(encode_constant, value))
    if hasattr(value, "item"):
        value = value.item()
    if value is None or isinstance(value, int | float | str):
        return value
    raise TypeError(f"A {type(value).__name__} is not a scalar, enum or tuple.")


def decode_constant(data: Any) -> Any:
    if isinstance(data, list):
        return tuple(map(decode_constant, data))
    if not isinstance(data, dict):
        return data
    for cls in _iterate_subclasses(enum.Enum):
        if [cls.__module__, cls.__qualname__] == data["class"]:
            return cls(data["name"]) if issubclass(cls, enum.Flag) else cls[data["name"]]
    return object()  # its module is not imported, so no state in this process contains it


def _iterate_subclasses(cls: type[enum.Enum]) -> Iterator[type[enum.Enum]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _iterate_subclasses(subclass)
