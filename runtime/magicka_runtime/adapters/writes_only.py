"""Remove the reads from a runtime's log, so that it can be compared with a black box."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from magicka_runtime.adapters.differences import build_records_from_log
from magicka_runtime.arrays import is_different
from magicka_runtime.errors import SetupError
from magicka_runtime.trace.validity import find_defect
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.records import Records
from magicka_runtime.world.schema import Schema
from magicka_runtime.world.universe import Runtime


@dataclass(frozen=True)
class WritesOnly:
    """Logs only the cells that each step changed, in schema order."""

    runtime: Runtime

    logs_reads = False

    def __post_init__(self) -> None:
        if not isinstance(self.runtime, Runtime):
            raise SetupError(f"WritesOnly({self.runtime!r}): give a runtime, such as PythonRules.")

    @property
    def passes_turns(self) -> bool:
        return self.runtime.passes_turns

    @property
    def definition(self) -> object:
        return "writes only", self.runtime.definition

    def prepare(self, schema: Schema) -> Sequence[str]:
        return self.runtime.prepare(schema)

    def run(self, batch: Batch) -> Records:
        records = self.runtime.run(batch)
        # Invalid records are returned unchanged, so that the caller reports the defect.
        return records if find_defect(batch, records) else _extract_net_changes(batch, records)


def _extract_net_changes(batch: Batch, records: Records) -> Records:
    """Keep each step's net changes. A *slot* is one step of one run, numbered across the batch."""
    sizes, used = np.diff(records.step_ends, prepend=0).ravel(), records.used
    slots, codes = np.arange(len(sizes)).repeat(sizes), records.cells[used]
    writes = np.flatnonzero(codes < 0)[::-1]  # reversed, so `unique` finds each step's last write

    # Ordered by cell and then slot, each write follows the one whose value it replaces.
    keys = (~codes[writes]).astype(np.int64) * len(sizes) + slots[writes]
    keys, last = np.unique(keys, return_index=True)
    (cells, slots), values = np.divmod(keys, len(sizes)), records.values[used][writes[last]]
    runs = slots // batch.steps
    follows = (np.diff(cells, prepend=-1) == 0) & (np.diff(runs, prepend=-1) == 0)
    before = np.where(follows, np.roll(values, 1), batch.worlds[runs, cells])

    changes = np.flatnonzero(is_different(values, before))
    changes = changes[slots[changes].argsort(kind="stable")]
    is_cast = batch.within_programs.repeat(batch.lanes, axis=0)
    counts = np.bincount(slots[changes], minlength=len(sizes))[is_cast.ravel()]
    return build_records_from_log(
        batch, counts, records.faults[is_cast], ~cells[changes], values[changes], records.states
    )
