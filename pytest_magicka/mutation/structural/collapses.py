"""Mutants in which the whole universe collapses: to one score, one formula, one rune or noise."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from magicka_runtime import Batch, Records, Runtime, Schema, Universe
from magicka_runtime.arrays import Array, mix_bits
from magicka_runtime.trace.changes import compute_entry_steps
from pytest_magicka.mutation.model import Alteration
from pytest_magicka.mutation.structural.model import Prediction, Simplification, pin_cells
from pytest_magicka.mutation.structural.rewriting import Rewrite
from pytest_magicka.sampling.attacks import use_first_executor
from pytest_magicka.sampling.probes import FINE_LEVELS, find_fine_cells

MAX_CHANGE = 0.35  # of a cell's range


def has_amounts(schema: Schema) -> bool:
    """Return whether most domain cells have enough levels to set the size of a change."""
    return bool(
        2 * np.count_nonzero(schema.domain_of[find_fine_cells(schema)] >= 0)
        > schema.domain_cell_count
    )


def collapse_universe(universe: Universe) -> Iterator[Simplification]:
    """Yield every collapse. An inapplicable one has a `skip_reason`."""
    schema, rewrite = universe.schema, partial(Rewrite, universe)
    runes = np.arange(len(schema.runes))
    executor_count = len(schema.executors)
    last = np.arange(schema.cell_count) == schema.domain_cell_count - 1
    fine = find_fine_cells(schema)
    formula = fine[np.linspace(0, len(fine) - 1, 3).astype(int)] if len(fine) else fine
    coarse = f"Most domain cells have under {FINE_LEVELS} levels, too few to set amounts in."
    coarse_reason = "" if has_amounts(schema) else coarse

    def create(name: str, gate: str, alteration: Alteration, reason: str = "") -> Simplification:
        return Simplification(name, "collapse", Prediction(gate), alteration, True, reason)

    def require(count: int, minimum: int, noun: str) -> str:
        return "" if count >= minimum else f"The universe has fewer than {minimum} {noun}."

    yield create("decorative state", "cell_influence", rewrite(transform=partial(pin_cells, last)))
    for name, mapping, minimum in (
        ("single rune", runes * 0, 2),
        ("half the runes are copies", runes // 2, 3),
    ):
        reason = require(len(runes), minimum, "runes")
        yield create(name, "distinct_runes", partial(remap_runes, mapping), reason)
    for name, gate, transform, minimum in (
        ("single executor", "information_loss", use_first_executor, 2),
        ("all executors but one are alike", "distinct_executors", _merge_all_but_last_executor, 3),
    ):
        reason = require(executor_count, minimum, "executors")
        yield create(name, gate, rewrite(transform=transform), reason)
    yield create("single score", "factor_models", _run_single_score, coarse_reason)
    yield create("single effect axis", "two_way", rewrite(signs=-1), coarse_reason)
    yield create("noise", "not_noise", rewrite(sizes=_compute_hashed_sizes), coarse_reason)
    for name, cells in ("single resource", fine[:1]), ("hidden damage formula", formula):
        yield create(
            name,
            "shared_size",
            rewrite(sizes=partial(_compute_formula_sizes, cells)),
            coarse_reason,
        )


def remap_runes(mapping: Array, runtime: Runtime, batch: Batch) -> Records:
    """Run each rune as `mapping[rune]`, with its operands taken modulo the new sizes."""
    is_valid = batch.schema.well_formed(batch.tokens)
    tokens = batch.tokens.copy()
    runes = mapping[tokens[is_valid, 0]]
    operands = tokens[is_valid, 1:] % batch.schema.operand_sizes[runes]
    tokens[is_valid] = np.column_stack([runes, operands])
    return runtime.run(replace(batch, tokens=tokens))


def _merge_all_but_last_executor(batch: Batch) -> Batch:
    is_last = batch.executors == len(batch.schema.executors) - 1
    return replace(batch, executors=batch.executors * is_last)


def _compute_formula_sizes(cells: Array, batch: Batch, records: Records) -> Array:
    """Return [run, step] sizes that are proportional to the geometric mean of `cells`."""
    schema = batch.schema
    units = ((batch.worlds[:, cells] - schema.draw_low[cells]) / schema.span[cells]).clip(0, 1)
    size: Array = MAX_CHANGE * units.prod(axis=1, keepdims=True) ** (1 / len(cells))
    return size.repeat(batch.steps, axis=1)


def _compute_hashed_sizes(batch: Batch, records: Records) -> Array:
    """Return signed [run, step] sizes from a hash of the reads, or of the world if unlogged."""
    is_read = records.used & (records.cells >= 0)
    if is_read.any():
        indices = compute_entry_steps(records) + batch.steps * np.arange(len(batch))[:, None]
        values = np.nan_to_num(records.values[is_read])
        sums = np.bincount(indices[is_read], values, len(batch) * batch.steps)
    else:
        sums = (batch.worlds.sum(axis=1, dtype=float)[:, None] + np.arange(batch.steps)).ravel()
    shares = (mix_bits(sums.view(np.uint64)) >> np.uint64(40)) / 2**24
    sizes: Array = (3 * MAX_CHANGE * (shares - 0.5)).reshape(len(batch), batch.steps)
    return sizes


def _run_single_score(runtime: Runtime, batch: Batch) -> Records:
    """Make the last step write every domain cell as a sine of the summed original changes."""
    schema, original = batch.schema, runtime.run(batch)
    width = schema.domain_cell_count
    cells = np.arange(width)
    before = batch.worlds[:, :width].astype(np.float32)
    span, frequency, phase = np.array(
        [schema.span[:width], 3 + 5 * cells / width, cells], np.float32
    )
    changes = (original.after_cast[:, :width] - before) / span
    score = np.sum(changes, axis=1, keepdims=True, where=np.isfinite(changes)) / batch.steps**0.5
    after = schema.fit(
        before + np.sin(score.astype(np.float32) * frequency + phase) * (span / 16), cells
    )
    records = Records.empty(batch, width)
    lengths = batch.lengths.repeat(batch.lanes)[:, None]
    records.cells[:], records.values[:], records.faults[:] = ~cells, after, original.faults
    records.step_ends[:] = width * ((np.arange(batch.steps) >= lengths - 1) & (lengths > 0))
    records.states[:] = batch.worlds[:, None]
    records.states[:, :, :width] = np.where(lengths > 0, after, before)[:, None]
    return records
