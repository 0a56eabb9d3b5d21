"""The causes of a cell's value, from a backward slice of the log and counterfactual runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Schema, SetupError, Universe
from magicka_runtime.arrays import is_different
from magicka_runtime.errors import suggest_name
from magicka_runtime.trace.steps import Access, Step
from pytest_magicka.explain.analysis import ReferenceTrace
from pytest_magicka.guards.runtime import RuntimeCrash

MAX_SINGLE_CELLS = 256  # in a larger world, whole fields are perturbed at once


class ReadSource(NamedTuple):
    read: Access
    step: int | None  # the step that wrote the value, or None for an initial value


class SliceStep(NamedTuple):
    """A step of the backward slice: its relevant writes, and the reads before them."""

    step: Step
    writes: list[Access]
    sources: list[ReadSource]


class Counterfactual(NamedTuple):
    """An omitted step or a perturbed cell, and the values after the cast and each turn."""

    alteration: str
    values: list[float]


@dataclass(frozen=True)
class CellCauses:
    cell: str
    values: list[float]  # initially, after the cast, and after each turn
    slice_steps: list[SliceStep]  # the latest first
    needed_steps: list[Counterfactual] | None  # None if the reference crashed
    needed_cells: list[Counterfactual] | None  # computed only if no reads are logged

    @property
    def origins(self) -> list[str]:
        """The cells of the initial world that the slice depends on."""
        sources = (source for slice_step in self.slice_steps for source in slice_step.sources)
        return list(dict.fromkeys(source.read.cell for source in sources if source.step is None))


def get_cell_index(schema: Schema, name: str) -> int:
    if name in schema.index:
        return schema.index[name]
    if name in schema.fields:
        cells = schema.fields[name].cell_names
        raise SetupError(f"{name!r} has {len(cells):,} cells. Name one, such as {cells[0]!r}.")
    raise SetupError(f"There is no cell {name!r}. {suggest_name(name, schema.cell_names)}")


def find_causes(universe: Universe, trace: ReferenceTrace, name: str) -> CellCauses:
    run, cell = trace.run, get_cell_index(universe.schema, name)
    values = trace.records.states[0, :, cell]

    def run_counterfactuals(labels: Sequence[str], batch: Batch) -> list[Counterfactual] | None:
        if not labels:
            return []
        try:
            states = universe.reference.run(batch).states[:, :, cell]
        except RuntimeCrash:
            return None
        indices = np.flatnonzero(is_different(states, values).any(axis=1)).tolist()
        return [Counterfactual(labels[index], states[index].tolist()) for index in indices]

    return CellCauses(
        name,
        [run.worlds[0, cell].item(), *values.tolist()],
        _compute_backward_slice(trace.steps, name),
        run_counterfactuals(*_omit_each_step(run)),
        []
        if universe.reference.logs_reads
        else run_counterfactuals(*_perturb_each_cell(universe, run)),
    )


def _compute_backward_slice(steps: Sequence[Step], cell: str) -> list[SliceStep]:
    """A write depends on all earlier reads of its step, as in the trace's information flow.

    If no reads are logged, every write to `cell` is kept.
    """
    writers = _find_last_writers(steps)
    has_reads = any(step.reads for step in steps)
    relevant, slice_steps = {cell}, []
    for step in reversed(steps):
        writes: list[Access] = []
        sources: list[ReadSource] = []
        for index, access in reversed(list(enumerate(step.accesses))):
            if access.is_write and access.cell in relevant:
                writes.insert(0, access)
                relevant -= {access.cell} if has_reads else set()
            elif writes and not access.is_write:
                sources.insert(0, ReadSource(access, writers[step.index, index]))
                relevant.add(access.cell)
        if writes:
            slice_steps.append(SliceStep(step, writes, list(dict.fromkeys(sources))))
    return slice_steps


def _find_last_writers(steps: Sequence[Step]) -> dict[tuple[int, int], int | None]:
    """Return the step that last wrote each accessed cell, by (step, access index)."""
    last_writers: dict[str, int] = {}
    writers = {}
    for step in steps:
        for index, access in enumerate(step.accesses):
            writers[step.index, index] = last_writers.get(access.cell)
            if access.is_write:
                last_writers[access.cell] = step.index
    return writers


def _omit_each_step(run: Batch) -> tuple[list[str], Batch]:
    length = int(run.lengths[0])
    copies = run.take([0] * length)
    for step, tokens in enumerate(copies.tokens):
        tokens[step:-1] = run.tokens[0, step + 1 :]
    return [f"step {step}" for step in range(length)], replace(copies, lengths=copies.lengths - 1)


def _perturb_each_cell(universe: Universe, run: Batch) -> tuple[list[str], Batch]:
    """Set each cell to the farther bound of its range, and omit invalid worlds."""
    schema, world = universe.schema, run.worlds[0]
    names = list(schema.cell_names if schema.cell_count <= MAX_SINGLE_CELLS else schema.fields)
    is_high = world - schema.draw_low > schema.draw_high - world
    far_bounds = schema.fit(schema.draw_high - is_high * schema.span)
    copies = run.take([0] * len(names))
    for row, cells in zip(copies.worlds, (schema.cells([name]) for name in names), strict=True):
        row[cells] = far_bounds[cells]
    worlds, valid = universe.repair_and_validate(copies.worlds, copies.turns, copies.seeds)
    kept = np.flatnonzero(valid)
    return [names[index] for index in kept], replace(copies, worlds=worlds).take(kept)
