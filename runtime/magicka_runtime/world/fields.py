"""Declarations of cells. A field is one named cell, or a row of cells when it has a `count`."""

import enum
import keyword
import math
import numbers
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat

from magicka_runtime.errors import SetupError, suggest_name
from magicka_runtime.names import check_name, format_value

type Kind = Literal["integer", "float", "enum", "boolean"]
type Names = Sequence[str] | type[enum.Enum]

GRAINS_PER_RANGE = 64
LARGEST_INTEGER = 2**52  # wide universes hold their cells as float64
MAX_CELLS = 16_384
MAX_NAMES = 2**15 - 1  # faults and enum values are held as int16
RESERVED_NAMES = frozenset({"executor", "fault", "seed", "turn"})


@dataclass(frozen=True)
class Field:
    """Made by `Integer`, `Float`, `Enum` and `Boolean`."""

    name: str
    kind: Kind
    legal: tuple[float, float]
    generate: tuple[float, float]
    grain: float = 1
    count: int | None = None
    tolerance: float = 0
    labels: tuple[str, ...] = ()
    observes: str | None = None
    countdown: bool = False

    def __post_init__(self) -> None:
        name, (low, high), (first, last) = self.name, self.legal, self.generate
        is_name = isinstance(name, str) and name.isidentifier() and not name.startswith("__")
        if not is_name or keyword.iskeyword(name) or name in RESERVED_NAMES:
            raise SetupError(
                f"Cell {name!r}: rules reach a cell as world.NAME, so use a Python identifier "
                f"other than __NAME, a keyword or {', '.join(sorted(RESERVED_NAMES))}."
            )
        count = 1 if self.count is None else self.count
        if not isinstance(count, int) or count < 1:
            raise SetupError(
                f"Cell {name!r}: count={format_value(count)}. Use 1 or more, or omit it."
            )
        if count > MAX_CELLS:
            raise SetupError(
                f"Cell {name!r} has count={format_value(count)}; the limit is {MAX_CELLS:,}. "
                "Declare the part of the world that magic touches."
            )
        if not low < high:
            raise SetupError(
                f"Cell {name!r} ranges over {low}..{high}. Give it two values or more."
            )
        if not (low <= first < last <= high and math.isfinite(float(last) - float(first))):
            raise SetupError(
                f"Cell {name!r} would be generated from {first}..{last}. Give generate=(low, high) "
                f"as a finite range inside its legal range, {low}..{high}."
            )
        if not 0 < self.grain < math.inf or not self.tolerance >= 0:
            raise SetupError(
                f"Cell {name!r}: use a grain above 0 that is finite, and a tolerance of 0 or more, "
                f"not grain={self.grain} and tolerance={self.tolerance}."
            )
        if not isinstance(self.observes, str | None):
            raise SetupError(f"Cell {name!r}: give observes= as the name of the true cell.")

    @property
    def cell_names(self) -> list[str]:
        if self.count is None:
            return [self.name]
        return [f"{self.name}[{index}]" for index in range(self.count)]

    @property
    def truths(self) -> list[str]:
        """For a belief, the names of the fields or cells that it observes."""
        return [] if self.observes is None else [self.observes]


def _check_numbers(name: str, *values: object) -> None:
    for value in values:
        if not isinstance(value, numbers.Real):
            raise SetupError(
                f"Cell {name!r}: {format_value(value)} is not a number. Give an int or a float."
            )
        if is_too_large_for_float(value):
            raise SetupError(
                f"Cell {name!r}: {format_value(value)} is too large for a float. Use a number "
                f"within {sys.float_info.max:.3g} of 0."
            )


def is_too_large_for_float(value: SupportsFloat) -> bool:
    try:
        float(value)
    except OverflowError:
        return True
    return False


def _parse_bounds(name: str, low: float, high: float, generate: object) -> tuple[float, ...]:
    """Return the bounds of the legal range, followed by those of the generated range."""
    generated = (low, high) if generate is None else generate
    if not isinstance(generated, tuple | list) or len(generated) != 2:
        raise SetupError(
            f"Cell {name!r}: generate={format_value(generate)}. Give it as (low, high)."
        )
    _check_numbers(name, low, high, *generated)
    return low, high, *generated


def _parse_integer(name: str, value: Any) -> int:
    if not isinstance(value, numbers.Integral) or abs(int(value)) > LARGEST_INTEGER:
        raise SetupError(
            f"Cell {name!r}: {value!r} is not an integer within 2**52 of 0. Use one that is, "
            "or declare a Float."
        )
    return int(value)


def Integer(
    name: str,
    low: int,
    high: int,
    *,
    count: int | None = None,
    generate: tuple[int, int] | None = None,
    grain: int | None = None,
    observes: str | None = None,
    countdown: bool = False,
) -> Field:
    """Declare integers from `low` to `high`, inclusive.

    A belief `observes` a true field or cell. A `countdown` holds the turns until an event.
    """
    low, high, first, last = (
        _parse_integer(name, n) for n in _parse_bounds(name, low, high, generate)
    )
    default_grain = max(1, math.ceil((last - first) / GRAINS_PER_RANGE))
    grain = default_grain if grain is None else _parse_integer(name, grain)
    return Field(
        name, "integer", (low, high), (first, last), grain, count, 0, (), observes, countdown
    )


def Float(
    name: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    count: int | None = None,
    generate: tuple[float, float] | None = None,
    grain: float | None = None,
    tolerance: float = 0.0,
    observes: str | None = None,
) -> Field:
    """Declare floats. Two runtimes may differ by `tolerance`, and NaN equals NaN."""
    low, high, first, last = _parse_bounds(name, low, high, generate)
    _check_numbers(name, tolerance, 1 if grain is None else grain)
    if grain is None:
        grain = (last - first) / GRAINS_PER_RANGE
    return Field(name, "float", (low, high), (first, last), grain, count, tolerance, (), observes)


def Enum(
    name: str, values: Names, *, count: int | None = None, observes: str | None = None
) -> Field:
    """Declare a choice among unordered `values`, stored as an index."""
    labels = parse_names(values, f"the values of cell {name!r}")
    span = (0, len(labels) - 1)
    return Field(name, "enum", span, span, count=count, labels=labels, observes=observes)


def Boolean(name: str, *, count: int | None = None, observes: str | None = None) -> Field:
    """Declare an unordered true or false."""
    return Field(name, "boolean", (0, 1), (0, 1), count=count, observes=observes)


@dataclass(frozen=True, init=False)
class Domain:
    """A named group of cells. Its surfaces name the fields that runes read and write."""

    id: str
    fields: tuple[Field, ...]
    read_surface: tuple[str, ...]
    write_surface: tuple[str, ...]

    def __init__(
        self,
        id: str,
        *fields: Field,
        read_surface: Iterable[str] = (),
        write_surface: Iterable[str] = (),
    ) -> None:
        if not fields or not all(isinstance(field, Field) for field in fields):
            raise SetupError(
                f"Domain {id!r} needs cells as its arguments: Domain({id!r}, Integer('x', 0, 99))."
            )
        vars(self).update(id=id, fields=fields)
        vars(self).update(
            read_surface=self._parse_surface(read_surface),
            write_surface=self._parse_surface(write_surface),
        )

    def _parse_surface(self, surface: Iterable[str]) -> tuple[str, ...]:
        field_names = dict.fromkeys(field.name for field in self.fields)
        names = parse_names(surface, f"a surface of domain {self.id!r}")
        for name in names:
            if name not in field_names:
                raise SetupError(
                    f"Domain {self.id!r} has no {name!r}. {suggest_name(name, field_names)}"
                )
        return names or tuple(field.name for field in self.fields)


def parse_names(
    values: Names | Iterable[str],
    description: str,
    max_count: int = MAX_NAMES,
    *,
    is_inferred: bool = False,
) -> tuple[str, ...]:
    """Validate and return distinct names from a list, or from an IntEnum numbered from 0.

    With `is_inferred`, characters are not checked, because inferred names are already escaped.
    """
    if isinstance(values, str):
        raise SetupError(
            f"Give {description} as a list of names, not as the one string {values!r:.80}."
        )
    if not isinstance(values, Iterable) or isinstance(values, set | frozenset):
        raise SetupError(
            f"Give {description} as a list of names or an IntEnum: their order matters."
        )
    if isinstance(values, type):
        if not issubclass(values, enum.IntEnum):
            raise SetupError(
                f"Make {values.__name__}, {description}, an IntEnum. Rules see numbers, and a "
                "member of a plain Enum never equals one."
            )
        if [member.value for member in values] != list(range(len(values))):
            raise SetupError(
                f"Number {values.__name__}, {description}, as 0, 1, 2 and so on, in order."
            )
        values = [member.name.lower() for member in values]
    seen: dict[str, None] = {}
    for name in values:
        if len(seen) == max_count:
            raise SetupError(f"Too many names among {description}. Declare at most {max_count:,}.")
        if not isinstance(name, str) or name in seen:
            raise SetupError(
                f"Among {description}, {format_value(name)} is repeated or is not a string. "
                "Rename it."
            )
        if not is_inferred:
            check_name(name, description)
        seen[name] = None
    return tuple(seen)
