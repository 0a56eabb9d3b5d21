"""Measure what changes when one cell, or one field of a game, is redrawn."""

from dataclasses import replace
from typing import Self

import numpy as np

from magicka_runtime import Schema
from magicka_runtime.arrays import Array, compute_transitive_closure, is_different
from magicka_runtime.games.universe import GameUniverse
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.batch import FUTURE_TURNS
from magicka_strategies.builders import build_cells
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.context import SamplingContext
from pytest_magicka.sampling.measures import ProbeEvidence
from pytest_magicka.sampling.probes import iterate_blocks, replace_cells
from pytest_magicka.sampling.statistics import add_rows

MIN_REACH = 0.5
_MAX_GROUPS = 256
_MIN_WORLDS = 448  # with no effect in so many, the interval of a share ends below 1%
_FIRST_WORLDS = 16
_ENOUGH_EFFECTS = 8


def list_groups(schema: Schema) -> tuple[Array, list[str]]:
    """Return the group of each cell, and the groups' names. A group is redrawn as a whole."""
    if not schema.is_inferred:
        count = min(schema.cell_count, _MAX_GROUPS)
        groups = np.arange(schema.cell_count) * count // schema.cell_count
        names = np.split(np.array(schema.cell_names), np.flatnonzero(np.diff(groups)) + 1)
        return groups, [" to ".join(dict.fromkeys(part[[0, -1]].tolist())) for part in names]
    # A cast reaches few of a game's tiles, and few states have each kind of pending event.
    labels = np.array([field.name for field in schema.field_of], object)
    for group, cells in schema.group_cells.items():
        labels[cells] = f"the {group} state"
    indices = {label: index for index, label in enumerate(dict.fromkeys(labels))}
    return np.array([indices[label] for label in labels]), list(indices)


class Influence(ProbeEvidence):
    """Groups whose influence is plain are probed in few worlds, and the others in many."""

    alters_worlds = True
    probe_counts: Array  # [group]: in which it was altered
    effect_counts: Array  # [group]: in which another domain cell changed
    links: Array  # [source group, target group]: the number of changed cells
    is_scored: Array  # [group]: an objective reads it, so it matters without any influence

    @classmethod
    def collect(cls, context: SamplingContext) -> Self:
        schema = context.universe.schema
        count = len(list_groups(schema)[1])
        evidence = cls(
            np.zeros(count), np.zeros(count), np.zeros((count, count)), _find_scored_groups(context)
        )
        remaining, size = max(context.volumes.rune_probes, _MIN_WORLDS), _FIRST_WORLDS
        pending = np.arange(count)
        while remaining and len(pending):
            stream = context.seed, "influence", remaining
            for block in iterate_cast_blocks(context.universe, stream, size):
                evidence._add_probes(block, pending)
            is_plain = evidence.effect_counts >= _ENOUGH_EFFECTS
            is_plain &= evidence.compute_reach(schema) >= MIN_REACH
            pending = np.flatnonzero(~is_plain & ~evidence.is_scored)
            remaining -= size
            size = min(2 * size, remaining)
        return evidence

    def compute_reach(self, schema: Schema) -> Array:
        """Return, for each group, the share of the domains that a chain of links leads to."""
        reached = compute_transitive_closure((self.links > 0) | np.eye(len(self.links), dtype=bool))
        reached[reached[:, self.is_scored > 0].any(axis=1)] = True  # it ends in a score
        by_cell = reached[:, list_groups(schema)[0][: schema.domain_cell_count]]
        shares: Array = np.logical_or.reduceat(by_cell, schema.domain_starts[:-1], axis=1).mean(1)
        return shares

    def _add_probes(self, block: CastBlock, pending: Array) -> None:
        schema, size = block.batch.schema, len(block.batch)
        batch = replace(block.batch, future=FUTURE_TURNS, needs_reads=False, reroll=1)
        expected, groups = block.run(batch).states, list_groups(schema)[0]
        group_starts = np.flatnonzero(np.diff(groups, prepend=-1))
        for indices in iterate_blocks(schema, 0, len(pending), size):
            runs, sources = np.tile(np.arange(size), len(indices)), pending[indices].repeat(size)
            base, is_redrawn = batch.take(runs), groups == sources[:, None]
            altered = replace_cells(base, is_redrawn, draw_other_values(block)[runs])
            worlds, is_valid = block.universe.repair_and_validate(
                altered.worlds, base.turns, base.seeds
            )
            # A game's entity that is absent cannot be altered.
            rows = np.flatnonzero(is_valid & is_different(worlds, base.worlds).any(axis=1))
            if not len(rows):
                continue
            states = block.run(replace(base, worlds=worlds).take(rows)).states
            is_changed = find_material_differences(schema, states, expected[runs[rows]]).any(axis=1)
            is_changed &= ~is_redrawn[rows]
            has_effect = is_changed[:, : schema.domain_cell_count].any(axis=1)
            self.probe_counts += np.bincount(sources[rows], minlength=len(self.links))
            self.effect_counts += np.bincount(sources[rows], has_effect, len(self.links))
            add_rows(np.add.reduceat(is_changed, group_starts, 1, float), sources[rows], self.links)


def _find_scored_groups(context: SamplingContext) -> Array:
    groups, names = list_groups(context.universe.schema)
    if not isinstance(context.universe, GameUniverse):
        return np.zeros(len(names), bool)
    seeds = next(context.iterate_cast_blocks(_FIRST_WORLDS, _FIRST_WORLDS)).batch.seeds.tolist()
    return np.isin(np.arange(len(names)), groups[context.universe.runtime.find_scored_cells(seeds)])


def draw_other_values(block: CastBlock) -> Array:
    """Return [world, cell] values from anywhere in each cell's range, even on a sparse map."""
    schema = block.batch.schema
    return build_cells(schema, block.draw_choices("other values", schema.cell_count))
