"""A few casts from which a failed gate chooses an example, and their descriptions."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from magicka_runtime import Batch, Records, Schema
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.trace.changes import find_accessed_cells
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.outcomes import Encoding
from pytest_magicka.sampling.probes import replace_cells, run_probe
from pytest_magicka.sampling.statistics import sum_squares

_CAST_COUNT = 256
_MAX_ITEMS = 5


def format_list(items: Iterable[str], default: str = "nothing") -> str:
    words = list(items)
    if len(words) > _MAX_ITEMS + 1:
        words[_MAX_ITEMS:] = [f"and {len(words) - _MAX_ITEMS} more"]
    return ", ".join(words) or default


def select_run(scores: Array, is_eligible: Array | bool = True, quantile: float = 0.5) -> int:
    """Return the eligible run at `quantile` of `scores`. If no run is eligible, all are."""
    runs = np.flatnonzero(np.broadcast_to(is_eligible, scores.shape) | ~np.any(is_eligible))
    return int(runs[np.argsort(scores[runs], kind="stable")[int(quantile * (len(runs) - 1))]])


@dataclass(frozen=True)
class ExampleContext:
    sampling: SamplingContext

    @property
    def schema(self) -> Schema:
        return self.sampling.universe.schema

    @cached_property
    def block(self) -> CastBlock:
        """Up to 256 worlds, each with a program and an executor."""
        universe, count = (
            self.sampling.universe,
            min(_CAST_COUNT, self.sampling.volumes.rune_probes),
        )
        return next(iterate_cast_blocks(universe, (self.sampling.seed, "witness"), count))

    @cached_property
    def _encoding(self) -> Encoding:
        """Scaled by each cell's range, so that an example needs no calibration."""
        spans = np.where(self.schema.ordered, self.schema.span, 4)
        return Encoding(self.schema, spans[: self.schema.domain_cell_count])

    def truncate_programs(self, step_count: int = 1) -> Batch:
        return self.block.truncate_first_spells(step_count)

    def redraw_cells(self, batch: Batch, cells: Array) -> Batch:
        """Return `batch` with the values of the mask `cells` taken from unrelated worlds."""
        return replace_cells(batch, cells, self.block.unrelated.worlds)

    def run_batch(self, batch: Batch) -> Records:
        return self.sampling.universe.reference.run(batch)

    def compute_effects(self, batch: Batch) -> Array:
        """Return [run, column]: the changes by the end of each run."""
        return self._encoding(batch.worlds, self.block.run(batch).states, -1)

    def find_accessed_cells(self, batch: Batch) -> Array:
        return find_accessed_cells(batch, self.run_batch(batch))

    def describe_run(self, batch: Batch, run: int, leading: Array | bool = False) -> str:
        program = batch.select_first_spells().program(run)
        tokens = " ".join(map(str, program.tokens[:3]))
        tokens += " ..." * int(batch.lengths[run // batch.lanes] > min(len(program), 3))
        cast = f"{tokens} by {batch.get_executor(run)}" if program.tokens else "a turn alone"
        return f"{cast}: {self._describe_outcome(batch, run, leading)}"

    def describe_changes(self, before: Array, after: Array, leading: Array | bool = False) -> str:
        """A long list is truncated, so the cells in the mask `leading` come first."""
        schema, words, is_changed = self.schema, [], is_different(before, after)
        cells = np.flatnonzero(is_changed).tolist()
        if len(cells) > _MAX_ITEMS + 1:
            cells.sort(key=(is_changed & leading).__getitem__, reverse=True)
        for cell in cells:
            change = f"{float(after[cell]) - float(before[cell]):+.4g}"
            text = (
                change if schema.ordered[cell] else f"to {schema.format_value(cell, after[cell])}"
            )
            words.append(f"{schema.cell_names[cell]} {text}")
        return format_list(words, "nothing changes")

    def describe_together(self, *batches: Batch) -> Iterator[str]:
        """Describe the same run of each batch, chosen so that each has a large effect."""
        sizes = np.min([sum_squares(self.compute_effects(batch)) for batch in batches], axis=0)
        run = select_run(sizes, sizes > 0, 0.75)
        return (self.describe_run(batch, run) for batch in batches)

    def describe_contrast(
        self, batch: Batch, altered: Batch, *, quantile: float = 0.5, among: Array | bool = True
    ) -> Iterator[str]:
        """Describe one run of `batch` and of `altered`, at `quantile` of their distances.

        Runs that have an effect and that access an altered cell are preferred.
        """
        probe = run_probe(self.sampling.universe, batch, altered, batch.future)
        effects, altered = self.compute_effects(batch), probe.batch
        is_altered, is_eligible = is_different(batch.worlds, altered.worlds), probe.valid & among
        for is_preferred in (
            is_altered.any(axis=1),
            sum_squares(effects) > 0,
            (is_altered & self.find_accessed_cells(batch)).any(axis=1),
        ):
            if (is_eligible & is_preferred).any():
                is_eligible = is_eligible & is_preferred
        distances = sum_squares(self.compute_effects(altered) - effects)
        run = select_run(distances, is_eligible, quantile)
        states = self._compute_final_state(batch, run), self._compute_final_state(altered, run)
        leading = is_different(*states) & ~is_altered[run]
        yield self.describe_run(batch, run, leading)
        alterations = self._describe_alterations(batch, altered, run)
        yield f"with {alterations}: {self._describe_outcome(altered, run, leading)}"

    def describe_jump(self, batch: Batch, altered: Batch) -> Iterator[str]:
        """Describe a contrast in which the effects differ, even if they rarely do."""
        probe = run_probe(self.sampling.universe, batch, altered, batch.future)
        distances = sum_squares(self.compute_effects(probe.batch) - self.compute_effects(batch))
        return self.describe_contrast(batch, altered, quantile=0.75, among=distances > 0)

    def _compute_final_state(self, batch: Batch, run: int) -> Array:
        state: Array = self.run_batch(batch.take([run])).states[0, -1]
        return state

    def _describe_outcome(self, batch: Batch, run: int, leading: Array | bool) -> str:
        after = self._compute_final_state(batch, run)
        return self.describe_changes(batch.worlds[run], after, leading)

    def _describe_alterations(self, batch: Batch, altered: Batch, run: int) -> str:
        def format_value(cell: int, world: Array) -> str:
            return (
                schema.format_value(cell, world[cell])
                if schema.is_integral[cell]
                else f"{world[cell]:.4g}"
            )

        schema, before, after = self.schema, batch.worlds[run], altered.worlds[run]
        cells = is_different(before, after)
        if (accessed := cells & self.find_accessed_cells(batch.take([run]))[0]).any():
            cells = accessed
        words = [
            f"{schema.cell_names[c]} {format_value(c, after)} (was {format_value(c, before)})"
            for c in np.flatnonzero(cells).tolist()
        ]
        if altered.executors[run] != batch.executors[run]:
            words.append(f"{altered.get_executor(run)} casting")
        if not words and altered.turns[run] != batch.turns[run]:
            words.append(f"turn {altered.turns[run]} (was {batch.turns[run]})")
        if not words and altered.seeds[run] != batch.seeds[run]:
            words.append("another seed")
        return format_list(words, "nothing altered")
