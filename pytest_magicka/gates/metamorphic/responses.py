"""The evidence that four gates share: how runs respond to each axis of perturbation."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime import TraceDifference
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.world.cases import NO_AXIS
from magicka_strategies.axes import Axes
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.examples import show_redrawn_domain
from pytest_magicka.gates.model import Findings, GateContext, estimate_share
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.reads import find_padding_differences
from pytest_magicka.sampling.sample import Sample, compare_with_base_runs


def _find_absorbed(sample: Sample) -> Array:
    """Return [execution, perturbation]: it altered nothing, and a read of it is padding."""
    responses, run_count = sample.compute_once(compare_with_base_runs), sample.cases.variants
    is_absorbed: Array = ~(
        responses.alters_trace | responses.alters_delta | responses.alters_future
    )
    is_absorbed &= sample.context.universe.reference.logs_reads and not sample.schema.is_inferred
    if is_absorbed.any():
        executions, slots = np.nonzero(is_absorbed)
        bases, matters = executions * run_count, sample.context.calibration.reads_matter
        is_absorbed[executions, slots] = find_padding_differences(
            sample.runs, sample.records, bases, bases + 1 + slots, matters
        )
    return is_absorbed


class ResponseCounts(SweepEvidence):
    """Counts of perturbed runs, by axis."""

    alters_worlds = True
    part_summaries = compare_with_base_runs, _find_absorbed
    total: Array
    altered_trace: Array
    altered_delta: Array
    altered_future: Array
    unexplained: Array
    accessed: Array  # the cast accesses a perturbed cell, or its reads are unknown

    @classmethod
    def calibrate(cls, calibration: Calibration) -> None:
        if not calibration.schema.is_inferred:
            _ = calibration.reads_matter

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        responses, axes = sample.compute_once(compare_with_base_runs), sample.context.generator.axes
        expected = axes.expectations[sample.axes]
        is_unexplained = np.where(
            responses.alters_trace,
            expected == TraceDifference.NONE,
            expected == TraceDifference.SOME,
        )
        is_accessed = responses.alters_trace | responses.alters_reads
        if logs_reads := sample.context.universe.reference.logs_reads:
            is_unexplained |= sample.compute_once(_find_absorbed)
            is_unexplained |= responses.before_any_read & (expected == TraceDifference.DOWNSTREAM)
        flags = (
            is_accessed | responses.alters_future,
            responses.alters_delta,
            responses.alters_future,
            is_unexplained,
            is_accessed | responses.alters_delta | (not logs_reads),
        )
        counts = np.zeros((1 + len(flags), len(axes.all)), np.int64)
        _count_by_axis(sample.axes.ravel(), np.reshape(flags, (len(flags), -1)), counts)
        return cls(*counts)

    def measure(
        self,
        context: GateContext,
        counts: Array,
        show_domain: Callable[[int, ExampleContext], Iterator[str]] = show_redrawn_domain,
        *,
        is_high_bad: bool = False,
        only_accessed: bool = False,
    ) -> Findings:
        """`counts` is one of the fields. The example is that of the worst axis's domain."""
        totals = self.accessed if only_accessed else self.total
        axes, shares = Axes(context.universe), (counts / totals.clip(1)).tolist()
        worst = sorted(range(len(shares)), key=shares.__getitem__, reverse=is_high_bad)[:3]
        example = partial(show_domain, int(axes.domains[worst[0]]))
        yield estimate_share("perturbed runs", counts.sum(), totals.sum(), example=example)
        yield f"The worst axes: {', '.join(f'{axes.names[a]} {shares[a]:.1%}' for a in worst)}."
        yield {"by_axis": dict(zip(axes.names, shares, strict=True))}


@kernel
def _count_by_axis(axes: Array, flags: Array, counts: Array) -> None:
    for run, axis in enumerate(axes):
        if axis != NO_AXIS:
            counts[0, axis] += 1
            for row in range(len(flags)):
                counts[1 + row, axis] += flags[row, run]
