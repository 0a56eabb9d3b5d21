"""Check that each runtime is deterministic and stateless, before anything is measured."""

import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from types import FrameType

import numpy as np

from magicka_runtime import Batch, GeneratedCase, Records, Runtime, Schema, Universe
from magicka_runtime.arrays import is_different
from magicka_runtime.trace.compare import describe_difference, find_unequal_runs
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.model import ROLE_NAMES, Failure
from pytest_magicka.gates.replay.preflight import GATE, PreflightEvidence
from pytest_magicka.sampling.evidence import Easings, EvidenceSet

_PAIR_COUNT = 4
_CASE_COUNT = 32  # also completes the spot check of compiled rules before timing
_MAX_TOLERANCE = 1e-6  # of a cell's generated range
_TIMING_SECONDS = 0.02

type _Defect = tuple[Batch | None, str]  # the run that is not repeatable, and the message


def check_runtimes(universe: Universe, output: EvidenceSet) -> dict[str, float]:
    """Add the findings to `output`, and return each runtime's seconds per run."""
    cases = Generator(universe).draw(("preflight",), np.arange(_CASE_COUNT), perturbations=0)
    batch, seconds = cases.build_base_batch(), {}
    for role, runtime in universe.runtimes.items():
        for run, description in islice(
            chain(_find_repetition_defects(runtime, batch), _find_order_defects(runtime, batch)), 1
        ):
            message = f"{ROLE_NAMES[role]} {description}"
            output.add(PreflightEvidence(findings=[message]))
            if run is not None:
                case = GeneratedCase(run.get_world(0), run.program(0))
                failure = Failure.of(
                    "nondeterminism", message, case, gate=GATE.id, cause=GATE.id, runtime=role
                )
                output.failures.append(failure)
        output.add(PreflightEvidence(3 * _PAIR_COUNT + _CASE_COUNT))
        seconds[role] = _measure_seconds_per_run(runtime, batch.take_programs(0, _PAIR_COUNT))
    output.add(Easings(list(_describe_wide_tolerances(universe.schema))))
    if _has_shared_runtime(universe, batch.take([0])):
        output.add(Easings(["the runtime under test calls the reference"]))
    return seconds


def _describe_wide_tolerances(schema: Schema) -> Iterator[str]:
    """The specification requires equal runtimes. A tolerance may cover only rounding errors."""
    for name, cell in schema.offsets.items():
        if (tolerance := schema.tolerance[cell]) > (limit := _MAX_TOLERANCE * schema.span[cell]):
            yield f"{name} has the tolerance {tolerance:g}, and rounding explains only {limit:g}"


def _has_shared_runtime(universe: Universe, batch: Batch) -> bool:
    """Whether one object's `run` does the work of both runtimes."""
    called: list[set[int]] = []

    def record_call(frame: FrameType, event: str, _: object) -> None:
        is_run = event == "call" and frame.f_code.co_name == "run"
        if is_run and isinstance(owner := frame.f_locals.get("self"), Runtime):
            called[-1].add(id(owner))

    for runtime in universe.runtimes.values():
        called.append(set())
        previous = sys.getprofile()
        sys.setprofile(record_call)
        try:
            runtime.run(batch)
        finally:
            sys.setprofile(previous)
    return len(called) == 2 and bool(called[0] & called[1])


def _find_repetition_defects(runtime: Runtime, batch: Batch) -> Iterator[_Defect]:
    schema = batch.schema
    runs = [batch.take([case * batch.lanes + case % batch.lanes]) for case in range(_PAIR_COUNT)]
    for a, b in zip(runs, runs[1:] + runs[:1], strict=True):
        loaded = runtime.run(replace(a.clear_programs(), future=0)).after_cast[0]
        is_close = abs(loaded - a.worlds[0]) <= schema.tolerance
        for cell in np.flatnonzero(is_different(loaded, a.worlds[0]) & ~is_close)[:1]:
            message = (
                f"does not read back the world that it loaded: {schema.cell_names[cell]} went in "
                f"as {a.worlds[0, cell]} and came out as {loaded[cell]}, with nothing cast."
            )
            yield None, message
        # After B, A is run three times. A leak from the run before shows in the first alone.
        runtime.run(b)
        after_other, again, third_run = (runtime.run(a) for _ in range(3))
        runtime.run(b)
        returned = runtime.run(a)
        if _are_different(a, again, third_run):
            message = (
                "gives another result when the same run is repeated. It is nondeterministic "
                "(an unseeded generator, the clock, a set of objects), or it keeps state that "
                "loading a world does not reset.\n"
            )
            yield a, message + describe_difference(a, again, third_run, 0, ("once", "again"))
        for other in after_other, returned:
            if _are_different(a, other, again):
                message = (
                    "leaks state between runs: A, B, A gives two different results for A. "
                    "Loading a world must reset everything, from its cells and its seed.\n"
                )
                labels = "after itself", "after B"
                yield a, message + describe_difference(a, again, other, 0, labels)


def _find_order_defects(runtime: Runtime, batch: Batch) -> Iterator[_Defect]:
    """Detect state leaks that only some runs cause, which a few pairs would miss."""
    cases = np.arange(len(batch.tokens))
    runs, reverse_order = batch.take(cases * batch.lanes + cases % batch.lanes), cases[::-1]
    first = runtime.run(runs)
    second = runtime.run(runs.take(reverse_order)).take(reverse_order)
    for run in np.flatnonzero(find_unequal_runs(batch.schema, first, second))[:1].tolist():
        message = (
            "leaks state between runs, or is now and then nondeterministic: the same runs in "
            "reverse order give other results. Loading a world must reset everything.\n"
        )
        difference = describe_difference(runs, first, second, run, ("in order", "reversed"))
        yield runs.take([run]), message + difference


def _are_different(batch: Batch, first: Records, second: Records) -> bool:
    return bool(find_unequal_runs(batch.schema, first, second).any())


def _measure_seconds_per_run(runtime: Runtime, batch: Batch) -> float:
    while True:
        start_time = time.perf_counter()
        runtime.run(batch)
        elapsed = time.perf_counter() - start_time
        if elapsed > _TIMING_SECONDS or batch.worlds.size > 1 << 17:
            return elapsed / len(batch)
        batch = batch.take(np.tile(np.arange(len(batch)), 4))
