"""Do casts move values both up and down?

The share of rises, and of falls, among the material changes to ordered domain cells. One domain may
go one way, as a foe's health does, but not nearly all of them.

`cells` is the share of the ordered domain cells that have 10% or more each way, among those that
change. Health that only falls and wounds that only rise would balance in the first figure.
"""

from collections.abc import Iterator

import numpy as np

from magicka_runtime.trace.effects import compute_directions
from pytest_magicka.gates.example_context import ExampleContext
from pytest_magicka.gates.model import Findings, Gate, GateContext, Report, at_least, measure_share
from pytest_magicka.sampling.structure import MaterialChanges

_MIN_SHARE = 0.10


def compute_measurements(context: GateContext, changes: MaterialChanges) -> Findings:
    totals = changes.rises + changes.falls
    if not context.schema.ordered[: len(totals)].any():
        return
    for word, counts in ("rises", changes.rises), ("falls", changes.falls):
        yield measure_share(f"{word} among the changes", counts.sum(), totals.sum(), "", show_cells)
    is_two_way = np.minimum(changes.rises, changes.falls) >= _MIN_SHARE * totals
    count, total = is_two_way[totals > 0].sum(), int(np.count_nonzero(totals))
    yield measure_share("cells that move both ways", count, total, "cells", show_cells)


def show_cells(context: ExampleContext) -> Iterator[str]:
    schema, batch = context.schema, context.block.batch
    signs = compute_directions(schema, batch.worlds, context.run_batch(batch).after_cast)
    signs = np.where(schema.ordered[: signs.shape[1]], signs, 0)
    rises, falls = (signs > 0).sum(axis=0), (signs < 0).sum(axis=0)
    yield f"What {len(signs)} programs do to single cells:"
    for cell in np.argsort(-np.abs(rises - falls), kind="stable")[:4].tolist():
        yield f"{schema.cell_names[cell]}: {rises[cell]} rises, {falls[cell]} falls"


GATE = Gate(
    "two_way",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(_MIN_SHARE), "cells": at_least(0.10)},
    advice="Nearly every cell moves only one way, as a health bar does. Add effects that go the "
    "other.",
)
