"""Do different casts change the world in different ways?

`1 - distinct fingerprints / executions`. A *fingerprint* has the sign of each domain cell's
material change, and its size in grains to the nearest lower power of 2. It contains no input of the
run. Two executors with one fingerprint in the same case count once, since `distinct_executors`
compares them.
"""

from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.trace.effects import hash_rows
from pytest_magicka.gates.examples import show_nearest_outcomes
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, measure_share, under
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.sampling.statistics import count_distinct


class Fingerprints(SweepEvidence):
    hashes: list[Array]

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        schema, count = sample.schema, sample.schema.domain_cell_count
        before, after = sample.base.worlds[:, :count], sample.base_records.after_cast[:, :count]
        with np.errstate(all="ignore"):
            grains = (after.astype(np.float32) - before) / schema.grain[:count].astype(np.float32)
        exponents = np.frexp(np.where(schema.ordered[:count], grains, after + 1))[1].clip(1, 64)
        hashes = hash_rows(sample.directions * exponents.astype(np.int8))
        by_case = np.sort(hashes.reshape(len(sample.cases), -1), axis=1)
        return cls([by_case[np.diff(by_case, axis=1, prepend=~by_case[:, :1]) != 0]])


def compute_measurements(context: GateContext, evidence: Fingerprints) -> Findings:
    total = sum(map(len, evidence.hashes))
    repeat_count = total - count_distinct(evidence.hashes)
    yield measure_share("repeated fingerprints", repeat_count, total, example=show_nearest_outcomes)


GATE = Gate(
    "fingerprint_collisions",
    Report.CAUSAL,
    compute_measurements,
    limits={"": under(0.05)},
    advice="Different programs in different worlds change the same cells by like amounts. Let "
    "runes reach more cells, and let amounts depend on the world.",
)
