"""Was every rune cast, did it ever do anything, and did every fault occur?

The limit applies to each rune's casts by each executor, to its material changes, and to the
occurrences of each declared fault. For a `Game`, only the casts count, and `rune_usefulness` checks
the changes.
"""

from collections.abc import Iterator
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime import Batch, Records
from magicka_runtime.arrays import Array
from magicka_runtime.trace.changes import (
    compute_entry_changes,
    compute_entry_steps,
    get_entry_cells,
)
from magicka_runtime.world.schema import NEXT_SPELL
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_least
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample
from pytest_magicka.sampling.statistics import sum_squares

_FIRST_CASE_COUNT = 16  # usually enough to see every rune make a change


class RuneUse(SweepEvidence):
    cast_counts: Array  # [rune]: by each executor
    fault_counts: Array  # [fault]
    effective_counts: Array  # [rune]: the blocks in which it makes a material change

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        schema, batch, records = sample.schema, sample.base, sample.token_records
        runes = batch.tokens[..., 0][batch.within_programs & (batch.tokens[..., 0] != NEXT_SPELL)]
        faults = records.faults[records.faults > 0] - 1
        is_effective = _find_effective_runes(batch.take_programs(0, _FIRST_CASE_COUNT), records)
        return cls(
            np.bincount(runes, minlength=len(schema.runes)),
            np.bincount(faults, minlength=len(schema.faults)),
            is_effective if is_effective.all() else _find_effective_runes(batch, records),
        )


def _find_effective_runes(batch: Batch, records: Records) -> Array:
    records = records.take(slice(len(batch)))
    is_material = (
        np.abs(compute_entry_changes(batch, records))
        >= batch.schema.grain[get_entry_cells(records)]
    )
    runes = np.take_along_axis(batch.runes, compute_entry_steps(records), axis=1)[is_material]
    return np.bincount(runes, minlength=len(batch.schema.runes)) > 0


def compute_measurements(context: GateContext, evidence: RuneUse) -> Findings:
    schema, n = context.schema, context.execution_count
    for rune, name in enumerate(schema.rune_names):
        yield Measurement(f"casts of {name} by each executor", evidence.cast_counts[rune], n)
    if schema.is_inferred:  # a game declares no faults, and its modifiers need no cell
        return
    for rune, name in enumerate(schema.rune_names):
        is_effective = min(evidence.effective_counts[rune], 1)
        example = partial(show_largest_effect, rune)
        yield Measurement(f"{name} changed the world", is_effective, n, example=example)
    for name, count in zip(schema.faults, evidence.fault_counts, strict=True):
        yield Measurement(f"occurrences of the fault {name}", count, n)


def show_largest_effect(rune: int, context: ExampleContext) -> Iterator[str]:
    batch = context.block.build_single_cast(rune)
    yield f"The most that {context.schema.rune_names[rune]} did in {len(batch)} worlds:"
    yield context.describe_run(batch, int(sum_squares(context.compute_effects(batch)).argmax()))


GATE = Gate(
    "rune_coverage",
    Report.COVERAGE,
    compute_measurements,
    limits={"": at_least(1)},
    advice="What never happens is never tested. Make it reachable, or remove it from the schema.",
)
