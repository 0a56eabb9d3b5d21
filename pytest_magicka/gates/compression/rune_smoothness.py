"""Does each rune respond gradually to what it reads?

For each rune cast alone, `distance after one cell that it read moves by 1/8 of its range / distance
in an unrelated world`. The other limits apply to each rune and to the turn:

- `nudge`: `distance after a field's cells move by 1/64 / distance after that field is redrawn`.
- `stride`: the same for 1/8, or the ratio of the mean distances if that is lower.
- `context`: `distance after the seed or the turn number is redrawn / distance in an unrelated
  world`.

`nudge` and `stride` apply to a field with 32 or more values and probes that causes over 10% of the
rule's variance. A threshold in a rule jumps in few probes, so they also require that `mean
distance² / mean squared distance` is at least 8% for `nudge`, and 30% for `stride`. A critical hit
is rare too, so `context` requires 40%. The gate does not apply to a `Game`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.trace.changes import get_entry_cells, select_first_values
from magicka_strategies.builders import count_levels
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import (
    Conclusion,
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_most,
)
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.causes import (
    CONTEXT_CAUSES,
    LARGE_STEP,
    SMALL_STEP,
    CauseEvidence,
    Causes,
    list_cause_names,
    redraw_causes,
    step_causes,
)
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import move_cell, run_probe
from pytest_magicka.sampling.runes import compute_outcomes
from pytest_magicka.sampling.statistics import sum_squares

_MIN_VARIANCE_SHARE = 0.10
_MIN_PROBES = 32
_MIN_SMALL_STEP_SPREAD = 0.08
_MIN_LARGE_STEP_SPREAD = 0.30
_MIN_ROLL_SPREAD = 0.40


class SmoothnessEvidence(CastEvidence):
    """Sums for each rune. The distances are squared."""

    alters_worlds = True
    near_distances: Array
    unrelated_distances: Array
    probe_counts: Array

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        runes = range(len(block.batch.schema.runes))
        return cls(*np.array([_probe_rune(block, calibration.outcomes, r) for r in runes], float).T)


def _probe_rune(block: CastBlock, encode: Encoding, rune: int) -> tuple[float, float, int]:
    schema, batch = block.batch.schema, block.build_single_cast(rune)
    cell_choices, sign_choices = block.draw_choices("smoothness", 2).T
    records = block.universe.reference.run(batch)
    cells, is_graded = (
        get_entry_cells(records),
        schema.ordered & (count_levels(schema) >= 1 / LARGE_STEP),
    )
    is_movable = records.used & (records.cells >= 0) & is_graded[cells]
    counts = is_movable.sum(axis=1)
    read_cells = select_first_values(is_movable, cells, max(int(counts.max()), 1), 0)
    chosen = read_cells[np.arange(len(batch)), cell_choices % np.maximum(counts, 1)]
    steps = schema.span[chosen] * np.where(sign_choices % 2, LARGE_STEP, -LARGE_STEP)
    probe = run_probe(block.universe, batch, move_cell(batch, chosen, steps))
    outcomes, is_counted = encode(batch.worlds, records.states), probe.valid & (counts > 0)
    near = sum_squares(encode(probe.batch.worlds, probe.records.states) - outcomes)
    far = sum_squares(
        compute_outcomes(block, encode, block.move_to_unrelated_worlds(batch)) - outcomes
    )
    return float(near @ is_counted), float(far @ is_counted), int(is_counted.sum())


def _compute_ratio(squared_near: float, squared_far: float) -> float:
    return math.sqrt(squared_near / squared_far) if squared_far else 0


def compute_measurements(
    context: GateContext, evidence: SmoothnessEvidence, causes: CauseEvidence
) -> Findings:
    names = context.schema.rune_names
    for rune, probe_count in enumerate(evidence.probe_counts):
        if probe_count:  # a rune may read only enums and booleans
            ratio = _compute_ratio(
                evidence.near_distances[rune], evidence.unrelated_distances[rune]
            )
            yield Measurement(names[rune], ratio, probe_count, example=partial(show_rune, rune))
    for rule, name in enumerate([*names, "the turn"]):
        sums = Causes(*causes.sums[:, rule])
        yield from measure_causes(rule, name, sums, list_cause_names(context.schema))


def measure_causes(
    rule: int, name: str, sums: Causes, causes: Sequence[str]
) -> Iterator[Measurement]:
    """Yield the worst cause for each limit, since an average would hide one hashed cell."""
    is_field = np.arange(len(causes)) < len(causes) - len(CONTEXT_CAUSES)
    counts, redrawn, unrelated = sums.probe_counts, sums.redrawn_squares, sums.unrelated_squares
    small, large = sums.small_step_squares, sums.large_step_squares
    is_probed = counts >= _MIN_PROBES
    is_major = is_field & is_probed & (redrawn > _MIN_VARIANCE_SHARE * unrelated)
    has_small_steps = sums.small_step_distances**2 >= _MIN_SMALL_STEP_SPREAD * counts * small
    has_large_steps = sums.large_step_distances**2 >= _MIN_LARGE_STEP_SPREAD * counts * large
    has_common_rolls = sums.redrawn_distances**2 >= _MIN_ROLL_SPREAD * counts * redrawn
    # A large step crosses a threshold near a cell's bound as often as a redraw does, and those few
    # jumps dominate a sum of squares. A hash is as rough by mean distance too.
    by_mean = redrawn * (sums.large_step_distances / sums.redrawn_distances.clip(1e-12)) ** 2
    for limit, step, near, far, mask in (
        ("nudge", SMALL_STEP, small, redrawn, is_major & has_small_steps),
        ("stride", LARGE_STEP, np.minimum(large, by_mean), redrawn, is_major & has_large_steps),
        ("context", None, redrawn, unrelated, is_probed & ~is_field & has_common_rolls),
    ):
        if ratios := {c: _compute_ratio(near[c], far[c]) for c in np.flatnonzero(mask).tolist()}:
            cause = max(ratios, key=ratios.__getitem__)
            subject = f"{name}, when {'' if step else 'only '}{_describe_step(causes[cause], step)}"
            example = partial(show_cause, rule, cause, step)
            yield Measurement(subject, ratios[cause], sums.probe_counts[cause], limit, example)


def _describe_step(cause: str, step: float | None) -> str:
    return f"{cause} moves by 1/{1 / step:g}" if step else f"{cause} changes"


def show_cause(rule: int, cause: int, step: float | None, context: ExampleContext) -> Iterator[str]:
    """`rule` is a rune, or the rune count for the turn. Without `step`, `cause` is redrawn."""
    block, schema = context.block, context.schema
    batch = block.one_turn if rule == len(schema.runes) else block.build_single_cast(rule)
    causes = np.full(len(batch), cause)
    altered = (
        step_causes(block, batch, causes, step) if step else redraw_causes(block, batch, causes)
    )
    yield f"The effect jumps when only {_describe_step(list_cause_names(schema)[cause], step)}:"
    yield from context.describe_jump(batch, altered)


def show_rune(rune: int, context: ExampleContext) -> Iterator[str]:
    batch = context.block.build_single_cast(rune)
    fields = context.block.draw_choices("field")[:, 0] % len(context.schema.fields)
    yield "A modest step in one field, and the effect jumps:"
    yield from context.describe_jump(batch, step_causes(context.block, batch, fields, LARGE_STEP))


GATE = Gate(
    "rune_smoothness",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "": at_most(0.55),
        "nudge": at_most(0.60),
        "stride": at_most(0.90),
        "context": at_most(0.30),
    },
    advice="A modest change to what this rule reads changes its effect much as a whole new world "
    "does. Take the hash, the wrap-around, the seed or the turn number out of its formula.",
    requires=("reads",),
)


def _refer_to_not_noise(context: GateContext) -> Findings:
    yield Conclusion(
        "not_applicable",
        "In a game's positions any step is a jump, so only not_noise checks a game.",
    )


GAME_GATE = replace(GATE, compute_measurements=_refer_to_not_noise, requires=())
