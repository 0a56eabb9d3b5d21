"""The eight views of an execution, derived from its case's records on demand."""

__lazy_modules__ = ["networkx"]

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import networkx
import numpy as np

from magicka_runtime.arrays import is_different
from magicka_runtime.trace import effects
from magicka_runtime.trace.causal import compute_causality
from magicka_runtime.trace.responses import compute_responses
from magicka_runtime.trace.steps import Step, decode_steps
from magicka_runtime.world.batch import Batch
from magicka_runtime.world.cases import GeneratedCase
from magicka_runtime.world.records import Records

_GRAPHS = "read_graph", "write_graph", "causal_graph", "information_flow", "temporal_graph"


def _build_graph(edges: Any) -> networkx.DiGraph:
    return networkx.DiGraph(list(edges))


@dataclass(frozen=True)
class ExecutionTrace:
    """Graph nodes are cell names, step indices or "turn N". The gates use the same measures."""

    case: GeneratedCase
    executor: str
    batch: Batch  # all runs of the case
    records: Records
    idle_records: Records  # one run for each executor, with an empty program

    @property
    def _variant_count(self) -> int:
        return 1 + len(self.case.perturbations)

    @property
    def _executor_index(self) -> int:
        return self.batch.schema.executors.index(self.executor)

    @property
    def base_run(self) -> int:
        return self._executor_index * self._variant_count

    @cached_property
    def steps(self) -> list[Step]:
        return decode_steps(self.batch, self.records, self.base_run)

    @cached_property
    def read_graph(self) -> networkx.DiGraph:
        """Edges from each cell to the steps that read it."""
        return _build_graph(
            (a.cell, s.index, {"value": a.value}) for s in self.steps for a in s.reads
        )

    @cached_property
    def write_graph(self) -> networkx.DiGraph:
        """Edges from each step to the cells that it wrote."""
        return _build_graph(
            (s.index, a.cell, {"value": a.value}) for s in self.steps for a in s.writes
        )

    @cached_property
    def causal_graph(self) -> networkx.DiGraph:
        """Edges from each cell that a step read to each other cell that the step changed."""
        return _build_graph(
            (read.cell, write.cell)
            for step in self.steps
            for write in step.writes
            for read in step.reads
            if write.is_change and read.cell != write.cell
        )

    @cached_property
    def information_flow(self) -> networkx.DiGraph:
        """Edges from each initial cell to the written cells whose final value depends on it."""
        sources: dict[str, dict[str, None]] = {}
        for step in self.steps:
            inputs: dict[str, None] = {}
            for access in step.accesses:
                if access.is_write:
                    sources[access.cell] = dict(inputs)
                else:
                    inputs |= sources.get(access.cell, {access.cell: None})
        return _build_graph(
            (source, cell) for cell, origins in sources.items() for source in origins
        )

    @cached_property
    def temporal_graph(self) -> networkx.DiGraph:
        """Edges from each turn to the cells that then differ from a run with an empty program."""
        states = self.records.states[self.base_run]
        idle_states = self.idle_records.states[self._executor_index]
        names = self.batch.schema.cell_names
        return _build_graph(
            (f"turn {turn + 1}", names[cell])
            for turn, cell in np.argwhere(is_different(states[1:], idle_states[1:])).tolist()
        )

    @cached_property
    def executor_divergence(self) -> dict[tuple[str, str], float]:
        schema, bases = self.batch.schema, slice(None, None, self._variant_count)
        after = self.records.after_cast[bases]
        changed = effects.compute_directions(schema, self.batch.worlds[bases], after) != 0
        shares = effects.compute_divergence(schema, changed[None], after[None])[0].tolist()
        return dict(zip(combinations(schema.executors, 2), shares, strict=True))

    @cached_property
    def perturbation_response(self) -> list[dict[str, Any]]:
        result = compute_responses(self.batch, self.records, self._variant_count)
        domains = np.array(self.batch.schema.domain_names)
        return [
            {
                "axis": perturbation.axis,
                "alters_trace": bool(result.alters_trace[self._executor_index, slot]),
                "alters_delta": bool(result.alters_delta[self._executor_index, slot]),
                "alters_future": bool(result.alters_future[self._executor_index, slot]),
                "moved_domains": domains[result.moved_domains[self._executor_index, slot]].tolist(),
            }
            for slot, perturbation in enumerate(self.case.perturbations)
        ]

    @cached_property
    def behaviour_fingerprint(self) -> str:
        """A character per domain cell: a material decrease (-), increase (+) or neither (.)."""
        signs = effects.compute_directions(
            self.batch.schema, self.batch.worlds, self.records.after_cast
        )
        return "".join(".+-"[sign] for sign in signs[self.base_run])

    @cached_property
    def causal_rank(self) -> int:
        return int(compute_causality(self.batch, self.records).rank[self.base_run])

    def as_json(self) -> dict[str, Any]:
        graphs = {name: list(getattr(self, name).edges(data=True)) for name in _GRAPHS}
        return graphs | {
            "executor_divergence": [[*pair, s] for pair, s in self.executor_divergence.items()],
            "perturbation_response": self.perturbation_response,
            "behaviour_fingerprint": self.behaviour_fingerprint,
            "causal_rank": self.causal_rank,
        }
