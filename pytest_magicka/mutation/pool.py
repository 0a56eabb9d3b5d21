"""The fixed runs on which mutants are tested, with the original runtime's records."""

from collections.abc import Iterator
from functools import cached_property

from magicka_runtime import Batch, Records, Universe
from magicka_runtime.world.cases import PERTURBATION_COUNT, Cases
from pytest_magicka.failures.model import StoredCase
from pytest_magicka.replay.workload import Workload
from pytest_magicka.sampling.probes import compute_block_size

_MAX_CELLS = 1 << 24  # in the worlds of all the runs for one mutant
_MAX_CACHE_BYTES = 192 << 20  # later blocks are rerun for each mutant


class CasePool:
    """Blocks of increasing size, so that most mutants are killed after few runs."""

    def __init__(self, universe: Universe, workload: Workload) -> None:
        self._workload, self._universe = workload, universe
        self.original = universe.under_test or universe.reference
        self._cache: dict[tuple[int, int, bool], tuple[Batch, Records]] = {}
        self._free_bytes = _MAX_CACHE_BYTES

    def _get_block(self, start: int, stop: int, perturbed: bool) -> tuple[Batch, Records]:
        if cached := self._cache.get((start, stop, perturbed)):
            return cached
        cases = self._workload.build_cases(self._universe, start, stop)
        batch = cases.build_batch() if perturbed else cases.build_base_batch()
        records = self.original.run(batch)
        self._free_bytes -= sum(
            array.nbytes for array in (batch.worlds, records.states, *records.log)
        )
        if self._free_bytes >= 0:
            self._cache[start, stop, perturbed] = batch, records
        return batch, records

    @cached_property
    def first_runs(self) -> tuple[Batch, Records]:
        """A few base runs, which cover most lines of most rules."""
        return self._get_block(0, min(32, len(self._workload.seeds)), False)

    @cached_property
    def _promoted(self) -> list[tuple[Batch, Records]]:
        schema = self._universe.schema
        stored_cases = (case for case in self._workload.promoted if isinstance(case, StoredCase))
        cases = (Cases.from_cases([stored.build(schema)]) for stored in stored_cases)
        return [(batch, self.original.run(batch)) for batch in map(Cases.build_batch, cases)]

    def iterate_blocks(self, max_cases: int, *, perturbed: bool) -> Iterator[tuple[Batch, Records]]:
        """Yield the corpus's first `max_cases` cases, then every promoted failure."""
        schema, start, size = self._universe.schema, 0, 1
        runs = len(schema.executors) * (1 + PERTURBATION_COUNT * perturbed)
        case_count = min(max_cases, len(self._workload.seeds))
        case_count = min(case_count, max(_MAX_CELLS // (runs * schema.cell_count), 1))
        while start < case_count:
            yield self._get_block(start, stop := min(start + size, case_count), perturbed)
            start, size = stop, min(4 * size, compute_block_size(schema, runs))
        yield from self._promoted
