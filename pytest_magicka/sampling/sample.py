"""One block of cases and its runs. Each derived value is computed once, on first use."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from magicka_runtime import Batch, Records, Schema
from magicka_runtime.arrays import Array
from magicka_runtime.trace import effects
from magicka_runtime.trace.causal import Causality, compute_causality
from magicka_runtime.trace.responses import Responses, compute_responses
from magicka_runtime.world.cases import NO_AXIS, Cases
from magicka_strategies.bulk import Generator
from pytest_magicka.sampling.casts import draw_unrelated_worlds
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.probes import Probe, iterate_blocks, run_probe
from pytest_magicka.sampling.statistics import compute_squared_distances, sum_squares

# A part holds the records of two runtimes, which are read many times.
_PARTS_PER_BLOCK = 4


@dataclass
class Sample:
    """An array indexed by [execution] is ordered by case, then by executor."""

    context: SamplingContext
    cases: Cases
    indices: Array  # each case's index in the sweep, which selects its variant of every probe
    rejected_probe_count: int = 0
    _results: dict[Callable[[Sample], Any], Any] = field(default_factory=dict)

    @property
    def schema(self) -> Schema:
        return self.cases.schema

    @property
    def executor_count(self) -> int:
        return len(self.schema.executors)

    def compute_once[T](self, function: Callable[[Sample], T]) -> T:
        if function not in self._results:
            self._results[function] = function(self)
        result: T = self._results[function]
        return result

    def iterate_parts(self, summaries: Collection[Callable[[Sample], object]]) -> Iterator[Sample]:
        """Yield parts whose records fit in the CPU cache, then concatenate their `summaries`."""
        part_results: dict[Callable[[Sample], object], list[Any]] = {f: [] for f in summaries}
        base_records = []
        runs_per_case = _PARTS_PER_BLOCK * self.executor_count * self.cases.variants
        for rows in iterate_blocks(self.schema, 0, len(self.cases), runs_per_case):
            span = slice(rows[0], rows[-1] + 1)
            part = Sample(self.context, self.cases.take(span), self.indices[span])
            yield part
            base_records.append(part.base_records)
            for function, results in part_results.items():
                results.append(part.compute_once(function))
        self.base_records = Records.concatenate(base_records)
        self._results |= {
            function: _concatenate(results) for function, results in part_results.items()
        }

    @cached_property
    def runs(self) -> Batch:
        """The base run and the perturbed runs of each execution."""
        return self.cases.build_batch()

    @cached_property
    def records(self) -> Records:
        return self.context.universe.reference.run(self.runs)

    @cached_property
    def base(self) -> Batch:
        """The base run of each execution."""
        return self.cases.build_base_batch()

    @cached_property
    def base_records(self) -> Records:
        if "records" in vars(self):
            return self.records.take(slice(None, None, self.cases.variants))
        return self.context.universe.reference.run(self.base)

    @cached_property
    def token_records(self) -> Records:
        """The base records, with each token's reads and writes in its own step."""
        if not self.schema.is_inferred:
            return self.base_records
        return self.context.universe.reference.run(replace(self.base, future=0, by_token=True))

    @cached_property
    def outcomes(self) -> Array:
        """[execution, column]: the change of each domain cell, in standard deviations."""
        return self.context.calibration.outcomes(self.base.worlds, self.base_records.states)

    @cached_property
    def centred_outcomes(self) -> Array:
        centred: Array = self.outcomes - self.context.calibration.mean
        return centred

    @cached_property
    def squared_sizes(self) -> Array:
        """[execution]: the squared length of the centred outcome."""
        return sum_squares(self.centred_outcomes)

    @cached_property
    def directions(self) -> Array:
        """[execution, domain cell]: the sign of the cast's change if that is material, else 0."""
        return effects.compute_directions(
            self.schema, self.base.worlds, self.base_records.after_cast
        )

    @cached_property
    def causality(self) -> Causality:
        return compute_causality(self.base, self.token_records)

    @cached_property
    def axes(self) -> Array:
        """[execution, perturbation]"""
        return self.cases.axes.repeat(self.executor_count, axis=0)

    @cached_property
    def is_perturbed(self) -> Array:
        """[execution, perturbation]: false where no valid perturbation was found."""
        is_perturbed: Array = self.axes != NO_AXIS
        return is_perturbed

    @cached_property
    def unrelated(self) -> Batch:
        """The base runs, each in an independently drawn world."""
        generator = Generator(self.context.universe)
        return draw_unrelated_worlds(generator, self.base, self.cases.seeds[:, 2])

    @cached_property
    def unrelated_distances(self) -> Array:
        return self.measure_distances(self.run_probe(self.unrelated))

    def assign_variants(self, variant_count: int) -> Array:
        """Return a variant for each execution, balanced across executors."""
        variants: Array = (self.indices % variant_count).repeat(self.executor_count)
        return variants

    def run_probe(self, altered: Batch, future: int = 0) -> Probe:
        """Run the reference on an altered copy of `base`, followed by `future` turns."""
        altered = replace(altered, needs_reads=False)
        probe = run_probe(self.context.universe, self.base, altered, future)
        self.rejected_probe_count += len(probe.valid) - int(np.count_nonzero(probe.valid))
        return probe

    def compute_outcomes(self, probe: Probe) -> Array:
        return self.context.calibration.outcomes(probe.batch.worlds, probe.records.states)

    def measure_distances(self, probe: Probe) -> Array:
        """Return the squared distance from each execution's outcome to its outcome in `probe`."""
        return compute_squared_distances(self.compute_outcomes(probe), self.outcomes)


def compare_with_base_runs(sample: Sample) -> Responses:
    """Compare each perturbed run with its base run."""
    return compute_responses(sample.runs, sample.records, sample.cases.variants)


def sum_by_variant(variants: Array, variant_count: int, probe: Probe, *columns: Array) -> Array:
    """Return [column, variant] sums over the valid probes, with their count as a last column."""
    weights = [*(column * probe.valid for column in columns), probe.valid]
    return np.array([np.bincount(variants, weight, variant_count) for weight in weights])


def _concatenate(part_results: list[Any]) -> Responses | Array:
    if isinstance(part_results[0], Responses):
        return Responses(*map(np.concatenate, zip(*part_results, strict=True)))
    return np.concatenate(part_results)
