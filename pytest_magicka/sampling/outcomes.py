"""Encode a cast's changes as a vector with a scale for each cell."""

import numpy as np

from magicka_runtime import Schema
from magicka_runtime.arrays import Array, mix_bits
from magicka_runtime.compiling import kernel

MAX_COLUMNS = 512


def compute_cell_weights(schema: Schema) -> Array:
    """Return [domain cell] weights that equalise the domains, and the fields within each.

    Otherwise a map of 64 tiles would outweigh the five creatures on it. Their mean square is 1.
    """
    count = schema.domain_cell_count
    fields, domains = schema.field_indices[:count], schema.domain_of[:count]
    shares = 1 / np.bincount(fields)[fields]
    shares /= np.bincount(domains, shares)[domains]
    weights: Array = np.sqrt(shares / shares.mean())
    return weights


class Encoding:
    """Encodes the changes of a world's first `len(scale)` cells as float32 columns.

    An ordered cell is one column, and an enum or a boolean is one-hot. Above MAX_COLUMNS, each
    domain's columns are folded with fixed random signs (a count sketch), which preserves distances
    in expectation and can only make a universe look more compressible.
    """

    def __init__(self, schema: Schema, scale: Array, *, fold: bool = True) -> None:
        cells = len(scale)
        sizes = np.where(schema.ordered, 1, schema.span + 1).astype(np.int64)[:cells]
        self.cell_of: Array = np.arange(cells).repeat(sizes)  # for each column before folding
        groups = schema.domain_of[self.cell_of] % (len(schema.domains) + 1)
        widths = np.bincount(groups)
        offsets = np.arange(len(groups)) - (widths.cumsum() - widths)[groups]
        weights = 1 / scale[self.cell_of]
        if fold and len(groups) > MAX_COLUMNS:
            widths = np.minimum(widths, max(MAX_COLUMNS // len(widths), 1))
            flips = mix_bits(np.arange(1, len(groups) + 1, dtype=np.uint64)) & np.uint64(1)
            weights = np.where(flips, -weights, weights)
        self.domain_starts: Array = np.cumsum([0, *widths])
        self.width = int(self.domain_starts[-1])
        columns = self.domain_starts[groups] + offsets % widths[groups]
        starts, ordered = sizes.cumsum() - sizes, schema.ordered[:cells]
        # Ordered cells that are contiguous in both the world and the columns form one segment.
        is_contiguous = ordered[1:] & ordered[:-1] & (np.diff(columns[starts]) == 1)
        segments = np.flatnonzero([True, *~is_contiguous, True])
        self._tables = segments, starts, columns, weights.astype(np.float32)
        self._ordered = schema.ordered

    def __call__(self, before: Array, states: Array, turn: int = 0) -> Array:
        """Return [run, column]: the change from `before[run]` to `states[run, turn]`."""
        result = np.zeros((len(states), self.width), np.float32)
        _encode(
            np.ascontiguousarray(before),
            states,
            turn % states.shape[1],
            self._ordered,
            self._tables,
            result,
        )
        return result


def _compute_change(before: float, after: float) -> np.float32:
    change = np.float32(after - before)
    return change if abs(change) < np.float32(1e15) else np.float32(0)  # NaN counts as 0


@kernel
def _encode(
    before: Array,
    states: Array,
    turn: int,
    ordered: Array,
    tables: tuple[Array, ...],
    result: Array,
) -> None:
    segments, starts, columns, weights = tables
    for run in range(len(states)):
        row = result[run]
        for segment in range(len(segments) - 1):
            first, start = segments[segment], starts[segments[segment]]
            old, new = before[run, first : segments[segment + 1]], states[run, turn, first:]
            if ordered[first]:
                outputs, scales = row[columns[start] :], weights[start:]
                for offset in range(len(old)):
                    outputs[offset] += _compute_change(old[offset], new[offset]) * scales[offset]
            else:
                row[columns[start + int(new[0])]] += weights[start + int(new[0])]
                row[columns[start + int(old[0])]] -= weights[start + int(old[0])]
