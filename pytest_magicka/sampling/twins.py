"""Measure whether a rune or an executor duplicates another, given different operands."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import permutations
from typing import NamedTuple, Self

import numpy as np
import scipy  # its submodules load on first use

from magicka_runtime import Batch, Universe
from magicka_runtime.arrays import Array
from magicka_strategies.builders import build_tokens
from magicka_strategies.choices import draw_choices
from pytest_magicka.sampling.casts import CastBlock
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import compute_block_size, find_bounded_cells
from pytest_magicka.sampling.statistics import sum_squares

TWIN_WORLD_COUNT = 48
_PROBES_PER_TOKEN = 8  # so 256 tokens of a rune are searched, and fewer under a budget
_MIN_WORLDS = 24
_MIN_TOKENS = 4
_MIN_DIFFERENCE = 0.25  # between two executors; a smaller one is not due to relabelling
SEARCH_SHARE = 1 / 3  # of the worlds select the operands; the others are held out
MIN_OVERLAP = 1 / 4  # of a token's effect; a smaller overlap lowers the score
QUERY_COUNT = 16  # tokens of each rune that are matched

# Of inner products. An opposite rune is a real choice, and an executor's table of signs is not.
type _Rectifier = Callable[[Array], Array]


class TwinEvidence(ProbeEvidence):
    """The likeness of each row's casts to the column's most similar casts, weighted by size."""

    runes: Array  # [rune, rune]
    executors: Array  # [executor, executor]: the share of their difference that matching removes
    world_count: int

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        block = next(context.iterate_cast_blocks(_MIN_WORLDS, TWIN_WORLD_COUNT))
        max_tokens = max(context.volumes.rune_probes // _PROBES_PER_TOKEN, _MIN_TOKENS)
        matrices = _measure_twins(block, context.calibration.effects_on_all_cells, max_tokens)
        return cls(*matrices, len(block.batch))


class _Effects(NamedTuple):
    """Clamped casts are excluded, because clamping hides the size of a change."""

    changes: scipy.sparse.csr_array  # [token, world and column]; a cast changes few cells
    unclamped: Array  # [token, world]
    sizes: Array  # [token, world]: squared lengths

    def slice_worlds(self, start: int, stop: int) -> _Effects:
        width = self.changes.shape[1] // self.unclamped.shape[1]
        changes = self.changes[:, start * width : stop * width]
        return _Effects(changes, self.unclamped[:, start:stop], self.sizes[:, start:stop])

    @staticmethod
    def concatenate(parts: Sequence[_Effects]) -> _Effects:
        changes, unclamped, sizes = zip(*parts, strict=True)
        return _Effects(
            scipy.sparse.hstack(changes, format="csr"), np.hstack(unclamped), np.hstack(sizes)
        )


class _Split(NamedTuple):
    search: _Effects
    held_out: _Effects


def list_tokens(universe: Universe, rune: int, limit: int) -> Array:
    """Return [token, rune and operands]: all tokens of `rune`, or a fixed sample of `limit`."""
    sizes = universe.schema.operand_sizes[rune].tolist()
    if not universe.legal_tokens and math.prod(sizes) <= limit:
        return np.array([(rune, *operands) for operands in np.ndindex(*sizes)], np.int32)
    choices = draw_choices(np.arange(8 * limit), "spellings", universe.schema.token_width)
    tokens = build_tokens(universe, choices, rune)
    return tokens[np.sort(np.unique(tokens, axis=0, return_index=True)[1])[:limit]]


def _measure_twins(block: CastBlock, encode: Encoding, max_tokens: int) -> tuple[Array, Array]:
    """Cast every token by every executor in the same worlds, and match them by their effects."""
    schema = block.batch.schema
    tokens = [list_tokens(block.universe, rune, max_tokens) for rune in range(len(schema.runes))]
    starts = np.cumsum([0, *map(len, tokens)])
    groups = list(map(slice, starts, starts[1:], strict=False))
    indices = (np.linspace(group.start, group.stop - 1, QUERY_COUNT) for group in groups)
    queries = np.unique(np.concatenate(list(indices)).astype(int))
    measure = partial(_measure_effects, block, encode, tokens)
    splits = [measure(executor) for executor in range(len(schema.executors))]
    executors = np.eye(len(splits))
    for a, b in permutations(range(len(splits)), 2):
        matched = _match_tokens(splits[a], queries, splits[b], [slice(0, starts[-1])], np.abs)
        unmatched = 1 - _compute_share(*matched.sum(axis=(1, 2)))
        difference = 1 - _compare_same_tokens(splits[a].held_out, queries, splits[b].held_out)
        executors[a, b] = max(difference - unmatched, 0) / max(difference, _MIN_DIFFERENCE)
    pooled = _Split(*map(_Effects.concatenate, zip(*splits, strict=True)))
    query_starts = np.searchsorted(queries, starts[:-1])
    matched = _match_tokens(pooled, queries, pooled, groups, partial(np.maximum, 0))
    by_rune = np.add.reduceat(matched, query_starts, axis=1)
    return _compute_share(*by_rune), executors


def cast_in_every_world(block: CastBlock, tokens: Array, executor: int) -> Batch:
    """Return one-rune programs, ordered by token and then by world."""
    runs = np.tile(np.arange(len(block.batch)), len(tokens))
    return replace(
        block.batch,
        worlds=block.batch.worlds[runs],
        turns=block.batch.turns[runs],
        seeds=block.batch.seeds[runs],
        executors=np.full(len(runs), executor, np.int16),
        tokens=tokens[:, None].copy(),
        lengths=np.ones(len(tokens), np.int32),
    )


def _measure_effects(
    block: CastBlock, encode: Encoding, tokens: list[Array], executor: int
) -> _Split:
    schema, rows, masks, sizes = block.batch.schema, [], [], []
    size = compute_block_size(schema, len(block.batch))
    for part in (group[i : i + size] for group in tokens for i in range(0, len(group), size)):
        batch = cast_in_every_world(block, part, executor)
        records = block.run(batch)
        after, changes = records.after_cast, encode(batch.worlds, records.states)
        at_limit = find_bounded_cells(schema, after) & (after != batch.worlds)
        unclamped = ~at_limit[:, : schema.domain_cell_count].any(axis=1)
        rows.append(_convert_to_csr((changes * unclamped[:, None]).reshape(len(part), -1)))
        masks.append(unclamped.reshape(len(part), -1))
        sizes.append((sum_squares(changes) * unclamped).reshape(len(part), -1))
    effects = _Effects(scipy.sparse.vstack(rows, format="csr"), np.vstack(masks), np.vstack(sizes))
    split = math.ceil(len(block.batch) * SEARCH_SHARE)
    return _Split(effects.slice_worlds(0, split), effects.slice_worlds(split, len(block.batch)))


def _convert_to_csr(dense: Array) -> scipy.sparse.csr_array:
    """Convert `dense` to CSR format, faster than scipy does."""
    indices, (rows, width) = np.flatnonzero(dense != 0), dense.shape
    starts = np.searchsorted(indices, np.arange(rows + 1) * width)
    return scipy.sparse.csr_array((dense.ravel()[indices], indices % width, starts), dense.shape)


def _match_tokens(
    source: _Split, queries: Array, target: _Split, groups: list[slice], rectify: _Rectifier
) -> Array:
    """Return [explained or total, query, group] squared lengths, for each group's best token."""
    search = _project_effects(source.search, queries, target.search, rectify)[0]
    held_out = _project_effects(source.held_out, queries, target.held_out, rectify)
    rows = np.arange(len(queries))
    best = [held_out[:, rows, group.start + search[:, group].argmax(axis=1)] for group in groups]
    return np.stack(best, axis=2)


def _project_effects(
    source: _Effects, queries: Array, target: _Effects, rectify: _Rectifier
) -> Array:
    """Return [explained or total, query, token] squared lengths, over jointly unclamped worlds."""
    target_lengths, sizes = source.unclamped[queries] @ target.sizes.T, source.sizes[queries]
    products = rectify((source.changes[queries] @ target.changes.T).toarray())
    total = np.maximum(sizes @ target.unclamped.T, MIN_OVERLAP * sizes.sum(axis=1, keepdims=True))
    return np.array([products**2 / np.where(target_lengths > 0, target_lengths, 1), total])


def _compare_same_tokens(source: _Effects, queries: Array, target: _Effects) -> float:
    """Return the squared cosine between two executors' casts of `queries`, with no relabelling."""
    product = source.changes[queries].multiply(target.changes[queries]).sum()
    first = (source.sizes * target.unclamped)[queries].sum()
    second = (target.sizes * source.unclamped)[queries].sum()
    return float(product**2 / (first * second or 1))


def _compute_share(explained: Array, total: Array) -> Array:
    share: Array = explained / np.where(total > 0, total, 1)
    return share
