"""The process-wide random generators, which a game may seed in `create_state` and then use."""

import random
import sys
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

SEEDING_CALLS = {
    "random": "random.seed(rng.getrandbits(64))",
    "numpy.random": "numpy.random.seed(rng.getrandbits(32))",
}


def get_global_states(modules: Iterable[str] = SEEDING_CALLS) -> dict[str, Any]:
    return {
        module: random.getstate() if module == "random" else np.random.get_state()  # noqa: NPY002
        for module in modules
    }


def set_global_states(states: Mapping[str, Any]) -> None:
    for module, state in states.items():
        (random.setstate if module == "random" else sys.modules[module].set_state)(state)


def find_used_generators(earlier_states: Mapping[str, Any]) -> tuple[str, ...]:
    """Return the modules whose generator state differs from `earlier_states`."""
    return tuple(
        module
        for module, state in get_global_states().items()
        if not all(map(np.array_equal, state, earlier_states[module], strict=True))
    )
