"""Fakes whose logs omit accesses. Python rules log every access, so the log is filtered."""

from dataclasses import replace

import numpy as np

from magicka_runtime import BatchFunction, Universe
from magicka_runtime.trace.changes import select_first_values
from tests.gallery.builders import MARCHES, RING, fake


def omit_log_entries(base, codes):
    """Return `base` with no log entries for `codes`: reads (`cell`) or writes (`~cell`)."""

    def run(batch):
        records = base.reference.run(batch)
        kept = records.used & ~np.isin(records.cells, codes)
        before = np.pad(kept.cumsum(axis=1, dtype=np.int32), ((0, 0), (1, 0)))
        return replace(
            records,
            cells=select_first_values(kept, records.cells, kept.shape[1], 0),
            values=select_first_values(kept, records.values, kept.shape[1], 0),
            step_ends=np.take_along_axis(before, records.step_ends, axis=1),
        )

    return Universe(base.schema, reference=BatchFunction(run))


@fake("trace_explains_effects")
def hidden_read():
    """The engine keeps the prices in a cache, so reading them is never logged."""
    return omit_log_entries(MARCHES, MARCHES.schema.cells(["prices"]))


@fake("trace_explains_effects")
def hidden_write():
    """The engine never logs its writes to one scar."""
    return omit_log_entries(RING, ~RING.schema.cells(["scar[3]"]))
