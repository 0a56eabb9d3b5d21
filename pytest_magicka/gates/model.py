"""What a gate's module declares. docs/architecture.md shows how to write one."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from enum import Enum
from functools import cached_property
from inspect import signature
from typing import Any, Literal, NamedTuple

from magicka_runtime import Schema, Universe
from pytest_magicka.gates.results import ExampleBuilder, Limit, Status
from pytest_magicka.sampling.collection import SweepCounts
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.intervals import Interval, compute_share_interval
from pytest_magicka.sampling.measures import StatisticalEvidence
from pytest_magicka.sampling.volumes import Volumes

MAX_LISTED = 10  # items in a failure's message; the report has them all

# The keys of `Universe.lacks` that a gate may require.
type Feature = Literal[
    "reads", "turns", "beliefs", "time", "executors", "domains", "runes", "under_test",
    "perturbations",
]  # fmt: skip


class Report(Enum):
    """Each value is the report's file name, and the pytest marker of its gates."""

    COVERAGE = "coverage_report", "anti_collapse"
    PARTICIPATION = "domain_participation_report", "anti_collapse"
    CAUSAL = "causal_rank_report", "anti_collapse"
    METAMORPHIC = "metamorphic_response_report", "metamorphic"
    COMPRESSION = "compression_resistance_report", "anti_collapse"
    EQUIVALENCE = "runtime_equivalence_report", "equivalence"
    REPLAY = "replay_report", "replay"
    MUTATION = "mutation_survivor_report", "mutation"

    def __init__(self, file_stem: str, marker: str) -> None:
        self.file_stem, self.marker = file_stem, marker


def at_least(value: float) -> Limit:
    """An int `value` is a count. A float is a share, and is printed as a percentage."""
    return Limit("at least", value, "count" if isinstance(value, int) else "share")


def at_most(value: float) -> Limit:
    return at_least(value)._replace(comparison="at most")


def under(value: float) -> Limit:
    return at_least(value)._replace(comparison="under")


class Measurement(NamedTuple):
    """A gate passes if each of its measurements meets its limit."""

    subject: str
    value: float
    sample_size: float
    limit: str = ""  # a key of `Gate.limits`
    example: ExampleBuilder | None = None  # shown if this is the worst measurement that fails
    interval: Interval | None = None  # if it spans the threshold, the gate lacks evidence


def measure_share(
    subject: str, count: float, total: float, limit: str = "", example: ExampleBuilder | None = None
) -> Measurement:
    return Measurement(subject, count / total if total else math.nan, total, limit, example)


def estimate_share(
    subject: str, count: float, total: float, limit: str = "", example: ExampleBuilder | None = None
) -> Measurement:
    """Like `measure_share`, for a random sample: the result has a confidence interval."""
    interval = compute_share_interval(count, total) if total else None
    return measure_share(subject, count, total, limit, example)._replace(interval=interval)


class MissingFeature(NamedTuple):
    """A measurement that needs a part which the universe lacks."""

    subject: str
    description: str  # of the part
    limit: str = ""


class Conclusion(NamedTuple):
    """The gate's result, whatever else it yields."""

    status: Status
    message: str


# A dict is added to the report's details, and a str to the message if the gate fails.
type Findings = Iterable[Measurement | MissingFeature | Conclusion | dict[str, Any] | str]


@dataclass(frozen=True)
class GateContext:
    universe: Universe
    volumes: Volumes
    evidence: EvidenceSet
    missing: Mapping[type[Evidence], str] = field(default_factory=dict)  # each with the reason
    universe_name: str = ""  # module:name

    @property
    def schema(self) -> Schema:
        return self.universe.schema

    @property
    def case_count(self) -> int:
        return self.evidence[SweepCounts].case_count

    @property
    def execution_count(self) -> int:
        return self.evidence[SweepCounts].execution_count


@dataclass(frozen=True)
class Gate:
    id: str
    report: Report
    # It takes a GateContext, and then one parameter for each type of evidence that the gate needs.
    # The plan reads the annotations of those parameters, and collects each type once.
    compute_measurements: Callable[..., Findings]
    _: KW_ONLY
    limits: Mapping[str, Limit]  # by name; the name "" is configured by the gate's id alone
    advice: str
    requires: tuple[Feature, ...] = ()
    # A subset of the measurements that needs far less evidence. Mutants meet it first.
    compute_cheap_measurements: Callable[..., Findings] | None = None
    is_user_defined: bool = False  # and so part of every profile
    describes_failures: bool = False  # if not, a failing case replaces its measurements

    @cached_property
    def evidence_types(self) -> tuple[type[Evidence], ...]:
        _, *parameters = signature(self.compute_measurements).parameters.values()
        for parameter in parameters:
            if not issubclass(parameter.annotation, Evidence):
                raise TypeError(f"Annotate {parameter.name!r} of {self.id} with an Evidence type.")
        return tuple(parameter.annotation for parameter in parameters)

    @cached_property
    def is_statistical(self) -> bool:
        """Whether the gate needs only runs of the universe, and no corpus, search or mutant."""
        return all(issubclass(kind, StatisticalEvidence) for kind in self.evidence_types)

    @cached_property
    def required_features(self) -> tuple[Feature, ...]:
        kinds = (kind for kind in self.evidence_types if issubclass(kind, StatisticalEvidence))
        alters_worlds = any(kind.alters_worlds for kind in kinds)
        return (*self.requires, "perturbations") if alters_worlds else self.requires

    @cached_property
    def cheap_part(self) -> Gate | None:
        compute = self.compute_cheap_measurements
        if compute is None:
            return None
        return replace(self, compute_measurements=compute, compute_cheap_measurements=None)

    def get_threshold_key(self, limit: str) -> str:
        return f"{self.id}.{limit}" if limit else self.id


@dataclass(frozen=True)
class Profile:
    """A set of built-in gates, and their thresholds."""

    gate_ids: frozenset[str]
    thresholds: Mapping[str, float] = field(default_factory=dict)  # overrides, by threshold key
    waivers: Mapping[str, str] = field(default_factory=dict)  # by gate, the reason
    missing_feature_status: Literal["failed", "not_applicable"] = "failed"
    uses_intervals: bool = True  # the sequential test of mutants has its own error control

    def has_gate(self, gate: Gate) -> bool:
        return gate.is_user_defined or gate.id in self.gate_ids

    def is_checked(self, gate: Gate) -> bool:
        return self.has_gate(gate) and gate.id not in self.waivers

    def get_threshold(self, gate: Gate, limit: str) -> float:
        return self.thresholds.get(gate.get_threshold_key(limit), gate.limits[limit].value)


def skip_for_games(gate: Gate) -> Gate:
    """Return the variant for a `Game` of a gate that audits the reads in a log."""
    return replace(gate, compute_measurements=_explain_observed_log, requires=())


def _explain_observed_log(context: GateContext) -> Findings:
    reason = "A game keeps no log of its own to audit: its log is observed from its state."
    yield Conclusion("not_applicable", reason)
