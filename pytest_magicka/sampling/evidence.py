"""Typed evidence, which adds up across blocks of cases and across jobs."""

from dataclasses import dataclass, field
from typing import Any, cast, dataclass_transform

import numpy as np

from pytest_magicka.failures.model import Failure


@dataclass_transform()
class Evidence:
    """Each subclass is a dataclass whose instances merge field by field.

    Numbers and arrays are added, lists are concatenated, and dicts merge by key.
    """

    def __init_subclass__(cls) -> None:
        dataclass(cls, eq=False)


def _merge_values(total: Any, value: Any) -> Any:
    """`total` is None for the first value. It may be modified, and `value` never is."""
    match value:
        case Evidence():
            fields = vars(value).items()
            return type(value)(*(_merge_values(getattr(total, k, None), v) for k, v in fields))
        case np.ndarray():
            return np.add(0 if total is None else total, value, dtype=float)
        case dict():
            total = total or {}
            return total | {key: _merge_values(total.get(key), item) for key, item in value.items()}
        case list():
            return (total or []) + value
    return value if total is None else total + value


class EvidenceSet:
    """At most one value of each type of evidence, and the failing cases."""

    def __init__(self) -> None:
        self._values: dict[type[Evidence], Evidence] = {}
        self.failures: list[Failure] = []

    def __getitem__[E: Evidence](self, kind: type[E]) -> E:
        """Without a value, return the default one. A type without defaults raises TypeError."""
        return cast(E, self._values[kind]) if kind in self._values else kind()

    def __contains__(self, kind: type[Evidence]) -> bool:
        return kind in self._values

    @property
    def failure_count(self) -> int:
        return sum(failure.count for failure in self.failures)

    def add(self, *values: Evidence) -> None:
        for value in values:
            self._values[type(value)] = _merge_values(self._values.get(type(value)), value)

    def merge(self, other: EvidenceSet) -> None:
        self.add(*other._values.values())
        self.failures += other.failures

    def list_values(self) -> list[Evidence]:
        return list(self._values.values())


class Easings(Evidence):
    """Findings that fail no gate, and that prevent the verdict `accepted`."""

    reasons: list[str] = field(default_factory=list)
