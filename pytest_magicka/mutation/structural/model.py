"""A simplification of a universe, and its mutant at each strength."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np

from magicka_runtime import Batch, Records, Runtime
from magicka_runtime.arrays import Array
from magicka_strategies.choices import draw_choices
from pytest_magicka.gates.model import Profile
from pytest_magicka.gates.registry import GATES
from pytest_magicka.mutation.model import Alteration, Mutant, altering
from pytest_magicka.sampling.probes import replace_cells

type Family = Literal[
    "domain", "pair", "rune", "executor", "causal edge", "time", "observation", "collapse"
]

STRENGTH_COUNT = 6
_MAX_VARIANTS = 128
_SHARE_STEPS = 1_000_000


class Prediction(NamedTuple):
    """The gate that must fail, and the weakest mutant that is still certain to fail it."""

    gate: str
    check: str = ""
    # Maps the check's threshold to the maximum share of unaltered worlds.
    get_max_exempt: Callable[[float], float] | None = None

    def limit_variants(self, variant_count: int) -> Self:
        """Disable weakening if the gate splits its sample among too many variants."""
        return self if variant_count <= _MAX_VARIANTS else self._replace(get_max_exempt=None)


@dataclass(frozen=True)
class Simplification:
    name: str
    family: Family
    prediction: Prediction
    alteration: Alteration
    is_required: bool = False  # included in every full run, regardless of the volumes
    skip_reason: str = ""  # why it is inapplicable to this universe

    def create_mutant(self) -> Mutant:
        return Mutant(self.name, altering(self.alteration), self.prediction.gate, self.family)

    def iterate_weakened_mutants(self, profile: Profile) -> Iterator[Mutant]:
        """Yield mutants that leave an increasing share of the worlds unaltered."""
        gate, check, get_max_exempt = self.prediction
        limit = get_max_exempt(profile.get_threshold(GATES[gate], check)) if get_max_exempt else 0
        for level in range(1, STRENGTH_COUNT):
            if 0 < (share := limit * level / (STRENGTH_COUNT - 1)) < 1:
                name = f"{self.name}, in {100 * (1 - share):.6g}% of worlds"
                alteration = partial(exempt_worlds, share, self.name, self.alteration)
                yield Mutant(name, altering(alteration), gate, self.family)


def exempt_worlds(
    share: float, stream: str, alteration: Alteration, runtime: Runtime, batch: Batch
) -> Records:
    """Alter all but `share` of the worlds, selected by seed so that probes match their run."""
    altered = alteration(runtime, batch)
    draws = draw_choices(batch.seeds, stream, 1)[:, 0] % _SHARE_STEPS
    if not len(exempt := np.flatnonzero(draws < share * _SHARE_STEPS)):
        return altered
    order = np.arange(len(batch))
    order[exempt] = len(batch) + np.arange(len(exempt))
    return Records.concatenate([altered, runtime.run(batch.take(exempt))]).take(order)


def pin_cells(cells: Array, batch: Batch) -> Batch:
    """Return `batch` with `cells` set to the midpoint of their range."""
    schema = batch.schema
    return replace_cells(batch, cells, schema.fit(schema.draw_low + schema.span / 2))
