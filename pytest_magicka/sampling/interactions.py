"""Measure how far two runes cast together differ from the sum of their separate effects."""

from dataclasses import replace
from itertools import chain, islice
from typing import Self

import numpy as np

from magicka_runtime import Batch, Schema
from magicka_runtime.arrays import Array
from magicka_runtime.games.cells.layout import CRASH
from magicka_runtime.world.schema import NEXT_SPELL
from magicka_strategies.choices import derive_seed
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import find_bounded_cells
from pytest_magicka.sampling.statistics import sum_squares

_MAX_PARTNERS = 32
_FINALISTS = 2  # for each rune
_SEARCH_PROBES = 8, 64  # at least and at most
_SCORING_PROBES = 32, 2_048
_COMPLETED, _REFUSED, _CRASHED = range(3)

type Pair = tuple[int, int]


class Interactions(ProbeEvidence):
    pairs: dict[Pair, Array]  # [squared interaction or squared effect, probe]

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        encode, runes = context.calibration.effects, range(len(context.universe.schema.runes))
        count = int(np.clip(context.volumes.rune_probes // 4, *_SEARCH_PROBES))
        search = _Prober(
            next(iterate_cast_blocks(context.universe, (context.seed, "pairs"), count)), encode
        )
        scores = {pair: search.estimate_share(pair) for pair in _list_pairs(len(runes))}
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        finalists = (islice((p for p in ranked if rune in p), _FINALISTS) for rune in runes)
        parts = {pair: list[Array]() for pair in sorted({*chain.from_iterable(finalists)})}
        for block in context.iterate_cast_blocks(*_SCORING_PROBES):
            prober = _Prober(block, encode)
            for pair, sums in parts.items():
                sums.append(prober.measure_pair(pair))
        return cls({pair: np.hstack(sums) for pair, sums in parts.items()})


def _list_pairs(count: int) -> list[Pair]:
    """Return every ordered pair of different runes, or a fixed sample of partners for each."""
    offsets = sorted(range(1, count), key=derive_seed)[:_MAX_PARTNERS]
    return [(rune, (rune + offset) % count) for rune in range(count) for offset in offsets]


def build_pair_casts(block: CastBlock, first: int, second: int) -> tuple[Batch, Batch, Batch]:
    """Return the casts of `first` alone, of `second` alone, and of both."""
    a, b = _build_cast(block, first, is_second=False), _build_cast(block, second, is_second=True)
    return a, b, _join_casts(a, b)


def _build_cast(block: CastBlock, rune: int, *, is_second: bool) -> Batch:
    batch = block.build_single_cast(rune)
    if is_second:
        batch.tokens[1::2, 0] = block.draw_tokens(rune, "other operands")[1::2]
    if not _has_single_rune_spells(batch.schema):
        return batch
    empty = np.full_like(batch.tokens, NEXT_SPELL)
    tokens = np.hstack([empty, batch.tokens] if is_second else [batch.tokens, empty])
    return replace(batch, tokens=tokens, lengths=batch.lengths + 1)


def _join_casts(first: Batch, second: Batch) -> Batch:
    tokens = np.hstack([first.tokens, second.tokens[:, -1:]])
    return replace(first, tokens=tokens, lengths=first.lengths + 1)


def _has_single_rune_spells(schema: Schema) -> bool:
    """Such a game's runes can combine only across a turn."""
    return schema.is_inferred and schema.program_length[1] == 1


class _Prober:
    def __init__(self, block: CastBlock, encode: Encoding) -> None:
        self._block, self._encode, self._schema = block, encode, block.batch.schema
        self._singles: dict[tuple[int, bool, int], tuple[Batch, Array, Array]] = {}

    def estimate_share(self, pair: Pair) -> float:
        residuals, sizes = self._compute_residuals(pair, 1)
        return float(sum_squares(residuals).sum() / (sizes.sum() or 1))

    def measure_pair(self, pair: Pair) -> Array:
        """Multiply the residuals of two random streams, in which the rolls cancel on average."""
        (first, sizes), (second, _) = (self._compute_residuals(pair, roll) for roll in (1, 2))
        return np.array([np.vecdot(first, second), sizes])

    def _run(self, batch: Batch, roll: int) -> tuple[Batch, Array, Array]:
        """Return `batch`, its cells after the cast, and how a game's cast ended."""
        seeds = batch.seeds + (roll - 1) * (not self._schema.is_inferred)
        records = self._block.run(replace(batch, seeds=seeds, reroll=roll))
        endings = np.full(len(batch), _COMPLETED)
        if self._schema.is_inferred:
            endings[records.faults.any(axis=1)] = _REFUSED
            endings[(records.faults == 1 + self._schema.faults.index(CRASH)).any(axis=1)] = _CRASHED
        return batch, records.after_cast, endings

    def _run_single(self, rune: int, is_second: bool, roll: int) -> tuple[Batch, Array, Array]:
        if (key := (rune, is_second, roll)) not in self._singles:
            self._singles[key] = self._run(
                _build_cast(self._block, rune, is_second=is_second), roll
            )
        return self._singles[key]

    def _compute_residuals(self, pair: Pair, roll: int) -> tuple[Array, Array]:
        """Return [probe, column] residuals, and each probe's squared effect."""
        schema, worlds = self._schema, self._block.batch.worlds
        first, a, a_ending = self._run_single(pair[0], False, roll)
        second, b, b_ending = self._run_single(pair[1], True, roll)
        _, both, ending = self._run(_join_casts(first, second), roll)
        # Two changes that meet a bound, or that overwrite one enum, add up as well as they can.
        summed = np.where(schema.ordered, a.astype(float) + b - worlds, np.where(b != worlds, b, a))
        is_clamped = np.any([find_bounded_cells(schema, cells) for cells in (a, b, both)], axis=0)
        is_clamped &= (a != worlds) & (b != worlds)
        is_overwritten = ~schema.ordered & (a != worlds) & (both == b)
        predicted = np.where(is_clamped | is_overwritten, both, summed).astype(schema.dtype)
        # It is no combination that a refused first rune ends the spell, or a pair costs too much.
        is_counted = (a_ending == _COMPLETED) & (ending <= b_ending) & (b_ending != _CRASHED)
        is_counted = is_counted[:, None]
        residuals = self._encode(predicted, both[:, None].copy()) * is_counted
        sizes = (
            sum_squares(self._encode(worlds, cells[:, None].copy()) * is_counted)
            for cells in (both, predicted)
        )
        return residuals, np.max([*sizes, sum_squares(residuals)], axis=0)
