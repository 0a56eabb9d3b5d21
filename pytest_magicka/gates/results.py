"""The result of a gate: its status, and each measured value beside its threshold."""

import math
import operator
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.sampling.intervals import Interval

type Status = Literal["passed", "failed", "waived", "not_applicable", "not_run"]
type Comparison = Literal["at least", "at most", "under"]
type Unit = Literal["share", "count"]
# It yields a heading and then a small case. It runs in the sandbox, so it must be picklable.
type ExampleBuilder = Callable[[ExampleContext], Iterator[str]]

_OPERATORS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt}


class Limit(NamedTuple):
    comparison: Comparison
    value: float
    unit: Unit


@dataclass(frozen=True)
class Check:
    subject: str
    measured: float
    comparison: Comparison
    threshold: float
    unit: Unit
    n: int  # the sample size
    name: str = ""  # of the limit
    example: ExampleBuilder | None = field(default=None, compare=False, repr=False)
    interval: Interval | None = None  # of the measured value; without one, that value is exact

    @property
    def is_decided(self) -> bool:
        """Whether both ends of the interval lie on the same side of the threshold."""
        meets_limit = _OPERATORS[self.comparison]
        return len({bool(meets_limit(end, self.threshold)) for end in self.interval or ()}) < 2

    @property
    def has_failed(self) -> bool:
        return self.is_decided and not self.passed

    @property
    def passed(self) -> bool:
        """NaN never passes, and neither does an empty sample or an undecided one."""
        meets_limit = bool(_OPERATORS[self.comparison](self.measured, self.threshold))
        return self.n > 0 and meets_limit and self.is_decided

    @property
    def margin(self) -> float:
        """The distance from the threshold, relative to it. It is positive on the passing side."""
        if self.n <= 0 or math.isnan(self.measured):
            return -math.inf
        gap = (self.measured - self.threshold) / (abs(self.threshold) or 1)
        return gap if self.comparison == "at least" else -gap

    @property
    def shown_measured(self) -> str:
        if math.isnan(self.measured):
            return "no figure"
        return self._format_number(self.measured, self._count_digits())

    @property
    def shown_threshold(self) -> str:
        digit_count = max(self._count_digits(), 4)
        return f"{self.comparison} {self._format_number(self.threshold, digit_count)}"

    def _format_number(self, number: float, digit_count: int) -> str:
        exact, is_share = Decimal(repr(float(number))), self.unit == "share"
        text = f"{exact * 100:z.{digit_count}f}" if is_share else f"{exact:z,.{digit_count}f}"
        return text.rstrip("0").rstrip(".") + "%" * is_share

    def _count_digits(self) -> int:
        """Return enough decimal digits that the value and the threshold are printed differently."""
        for n in range(1, 25):
            if self._format_number(self.measured, n) != self._format_number(self.threshold, n):
                return n
        return 4

    def __str__(self) -> str:
        ends = " to ".join(self._format_number(end, 1) for end in self.interval or ())
        return (
            f"{self.subject}: {self.shown_measured} ({ends}{', ' * bool(ends)}n = {self.n:,}); "
            f"{self.shown_threshold} is required"
        )


def check_zero_count(subject: str, count: int, sample_size: int) -> Check:
    return Check(subject, count, "at most", 0, "count", sample_size)


@dataclass(frozen=True)
class GateResult:
    id: str
    report: str
    status: Status
    message: str = ""  # why the gate did not pass
    checks: tuple[Check, ...] = ()  # the failed ones first, then by ascending margin
    details: Mapping[str, Any] = field(default_factory=dict)  # JSON, for the report

    @property
    def is_blocking(self) -> bool:
        return self.status in ("failed", "not_run")

    @property
    def example(self) -> ExampleBuilder | None:
        """That of the worst failed check which has one."""
        return next((c.example for c in self.checks if c.example and c.n and c.has_failed), None)
