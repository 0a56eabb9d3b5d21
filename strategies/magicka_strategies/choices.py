"""Counter-based randomness: every choice is a pure function of a seed and an index.

Nothing here uses numpy's generators, whose streams may change between versions.
"""

import hashlib
from functools import lru_cache

import numpy as np

from magicka_runtime.arrays import GOLDEN_GAMMA, Array, mix_bits
from magicka_runtime.compiling import kernel

# Stored seeds are valid only for this version of the choices and the builders.
GENERATOR_VERSION = 1


@lru_cache(maxsize=1024, typed=True)
def derive_seed(*path: object) -> int:
    """Return the 48-bit first seed of the stream named `path`. Its seeds are consecutive."""
    return int.from_bytes(hashlib.sha256(repr(path).encode()).digest()[:6], "little")


def draw_choices(seeds: Array, purpose: str, count: int) -> Array:
    """Return int64 [seed, count]: each seed's SplitMix64 stream for `purpose`, as 53 bits."""
    drawn = np.empty((len(seeds), count), np.int64)
    _fill_choices(seeds.astype(np.uint64) + np.uint64(derive_seed(purpose)), drawn)
    return drawn


@kernel
def _fill_choices(keys: Array, drawn: Array) -> None:
    for row in range(len(drawn)):
        state = mix_bits(keys[row])
        for index in range(drawn.shape[1]):
            bits = mix_bits(state + np.uint64(index + 1) * GOLDEN_GAMMA)
            drawn[row, index] = bits >> np.uint64(11)
