"""Variants of a stored case, which keep it effective after the universe has changed."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from magicka_runtime import Batch, GeneratedCase, Play, Universe, WorldSnapshot
from magicka_runtime.world.cases import Cases
from magicka_strategies.bulk import Generator
from pytest_magicka.failures.model import AnyStoredCase, StoredCase

_VARIANT_COUNT = 32
_MAX_VARIANT_MOVES = 512  # for one stored play


def iterate_variants(universe: Universe, stored: AnyStoredCase) -> Iterator[GeneratedCase | Play]:
    """Yield the case with other values in newly added cells, or a game's play with other seeds.

    One additional draw in `create_state` changes the initial state for the play's own seed.
    """
    if isinstance(stored, StoredCase):
        yield from _fill_new_cells(universe, stored)
        return
    play = stored.build()
    if stored.start:
        yield from (replace(play, world=c.world) for c in _fill_new_cells(universe, stored.start))
        return
    count = min(_VARIANT_COUNT, _MAX_VARIANT_MOVES // max(stored.size, 1))
    yield from (Play(play.seed + 1 + offset, play.moves) for offset in range(count))


def _fill_new_cells(universe: Universe, stored: StoredCase) -> Iterator[GeneratedCase]:
    schema = universe.schema
    if not (is_new := np.array([name not in stored.world for name in schema.cell_names])).any():
        return
    case = stored.build(schema)
    _, drawn, _ = Generator(universe).draw_worlds(("variants",), np.arange(_VARIANT_COUNT))
    for filler in (schema.fit(schema.draw_high), *drawn):
        numbers = tuple(np.where(is_new, filler, case.world.as_array()).tolist())
        variant = replace(case, world=WorldSnapshot(schema, numbers, stored.turn, stored.seed))
        if has_valid_worlds(universe, Cases.from_cases([variant]).build_batch()):
            yield variant


def has_valid_worlds(universe: Universe, batch: Batch) -> bool:
    repaired, is_valid = universe.repair_and_validate(batch.worlds, batch.turns, batch.seeds)
    return bool(is_valid.all()) and np.array_equal(repaired, batch.worlds, equal_nan=True)
