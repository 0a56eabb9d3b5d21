"""Alter a runtime's effects, and rewrite its log to stay consistent with them."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Records, Runtime, Universe
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.compiling import kernel
from magicka_runtime.world.records import Log
from pytest_magicka.mutation.model import Inapplicable
from pytest_magicka.sampling.probes import run_probe

_MAX_REJECTED_SHARE = 0.02


class _Tables(NamedTuple):
    low: Array
    high: Array
    span: Array
    ordered: Array
    is_integral: Array
    scaled: Array


@dataclass(frozen=True)
class Rewrite:
    """Runs the runtime on `transform(batch)`, and applies its changes to the original worlds."""

    universe: Universe
    _: KW_ONLY
    transform: Callable[[Batch], Batch] | None = None
    unread: Array | bool = False  # [cell]: its reads are dropped from the log
    unwritten: Array | bool = False  # [cell]: its writes are dropped, and not made
    sizes: Callable[[Batch, Records], Array] | None = None  # [run, step]: as a share of the range
    signs: int = 0  # -1 if the domains may only fall, and 1 if they may only rise

    def __call__(self, runtime: Runtime, batch: Batch) -> Records:
        schema, inputs = batch.schema, self.transform(batch) if self.transform else batch
        if self.transform:
            universe = replace(self.universe, reference=runtime)
            probe = run_probe(universe, batch, replace(inputs, holds_changes=True), batch.future)
            if probe.valid.mean() < 1 - _MAX_REJECTED_SHARE:
                raise Inapplicable("The universe refuses the simplified worlds.")
            is_repaired = is_different(probe.batch.worlds, inputs.worlds).any(axis=1)
            if self.universe.repair and is_repaired.mean() > _MAX_REJECTED_SHARE:
                raise Inapplicable("The universe's repair undoes the simplification.")
            inputs, records = probe.batch, probe.records
        else:
            records = runtime.run(batch)
        sizes = self.sizes(batch, records) if self.sizes else np.empty((len(batch), 0))
        dropped = np.empty((2, schema.cell_count), bool)
        dropped[0], dropped[1] = self.unread, self.unwritten
        scaled = schema.ordered & (schema.domain_of >= 0)
        tables = _Tables(
            schema.low, schema.high, schema.span, schema.ordered, schema.is_integral, scaled
        )
        signs = np.broadcast_to(self.signs, schema.cell_count).astype(np.int64)
        reshaped = scaled & ((signs != 0) | (self.sizes is not None))
        worlds = batch.worlds.copy(), inputs.worlds.copy()
        options = reshaped | dropped.any(axis=0), dropped, sizes, np.empty_like(scaled)
        _rewrite_records(*worlds, records.log, records.states, options, signs, tables)
        return records


def _add_clamped(value: float, change: float, cell: int, tables: _Tables) -> float:
    moved = value + (np.rint(change) if tables.is_integral[cell] else change)
    return float(min(max(moved, tables.low[cell]), tables.high[cell]))


def _compute_scale(log: tuple[Array, ...], observed: Array, size: float, tables: _Tables) -> float:
    """Return the factor that scales the largest change in one step's entries to `size`."""
    cells, values = log
    largest = 0.0
    for entry in range(len(cells)):
        cell = -1 - cells[entry]
        if cell >= 0 and tables.scaled[cell]:
            largest = max(largest, abs(values[entry] - observed[cell]) / tables.span[cell])
    return size / largest if largest else 1.0


@kernel
def _rewrite_records(
    worlds: Array,
    inputs: Array,
    log: Log,
    states: Array,
    options: tuple[Array, Array, Array, Array],
    signs: Array,
    tables: _Tables,
) -> None:
    """Rewrite `log` and `states` in place. Entries of unaffected cells are only compacted."""
    always_affected, dropped, sizes, affected = options
    all_codes, all_values, all_ends, _ = log
    for run in range(len(worlds)):
        cells, values, ends = all_codes[run], all_values[run], all_ends[run]
        actual = worlds[run]
        observed = inputs[run]
        start = np.uint64(0)
        output_index = np.uint64(0)
        for cell in range(len(actual)):
            affected[cell] = always_affected[cell] | (actual[cell] != observed[cell])
        for step in range(len(ends)):
            end, factor = np.uint64(ends[step]), 1.0
            if sizes.shape[1]:
                step_log = cells[start:end], values[start:end]
                factor = _compute_scale(step_log, observed, sizes[run, step], tables)
            for entry in range(start, end):
                code, value = cells[entry], values[entry]
                index = np.uint16(code ^ (code >> 15))
                if affected[index]:
                    if code < 0 and not dropped[1, index] and is_different(value, observed[index]):
                        change = float(value - observed[index])
                        if tables.scaled[index]:
                            change = signs[index] * abs(change) or change * factor
                        moved = _add_clamped(actual[index], change, int(index), tables)
                        actual[index] = moved if tables.ordered[index] else value
                    observed[index] = value
                    value = actual[index]
                    if dropped[1 if code < 0 else 0, index]:
                        continue
                cells[output_index], values[output_index] = code, value
                output_index += np.uint64(1)
            start, ends[step] = end, output_index
        for cell in range(len(actual)):
            if affected[cell]:
                _shift_later_states(states[run], cell, actual[cell], tables)


def _shift_later_states(states: Array, cell: int, actual: float, tables: _Tables) -> None:
    """Shift `cell` in each later state by the same offset as in the state after the cast."""
    observed = states[0, cell]
    if is_different(actual, observed):
        states[0, cell] = actual
        for turn in range(1, len(states)):
            later = states[turn, cell]
            if tables.ordered[cell]:
                states[turn, cell] = _add_clamped(actual, float(later - observed), cell, tables)
            else:
                states[turn, cell] = actual if later == observed else later
