"""Evidence on the base runs that several gates share: their causal structure and their changes."""

from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample

_BIN_COUNT = 1024  # the last bin also counts all larger values


class CausalStructure(SweepEvidence):
    appearances: Array  # [domain]: the executions that read or write it
    edge_histogram: Array
    rank_histogram: Array
    touched_histogram: Array  # of the number of domains that an execution reads or writes

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        edges, rank, touched = sample.causality
        histograms = (
            np.bincount(np.minimum(values, _BIN_COUNT - 1), minlength=_BIN_COUNT)
            for values in (edges, rank, touched.sum(axis=1))
        )
        return cls(touched.sum(axis=0), *histograms)


def compute_median(histogram: Array) -> int:
    """Return the lower of the two middle values."""
    return int(np.searchsorted(histogram.cumsum(), histogram.sum() / 2))


def trim_histogram(histogram: Array) -> list[int]:
    return list(np.trim_zeros(histogram, "b").astype(int).tolist())


class MaterialChanges(SweepEvidence):
    """Counts of executions, by what their cast changes materially."""

    by_domain: Array
    rises: Array  # [domain cell]; 0 for an unordered cell
    falls: Array

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        starts = sample.schema.domain_starts
        by_cell = np.zeros((2, starts[-1]), np.int32)
        by_domain = np.zeros(len(starts) - 1, np.int64)
        _count_directions(sample.directions, starts, by_cell, by_domain)
        return cls(by_domain, *by_cell * sample.schema.ordered[: starts[-1]])


@kernel
def _count_directions(directions: Array, starts: Array, by_cell: Array, by_domain: Array) -> None:
    for run in range(len(directions)):
        for cell in range(directions.shape[1]):
            by_cell[0, cell] += directions[run, cell] > 0
            by_cell[1, cell] += directions[run, cell] < 0
        for domain in range(len(by_domain)):
            cell = starts[domain]
            while cell < starts[domain + 1] and not directions[run, cell]:
                cell += 1
            by_domain[domain] += cell < starts[domain + 1]
