"""The frozen base class and the field types that every loadout model shares."""

import math
import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Annotated, Any, NoReturn, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from magicka_runtime.names import find_name_defect

# Above any realistic value, and small enough that products of values stay finite.
LARGEST_NUMBER = 1e12


class Frozen(BaseModel):
    """An immutable, hashable record that rejects unknown fields."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


class Choice(StrEnum):
    """An enum that also reads `Uber Legendary` or `uber-legendary` as `uber_legendary`."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        normalized = str(value).strip().lower().replace("-", "_").replace(" ", "_")
        return next((member for member in cls if member.lower() == normalized), None)


class _FrozenDict[K, V](dict[K, V]):
    """A dict subclass with its mutators disabled, so that it compares and serializes as a dict."""

    def _reject_mutation(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("This mapping belongs to a frozen model. Change a copy: dict(mapping).")

    __setitem__ = __delitem__ = __ior__ = _reject_mutation
    clear = pop = popitem = setdefault = update = _reject_mutation

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[type[Self], tuple[dict[K, V]]]:
        return type(self), (dict(self),)


def _freeze_mapping(value: Any, validate: ValidatorFunctionWrapHandler) -> Mapping[Any, Any]:
    mapping = {} if value is None else value
    table = _FrozenDict(validate(mapping))
    if len(table) < len(mapping):
        raise ValueError(f"two of the keys {list(mapping)} are equivalent. Keep one")
    return table


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a number. Write a number")
    return value


def fold_lines(text: str) -> str:
    return " ".join(filter(None, map(str.strip, re.split(r"[\t\r\n]", text))))


def _check_characters(name: str) -> str:
    if defect := find_name_defect(name, math.inf):  # a combo is named after all of its parts
        raise ValueError(defect)
    return name


NotBool = BeforeValidator(_reject_bool)
_Stripped = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Name = Annotated[_Stripped, AfterValidator(_check_characters)]
Text = Annotated[_Stripped, AfterValidator(fold_lines), AfterValidator(_check_characters)]
Number = Annotated[
    float, Field(allow_inf_nan=False, ge=-LARGEST_NUMBER, le=LARGEST_NUMBER), NotBool
]
Positive = Annotated[
    float, Field(allow_inf_nan=False, ge=1 / LARGEST_NUMBER, le=LARGEST_NUMBER), NotBool
]
# In YAML, a key without a value denotes an empty list or table.
type TupleOf[V] = Annotated[
    tuple[V, ...], BeforeValidator(lambda value: () if value is None else value)
]
type Table[K, V] = Annotated[Mapping[K, V], WrapValidator(_freeze_mapping)]
