"""Is every generated case rich enough to show depth?

Each limit but `executors` is a minimum over all cases.

- `rank`: the least of three counts: the cells that the program can read, the cells that it can
  write, and the steps that have an effect in 19 worlds of 20.
- `entropy`: how evenly the domains share the world's variety of values, as a share of the maximum.
  Empty cells do not count, so a sparse map is not flat.
- `axes`: distinct perturbation axes.
- `executors`: declared executors.
- `due`: the cells that a perturbation of others alters within 3 turns, with nothing cast. It is
  measured by running those turns.
- `false_beliefs`: beliefs that differ from the true value.
- `unlike_domains`: domains whose cells, scaled to 0..1, differ from those of the first domain.

The generator rejects a *flat* case, which misses a minimum, from its inputs alone, and the report
counts those. The gate measures the cases again, so a custom builder cannot bypass it. If no case
meets a minimum, flat cases are used: this gate fails, and the others still run.

A `Game`'s states come from play and are not rejected. Its limits apply to its richest case, and so
its run cannot be `accepted`.
"""

from collections import Counter
from typing import Self

import numpy as np

from magicka_strategies.future_dependence import measure_future_dependence
from magicka_strategies.input_metrics import compute_world_metrics, estimate_rank
from pytest_magicka.gates.coverage.volume import VolumeEvidence, find_distinct_worlds
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    MissingFeature,
    Report,
    at_least,
)
from pytest_magicka.sampling.collection import SweepCounts
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample

# By limit, the subject and the part of the universe that it requires.
FLATNESS_TESTS = {
    "rank": ("estimated causal rank", "reads"),
    "entropy": ("domain entropy", ""),
    "axes": ("perturbation axes", ""),
    "due": ("cells that depend on another within 3 turns", "turns"),
    "false_beliefs": ("beliefs that differ from the truth", "beliefs"),
    "unlike_domains": ("domains unlike the first", "domains"),
}


class FlatnessEvidence(SweepEvidence):
    alters_worlds = needs_perturbations = True
    extremes: dict[str, list[float]]  # by limit, for each block

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        cases = sample.cases
        _, first_cases = sample.compute_once(find_distinct_worlds)
        values = compute_world_metrics(sample.schema, cases.worlds[first_cases, 0])
        values["axes"] = (np.diff(np.sort(cases.axes, axis=1), axis=1, prepend=-1) > 0).sum(axis=1)
        if sample.context.universe.reference.passes_turns:
            worlds = (
                cases.worlds[first_cases, 0],
                cases.turns[first_cases],
                cases.seeds[first_cases, 0],
            )
            values["due"] = measure_future_dependence(sample.context.generator.axes, *worlds)
        if footprints := sample.context.calibration.footprints:
            values["rank"] = estimate_rank(footprints, cases.tokens, cases.lengths)
        select = np.max if sample.schema.is_inferred else np.min
        return cls({test: [float(select(array))] for test, array in values.items()})


def compute_measurements(
    context: GateContext, evidence: FlatnessEvidence, volume: VolumeEvidence
) -> Findings:
    lacks, count = context.universe.missing_features, context.case_count
    for test, (subject, part) in FLATNESS_TESTS.items():
        if part in lacks:
            yield MissingFeature(subject, lacks[part], test)
        else:
            word, select = ("highest", max) if context.schema.is_inferred else ("least", min)
            yield Measurement(f"{word} {subject}", select(evidence.extremes[test]), count, test)
    if "executors" in lacks:
        yield MissingFeature("executors", lacks["executors"], "executors")
    else:
        yield Measurement("executors", len(context.schema.executors), count, "executors")
    rejections = Counter(context.evidence[SweepCounts].rejections)
    rejections["perturbations"] += volume.rejected_perturbation_count
    yield {"rejected": dict(sorted(rejections.items()))}


GATE = Gate(
    "generated_cases",
    Report.COVERAGE,
    compute_measurements,
    limits={
        "rank": at_least(6),
        "entropy": at_least(0.6),
        "axes": at_least(10),
        "executors": at_least(3),
        "due": at_least(1),
        "false_beliefs": at_least(1),
        "unlike_domains": at_least(1),
    },
    advice="A flat case cannot show depth. Each domain gives three axes; declare more domains, "
    "executors or beliefs, let turns link cells, and give programs more steps. Or, in a custom "
    "profile, lower the threshold or waive this gate.",
)
