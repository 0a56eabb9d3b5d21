"""Does every cell matter?

For each cell, in a domain or not, the share of probes in which another value there materially
changes another domain cell, after the cast or within 3 turns. A cell is probed until that has
happened 8 times, or in at least 448 worlds.

`reach` is the least share of the domains that any cell reaches by a chain of such changes. This
finds cells that affect only one another. Past 256 cells, adjacent cells are grouped, so decoration
next to real cells can be missed. For a `Game`, each path in a domain is one group, and so is each
of `causal`, `observation`, `execution` and `time`. What a game's objective reads is exempt, and a
chain may end there.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from magicka_runtime.arrays import is_different
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.batch import FUTURE_TURNS
from pytest_magicka.gates.example_context import ExampleContext, format_list
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Measurement,
    Report,
    at_least,
    estimate_share,
)
from pytest_magicka.sampling.influence import MIN_REACH, Influence, draw_other_values, list_groups
from pytest_magicka.sampling.probes import replace_cells, run_probe

_MIN_REACH_PROBES = 128  # after fewer, a chain may yet be found


def compute_measurements(context: GateContext, evidence: Influence) -> Findings:
    names, reaches = list_groups(context.schema)[1], evidence.compute_reach(context.schema)
    for group, total in enumerate(evidence.probe_counts):
        if (total or not context.schema.is_inferred) and not evidence.is_scored[group]:
            name, example = names[group], partial(show_changed_cells, group)
            yield estimate_share(name, count := evidence.effect_counts[group], total, "", example)
            if count:
                subject, reach = f"domains that {name} reaches by any chain", reaches[group]
                interval = (reach, 1) if total < _MIN_REACH_PROBES and reach < MIN_REACH else None
                yield Measurement(subject, reach, total, "reach", example, interval)


def show_changed_cells(group: int, context: ExampleContext) -> Iterator[str]:
    schema, batch = context.schema, replace(context.block.batch, future=FUTURE_TURNS, reroll=1)
    groups, names = list_groups(schema)
    altered = replace_cells(batch, mask := groups == group, draw_other_values(context.block))
    probe = run_probe(context.sampling.universe, batch, altered, FUTURE_TURNS)
    states = probe.records.states, context.run_batch(batch).states
    counts = (find_material_differences(schema, *states).any(axis=1) & ~mask).sum(axis=0)
    world_count = is_different(probe.batch.worlds, batch.worlds)[:, mask].any(axis=1).sum()
    cells = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    yield f"In {world_count} worlds, {names[group]} was redrawn before a program and three turns."
    changes = (f"{schema.cell_names[cell]} in {counts[cell]}" for cell in cells)
    yield f"That moved {format_list(changes, 'no other cell')}."


GATE = Gate(
    "cell_influence",
    Report.PARTICIPATION,
    compute_measurements,
    limits={"": at_least(0.01), "reach": at_least(MIN_REACH)},
    advice="That value hardly ever matters to any other domain cell, or only to a few that feed "
    "one another, so it is decoration. Let a rune or the turn depend on it, or take it out of the "
    "domains.",
)
