"""The record types that reports contain."""

from enum import StrEnum
from math import isinf
from typing import Annotated

from pydantic import PlainSerializer

from magicka_runtime.loadout import RarityTier
from magicka_runtime.loadout.fields import Frozen, Table

Unbounded = Annotated[
    float, PlainSerializer(lambda value: "inf" if isinf(value) else value, when_used="json")
]
"""A number that may be infinite, which JSON can only represent as a string."""


class WarningCode(StrEnum):
    UNREACHABLE_SKILL = "UNREACHABLE_SKILL"
    UNSATISFIABLE_CONDITION = "UNSATISFIABLE_CONDITION"
    UNPARSEABLE_CONDITION = "UNPARSEABLE_CONDITION"
    CONDITION_EVALUATION_ERROR = "CONDITION_EVALUATION_ERROR"
    OPAQUE_CONDITION = "OPAQUE_CONDITION"
    GAIN_CYCLE = "GAIN_CYCLE"
    JOINT_GAIN_CYCLES = "JOINT_GAIN_CYCLES"
    CYCLE_LIST_TRUNCATED = "CYCLE_LIST_TRUNCATED"
    CROSS_BOUNDARY_EDGES = "CROSS_BOUNDARY_EDGES"
    IMPRECISE_ESTIMATE = "IMPRECISE_ESTIMATE"


class Notice(Frozen):
    """A warning code with its message."""

    code: WarningCode
    message: str


class Cycle(Frozen):
    """A simple cycle at the worst roll. `sustains` is true if `gain` is at least `cost`."""

    nodes: tuple[str, ...]
    skills: tuple[str, ...]
    gain: Unbounded
    cost: Unbounded
    sustains: bool


class LoopKind(StrEnum):
    GROWING = "growing"
    BREAK_EVEN = "break_even"


class Pace(StrEnum):
    INSTANT = "instant"
    COOLDOWN_LIMITED = "cooldown_limited"
    CHARGE_LIMITED = "charge_limited"


class Loop(Frozen):
    """A strongly connected component that is supercritical at the worst roll."""

    nodes: tuple[str, ...]
    skills: tuple[str, ...]
    rho: float
    margin: float
    best_cycle: Cycle
    kind: LoopKind
    pace: Pace
    executions_per_tick: Unbounded
    piles_up: str | None
    pool_listeners: Table[str, str]
    accepted_because: str | None


class DrawnNode(Frozen):
    """`loops` are indices into the report's `loops`; `margin` is that of the node's component."""

    id: str
    skill: str | None
    live: bool
    need: float | None
    margin: float | None
    loops: tuple[int, ...]


class DrawnEdge(Frozen):
    source: str
    target: str
    token: str | None
    amount: float | None
    condition: str | None
    live: bool
    loops: tuple[int, ...]


class Drawing(Frozen):
    """The trigger graph at the worst roll, truncated for the report page."""

    nodes: tuple[DrawnNode, ...]
    edges: tuple[DrawnEdge, ...]
    edges_omitted: int


class RolledItem(Frozen):
    item: str
    tier: RarityTier
    modifier_values: Table[str, float]


class Witness(Frozen):
    """A roll of every item of the loadout, in order, that is supercritical by `margin`."""

    items: tuple[RolledItem, ...]
    margin: float


class Status(StrEnum):
    EXACT = "exact"
    ESTIMATED = "estimated"
    IMPRECISE = "imprecise"
    SKIPPED = "skipped"


class Estimate(Frozen):
    """The probability of a supercritical roll. With no hits, `probability` is None."""

    status: Status
    probability: float | None = None
    interval: tuple[float, float] | None = None
    samples: int = 0
    hits: int = 0
    witness: Witness | None = None
