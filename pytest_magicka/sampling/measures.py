"""The three base classes of statistical evidence. Each subclass collects its own values."""

import sys
from collections.abc import Callable
from typing import ClassVar, Self

from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.sample import Sample


class StatisticalEvidence(Evidence):
    # True if it runs altered worlds, which a game with a custom snapshot cannot load.
    alters_worlds: ClassVar[bool] = False

    @classmethod
    def calibrate(cls, calibration: Calibration) -> None:
        """Fit the parts of `calibration` that a sweep of two cases would not reach."""


class SweepEvidence(StatisticalEvidence):
    """Collected on every block of the sweep's cases."""

    # True if it reads the cases' perturbations, which are otherwise not drawn.
    needs_perturbations: ClassVar[bool] = False
    # The functions of the perturbed runs that it passes to `Sample.compute_once`. They are computed
    # on small parts of a block, whose records fit in the CPU cache.
    part_summaries: ClassVar[tuple[Callable[[Sample], object], ...]] = ()

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        raise NotImplementedError


class ProbeEvidence(StatisticalEvidence):
    """Collected by one job, on cases that it draws itself."""

    @classmethod
    def calibrate(cls, calibration: Calibration) -> None:
        _ = calibration.variances, calibration.cost_cells

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        raise NotImplementedError


class CastEvidence(ProbeEvidence):
    """Added up over blocks of the `rune_probes` worlds, in which each rune can be cast."""

    probe_bounds: ClassVar[tuple[int, int]] = 1, sys.maxsize  # of the number of worlds

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        total = EvidenceSet()
        for block in context.iterate_cast_blocks(*cls.probe_bounds):
            total.add(cls.collect_block(block, context.calibration))
        return total[cls]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        raise NotImplementedError
