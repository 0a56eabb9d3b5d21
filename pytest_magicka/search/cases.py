"""Check the properties of a universe of cells, on one given case or on generated ones."""

from collections.abc import Iterator

import numpy as np

from magicka_runtime import GeneratedCase
from magicka_runtime.world.cases import Cases
from pytest_magicka.failures.model import Failure
from pytest_magicka.failures.properties import PropertyChecker
from pytest_magicka.guards.runtime import RuntimeCrash
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.sampling.probes import iterate_blocks
from pytest_magicka.sampling.properties import Equivalence, LogConsistency
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.search.evidence import summarize_checks
from pytest_magicka.search.transitions import check_transitions


def find_failures(context: SamplingContext, case: GeneratedCase) -> Iterator[Failure]:
    """Yield a failure for each cause in the runtimes, and then each violation."""
    sample = Sample(context, Cases.from_cases([case]), np.zeros(1, np.int64))
    schema, tokens = sample.schema, case.program.tokens
    try:
        yield from list(Equivalence.iterate_failures(sample)) or LogConsistency.iterate_failures(
            sample
        )
        # Invariants need not hold for a malformed or overlong program, which no player casts.
        if len(tokens) <= schema.program_length[1] and all(map(schema.is_valid_token, tokens)):
            yield from check_transitions(PropertyChecker(), context.universe, sample.base)
    except RuntimeCrash as crash:
        yield crash.isolate()


def search_cases(context: SamplingContext, span: range, output: EvidenceSet) -> None:
    """Add the first failure of each invariant and objective to `output`."""
    schema, checker = context.universe.schema, PropertyChecker()
    failures: dict[str | None, Failure] = {}
    for indices in iterate_blocks(schema, span.start, span.stop, 2 * len(schema.executors)):
        cases = context.generator.draw((context.seed, "properties"), indices, perturbations=0)
        for failure in check_transitions(checker, context.universe, cases.build_base_batch()):
            failures.setdefault(failure.cause, failure)
    output.failures += failures.values()
    output.add(summarize_checks(checker))
