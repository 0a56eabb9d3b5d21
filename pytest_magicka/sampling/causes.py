"""The sensitivity of each rune's effect to each field, the seed and the turn number."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from magicka_runtime import Batch, Records, Schema
from magicka_runtime.arrays import Array
from magicka_strategies.builders import count_levels
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.measures import CastEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import move_cells, replace_cells, run_probe
from pytest_magicka.sampling.statistics import sum_squares

SMALL_STEP, LARGE_STEP = 1 / 64, 1 / 8  # as shares of a cell's range
GRADED_LEVELS = 32  # a cell with fewer levels may validly index a lookup table
CONTEXT_CAUSES = "the seed", "the turn number"


class Causes(NamedTuple):
    """Sums over the probes of each cause, each indexed by [rune or the turn, cause].

    The causes are the fields that the rune was observed to read, the seed and the turn number.
    Distances are measured from the unaltered effect. Unsquared sums are less sensitive to rare
    jumps.
    """

    probe_counts: Array
    effect_squares: Array  # the squared length of the effect itself
    unrelated_squares: Array  # in an independently drawn world
    redrawn_squares: Array  # with only the cause taken from that world
    other_field_squares: Array  # the same, in the fields other than the cause
    amount_squares: Array  # the part of that in cells which both casts change
    small_step_squares: Array  # with the field's cells moved by SMALL_STEP; 0 for a coarse field
    large_step_squares: Array
    redrawn_distances: Array
    small_step_distances: Array
    large_step_distances: Array


def list_cause_names(schema: Schema) -> list[str]:
    return [*schema.fields, *CONTEXT_CAUSES]


class CauseEvidence(CastEvidence):
    alters_worlds = True
    sums: Array  # [field of Causes, each rune and then the turn, cause]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        runes = range(len(block.batch.schema.runes))
        batches = [*map(block.build_single_cast, runes), block.one_turn]
        sums = [_measure_causes(block, calibration.effects, batch) for batch in batches]
        return cls(np.stack(sums, axis=1))

    @property
    def by_rune(self) -> Causes:
        return Causes(*self.sums[:, :-1])


def _measure_causes(block: CastBlock, encode: Encoding, batch: Batch) -> Array:
    records = block.universe.reference.run(batch)
    candidates = _list_candidate_causes(block, batch, records)
    causes = candidates[block.draw_choices("cause")[:, 0] % len(candidates)]
    altered = (
        block.move_to_unrelated_worlds(batch),
        redraw_causes(block, batch, causes),
        step_causes(block, batch, causes, SMALL_STEP),
        step_causes(block, batch, causes, LARGE_STEP),
    )
    probes = [
        run_probe(block.universe, batch, replace(inputs, needs_reads=False), batch.future)
        for inputs in altered
    ]
    valid = np.all([probe.valid for probe in probes], axis=0)
    effect = encode(batch.worlds, records.states, -1)
    distances = [sum_squares(encode(p.batch.worlds, p.records.states, -1) - effect) for p in probes]
    is_other = batch.schema.field_indices != causes[:, None]
    runs = (batch, records), (probes[1].batch, probes[1].records)
    first, second = (
        encode(b.worlds * is_other, r.states[:, -1:] * is_other[:, None]) for b, r in runs
    )
    squares = [sum_squares(effect), *distances[:2], sum_squares(first - second)]
    squares += [sum_squares((first - second) * (first != 0) * (second != 0)), *distances[2:]]
    columns = [np.ones(len(batch)), *squares, *np.sqrt(distances[-3:])]
    count = len(list_cause_names(batch.schema))
    return np.array([np.bincount(causes, column * valid, count) for column in columns])


def _list_candidate_causes(block: CastBlock, batch: Batch, records: Records) -> Array:
    fields = len(batch.schema.fields)
    # A game's seed identifies its whole state, and seeded randomness is not noise.
    context = fields + np.arange(0 if batch.schema.is_inferred else len(CONTEXT_CAUSES))
    if batch.future or not block.universe.reference.logs_reads:  # the reads are not logged
        return np.append(np.arange(fields), context)
    read = batch.schema.field_indices[records.cells[records.used & (records.cells >= 0)]]
    candidates = np.append(np.flatnonzero(np.bincount(read)), context)
    return candidates if len(candidates) else np.arange(fields)


def redraw_causes(block: CastBlock, batch: Batch, causes: Array) -> Batch:
    """Return `batch` with each run's entry in `causes` taken from an unrelated world."""
    other, context = block.unrelated, causes - len(batch.schema.fields)
    return replace(
        replace_cells(batch, batch.schema.field_indices == causes[:, None], other.worlds),
        seeds=np.where(context == 0, other.seeds, batch.seeds),
        turns=np.where(context == 1, other.turns, batch.turns),
    )


def step_causes(block: CastBlock, batch: Batch, causes: Array, share: float) -> Batch:
    """Return `batch` with the cells of each run's cause moved by ±`share` of their range."""
    schema = batch.schema
    graded = schema.ordered & (count_levels(schema) >= GRADED_LEVELS)
    runs, cells = np.nonzero((schema.field_indices == causes[:, None]) & graded)
    distances = schema.span * share
    # An odd integer step, so that a dependence on parity or other low bits is detected.
    distances = np.where(schema.is_integral, distances // 2 * 2 + 1, distances)[cells]
    signs = (block.draw_choices("step signs")[runs, 0] >> cells % 48 & 1) * 2 - 1
    return move_cells(batch, runs, cells, distances * signs)
