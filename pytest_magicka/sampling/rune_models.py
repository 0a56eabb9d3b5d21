"""Fit small models from the values that one rune reads to the changes that it makes."""

__lazy_modules__ = ["sklearn.tree"]

from collections import defaultdict
from dataclasses import replace
from itertools import combinations_with_replacement, product
from typing import NamedTuple, Self

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from magicka_runtime import Batch, Records
from magicka_runtime.arrays import Array
from magicka_runtime.trace.changes import (
    compute_entry_changes,
    get_entry_cells,
    select_first_values,
)
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.probes import get_bounds
from pytest_magicka.sampling.statistics import fit_regression

_MAX_READS = 12
_MAX_WRITES = 6
_MAX_OPERANDS = 4
_PROBES = 16, 1_024  # at least and at most, for each executor
_ROWS_PER_FEATURE = 2  # with fewer, a model is not fitted
_TABLE_ENTRIES = 64
_TRAINING_SHARE = 3 / 4
_ROUNDING_VARIANCE = 1 / 6  # that integer division leaves in a change


class _Table(NamedTuple):
    """Each array is indexed by [cast, write] first. A change is a share of its cell's range."""

    inputs: Array  # [.., read]: the last values read before the write, and the operands, in -1..1
    changes: Array
    rounding: Array  # the variance that is due to rounding
    is_unclamped: Array


class _Fit(NamedTuple):
    """Sums of squares over held-out rows."""

    error: float
    total: float
    unfitted: float = 0


class RuneModels(ProbeEvidence):
    # [bound, linear or quadratic or table, rune]: the held-out R², or NaN without writes. A write
    # with too few rows to fit is unpredicted in the lower bound, and predicted in the upper.
    shares: Array
    probe_count: int

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        schema, cost_cells = context.universe.schema, context.calibration.cost_cells
        tables = defaultdict[tuple[int, int], list[_Table]](list)  # by rune and executor
        runes, executors, probe_count = range(len(schema.runes)), range(len(schema.executors)), 0
        for block in context.iterate_cast_blocks(*_PROBES):
            probe_count += len(block.batch)
            for rune, executor in product(runes, executors):
                batch = block.build_single_cast(rune)
                batch = replace(batch, executors=np.full_like(batch.executors, executor))
                records = block.universe.reference.run(batch)
                tables[rune, executor].append(_build_table(batch, records, cost_cells))
        shares = [_score_rune([tables[rune, executor] for executor in executors]) for rune in runes]
        # A game's modifier acts through local variables, which no model of the reads can follow.
        return cls(np.nan_to_num(shares, nan=0 if schema.is_inferred else np.nan).T, probe_count)


def _score_rune(parts_by_executor: list[list[_Table]]) -> Array:
    """Each executor and write gets a model of its own. A rune whose changes never vary scores 1."""
    tables = [_Table(*map(np.vstack, zip(*parts, strict=True))) for parts in parts_by_executor]
    sums = [
        [*(_fit_polynomial(table, write, degree) for degree in (1, 2)), _fit_tree(table, write)]
        for table in tables
        for write in np.flatnonzero(table.changes.any(axis=0)).tolist()
    ]
    if not sums:
        return np.full((3, 2), np.nan)
    errors, totals, unfitted = np.sum(sums, axis=0).T[..., None]
    errors = errors * (totals > 1e-12)
    bounds = errors.clip(0) + unfitted * [1, 0]
    shares: Array = 1 - bounds / (totals + unfitted).clip(1e-12)
    return shares


def _build_table(batch: Batch, records: Records, cost_cells: Array) -> _Table:
    schema, cells = batch.schema, get_entry_cells(records)
    is_read = records.used & (records.cells >= 0)
    is_amount = (schema.domain_of >= 0) & schema.ordered & ~cost_cells
    is_write = records.used & (records.cells < 0) & is_amount[cells]
    values = np.nan_to_num(np.where(records.used, records.values, 0))
    units = (2 * (values - schema.draw_low[cells]) / schema.span[cells] - 1).clip(-9, 9)
    reads = select_first_values(is_read, units, int(is_read.sum(axis=1).max(initial=1)), 0)

    def select_writes(by_entry: Array) -> Array:
        return select_first_values(is_write, by_entry, _MAX_WRITES, 0)

    indices = select_writes(is_read.cumsum(axis=1))[..., None] - 1 - np.arange(_MAX_READS)
    recent = np.take_along_axis(reads[:, None], indices.clip(0), axis=2) * (indices >= 0)
    operands = 2 * batch.tokens[:, :, 1:] / schema.operand_sizes[batch.tokens[:, :, 0]] - 1
    low, high = get_bounds(schema)
    return _Table(
        np.dstack([recent, operands[..., :_MAX_OPERANDS].repeat(_MAX_WRITES, axis=1)]).astype(
            np.float32
        ),
        select_writes(compute_entry_changes(batch, records) / schema.span[cells]),
        select_writes(_ROUNDING_VARIANCE * schema.is_integral[cells] / schema.span[cells] ** 2),
        ~select_writes((values <= low[cells]) | (values >= high[cells])),
    )


def _fit_polynomial(table: _Table, write: int, degree: int) -> _Fit:
    """Rounding is no error. Clamped writes are left out, as a bound is the same for any rule."""
    inputs, changes, rounding, _ = (rows[table.is_unclamped[:, write], write] for rows in table)
    terms = np.hstack([np.ones((len(inputs), 1)), inputs[:, (inputs != inputs[:1]).any(axis=0)]])
    features = terms[:, list(combinations_with_replacement(range(terms.shape[1]), degree))].prod(2)
    split = int(len(features) * _TRAINING_SHARE)
    if split < _ROWS_PER_FEATURE * features.shape[1]:
        return _skip_fit(table, write)
    total = float(((changes[split:] - changes.mean()) ** 2).sum())
    errors = changes[split:] - features[split:] @ fit_regression(features[:split], changes[:split])
    return _Fit((errors**2).sum() - min(rounding[split:].sum(), total / 20), total)


def _fit_tree(table: _Table, write: int) -> _Fit:
    inputs, changes = (rows[table.is_unclamped[:, write], write] for rows in table[:2])
    split = int(len(inputs) * _TRAINING_SHARE)
    if split < _TABLE_ENTRIES:
        return _skip_fit(table, write)
    tree = DecisionTreeRegressor(max_leaf_nodes=_TABLE_ENTRIES, random_state=0)
    errors = changes[split:] - tree.fit(inputs[:split], changes[:split]).predict(inputs[split:])
    return _Fit((errors**2).sum(), ((changes[split:] - changes.mean()) ** 2).sum())


def _skip_fit(table: _Table, write: int) -> _Fit:
    return _Fit(0, 0, (table.changes[:, write] ** 2).sum() * (1 - _TRAINING_SHARE))
