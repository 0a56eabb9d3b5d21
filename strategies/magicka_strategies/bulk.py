"""Cases in bulk. Each is a pure function of the universe, a stream and its index in it."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from magicka_runtime import SetupError, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.world.cases import PERTURBATION_COUNT, Cases
from magicka_strategies.axes import Axes
from magicka_strategies.choices import derive_seed
from magicka_strategies.future_dependence import measure_future_dependence
from magicka_strategies.input_metrics import Footprints, compute_world_metrics, estimate_rank
from magicka_strategies.sources import StateSource, create_state_source

ATTEMPTS = 1024  # seeds reserved for each world and each program

_BuildResult = tuple[tuple[Array, ...], dict[str, Array]]  # arrays, and which rows fail each test


@dataclass
class Generator:
    """Draws cases, and counts the seeds that it rejects as invalid or under a minimum."""

    universe: Universe
    minimums: Mapping[str, float] = field(default_factory=dict)  # keyed by input metric
    footprints: Footprints | None = None
    rejected: Counter[str] = field(default_factory=Counter)

    @cached_property
    def source(self) -> StateSource[Any]:
        return create_state_source(self.universe)

    @cached_property
    def axes(self) -> Axes:
        return Axes(self.universe)

    def draw(
        self,
        stream: tuple[object, ...],
        indices: Array,
        world_indices: Array | None = None,
        perturbations: int = PERTURBATION_COUNT,
    ) -> Cases:
        """Return the cases at `indices`. Cases with the same world index share a world."""
        distinct, shared = np.unique(
            indices if world_indices is None else world_indices, return_inverse=True
        )
        world_arrays = self.draw_worlds(stream, distinct)
        world_seeds, worlds, turns = (array[shared] for array in world_arrays)
        starts = derive_seed(*stream, "programs") + indices * ATTEMPTS
        build_programs = partial(self._build_programs, world_seeds)
        program_seeds, tokens, lengths = self._search_seeds(starts, build_programs)
        other_seeds = (
            derive_seed(*stream, part) + indices for part in ("contracts", "perturbations")
        )
        seeds = np.stack([world_seeds, program_seeds, *other_seeds], axis=1)
        return self._assemble_cases(seeds, worlds, turns, tokens, lengths, perturbations)

    def rebuild(self, seeds: Array) -> Cases:
        """Return the cases for rows of `CaseSeeds`, without rejecting any."""
        worlds, turns, _ = self.source.draw_worlds(seeds[:, 0])
        programs = self.source.draw_programs(seeds[:, 1], seeds[:, 0])
        return self._assemble_cases(seeds, worlds, turns, *programs, PERTURBATION_COUNT)

    def draw_worlds(self, stream: tuple[object, ...], indices: Array) -> tuple[Array, ...]:
        """Return the result of `search_worlds` for the cases at `indices` of `stream`."""
        return self.search_worlds(derive_seed(*stream, "worlds") + indices * ATTEMPTS)

    def search_worlds(self, starts: Array) -> tuple[Array, ...]:
        """Return the seed, cells and turn of the first accepted world from each of `starts`."""
        return self._search_seeds(starts, self._build_worlds)

    def _assemble_cases(
        self, seeds: Array, worlds: Array, turns: Array, tokens: Array, lengths: Array, count: int
    ) -> Cases:
        variants, axes = worlds[:, None], np.empty((len(seeds), 0), np.int64)
        if count:
            perturbed, axes = self.axes.perturb(worlds, turns, seeds[:, 0], seeds[:, 3], count)
            variants = np.concatenate([variants, perturbed], axis=1)
        schema = self.universe.schema
        return Cases(schema, variants, turns, seeds, tokens, lengths, axes, self.axes.names)

    def _build_worlds(self, seeds: Array, rows: Array) -> _BuildResult:
        worlds, turns, is_valid = self.source.draw_worlds(seeds)
        metrics = compute_world_metrics(self.universe.schema, worlds) if self.minimums else {}
        if self.minimums.get("due") and self.universe.reference.passes_turns and is_valid.any():
            metrics["due"] = np.full(len(worlds), np.inf)
            valid_worlds = worlds[is_valid], turns[is_valid], seeds[is_valid]
            metrics["due"][is_valid] = measure_future_dependence(self.axes, *valid_worlds)
        return (worlds, turns), {"valid": ~is_valid} | self._check_minimums(metrics)

    def _build_programs(self, world_seeds: Array, seeds: Array, rows: Array) -> _BuildResult:
        programs = self.source.draw_programs(seeds, world_seeds[rows])
        if self.footprints is None:
            return programs, {}
        return programs, self._check_minimums({"rank": estimate_rank(self.footprints, *programs)})

    def _check_minimums(self, metrics: dict[str, Array]) -> dict[str, Array]:
        return {test: metric < self.minimums.get(test, 0) for test, metric in metrics.items()}

    def _search_seeds(
        self, starts: Array, build: Callable[[Array, Array], _BuildResult]
    ) -> tuple[Array, ...]:
        """Ignore a minimum that no seed meets. The gate generated_cases then fails."""
        ignored = set[str]()
        while isinstance(result := self._try_seeds(starts, build, ignored), str):
            if result == "valid":
                raise SetupError(
                    "The generator finds too few valid worlds. Give the Universe a builder, which "
                    "makes a world from a seed, or a repair rule."
                )
            ignored.add(result)
        return result

    def _try_seeds(
        self, starts: Array, build: Callable[[Array, Array], _BuildResult], ignored: Collection[str]
    ) -> tuple[Array, ...] | str:
        """Return the accepted seeds and their arrays, or the name of the most failed test."""
        seeds = starts.copy()
        pending = np.arange(len(starts))
        failed = Counter[str]()
        result: tuple[Array, ...] = ()
        for attempt in range(1, ATTEMPTS + 1):
            arrays, tests = build(seeds[pending], pending)
            tests = {test: fails for test, fails in tests.items() if test not in ignored}
            result = result or arrays
            for combined, part in zip(result, arrays, strict=True):
                combined[pending] = part
            failed.update({test: int(fails.sum()) for test, fails in tests.items()})
            pending = pending[np.any([np.zeros(len(pending), bool), *tests.values()], axis=0)]
            if not len(pending):
                self.rejected.update(failed)
                return seeds, *result
            if len(pending) == len(starts) and attempt * len(starts) >= ATTEMPTS:
                break
            seeds[pending] += 1
        return failed.most_common(1)[0][0]
