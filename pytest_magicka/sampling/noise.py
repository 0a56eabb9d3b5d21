"""Measure how far outcomes move after the smallest change to a cell, the seed or the turn."""

from dataclasses import replace
from typing import Self

import numpy as np

from magicka_runtime import Batch, Schema
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.trace.changes import find_accessed_cells
from magicka_strategies.builders import count_levels
from magicka_strategies.choices import draw_choices
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.measures import CastEvidence, SweepEvidence
from pytest_magicka.sampling.probes import find_fine_cells, move_cell, run_probe
from pytest_magicka.sampling.runes import compute_outcomes
from pytest_magicka.sampling.sample import Sample, sum_by_variant
from pytest_magicka.sampling.statistics import sum_squares

_FLOAT_STEP = 1 / 256
_MIN_GAME_LEVELS = 6  # in a field with fewer, a step of 1 is a large change
_SCRAMBLED_DISTANCE = 0.5  # of the median distance in an unrelated world


def get_smallest_steps(schema: Schema) -> Array:
    return np.where(schema.is_integral, 1, schema.span * _FLOAT_STEP)


class CellSteps(SweepEvidence):
    alters_worlds = True
    # [squared distance after the step, that in an unrelated world or the probes, fine cell]
    sums: Array

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        if not len(cells := find_fine_cells(sample.schema)):
            return cls(np.zeros((3, 0)))
        variants = sample.assign_variants(len(cells))
        signs = draw_choices(sample.cases.seeds[:, 2], "nudge", 1) % 2 * 2 - 1
        steps = get_smallest_steps(sample.schema)[cells[variants]] * signs.repeat(
            sample.executor_count
        )
        probe = sample.run_probe(move_cell(sample.base, cells[variants], steps))
        columns = sample.measure_distances(probe), sample.unrelated_distances
        return cls(sum_by_variant(variants, len(cells), probe, *columns))


class ContextChanges(CastEvidence):
    alters_worlds = True
    squared_distances: list[Array]  # [another seed, the next turn or an unrelated world, probe]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        batch = block.truncate_first_spells(1)
        outcomes = compute_outcomes(block, calibration.outcomes, batch)
        altered = (
            replace(batch, seeds=block.unrelated.seeds),
            replace(batch, turns=batch.turns + 1),
            block.move_to_unrelated_worlds(batch),
        )
        probes = (run_probe(block.universe, batch, inputs) for inputs in altered)
        changes = [
            calibration.outcomes(p.batch.worlds, p.records.states) - outcomes for p in probes
        ]
        return cls([sum_squares(np.array(changes))[:, outcomes.any(axis=1) | (not outcomes.any())]])


class FieldSteps(CastEvidence):
    """Counts of a game's spells, by field."""

    alters_worlds = True
    probe_bounds = 64, 512
    scrambled_counts: Array
    probe_counts: Array

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        universe, schema = block.universe, block.batch.schema
        batch = replace(block.first_spells, reroll=1)
        records = universe.reference.run(batch)
        is_read = find_accessed_cells(batch, records) | (not universe.reference.logs_reads)
        totals = _sum_by_field(batch, records.after_cast)
        scales = np.where(totals.any(axis=0), totals.std(axis=0).clip(1e-9), np.inf)
        unrelated = block.move_to_unrelated_worlds(batch)
        far = sum_squares(
            (_sum_by_field(unrelated, block.run(unrelated).after_cast) - totals) / scales
        )
        minimum = _SCRAMBLED_DISTANCE**2 * np.median(far[totals.any(axis=1) | (not totals.any())])
        counts = np.zeros((2, len(schema.fields)))
        is_graded = schema.ordered & (count_levels(schema) >= _MIN_GAME_LEVELS)
        for field in np.unique(schema.field_indices[is_graded]).tolist():
            probe = run_probe(universe, batch, step_field(block, batch, is_read, field))
            changes = (_sum_by_field(probe.batch, probe.records.after_cast) - totals) / scales
            changes[:, field] = 0
            is_probed = (is_different(probe.batch.worlds, batch.worlds) & is_read).any(axis=1)
            is_probed &= totals.any(axis=1)
            counts[:, field] = (is_probed & (sum_squares(changes) > minimum)).sum(), is_probed.sum()
        return cls(*counts)


class Rerolls(CastEvidence):
    probe_bounds = 64, 512
    squared_distances: list[Array]  # [with other rolls or with another spell, probe]

    @classmethod
    def collect_block(cls, block: CastBlock, calibration: Calibration) -> Self:
        batch = replace(block.first_spells, reroll=1)
        tokens, lengths = (np.roll(rows, 1, axis=0) for rows in (batch.tokens, batch.lengths))
        other_spells = replace(batch, tokens=tokens, lengths=lengths, reroll=2)
        batches = batch, replace(batch, reroll=2), other_spells
        outcomes = np.array([compute_outcomes(block, calibration.effects, one) for one in batches])
        return cls([sum_squares(outcomes[1:] - outcomes[0])])


def step_field(block: CastBlock, batch: Batch, is_read: Array, field: int) -> Batch:
    """Move one cell of `field` in each run by its smallest step. Prefer a cell that is read."""
    cells = np.flatnonzero(batch.schema.field_indices == field)
    priorities = (1 + block.draw_choices("stepped cell", len(cells))) * is_read[:, cells]
    chosen = cells[priorities.argmax(axis=1)]
    return move_cell(batch, chosen, get_smallest_steps(batch.schema)[chosen])


def _sum_by_field(batch: Batch, after: Array) -> Array:
    """Return [run, field]: the total change, wherever on a map it happens."""
    changes = np.where(batch.schema.ordered, after - batch.worlds, after != batch.worlds)
    finite = np.nan_to_num(changes, posinf=0, neginf=0)
    totals: Array = np.add.reduceat(finite, list(batch.schema.offsets.values()), axis=1)
    return totals
