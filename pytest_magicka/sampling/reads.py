"""Measure which cells each rune reads and writes, and whether each read affects its result."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Records, Universe
from magicka_runtime.arrays import Array, is_different, is_materially_different
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.causal import compute_causality
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.records import Log
from magicka_strategies.builders import count_levels
from magicka_strategies.choices import draw_choices
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.probes import run_probe

MIN_EFFECT_SHARE = 0.05
MIN_RELATIVE_EFFECT = 1 / 5  # of the rune's RMS change to a cell; smaller changes are ignored
TRIAL_COUNT = 256  # for each rune and field


class ReadEffects(NamedTuple):
    """Each array is indexed by [rune, field that it reads]."""

    trial_counts: Array
    effect_counts: Array


def measure_footprints(universe: Universe, stream: tuple[object, ...], count: int) -> Array:
    """Return [rune, the cells read, the cells written and the effect rate], over single casts."""
    schema = universe.schema
    footprints, rates = (
        np.zeros((len(schema.runes), 2, schema.cell_count)),
        np.zeros(len(schema.runes)),
    )
    for block in iterate_cast_blocks(universe, stream, count):
        for rune in range(len(schema.runes)):
            records = universe.reference.run(batch := block.build_single_cast(rune))
            codes = records.cells[records.used]
            footprints[rune, 0, codes[codes >= 0]] = footprints[rune, 1, ~codes[codes < 0]] = 1
            rates[rune] += np.count_nonzero(compute_causality(batch, records).rank)
    return np.column_stack([footprints.reshape(len(rates), -1), rates / count])


def measure_reads(universe: Universe, stream: tuple[object, ...], count: int) -> ReadEffects:
    """Cast each rune alone, change one cell that it read, and cast it again.

    Trials are drawn from the casts that read each field, so rare and common branches get equally
    many. Only a difference above the effect threshold counts, so a padding read is detected even if
    its value is written back or adds a negligible term.
    """
    schema = universe.schema
    result = ReadEffects(*np.zeros((2, len(schema.runes), len(schema.fields)), np.int64))
    if not universe.reference.logs_reads:
        return result
    for block in iterate_cast_blocks(universe, stream, count):
        for rune in range(len(schema.runes)):
            batch = block.build_single_cast(rune)
            records = universe.reference.run(batch)
            runs, entries = np.nonzero(records.used & (records.cells >= 0))
            cells, minimums = records.cells[runs, entries], _compute_min_effects(batch, records)
            fields = schema.field_indices[cells]
            for field in np.unique(
                fields[result.trial_counts[rune, fields] < TRIAL_COUNT]
            ).tolist():
                choices = draw_choices(block.seeds[:1], f"try {rune} {field}", 2 * TRIAL_COUNT)[0]
                reads = np.flatnonzero(fields == field)
                chosen = reads[choices[:TRIAL_COUNT] % len(reads)]
                base = batch.take(runs[chosen]), records.take(runs[chosen])
                valid, effect = _try_other_values(
                    block, *base, cells[chosen], choices[TRIAL_COUNT:], minimums
                )
                result.trial_counts[rune, field] += valid.sum()
                result.effect_counts[rune, field] += (valid & effect).sum()
    return result


def _compute_min_effects(batch: Batch, records: Records) -> Array:
    """Return each cell's grain, or MIN_RELATIVE_EFFECT of its RMS change if that is larger."""
    schema = batch.schema
    changes = np.nan_to_num(records.after_cast.astype(float) - batch.worlds, posinf=0, neginf=0)
    rms = np.sqrt((changes**2).sum(axis=0) / np.count_nonzero(changes, axis=0).clip(1))
    minimums: Array = np.maximum(schema.grain, MIN_RELATIVE_EFFECT * rms * schema.ordered)
    return minimums


def _try_other_values(
    block: CastBlock, batch: Batch, records: Records, cells: Array, choices: Array, minimums: Array
) -> tuple[Array, Array]:
    schema = batch.schema
    runs = np.arange(len(batch))
    worlds = batch.worlds.copy()
    counts, low = count_levels(schema)[cells], schema.draw_low[cells]
    step = schema.span[cells] / (counts - 1)
    level = np.rint((worlds[runs, cells] - low) / step)
    other_level = (level + 1 + choices % (counts - 1)) % counts
    worlds[runs, cells] = schema.fit(low + other_level * step, cells)
    probe = run_probe(block.universe, batch, replace(batch, worlds=worlds))
    before, after = records.after_cast, probe.records.after_cast
    written = find_material_differences(schema, before, batch.worlds)
    written |= find_material_differences(schema, after, probe.batch.worlds)
    with np.errstate(invalid="ignore", over="ignore"):
        is_large = is_materially_different(before.astype(float), after.astype(float), minimums)
    effect = (written & is_large).any(axis=1)
    return probe.valid, effect | (records.faults != probe.records.faults)[:, 0]


def find_padding_differences(
    batch: Batch, records: Records, bases: Array, runs: Array, matters: Array
) -> Array:
    """Return whether each pair of `bases` and `runs` differs in a read that has no effect.

    Both runs of a pair must access the same cells. `matters` is [rune, field].
    """
    flags = np.zeros(len(bases), bool)
    _find_padding(
        records.log,
        bases,
        runs,
        batch.tokens,
        batch.lanes,
        matters[:, batch.schema.field_indices],
        flags,
    )
    return flags


@kernel
def _find_padding(
    log: Log, bases: Array, runs: Array, tokens: Array, lanes: int, matters: Array, flags: Array
) -> None:
    cells, values, ends, _ = log
    for pair, base in enumerate(bases):
        for step in range(ends.shape[1]):
            rune = min(max(tokens[base // lanes, step, 0], 0), len(matters) - 1)
            for entry in range(ends[base, step - 1] if step else 0, ends[base, step]):
                cell = cells[base, entry]
                if cell >= 0 and is_different(values[base, entry], values[runs[pair], entry]):
                    flags[pair] |= not matters[rune, cell]
