"""The eight attacks that simplify a run's inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from operator import attrgetter

import numpy as np

from magicka_runtime import Batch, Schema, Universe
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_strategies.builders import count_levels
from pytest_magicka.sampling.calibration import Calibration
from pytest_magicka.sampling.probes import replace_cells

ALIAS_LEVELS = 4
_get_domain_names = attrgetter("domain_names")


def _list_default_variant(schema: Schema) -> Sequence[str]:
    return [""]


@dataclass(frozen=True)
class Attack:
    """A smaller model. `compress(batch, variant, calibration)` returns the inputs that it keeps.

    `variant` holds each run's index into `variants(schema)`. The universe passes if, for every
    variant, the compressed runs fail to reproduce enough of the runs that the variant concerns.
    """

    name: str
    compress: Callable[[Batch, Array, Calibration], Batch]
    variants: Callable[[Schema], Sequence[str]] = _list_default_variant
    requires: str = ""  # a feature that the universe may lack
    by_target: bool = False  # each variant judges one domain's changes, and the counts are pooled
    is_local: bool = False  # it concerns few steps, so it is judged where it first shows
    # Returns [variant, domain]: the domains that the model replaces.
    get_replaced_domains: Callable[[Schema], Array] | None = None

    def get_kept_domains(self, schema: Schema) -> Array:
        """Return a boolean [variant, domain] array of those that the model does not replace."""
        if self.by_target:
            return _get_single_domains(schema)
        if self.get_replaced_domains and not (replaced := self.get_replaced_domains(schema)).all():
            return ~replaced
        return np.ones((len(self.variants(schema)), len(schema.domains)), bool)


def _get_single_domains(schema: Schema) -> Array:
    return np.eye(len(schema.domains), dtype=bool)


def get_domain_pairs(schema: Schema) -> Array:
    """Return a boolean [pair, domain] membership array."""
    pairs = np.array(schema.domain_pairs, int).reshape(-1, 2)
    members: Array = _get_single_domains(schema)[pairs].any(axis=1)
    return members


@cache
def get_domain_masks(schema: Schema) -> Array:
    """Return a boolean [domain, cell] membership array."""
    masks: Array = schema.domain_of == np.arange(len(schema.domains))[:, None]
    return masks


def list_pair_names(schema: Schema) -> Sequence[str]:
    return [f"{schema.domain_names[a]} + {schema.domain_names[b]}" for a, b in schema.domain_pairs]


def _remove_domain(batch: Batch, variant: Array, calibration: Calibration) -> Batch:
    return replace_cells(batch, get_domain_masks(batch.schema)[variant], calibration.medians)


def merge_domains(batch: Batch, variant: Array, calibration: Calibration | None = None) -> Batch:
    """Set both domains of a pair to their cell-wise mean. An unordered cell is copied instead."""
    schema, worlds = batch.schema, batch.worlds.copy()
    pairs = np.array(schema.domain_pairs)[variant]
    tables = schema.draw_low, schema.span, schema.ordered, schema.is_integral
    _merge_cells(worlds, pairs, _order_domain_cells(schema), schema.domain_starts, tables)
    return replace(batch, worlds=worlds)


@cache
def _order_domain_cells(schema: Schema) -> Array:
    """Return the domain cells, with each domain's ordered cells first, to pair like with like."""
    count = schema.domain_cell_count
    return np.lexsort((~schema.ordered[:count], schema.domain_of[:count]))


@kernel
def _merge_cells(
    worlds: Array, pairs: Array, cells: Array, starts: Array, tables: tuple[Array, ...]
) -> None:
    low, span, ordered, is_integral = tables
    for run in range(len(worlds)):
        first, second = pairs[run, 0], pairs[run, 1]
        cell_count = min(starts[first + 1] - starts[first], starts[second + 1] - starts[second])
        for offset in range(cell_count):
            a, b = cells[starts[first] + offset], cells[starts[second] + offset]
            unit_a = (worlds[run, a] - low[a]) / span[a]
            unit_b = (worlds[run, b] - low[b]) / span[b]
            finer = unit_a if span[a] >= span[b] else unit_b  # makes merging idempotent
            merged = (unit_a + unit_b) / 2 if ordered[a] & ordered[b] else finer
            for cell in (a, b):
                value = low[cell] + min(max(merged, 0), 1) * span[cell]
                worlds[run, cell] = np.floor(value + 0.5 + 1e-9) if is_integral[cell] else value


def _fold_constants(batch: Batch, variant: Array, calibration: Calibration) -> Batch:
    schema, is_folded = batch.schema, np.zeros(batch.schema.cell_count, bool)
    cells = schema.domain_cell_count
    variances = calibration.variances / np.where(schema.ordered, schema.span, 4)[:cells] ** 2
    is_folded[np.argsort(variances, kind="stable")[: -(-cells // 4)]] = True
    return replace_cells(batch, is_folded, calibration.medians)


def _delete_edges(batch: Batch, variant: Array, calibration: Calibration) -> Batch:
    incoming = calibration.influence.T.copy()
    np.fill_diagonal(incoming, np.inf)
    weaker = np.argsort(incoming, axis=1, kind="stable")[:, : len(incoming) // 2]
    pinned = get_domain_masks(batch.schema)[weaker].max(axis=1)
    return replace_cells(batch, pinned[variant], calibration.medians)


def _alias_states(batch: Batch, variant: Array, calibration: Calibration) -> Batch:
    worlds = batch.worlds.copy()
    _quantise_cells(worlds, *_build_bin_tables(batch.schema))
    return replace(batch, worlds=worlds)


@cache
def _build_bin_tables(schema: Schema) -> tuple[Array, Array]:
    """Return each cell's three bin edges, and the midpoints of its four bins."""
    bin_counts = np.minimum(ALIAS_LEVELS, count_levels(schema) // 2)
    width = (schema.span + schema.is_integral) / bin_counts
    level = np.arange(ALIAS_LEVELS)[:, None]
    edges = np.where(level < bin_counts, schema.draw_low + level * width, np.inf)[1:]
    midpoints = schema.draw_low + (np.minimum(level, bin_counts - 1) + 0.5) * width
    return edges, schema.fit(midpoints - schema.is_integral / 2)


@kernel
def _quantise_cells(worlds: Array, edges: Array, midpoints: Array) -> None:
    for run in range(len(worlds)):
        for cell in range(worlds.shape[1]):
            value, rounded = worlds[run, cell], midpoints[0, cell]
            for level in range(1, ALIAS_LEVELS):
                rounded = midpoints[level, cell] if value >= edges[level - 1, cell] else rounded
            worlds[run, cell] = rounded


def _flatten_time(batch: Batch, variant: Array, calibration: Calibration) -> Batch:
    worlds, cells = batch.worlds.copy(), batch.schema.group_cells["time"]
    worlds[:, cells] = calibration.medians[cells]
    return replace(batch, worlds=worlds, turns=np.zeros_like(batch.turns))


def make_beliefs_true(batch: Batch, *_: object) -> Batch:
    schema, worlds = batch.schema, batch.worlds.copy()
    beliefs = schema.group_cells["observation"]
    worlds[:, beliefs] = schema.fit(worlds[:, schema.observed], beliefs)
    return replace(batch, worlds=worlds)


def use_first_executor(batch: Batch, *_: object) -> Batch:
    return replace(batch, executors=np.zeros_like(batch.executors))


DOMAIN_REMOVAL = Attack(
    "domain removal", _remove_domain, _get_domain_names, get_replaced_domains=_get_single_domains
)
DOMAIN_MERGING = Attack(
    "domain merging",
    merge_domains,
    list_pair_names,
    "domains",
    get_replaced_domains=get_domain_pairs,
)
ATTACKS = (
    DOMAIN_REMOVAL,
    DOMAIN_MERGING,
    Attack("constant folding", _fold_constants),
    Attack("causal edge deletion", _delete_edges, _get_domain_names, "domains", by_target=True),
    Attack("state aliasing", _alias_states),
    Attack("temporal flattening", _flatten_time, requires="time", is_local=True),
    Attack("observation flattening", make_beliefs_true, requires="beliefs", is_local=True),
    Attack("executor identity erasure", use_first_executor, requires="executors"),
)


def list_attacks(universe: Universe) -> list[Attack]:
    """Return the built-in and user-defined attacks whose required feature `universe` has."""
    return [a for a in (*ATTACKS, *universe.attacks) if a.requires not in universe.missing_features]
