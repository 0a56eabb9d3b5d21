"""Did the run test as much as it planned to?

Each limit is a count that the run reached, as a share of the planned volume. `worlds` and
`programs` count distinct contents. A perturbed run is lost where no valid perturbation is found.
"""

from dataclasses import field
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.trace.effects import hash_rows
from magicka_runtime.world.cases import PERTURBATION_COUNT
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.sampling.statistics import count_distinct


class VolumeEvidence(SweepEvidence):
    alters_worlds = needs_perturbations = True
    world_hashes: list[Array] = field(default_factory=list)
    program_hashes: list[Array] = field(default_factory=list)
    perturbed_run_count: int = 0
    rejected_perturbation_count: int = 0

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        cases = sample.cases
        return cls(
            [sample.compute_once(find_distinct_worlds)[0]],
            [hash_rows(cases.tokens) + cases.lengths.astype(np.uint64)],
            int(np.count_nonzero(sample.is_perturbed)),
            int(np.count_nonzero(cases.axes < 0)),
        )


def find_distinct_worlds(sample: Sample) -> tuple[Array, Array]:
    """Return the hash of each distinct base world, and the index of its first case."""
    hashes = hash_rows(np.ascontiguousarray(sample.cases.worlds[:, 0]))
    return np.unique(hashes, return_index=True)


def count_reached_volumes(context: GateContext, evidence: VolumeEvidence) -> dict[str, int]:
    return {
        "worlds": count_distinct(evidence.world_hashes),
        "programs": count_distinct(evidence.program_hashes),
        "executions": context.execution_count,
        "perturbed_runs": evidence.perturbed_run_count,
    }


def compute_measurements(context: GateContext, evidence: VolumeEvidence) -> Findings:
    volumes, reached = context.volumes, count_reached_volumes(context, evidence)
    planned = (
        volumes.worlds,
        volumes.programs,
        volumes.executions,
        volumes.executions * PERTURBATION_COUNT,
    )
    for (name, count), expected in zip(reached.items(), planned, strict=True):
        subject = f"{name.replace('_', ' ')} reached, of {expected:,}"
        yield Measurement(subject, count / expected, count, name)
    yield {"reached": reached}


GATE = Gate(
    "volume",
    Report.COVERAGE,
    compute_measurements,
    limits=dict.fromkeys(("worlds", "programs", "executions", "perturbed_runs"), at_least(1.0)),
    advice="Worlds or programs repeat when the schema allows too few: widen the cells' ranges or "
    "lengthen program_length. Perturbed runs are lost when no valid perturbation is found: give "
    "the universe a repair rule, or a Game domains whose values play varies in every state.",
)
