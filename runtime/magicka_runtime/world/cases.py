"""Cases: a world, a program and perturbations, cast by every executor."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.errors import SetupError
from magicka_runtime.world.batch import Batch, encode_programs
from magicka_runtime.world.runes import RuneProgram
from magicka_runtime.world.schema import Schema
from magicka_runtime.world.snapshot import WorldSnapshot

PERTURBATION_COUNT = 10
NO_AXIS = -1


class CaseSeeds(NamedTuple):
    """The seeds that determine a case for one generator version. `contract` seeds its probes."""

    world: int
    program: int
    contract: int
    perturbation: int

    def __str__(self) -> str:
        return "-".join(f"{seed:x}" for seed in self)

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            seeds = cls(*(int(part, 16) for part in text.split("-")))
        except TypeError, ValueError:
            seeds = None
        if seeds is None or max(seeds) >= 2**63:
            raise SetupError(f"{text!r} is not four hexadecimal seeds joined by dashes.")
        return seeds


@dataclass(frozen=True)
class SemanticContract:
    """The thresholds for a case's measured behaviour."""

    causal_rank: float = 6
    touched_domains: float = 4
    future_sensitivity: float = 0.50
    context_divergence: float = 0.40
    compressibility: float = 0.70


@dataclass(frozen=True)
class Perturbation:
    """New values for some cells, by cell name."""

    axis: str
    cells: tuple[tuple[str, float], ...]

    def apply(self, world: WorldSnapshot) -> WorldSnapshot:
        return world.updated(dict(self.cells))

    @classmethod
    def between(cls, axis: str, world: WorldSnapshot, perturbed: WorldSnapshot) -> Self:
        names = world.schema.cell_names
        changed = np.flatnonzero(is_different(world.as_array(), perturbed.as_array()))
        return cls(axis, tuple((names[cell], perturbed[names[cell]]) for cell in changed))


@dataclass(frozen=True)
class GeneratedCase:
    world: WorldSnapshot
    program: RuneProgram
    perturbations: tuple[Perturbation, ...] = ()
    contract: SemanticContract = field(default=SemanticContract(), repr=False)
    seeds: CaseSeeds | None = None

    @property
    def executors(self) -> tuple[str, ...]:
        return self.world.schema.executors


@dataclass(frozen=True)
class Cases:
    """Many cases as flat arrays."""

    schema: Schema
    worlds: Array  # [case, the base world and then each perturbed one, cell]
    turns: Array  # [case]
    seeds: Array  # int64 [case, the four of CaseSeeds]
    tokens: Array  # [case, step, rune and operands]
    lengths: Array  # [case]
    axes: Array  # [case, perturbation]: into axis_names; NO_AXIS where no valid one was found
    axis_names: tuple[str, ...]

    @classmethod
    def from_cases(cls, cases: Sequence[GeneratedCase]) -> Self:
        """Convert `cases`, which must all have the same number of perturbations."""
        schema = cases[0].world.schema
        names = tuple(dict.fromkeys(p.axis for case in cases for p in case.perturbations))
        worlds = [[c.world, *(p.apply(c.world) for p in c.perturbations)] for c in cases]
        return cls(
            schema,
            np.array([[world.numbers for world in row] for row in worlds], schema.dtype),
            np.array([case.world.turn for case in cases], np.int64),
            np.array([(c.world.seed, *(c.seeds or (0,) * 4)[1:]) for c in cases], np.int64),
            *encode_programs(schema, [case.program for case in cases]),
            np.array([[names.index(p.axis) for p in c.perturbations] for c in cases], np.int64),
            names,
        )

    def __len__(self) -> int:
        return len(self.worlds)

    def __getitem__(self, case: int) -> GeneratedCase:
        seeds = CaseSeeds(*self.seeds[case].tolist())
        world, *perturbed = (
            WorldSnapshot(self.schema, tuple(numbers), int(self.turns[case]), seeds.world)
            for numbers in self.worlds[case].tolist()
        )
        names = ("none" if axis == NO_AXIS else self.axis_names[axis] for axis in self.axes[case])
        return GeneratedCase(
            world,
            self.schema.decode(self.tokens[case, : self.lengths[case]], seeds.program),
            tuple(Perturbation.between(n, world, p) for n, p in zip(names, perturbed, strict=True)),
            seeds=seeds if any(seeds[1:]) else None,
        )

    def take(self, cases: Array | slice) -> Self:
        arrays = "worlds", "turns", "seeds", "tokens", "lengths", "axes"
        return replace(self, **{name: getattr(self, name)[cases] for name in arrays})

    @property
    def variants(self) -> int:
        """The number of runs in an execution: the base run and the perturbed runs."""
        return int(self.worlds.shape[1])

    def build_batch(self) -> Batch:
        """Return all runs, ordered by case, executor and variant, with the base run first."""
        return self._build_runs(self.worlds)

    def build_base_batch(self) -> Batch:
        """Return the unperturbed runs, ordered by case, then executor."""
        return self._build_runs(self.worlds[:, :1])

    def _build_runs(self, worlds: Array) -> Batch:
        executors, variants = len(self.schema.executors), worlds.shape[1]
        return Batch(
            self.schema,
            worlds.repeat(executors, axis=0).reshape(-1, self.schema.cell_count),
            np.tile(np.arange(executors, dtype=np.int16).repeat(variants), len(self)),
            self.turns.repeat(executors * variants),
            self.seeds[:, 0].repeat(executors * variants),
            self.tokens,
            self.lengths,
            origins=self.seeds,
        )
