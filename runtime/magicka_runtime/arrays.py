"""The array type and shared array functions."""

from typing import Any

import numpy as np
import numpy.typing as npt

type Array = npt.NDArray[Any]

_MIN_LOOP_LENGTH = 2_048  # elements; enough to amortize the setup of a vectorized loop
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def is_different(a: Any, b: Any) -> Any:
    """Return `a != b`, with NaN equal to NaN. Accepts scalars and arrays, also in kernels."""
    return (a != b) & ((a == a) | (b == b))


def is_materially_different(a: Any, b: Any, grain: Any) -> Any:
    """Return whether `a` and `b` differ by at least `grain`. Widen int16 numpy arrays first."""
    return (abs(a - b) >= grain) | ((a == a) != (b == b))


def tile_table(table: Array) -> Array:
    """Tile a per-cell `table`, so that a loop over few cells is long enough to vectorize."""
    return np.tile(table, -(-_MIN_LOOP_LENGTH // len(table)))


def mix_bits(bits: Array) -> Array:
    """Apply the SplitMix64 finalizer (Steele, Lea and Flood, 2014), a bijection on uint64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> np.uint64(31))
    return mixed


def compute_transitive_closure(adjacent: Array) -> Array:
    """Return the transitive closure of the bool [node, node] matrix `adjacent`.

    For small, dense graphs, repeated squaring is faster than a graph traversal.
    """
    paths = adjacent
    for _ in range(len(adjacent).bit_length()):
        weights = paths.astype(np.float32)
        paths, previous = paths | (weights @ weights > 0), paths
        if (paths == previous).all():
            break
    return paths
