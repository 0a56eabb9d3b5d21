"""Collect statistical evidence. The results depend only on the context and the range of cases."""

from collections.abc import Sequence
from dataclasses import field

from magicka_runtime.world.cases import PERTURBATION_COUNT
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.probes import iterate_blocks
from pytest_magicka.sampling.properties import RunProperty
from pytest_magicka.sampling.sample import Sample

MAX_FAILURES = 100
MAX_FAILURES_REACHED = f"The sweep stopped after {MAX_FAILURES} failing cases."


class SweepCounts(Evidence):
    case_count: int = 0
    execution_count: int = 0
    rejections: dict[str, int] = field(default_factory=dict)  # by reason


def select_types[E: Evidence](kinds: Sequence[type[Evidence]], base: type[E]) -> list[type[E]]:
    return [kind for kind in kinds if issubclass(kind, base)]


def run_shard(
    context: SamplingContext, span: range, kinds: Sequence[type[Evidence]], output: EvidenceSet
) -> None:
    """Sweep the cases in `span`. Stop early once `output` holds MAX_FAILURES failing cases."""
    schema, generator = context.universe.schema, context.generator
    measures = select_types(kinds, SweepEvidence)
    properties = select_types(kinds, RunProperty)
    summaries = dict.fromkeys(function for kind in measures for function in kind.part_summaries)
    is_perturbed = bool(summaries) or any(kind.needs_perturbations for kind in measures)
    generator.rejected.clear()
    runs_per_case = 2 * len(schema.executors)  # the base runs and one probe
    for indices in iterate_blocks(schema, span.start, span.stop, runs_per_case):
        # A game's states repeat early in play, so each case draws one to reach the volume.
        shared_worlds = indices * context.volumes.worlds // context.volumes.count_cases(schema)
        worlds = indices if schema.is_inferred else shared_worlds
        cases = generator.draw(
            (context.seed, "sweep"), indices, worlds, PERTURBATION_COUNT * is_perturbed
        )
        sample = Sample(context, cases, indices)
        for part in sample.iterate_parts(summaries) if properties or summaries else ():
            _check_properties(part, properties, output)
            if output.failure_count >= MAX_FAILURES:
                return
        output.add(*(kind.collect(sample) for kind in measures if kind not in properties))
        rejections = {"probes": sample.rejected_probe_count}
        output.add(SweepCounts(len(cases), len(cases) * len(schema.executors), rejections))
    output.add(SweepCounts(rejections=dict(generator.rejected)))


def _check_properties(
    part: Sample, properties: Sequence[type[RunProperty]], output: EvidenceSet
) -> None:
    for kind in properties:
        output.add(counts := kind.collect(part))
        if counts.failed_count:
            output.failures += kind.iterate_failures(part)
