"""A run's plan, its jobs and their results. All three are pickled between processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

from magicka_runtime import SetupError, Universe
from magicka_runtime.games.survey import Survey
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.gates.in_process import create_sampling_context
from pytest_magicka.gates.registry import BUILT_IN_GATES, build_gates
from pytest_magicka.guards.active_call import ActiveCallRecord
from pytest_magicka.guards.budget import Budget
from pytest_magicka.project.settings import Settings
from pytest_magicka.replay.workload import Workload
from pytest_magicka.sampling.calibration import FittedState
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sampling.volumes import FAST, Volumes

RUNTIME_CRASHED = "A runtime crashed."


@dataclass(frozen=True)
class Job[T]:
    """`T` is the type of its return value. Evidence goes to `output`, which survives an error."""

    kind: ClassVar[str]  # its name in run.json
    is_interruptible: ClassVar[bool] = False  # if a game's budget ends, its evidence still counts
    part: int = field(default=0, kw_only=True)  # its index among the jobs of its kind

    @property
    def name(self) -> str:
        return f"{self.kind}[{self.part}]"

    def execute(self, context: JobContext, output: EvidenceSet) -> T:
        raise NotImplementedError


@dataclass
class JobResult[T]:
    value: T | None = None  # None if the job did not finish
    evidence: EvidenceSet = field(default_factory=EvidenceSet)
    lost_reason: str = ""  # why its evidence is incomplete
    setup_error: str = ""  # the user's, which ends the run
    is_fatal: bool = False  # its sandbox exited or hung
    has_expired: bool = False  # the budget ended during it
    cpu_seconds: float = 0
    runtime_seconds: float = 0  # the part of those spent in the runtimes
    input_files: list[str] = field(default_factory=list)  # that its sandbox had not read before
    has_spawned: bool = False  # its sandbox has started a child process

    @property
    def stop_reason(self) -> str:
        """Why no further job should run, or the empty string."""
        if self.setup_error:
            return "The universe has a setup error."
        return self.lost_reason if self.is_fatal else ""

    def raise_setup_error(self) -> Self:
        if self.setup_error:
            raise SetupError(self.setup_error)
        return self


@dataclass(frozen=True)
class RunPlan:
    """Everything that a sandbox needs for any job of a run, so that it needs no shared disk."""

    settings: Settings
    seed: int = 0
    volumes: Volumes = FAST
    jobs: Sequence[Job[Any]] = ()
    tests_every_mutant: bool = False
    workload: Workload = field(default_factory=Workload)
    # Coverage and mutants use these cases in both modes, so that a fast run reaches the same code.
    pool: Workload = field(default_factory=Workload)
    calibration: FittedState | None = None
    survey: Survey | None = None  # of a game
    deadlines: Mapping[type[Job[Any]], float] = field(default_factory=dict)  # Unix times; of a game
    budget: Budget | None = None  # of a universe of cells
    has_process_caches: bool = False  # of a game; each search then gets a new sandbox


@dataclass(frozen=True, eq=False)
class JobContext:
    """The state of a sandbox, which lasts until it receives another plan."""

    universe: Universe  # with guarded runtimes
    plan: RunPlan
    root: Path
    active_call: ActiveCallRecord

    @property
    def game(self) -> GameUniverse:
        assert isinstance(self.universe, GameUniverse)
        return self.universe

    @property
    def is_game(self) -> bool:
        return isinstance(self.universe, GameUniverse)

    @cached_property
    def checked_gates(self) -> list[str]:
        profile = self.plan.settings.gate_profile
        return [id_ for id_ in build_gates(self.universe, profile) if id_ not in profile.waivers]

    @cached_property
    def sampling(self) -> SamplingContext:
        plan = self.plan
        context = create_sampling_context(
            self.universe, plan.seed, plan.volumes, plan.settings.gate_profile
        )
        unchecked = BUILT_IN_GATES.keys() - self.checked_gates
        return replace(context, fitted=plan.calibration, unchecked_gates=unchecked)
