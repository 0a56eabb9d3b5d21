"""Medians, scales and models, fitted on separate runs so that the evaluated runs are held out."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import NewType

import numpy as np

from magicka_runtime import Batch, Universe
from magicka_runtime.arrays import Array
from magicka_strategies.bulk import Generator
from magicka_strategies.input_metrics import Footprints, count_runes
from pytest_magicka.sampling import statistics
from pytest_magicka.sampling.costs import find_cost_cells
from pytest_magicka.sampling.outcomes import Encoding, compute_cell_weights
from pytest_magicka.sampling.probes import iterate_blocks, replace_cells, run_probe
from pytest_magicka.sampling.reads import MIN_EFFECT_SHARE, measure_footprints, measure_reads

CENTRE_COUNT = 256
FACTOR_COUNT = 4
QUANTISER_ENTRIES = 32
_MAX_CACHE_BYTES = 128 << 20  # above this size, the runs are repeated instead of cached
_MEDIAN_CELLS = 1 << 22  # in the worlds that give the medians
_CHANCE_ROWS = 8_192
_MEDIAN_PLAYS = 128  # for a game, where each world costs a play

FittedState = NewType("FittedState", dict[str, Array])  # read only by Calibration


class Calibration:
    """Each part is fitted on first use, so a run computes only what its gates need."""

    def __init__(
        self,
        universe: Universe,
        seed: int,
        run_count: int,
        cast_count: int,
        fitted: FittedState | None = None,
    ) -> None:
        self.universe, self.schema, self.seed = universe, universe.schema, seed
        self._case_count, self._cast_count = -(-run_count // len(self.schema.executors)), cast_count
        vars(self).update(fitted or {})

    def export_state(self) -> FittedState:
        """Return the parts fitted so far, for the calibration of another process."""
        arrays = {name: v for name, v in vars(self).items() if isinstance(v, np.ndarray)}
        return FittedState({name: v for name, v in arrays.items() if name != "_outcomes"})

    def _iterate_runs(self, max_cases: int = sys.maxsize) -> Iterator[tuple[Batch, Array]]:
        generator, count = Generator(self.universe), min(self._case_count, max_cases)
        for indices in iterate_blocks(self.schema, 0, count, len(self.schema.executors)):
            cases = generator.draw((self.seed, "calibration"), indices, perturbations=0)
            batch = replace(cases.build_base_batch(), future=0, needs_reads=False)
            yield batch, self.universe.reference.run(batch).states

    @cached_property
    def _cached_runs(self) -> list[tuple[Batch, Array]]:
        schema = self.schema
        states = 2 * len(schema.executors) * schema.cell_count * schema.dtype.itemsize
        tokens = 4 * schema.program_length[1] * schema.token_width
        fits_in_cache = self._case_count * (states + tokens) <= _MAX_CACHE_BYTES
        return list(self._iterate_runs()) if fits_in_cache else []

    @property
    def _runs(self) -> Iterable[tuple[Batch, Array]]:
        return self._cached_runs or self._iterate_runs()

    @cached_property
    def medians(self) -> Array:
        """[cell]: the median over generated worlds, or the mode for an enum or a boolean."""
        count = min(self._case_count, _MEDIAN_CELLS // self.schema.cell_count)
        count = min(count, _MEDIAN_PLAYS) if self.schema.is_inferred else count
        stream = self.seed, "calibration"
        _, worlds, _ = Generator(self.universe).draw_worlds(stream, np.arange(count))
        medians: Array = np.partition(worlds, count // 2, axis=0)[count // 2].copy()
        for cell in np.flatnonzero(~self.schema.ordered):
            medians[cell] = np.bincount(worlds[:, cell].astype(int)).argmax()
        return medians

    @cached_property
    def variances(self) -> Array:
        """[domain cell]: the variance of its change, summed over an enum's one-hot columns."""
        raw = Encoding(self.schema, np.ones(self.schema.domain_cell_count), fold=False)
        count = 0
        sums = np.zeros(raw.width)
        squares = np.zeros(raw.width)
        for batch, states in self._runs:
            changes = raw(batch.worlds, states)
            count += len(changes)
            sums += changes.sum(axis=0)
            squares += np.einsum("ij,ij->j", changes, changes)
        return np.bincount(raw.cell_of, (squares / count - (sums / count) ** 2).clip(0))

    @cached_property
    def _scales(self) -> Array:
        """[domain cell]: its field's standard deviation, or its grain if that is larger."""
        schema, count = self.schema, self.schema.domain_cell_count
        fields = schema.field_indices[:count]
        variances = (np.bincount(fields, self.variances) / np.bincount(fields))[fields]
        minimums = np.where(schema.ordered, schema.grain, 1 / 8)[:count]
        scales: Array = np.maximum(np.sqrt(variances), minimums) / compute_cell_weights(schema)
        return scales

    @cached_property
    def outcomes(self) -> Encoding:
        """The encoding of the domain cells, in which each domain has about the same variance."""
        return Encoding(self.schema, self._scales)

    @cached_property
    def cost_cells(self) -> Array:
        """[cell]: whether it belongs to a field from which most runes take a fixed price."""
        return find_cost_cells(self.universe, (self.seed, "costs"), self._cast_count)

    @cached_property
    def effects(self) -> Encoding:
        """Like `outcomes`, but paying a rune's cost is no effect of it."""
        is_cost = self.cost_cells[: len(self._scales)]
        return Encoding(self.schema, np.where(is_cost, np.inf, self._scales))

    @cached_property
    def effects_on_all_cells(self) -> Encoding:
        """Like `effects`, with the cells outside the domains too."""
        others = np.where(self.schema.ordered, self.schema.span / 4, 1)[len(self._scales) :]
        scales = np.concatenate([self._scales, others])
        return Encoding(self.schema, np.where(self.cost_cells, np.inf, scales))

    @cached_property
    def _outcomes(self) -> Array:
        return np.concatenate([self.outcomes(batch.worlds, states) for batch, states in self._runs])

    @cached_property
    def mean(self) -> Array:
        mean: Array = self._outcomes.mean(axis=0, dtype=float).astype(np.float32)
        return mean

    @cached_property
    def principal(self) -> Array:
        """[column, factor]: the leading principal components of the outcomes."""
        return statistics.compute_principal_components(self._outcomes, FACTOR_COUNT)

    @cached_property
    def quantisers(self) -> Array:
        """[factor, entry, column]: codebooks, each fitted to the previous one's residuals."""
        return _fit_quantisers(self._outcomes - self.mean)[0]

    @cached_property
    def chance_errors(self) -> Array:
        """[factor]: the share of variance that quantisers leave when columns are independent."""
        rows = (self._outcomes - self.mean)[:_CHANCE_ROWS]
        return _fit_quantisers(np.random.default_rng(0).permuted(rows, axis=0))[1]

    @cached_property
    def typical_size(self) -> Array:
        """The median squared length of the centred outcomes, as an array of one value."""
        return np.median(statistics.sum_squares(self._outcomes - self.mean), keepdims=True)

    @cached_property
    def centres(self) -> Array:
        """[centre, column]: the k-means centres of the centred outcomes."""
        return statistics.fit_centres(self._outcomes - self.mean, CENTRE_COUNT)

    @cached_property
    def _world_encoding(self) -> Encoding:
        return Encoding(self.schema, np.where(self.schema.ordered, self.schema.span, 1))

    def compute_features(self, batch: Batch) -> Array:
        """Return the surrogate's [run, feature] inputs: world, rune counts and executor."""
        schema, medians = self.schema, np.tile(self.medians, (len(batch), 1))
        counts = count_runes(len(schema.runes), batch.tokens, batch.lengths).astype(np.float32)
        parts = (
            self._world_encoding(medians, batch.worlds.reshape(len(batch), 1, -1)),
            counts.repeat(batch.lanes, axis=0),
            np.eye(len(schema.executors), dtype=np.float32)[batch.executors],
        )
        return np.concatenate(parts, axis=1)

    def take_runs(self, count: int) -> tuple[Array, Array]:
        """Return the features and the outcomes of up to `count` runs, ordered by case."""
        features, outcomes = [], []
        for batch, states in self._iterate_runs(-(-count // len(self.schema.executors))):
            features.append(self.compute_features(batch))
            outcomes.append(self.effects(batch.worlds, states))
        return np.concatenate(features), np.concatenate(outcomes)

    @cached_property
    def surrogate(self) -> Array:
        """[feature, column]: the regression coefficients."""
        features = np.concatenate([self.compute_features(batch) for batch, _ in self._runs])
        return statistics.fit_regression(features, self._outcomes - self.mean)

    @cached_property
    def influence(self) -> Array:
        """[source, target]: the mean squared change in `target` when `source` is pinned."""
        batch, states = next(iter(self._runs))
        batch = batch.take_programs(0, -(-self._cast_count // batch.lanes))
        outcomes, rows = self.outcomes(batch.worlds, states[: len(batch)]), []
        for source in range(len(self.schema.domains)):
            pinned = replace_cells(batch, self.schema.domain_of == source, self.medians)
            probe = run_probe(self.universe, batch, pinned)
            squares = (self.outcomes(probe.batch.worlds, probe.records.states) - outcomes) ** 2
            rows.append(np.add.reduceat(squares.mean(axis=0), self.outcomes.domain_starts[:-1]))
        return np.array(rows)

    @cached_property
    def _footprints(self) -> Array:
        return measure_footprints(self.universe, (self.seed, "footprints"), self._cast_count)

    @property
    def footprints(self) -> Footprints | None:
        if not self.universe.reference.logs_reads:
            return None
        reads, writes = np.hsplit(self._footprints[:, :-1] > 0, 2)
        return Footprints(reads, writes, self._footprints[:, -1])

    @cached_property
    def reads_matter(self) -> Array:
        """[rune, field]: whether changing the value read often changes the step."""
        reads = measure_reads(self.universe, (self.seed, "calibration reads"), self._cast_count)
        matters: Array = reads.effect_counts >= MIN_EFFECT_SHARE * reads.trial_counts.clip(1)
        return matters


def _fit_quantisers(rows: Array) -> tuple[Array, Array]:
    """Return the codebooks, and the share of the variance of `rows` that is left after each."""
    residuals, codebooks, errors = rows.copy(), [], []
    for _ in range(FACTOR_COUNT):
        codebooks.append(statistics.fit_centres(residuals, QUANTISER_ENTRIES))
        residuals -= codebooks[-1][statistics.find_nearest_centres(residuals, codebooks[-1])]
        errors.append(statistics.sum_squares(residuals).sum(dtype=float))
    return np.array(codebooks), np.array(errors) / (statistics.sum_squares(rows).sum() or 1)
