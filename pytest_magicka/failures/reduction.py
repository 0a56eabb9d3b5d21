"""Shrink a failure by a greedy search for smaller cases that fail with the same cause.

The search operates on the case itself, which may come from a generator, a probe or the corpus.
"""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from magicka_runtime import Play, Universe
from magicka_strategies.sources import create_state_source
from pytest_magicka.failures.model import Failure


def shrink_failure(
    universe: Universe,
    failure: Failure,
    find_failures: Callable[[Any], Iterable[Failure]],
    max_attempts: int = 3_000,
    max_seconds: float = math.inf,
) -> Failure:
    source, deadline = create_state_source(universe), time.monotonic() + max_seconds
    best, attempt_count = failure, 0
    case: Any = failure.case.build(universe.schema)

    def try_candidate(candidate: Any) -> None:
        nonlocal best, case
        for smaller in filter(failure.has_same_cause, find_failures(candidate)):
            # A play is truncated at its failing move, and its illegal moves are dropped.
            is_play = isinstance(candidate, Play)
            best, case = smaller, smaller.get_play(universe.schema) if is_play else candidate
            return

    previous = None
    while previous is not case:  # one pass may enable an earlier one
        previous = case
        for propose_cases in source.list_shrink_passes(case):
            for candidate in propose_cases(lambda: case):
                if attempt_count >= max_attempts or time.monotonic() > deadline:
                    break
                if source.is_valid_candidate(candidate, case):
                    attempt_count += 1
                    try_candidate(candidate)
    return best.model_copy(update={"seeds": failure.seeds, "gate": failure.gate, "shrunk": True})
