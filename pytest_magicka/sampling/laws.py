"""Measure whether two runes compute the same function of different cells.

The first rune is cast alone, and the values that it read are copied to the cells that the second
reads. An *order* maps the reads: entry i is the index of the first rune's read that supplies the
second's read i, plus MAX_READS if the value is inverted within its range.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, permutations
from typing import NamedTuple, Self

import numpy as np

from magicka_runtime import Batch, Records, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.trace.changes import (
    compute_entry_changes,
    get_entry_cells,
    select_first_values,
)
from magicka_runtime.world.records import Log
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.probes import Probe, run_probe
from pytest_magicka.sampling.statistics import sum_squares

MAX_READS = 8  # a rune's first distinct domain cells
MAX_WRITES = 8
MAX_EXHAUSTIVE_READS = 4
SEARCH_PROBES = 48  # these select the order, and the others are held out to score it
MIN_UNCLAMPED_SHARE = 1 / 4  # of the probes; below it, a formula scores 0


class _Writes(NamedTuple):
    changes: Array  # [probe, position]: domain writes in log order, as shares of the range
    clamped: Array  # [probe]: whether any write equals a bound of its cell


def _extract_writes(batch: Batch, records: Records) -> _Writes:
    schema, run_count = batch.schema, len(batch)
    unit = np.where(schema.ordered, schema.span, 4)  # an enum's change counts as 1/4 of a range
    writes = _Writes(np.zeros((run_count, MAX_WRITES)), np.zeros(run_count, bool))
    tables = unit[: schema.domain_cell_count], schema.low, schema.high, schema.ordered
    _copy_first_writes(records.log, compute_entry_changes(batch, records), tables, *writes)
    return writes


@kernel
def _copy_first_writes(
    log: Log, by_entry: Array, tables: tuple[Array, ...], changes: Array, clamped: Array
) -> None:
    (cells, values, ends, _), (unit, low, high, ordered) = log, tables
    for run in range(len(cells)):
        index = 0
        for entry in range(ends[run, -1]):
            cell, value = ~cells[run, entry], values[run, entry]
            if 0 <= cell < len(unit):
                clamped[run] |= ordered[cell] & ((value == low[cell]) | (value == high[cell]))
                if index < MAX_WRITES:
                    changes[run, index] = by_entry[run, entry] / unit[cell]
                index += 1


@dataclass(frozen=True)
class _Cast:
    batch: Batch
    domain_reads: Array  # [probe, position]: distinct domain cells in the order read, then -1
    other_reads: Array  # the same for the cells outside the domains
    writes: _Writes

    @classmethod
    def run(cls, block: CastBlock, rune: int) -> Self:
        batch = block.build_single_cast(rune)
        records = block.universe.reference.run(batch)
        cells, is_read = get_entry_cells(records), records.used & (records.cells >= 0)
        is_domain = batch.schema.domain_of[cells] >= 0
        reads = (_select_distinct(is_read & mask, cells) for mask in (is_domain, ~is_domain))
        return cls(batch, next(reads), next(reads), _extract_writes(batch, records))

    def take(self, probes: Array) -> Self:
        writes = _Writes(*(array[probes] for array in self.writes))
        reads = self.domain_reads[probes], self.other_reads[probes]
        return type(self)(self.batch.take(probes), *reads, writes)

    @property
    def read_count(self) -> int:
        return int((self.domain_reads >= 0).any(axis=0).sum())


def _select_distinct(mask: Array, cells: Array) -> Array:
    distinct = np.full((len(cells), MAX_READS), -1, cells.dtype)
    _copy_distinct(select_first_values(mask, cells, 4 * MAX_READS, -1), distinct)
    return distinct


@kernel
def _copy_distinct(cells: Array, distinct: Array) -> None:
    for run in range(len(cells)):
        count = 0
        for cell in cells[run]:
            if cell >= 0 and count < MAX_READS and cell not in distinct[run, :count]:
                distinct[run, count] = cell
                count += 1


def _score_law(source: _Writes, target: _Writes, valid: Array) -> Array:
    """Return each order's squared cosine between the changes, in log order."""
    first = (source.changes * valid[..., None]).reshape(len(valid), -1)
    second = (target.changes * valid[..., None]).reshape(len(valid), -1)
    bounds = sum_squares(first) * sum_squares(second)
    scores: Array = np.vecdot(first, second) ** 2 / np.where(bounds > 0, bounds, 1)
    return scores


def _score_formula(source: _Writes, target: _Writes, valid: Array) -> Array:
    """Return each order's share of variance that single rescaled writes explain, both ways."""
    unclamped = valid & ~source.clamped & ~target.clamped
    first, second = source.changes * unclamped[..., None], target.changes * unclamped[..., None]
    products = (first.swapaxes(1, 2) @ second) ** 2
    sizes = sum_squares(first.swapaxes(1, 2)) + 1e-12
    target_sizes = sum_squares(second.swapaxes(1, 2)) + 1e-12
    explained: Array = np.minimum(
        (products / target_sizes[:, None]).max(axis=2).sum(axis=1) / sizes.sum(axis=1),
        (products / sizes[..., None]).max(axis=1).sum(axis=1) / target_sizes.sum(axis=1),
    )
    return np.where(unclamped.mean(axis=1) >= MIN_UNCLAMPED_SHARE, explained, 0)


class LawComparison(NamedTuple):
    score: Callable[[_Writes, _Writes, Array], Array]
    allows_inversion: bool


LAW = LawComparison(_score_law, allows_inversion=False)
FORMULA = LawComparison(_score_formula, allows_inversion=True)  # ignores sign, scale, write order


def compute_law_likeness(block: CastBlock) -> Array:
    """Return [LAW or FORMULA, rune, rune]: the likeness of changes, given equal inputs."""
    runes = len(block.batch.schema.runes)
    probes = np.arange(len(block.batch))
    casts = [_Cast.run(block, rune) for rune in range(runes)]
    split = min(SEARCH_PROBES, len(probes) // 2)
    search = [cast.take(probes[: max(split, 1)]) for cast in casts]
    held_out = [cast.take(probes[split:]) for cast in casts]
    result = np.array([np.eye(runes)] * 2)
    # A game's modifier runes write nothing alone, so they are skipped to save probes.
    is_game = block.batch.schema.is_inferred
    compared = [rune for rune in range(runes) if not is_game or casts[rune].writes.changes.any()]
    for a, b in combinations(compared, 2):
        training = _Pair(block.universe, search[a], search[b])
        testing = _Pair(block.universe, held_out[a], held_out[b])
        for table, comparison in zip(result, (LAW, FORMULA), strict=True):
            order = training.find_best_order(comparison)
            table[a, b] = table[b, a] = testing.score_orders(order[None], comparison)[0]
    return result


def compute_common_amounts(block: CastBlock) -> tuple[Array, Array]:
    """Give every rune the values that the one with most reads read, in order.

    Return those values as [probe, read], and each rune's largest write as [probe, rune]. It is NaN
    where the cast was clamped.
    """
    casts = [_Cast.run(block, rune) for rune in range(len(block.batch.schema.runes))]
    source, amounts = max(casts, key=lambda cast: cast.read_count), []
    for cast in casts:
        probe = _Pair(block.universe, source, cast).run(np.arange(MAX_READS)[None])
        changes, clamped = _extract_writes(probe.batch, probe.records)
        amounts.append(np.where(clamped, np.nan, changes[:, changes.var(axis=0).argmax()]))
    reads = np.hstack([source.domain_reads, source.other_reads])
    values = np.take_along_axis(source.batch.worlds, reads.astype(int), axis=1) * (reads >= 0)
    return np.nan_to_num(values), np.array(amounts).T


def transplant_reads(block: CastBlock, first: int, second: int, comparison: LawComparison) -> Batch:
    """Return the casts of `second`, in worlds where it reads the values that `first` read."""
    pair = _Pair(block.universe, _Cast.run(block, first), _Cast.run(block, second))
    return pair.run(pair.find_best_order(comparison)[None]).batch


@dataclass(frozen=True)
class _Pair:
    universe: Universe
    first: _Cast
    second: _Cast

    def find_best_order(self, comparison: LawComparison) -> Array:
        """Search exhaustively up to MAX_EXHAUSTIVE_READS reads, and then by hill climbing."""
        size = max(self.first.read_count, self.second.read_count, 1)
        best: Array = np.arange(size)
        if self.universe.schema.is_inferred:
            return best  # a game is too slow for the search
        if size <= MAX_EXHAUSTIVE_READS:
            orders = np.array([*permutations(range(size))])
            best = orders[self.score_orders(orders, comparison).argmax()]
        for _ in range(size):
            orders = _list_neighbours(best, comparison.allows_inversion)
            if (best_index := self.score_orders(orders, comparison).argmax()) == 0:
                break
            best = orders[best_index]
        return best

    def score_orders(self, orders: Array, comparison: LawComparison) -> Array:
        probe = self.run(orders)
        shape = (len(orders), len(self.first.batch))
        changes, clamped = _extract_writes(probe.batch, probe.records)
        target = _Writes(changes.reshape(*shape, -1), clamped.reshape(shape))
        return comparison.score(self.first.writes, target, probe.valid.reshape(shape))

    def run(self, orders: Array) -> Probe:
        """Run the second rune once for each order and probe, with the order as the major axis."""
        first, second, schema = self.first, self.second, self.universe.schema
        rows = np.tile(np.arange(len(first.batch)), len(orders))
        batch, worlds = second.batch.take(rows), self._equalised_worlds[rows]
        tables = schema.draw_low, schema.span, schema.low, schema.high, schema.is_integral
        reads = first.domain_reads, second.domain_reads
        _copy_reads(second.batch.worlds, *reads, orders, tables, worlds)
        return run_probe(self.universe, batch, replace(batch, worlds=worlds, needs_reads=False))

    @cached_property
    def _equalised_worlds(self) -> Array:
        """Equalises the non-domain reads, which could otherwise mask a copy at another site."""
        sources, targets = self.first.other_reads, self.second.other_reads
        worlds = self.first.batch.worlds
        fields = self.universe.schema.field_indices
        result = worlds.copy()
        is_same_field = (sources >= 0) & (targets >= 0) & (fields[sources] == fields[targets])
        runs = np.nonzero(is_same_field)[0]
        result[runs, targets[is_same_field]] = worlds[runs, sources[is_same_field]]
        return result


@kernel
def _copy_reads(
    originals: Array,
    sources: Array,
    targets: Array,
    orders: Array,
    tables: tuple[Array, ...],
    worlds: Array,
) -> None:
    starts, span, low, high, is_integral = tables
    for order in range(len(orders)):
        for row in range(len(originals)):
            for index, code in enumerate(orders[order]):
                source, target = sources[row, code % MAX_READS], targets[row, index]
                if source >= 0 and target >= 0:
                    unit = (originals[row, source] - starts[source]) / span[source]
                    unit = 1 - unit if code >= MAX_READS else unit
                    value = starts[target] + unit * span[target]
                    value = np.rint(value) if is_integral[target] else value
                    output_row = order * len(originals) + row
                    worlds[output_row, target] = min(max(value, low[target]), high[target])


def _list_neighbours(order: Array, allows_inversion: bool) -> Array:
    """Return `order`, each swap of two reads, and each inversion of one or all reads."""
    swapped = np.tile(order, (1 + len(order) * (len(order) - 1) // 2, 1))
    for row, (i, j) in zip(swapped[1:], combinations(range(len(order)), 2), strict=True):
        row[[i, j]] = row[[j, i]]
    if not allows_inversion:
        return swapped
    inverted = np.vstack([np.eye(len(order), dtype=int), np.ones(len(order), int)])
    return np.vstack([swapped, (order + MAX_READS * inverted) % (2 * MAX_READS)])
