"""The stored cases that a run replays, in picklable form, and their hashes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from magicka_runtime import Batch, GeneratedCase, Play, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.trace.compare import find_unequal_runs
from magicka_runtime.trace.hashes import CaseHashes, compute_case_hashes
from magicka_runtime.world.cases import PERTURBATION_COUNT, Cases
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.model import AnyStoredCase
from pytest_magicka.sampling.cell_plays import get_last_case
from pytest_magicka.sampling.probes import iterate_blocks


def draw_baseline_seeds(generator: Generator, count: int) -> Array:
    """Return the seeds of a new baseline, which are independent of the run's seed."""
    blocks = iterate_blocks(generator.universe.schema, 0, count, 1)
    cases = (generator.draw(("corpus",), block, perturbations=0) for block in blocks)
    return np.concatenate([block.seeds for block in cases])


@dataclass(frozen=True)
class Workload:
    seeds: Array = field(default_factory=lambda: np.empty((0, 4), np.int64))  # rows of CaseSeeds
    promoted: Sequence[AnyStoredCase] = ()
    unstored_count: int = 0  # the last rows of `seeds` are new, and have no stored hashes

    def __len__(self) -> int:
        return len(self.seeds) + len(self.promoted)

    def build_cases(self, universe: Universe, start: int, stop: int) -> Cases:
        return Generator(universe).rebuild(self.seeds[start:stop])

    def iterate_batches(self, universe: Universe, indices: Array) -> Iterator[tuple[Array, Batch]]:
        """Yield all runs of the cases at `indices`. Promoted cases follow the seeded ones."""
        schema, generator = universe.schema, Generator(universe)
        seeded = indices[indices < len(self.seeds)]
        runs_per_case = len(schema.executors) * (1 + PERTURBATION_COUNT)
        for block in iterate_blocks(schema, 0, len(seeded), runs_per_case):
            yield seeded[block], generator.rebuild(self.seeds[seeded[block]]).build_batch()
        for index in indices[indices >= len(self.seeds)].tolist():
            cases = Cases.from_cases([self.get_case(universe, index)])
            yield np.array([index]), cases.build_batch()

    def get_case(self, universe: Universe, index: int) -> GeneratedCase:
        if index < len(self.seeds):
            return self.build_cases(universe, index, index + 1)[0]
        case = self.promoted[index - len(self.seeds)].build(universe.schema)
        return get_last_case(universe, case) if isinstance(case, Play) else case


def list_changed_hashes(expected: Sequence[str], actual: Sequence[str]) -> list[str]:
    rows = zip(CaseHashes._fields, expected, actual, strict=False)
    return [name for name, old, new in rows if old != new]


def hash_case_runs(universe: Universe, batch: Batch) -> list[list[CaseHashes]]:
    """Return hashes[runtime][case]. Runtimes that agree within tolerance share hashes."""
    records = universe.reference.run(batch)
    hashes = compute_case_hashes(batch, records)
    if universe.under_test is None:
        return [hashes]
    tested_records = universe.under_test.run(batch)
    unequal_runs = find_unequal_runs(batch.schema, records, tested_records)
    unequal: Array = unequal_runs.reshape(len(hashes), -1).max(axis=1)
    tested_hashes = compute_case_hashes(batch, tested_records) if unequal.any() else hashes
    return [hashes, [pair[int(u)] for u, *pair in zip(unequal, hashes, tested_hashes, strict=True)]]
