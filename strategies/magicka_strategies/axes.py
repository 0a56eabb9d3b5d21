"""Perturbation axes: those derived from each domain's surfaces, and the universe's own."""

import numpy as np

from magicka_runtime import Axis, SetupError, Universe, WorldSnapshot
from magicka_runtime.arrays import Array, is_different
from magicka_runtime.world.axes import AxisDescription
from magicka_strategies.choices import draw_choices
from magicka_strategies.sources import create_state_source
from magicka_strategies.surfaces import ATTEMPTS


class Axes:
    """All axes of a universe, and perturbations along them in bulk."""

    def __init__(self, universe: Universe) -> None:
        self.universe = universe
        self._source = create_state_source(universe)
        derived = self._source.axes
        self.all: list[AxisDescription] = [*derived, *universe.axes]
        self.names = tuple(axis.name for axis in self.all)
        self.domains = np.array([universe.schema.domain_names.index(a.domain) for a in self.all])
        self.expectations = np.array([axis.expected_trace_difference() for axis in self.all])
        self._derived_count = len(derived)
        self._by_domain = np.argsort(self.domains, kind="stable")
        self._counts = np.bincount(self.domains)
        self._starts = self._counts.cumsum() - self._counts

    def _select_axes(self, domains: Array, indices: Array) -> Array:
        axes: Array = self._by_domain[self._starts[domains] + indices % self._counts[domains]]
        return axes

    def perturb(
        self, worlds: Array, turns: Array, world_seeds: Array, seeds: Array, count: int
    ) -> tuple[Array, Array]:
        """Return perturbed [world, count, cell], and the axis of each, or -1 if none was valid.

        Domains are chosen round-robin from a random start, as are the axes within a domain. So the
        domains are covered evenly, and an axis repeats only after all others in its domain.
        """
        domain_count = len(self._counts)
        slots = np.arange(count)
        choices = draw_choices(seeds, "axes", 1 + 2 * count)
        domains = ((choices[:, :1] + slots) % domain_count).ravel()
        first = choices[:, 1 + slots % domain_count].ravel()
        axes = self._select_axes(domains, first + np.tile(slots // domain_count, len(worlds)))
        slot_seeds = choices[:, 1 + count :].ravel()
        world_indices = np.arange(len(worlds)).repeat(count)
        result, pending = worlds[:0], np.arange(len(world_indices))
        for attempt in range(ATTEMPTS):
            rows = world_indices[pending]
            context = worlds.take(rows, axis=0), turns[rows], world_seeds[rows]
            candidates, is_valid = self._try_perturbations(
                *context, axes[pending], slot_seeds[pending], attempt
            )
            if attempt:
                result[pending] = candidates
            else:
                result = candidates
            if not len(pending := pending[~is_valid]):
                break
            # A user's axis is deterministic, so the retry uses another axis of the domain.
            user_rows = pending[axes[pending] >= self._derived_count]
            axes[user_rows] = self._select_axes(domains[user_rows], first[user_rows] - 1 - attempt)
        axes[pending], result[pending] = -1, worlds[world_indices[pending]]
        shape = len(worlds), count
        return result.reshape(*shape, worlds.shape[1]), axes.reshape(shape)

    def _try_perturbations(
        self,
        worlds: Array,
        turns: Array,
        world_seeds: Array,
        axes: Array,
        seeds: Array,
        attempt: int,
    ) -> tuple[Array, Array]:
        universe, schema, candidates = self.universe, self.universe.schema, worlds.copy()
        self._source.perturb(candidates, world_seeds, axes, seeds, attempt)
        if not (universe.axes or universe.repair or universe.valid or schema.is_inferred):
            return candidates, np.ones(len(candidates), bool)
        for row in np.flatnonzero(axes >= self._derived_count):
            numbers = tuple(worlds[row].tolist())
            world = WorldSnapshot(schema, numbers, int(turns[row]), int(world_seeds[row]))
            candidates[row] = _apply_axis(universe.axes[axes[row] - self._derived_count], world)
        candidates, is_valid = universe.repair_and_validate(candidates, turns, world_seeds)
        changed = is_different(candidates, worlds)
        in_domain = schema.domain_of == self.domains[axes][:, None]
        changes_other_domain = (changed & ~in_domain & (schema.domain_of >= 0)).any(axis=1)
        return candidates, is_valid & (changed & in_domain).any(axis=1) & ~changes_other_domain


def _apply_axis(axis: Axis, world: WorldSnapshot) -> Array:
    schema, result = world.schema, axis.apply(world)
    if not isinstance(result, WorldSnapshot):
        raise SetupError(
            f"Axis {axis.name!r} returned {type(result).__name__}. Its apply(world) must return "
            "a world: use world.updated({...})."
        )
    cells = result.as_array()
    domain = schema.domain_names.index(axis.domain)
    in_other_domain = (schema.domain_of >= 0) & (schema.domain_of != domain)
    for cell in np.flatnonzero(is_different(cells, world.as_array()) & in_other_domain):
        raise SetupError(
            f"Axis {axis.name!r} changed {schema.cell_names[cell]}, but a perturbation stays "
            f"inside its domain, {axis.domain!r}. Give each domain an axis of its own."
        )
    return cells
