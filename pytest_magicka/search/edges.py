"""Search edge cases with Hypothesis: empty, overlong or malformed programs and extreme worlds."""

from collections.abc import Callable
from contextlib import suppress

import hypothesis
from hypothesis import strategies as st

from magicka_runtime import GeneratedCase, RuneProgram
from magicka_runtime.world.schema import MAX_STEPS
from magicka_strategies import cases, rune_programs, worlds
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.cases import find_failures
from pytest_magicka.search.evidence import EdgeCases
from pytest_magicka.search.seeded_backend import BACKEND, seed_backend

OVERLONG_FACTOR = 4  # times the schema's longest program


class _Failed(Exception):
    pass


def search_examples[T](
    strategy: st.SearchStrategy[T], fails: Callable[[T], bool], seed: int, count: int, shrink: bool
) -> None:
    """Try up to `count` examples, stopping at one that fails.

    The examples depend only on `seed`, and not on a profile, a database or the imported modules.
    """

    @hypothesis.seed(seed)
    @hypothesis.settings(
        backend=BACKEND,
        max_examples=count,
        deadline=None,
        database=None,
        derandomize=False,
        report_multiple_bugs=False,
        verbosity=hypothesis.Verbosity.quiet,
        phases=[hypothesis.Phase.generate, *[hypothesis.Phase.shrink] * shrink],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(strategy)
    def check_example(example: T) -> None:
        if fails(example):
            raise _Failed

    with (
        seed_backend(seed),
        suppress(_Failed, hypothesis.errors.Flaky, hypothesis.errors.Unsatisfiable),
    ):
        check_example()


def search_edges(context: SamplingContext, part: int, count: int, output: EvidenceSet) -> None:
    universe = context.universe
    overlong = min(OVERLONG_FACTOR * universe.schema.program_length[1], MAX_STEPS)
    short = (rune_programs(universe, min_runes=n, max_runes=n, malformed=True) for n in range(4))
    nonempty = rune_programs(universe, min_runes=1, malformed=True)
    programs = st.one_of(
        st.sampled_from(list(short)).flatmap(lambda strategy: strategy),
        nonempty,
        nonempty.map(lambda program: RuneProgram((program.tokens * overlong)[:overlong])),
    )
    edges = cases(
        universe, world=worlds(universe, at_limits=True), program=programs, max_perturbations=2
    )

    def is_failing(case: GeneratedCase) -> bool:
        if not output.failures:  # Hypothesis repeats a failing example
            output.add(EdgeCases(1))
            if failure := next(find_failures(context, case), None):
                output.failures.append(failure.with_default_gate("adversarial_search"))
        return bool(output.failures)

    search_examples(edges, is_failing, context.seed + (part << 64), count, shrink=False)
