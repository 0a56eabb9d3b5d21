"""Can a player learn the rules, or does the smallest change scramble the result?

`distance after the smallest change / distance in an unrelated world`. The first limit applies to
one step of a cell with 64 or more values, over whole programs and pooled over those cells. A
float's step is 1/256 of its range. `cell` is that ratio for the most sensitive cell alone.

`context` applies to another seed, and to the next turn number. It compares the median distances of
single casts, so a roll that seldom matters, such as a critical hit, scores 0.

A `Game` has two other limits. `fields` is the share of the numeric fields that its spells read in
which a step of 1 scrambles a spell: in two thirds of them, it changes the totals of the other
fields by half of what an unrelated world does. `rolls` is the mean distance after other random
rolls, as a share of that after another spell. Dice are noise only if they matter nearly as much as
the spell.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from magicka_runtime import Batch
from magicka_runtime.arrays import Array
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Gate, GateContext, Measurement, Report, at_most
from pytest_magicka.gates.results import ExampleBuilder
from pytest_magicka.sampling.intervals import compute_prevalence_interval, estimate_ratio
from pytest_magicka.sampling.noise import (
    CellSteps,
    ContextChanges,
    FieldSteps,
    Rerolls,
    get_smallest_steps,
    step_field,
)
from pytest_magicka.sampling.probes import find_fine_cells, move_cell

_MIN_SCRAMBLED_SHARE = 2 / 3


def _measure_ratio(subject: str, sums: Array, example: ExampleBuilder, limit: str) -> Measurement:
    near, far, probe_count = sums
    ratio = math.sqrt(near / far) if far else math.nan
    return Measurement(subject, ratio, probe_count, limit, example)


def compute_measurements(
    context: GateContext, steps: CellSteps, changes: ContextChanges
) -> Findings:
    schema, (near, far, probe_counts) = context.schema, steps.sums
    if len(near):
        yield _measure_ratio("one cell's smallest step", steps.sums.sum(axis=1), show_any_cell, "")
    if near.any():  # the pooled ratio hides one cell that holds a random generator's state
        means = near / probe_counts.clip(1)
        worst = means.argmax()
        cell = int(find_fine_cells(schema)[worst])
        sums = np.array([means[worst], far.sum() / probe_counts.sum(), probe_counts[worst]])
        subject = f"the smallest step of {schema.cell_names[cell]}"
        yield _measure_ratio(subject, sums, partial(show_cell, cell), "cell")
    distances = np.hstack(changes.squared_distances)
    by_seed, by_turn, unrelated = np.median(distances, axis=1)
    for subject, median, example in (
        ("the world's seed alone", by_seed, show_seed),
        ("the next turn number alone", by_turn, show_turn),
    ):
        ratio = math.sqrt(median / (unrelated or 1))
        yield Measurement(subject, ratio, distances.shape[1], "context", example)


def measure_game(context: GateContext, steps: FieldSteps, rerolls: Rerolls) -> Findings:
    rolled, recast = np.sqrt(np.hstack(rerolls.squared_distances))
    ratio, interval = estimate_ratio(rolled, recast)
    subject = "change from other rolls, beside that from another spell"
    yield Measurement(subject, ratio, len(rolled), "rolls", show_rolls, interval)
    fields = np.flatnonzero(steps.probe_counts)
    if not len(fields):
        return
    counts = steps.scrambled_counts[fields], steps.probe_counts[fields]
    shares, names = np.divide(*counts), np.array(list(context.schema.fields))[fields]
    interval = compute_prevalence_interval(*counts, _MIN_SCRAMBLED_SHARE)
    is_scrambling = shares >= _MIN_SCRAMBLED_SHARE
    example = partial(show_field, int(fields[shares.argmax()]))
    subject = "fields in which a step of 1 scrambles a spell"
    yield Measurement(subject, is_scrambling.mean(), counts[1].sum(), "fields", example, interval)
    yield f"They are {', '.join(names[is_scrambling])}."
    yield {"scrambled": dict(zip(names.tolist(), shares.tolist(), strict=True))}


def show_rolls(context: ExampleContext) -> Iterator[str]:
    yield "One spell in one state, with two rolls:"
    yield from context.describe_together(
        *(replace(context.block.first_spells, reroll=n) for n in (1, 2))
    )


def show_field(field: int, context: ExampleContext) -> Iterator[str]:
    batch = context.block.first_spells
    altered = step_field(context.block, batch, context.find_accessed_cells(batch), field)
    yield "The least change, and the effect jumps:"
    yield from context.describe_jump(batch, altered)


def show_cell(cell: int, context: ExampleContext) -> Iterator[str]:
    batch = context.truncate_programs(2)  # a generator's next state shows in the second rune
    cells = np.full(len(batch), cell)
    yield f"The least change to {context.schema.cell_names[cell]}, and the effect jumps:"
    altered = move_cell(batch, cells, get_smallest_steps(context.schema)[cells])
    yield from context.describe_contrast(batch, altered, quantile=0.75)


def _describe_change(context: ExampleContext, altered: Batch) -> Iterator[str]:
    yield "The least change, and the effect jumps:"
    yield from context.describe_contrast(context.truncate_programs(), altered, quantile=0.9)


def show_any_cell(context: ExampleContext) -> Iterator[str]:
    batch, fine = context.truncate_programs(), find_fine_cells(context.schema)
    is_accessed = context.find_accessed_cells(batch)[:, fine]
    priorities = (1 + context.block.draw_choices("nudge", len(fine))) * is_accessed
    cells = fine[priorities.argmax(axis=1)]
    steps = get_smallest_steps(context.schema)[cells]
    return _describe_change(context, move_cell(batch, cells, steps))


def show_seed(context: ExampleContext) -> Iterator[str]:
    seeds = context.block.unrelated.seeds
    return _describe_change(context, replace(context.truncate_programs(), seeds=seeds))


def show_turn(context: ExampleContext) -> Iterator[str]:
    batch = context.truncate_programs()
    return _describe_change(context, replace(batch, turns=batch.turns + 1))


GATE = Gate(
    "not_noise",
    Report.COMPRESSION,
    compute_measurements,
    limits={
        "": at_most(0.10),
        "cell": at_most(0.20),
        "context": at_most(0.08),
        "fields": at_most(0.30),
        "rolls": at_most(0.60),
    },
    advice="The smallest change moves the outcome much as a whole new world does, so players "
    "cannot learn it. Take hashes out of the rules, and make random rolls small or rare.",
)
GAME_GATE = replace(GATE, compute_measurements=measure_game)
