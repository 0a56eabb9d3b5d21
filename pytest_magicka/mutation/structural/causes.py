"""Mutants that remove the effect of a cell, a read, a program's suffix, time or beliefs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from magicka_runtime import Batch, Records, Runtime, Universe
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.gates.causal.causal_rank import MIN_RANK
from pytest_magicka.mutation.structural.model import Family, Prediction, Simplification, pin_cells
from pytest_magicka.mutation.structural.rewriting import Rewrite
from pytest_magicka.sampling.attacks import make_beliefs_true
from pytest_magicka.sampling.casts import iterate_cast_blocks

_MAX_CELLS = 256  # evenly spread
_OBSERVED_CASTS = 256
_FLAT = Prediction("information_loss", "", lambda threshold: threshold / 40)
_FROZEN = Prediction("future_spreads", "", lambda threshold: threshold / 2)
_DECORATIVE = Prediction("cell_influence", "", lambda threshold: threshold / 5)
_PADDING = Prediction("trace_reads_matter", "", lambda threshold: threshold / 5)
_SHORT = Prediction("causal_rank", "", lambda threshold: threshold / 2)
_EMPTY = Prediction("fingerprint_collisions", "", lambda threshold: 1 - 4 * threshold)


def pin_single_cells(universe: Universe) -> Iterator[Simplification]:
    """Pin single cells. A game is skipped, because its cells exist only with their entities."""
    schema = universe.schema
    indices = np.arange(0 if schema.is_inferred else schema.cell_count)
    prediction = _DECORATIVE.limit_variants(schema.cell_count)
    for cell in indices[:: -(-schema.cell_count // _MAX_CELLS)].tolist():
        groups: tuple[Family, ...] = "time", "observation"
        family: Family = next((g for g in groups if cell in schema.group_cells[g]), "causal edge")
        name = f"{schema.cell_names[cell]} affects nothing"
        if cell != schema.domain_cell_count - 1:  # which is the collapse "decorative state"
            alteration = Rewrite(universe, transform=partial(pin_cells, indices == cell))
            yield Simplification(name, family, prediction, alteration)


def pin_reads(universe: Universe) -> Iterator[Simplification]:
    """Pin each field that runes read and never write."""
    schema = universe.schema
    if schema.is_inferred or "reads" in universe.missing_features:
        return
    block = next(iterate_cast_blocks(universe, ("mutants",), _OBSERVED_CASTS))
    records = [universe.reference.run(block.build_single_cast(r)) for r in range(len(schema.runes))]
    codes = np.concatenate([one.cells[one.used] for one in records])
    read, written = schema.field_indices[codes[codes >= 0]], schema.field_indices[~codes[codes < 0]]
    for field in np.setdiff1d(read, written).tolist():
        alteration = Rewrite(universe, transform=partial(pin_cells, schema.field_indices == field))
        name = f"spells ignore {list(schema.fields)[field]}"
        yield Simplification(name, "causal edge", _PADDING, alteration)


def truncate_programs(universe: Universe) -> Iterator[Simplification]:
    """Truncate programs. A cast's causal rank is at most its number of steps."""
    yield Simplification("spells fizzle", "causal edge", _EMPTY, partial(_truncate_batch, 0))
    for length in range(1, min(MIN_RANK, universe.schema.program_length[0])):
        name = f"spells end after rune {length}"
        yield Simplification(name, "causal edge", _SHORT, partial(_truncate_batch, length))


def _truncate_batch(length: int, runtime: Runtime, batch: Batch) -> Records:
    return runtime.run(replace(batch, lengths=batch.lengths.clip(0, length)))


def flatten_time(universe: Universe) -> Iterator[Simplification]:
    schema = universe.schema
    for turn in range(FUTURE_TURNS):
        name = f"the world stops after turn {turn}" if turn else "turns change nothing"
        yield Simplification(name, "time", _FROZEN, partial(_stop_after, turn))
    if "time" not in universe.missing_features:
        cells = np.isin(np.arange(schema.cell_count), schema.group_cells["time"])
        pin = partial(pin_cells, cells)
        flat = Rewrite(universe, transform=lambda b: replace(pin(b), turns=np.zeros_like(b.turns)))
        yield Simplification("time is flattened", "time", _FLAT, flat, True)


def _stop_after(turn: int, runtime: Runtime, batch: Batch) -> Records:
    records = runtime.run(batch)
    if batch.future > turn:
        records.states[:, turn + 1 :] = records.states[:, turn : turn + 1]
    return records


def flatten_beliefs(universe: Universe) -> Iterator[Simplification]:
    if "beliefs" not in universe.missing_features:
        flat = Rewrite(universe, transform=make_beliefs_true)
        yield Simplification("observation is flattened", "observation", _FLAT, flat, True)
