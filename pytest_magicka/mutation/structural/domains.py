"""Mutants that disconnect one domain or merge a pair of domains."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from magicka_runtime import Batch, Records, Universe
from magicka_runtime.arrays import Array
from pytest_magicka.mutation.structural.collapses import has_amounts
from pytest_magicka.mutation.structural.model import Prediction, Simplification, pin_cells
from pytest_magicka.mutation.structural.rewriting import Rewrite
from pytest_magicka.sampling.attacks import get_domain_masks, list_pair_names, merge_domains

# Each of these figures is a share of runs, so it cannot exceed the share of exempt worlds.
_READ_ONLY = Prediction("domain_mutation", "", lambda threshold: threshold / 2)
_WRITE_ONLY = _READ_ONLY._replace(gate="domain_influence")
_DECORATIVE = _READ_ONLY._replace(gate="domain_appearance")
_INERT = _READ_ONLY._replace(gate="domain_removal")
_MERGED = Prediction("domain_merging", "", lambda threshold: threshold / 4)
_MAX_STEP_SIZE = 1 / 16  # of a cell's range


def simplify_domains(universe: Universe) -> Iterator[Simplification]:
    schema, rewrite = universe.schema, partial(Rewrite, universe)
    for name, cells in zip(schema.domain_names, get_domain_masks(schema), strict=True):
        pinned = rewrite(transform=partial(pin_cells, cells), unread=cells)
        rows = [
            ("is read-only", _READ_ONLY, rewrite(unwritten=cells)),
            ("is write-only", _WRITE_ONLY, pinned),
            ("is decorative", _DECORATIVE, replace(pinned, unwritten=cells)),
            ("is read in vain", _INERT, replace(pinned, unread=False, unwritten=cells)),
        ]
        # A game's seed also determines its random rolls, which no domain explains.
        if has_amounts(schema) and not schema.is_inferred:
            dominant = rewrite(
                transform=partial(pin_cells, ~cells),
                unwritten=~schema.ordered,
                sizes=partial(_compute_small_sizes, int(cells.argmax())),
            )
            rows.append(("decides all", Prediction("domain_dominance"), dominant))
        for text, prediction, alteration in rows:
            is_required = prediction in (_READ_ONLY, _WRITE_ONLY, _DECORATIVE)
            yield Simplification(f"{name} {text}", "domain", prediction, alteration, is_required)


def _compute_small_sizes(cell: int, batch: Batch, records: Records) -> Array:
    """Large changes would meet the bounds, through which every domain would still decide a part."""
    units = (batch.worlds[:, [cell]] - batch.schema.draw_low[cell]) / batch.schema.span[cell]
    sizes: Array = (_MAX_STEP_SIZE * units).repeat(batch.steps, axis=1)
    return sizes


def simplify_pairs(universe: Universe) -> Iterator[Simplification]:
    schema = universe.schema
    for pair, name in enumerate(list_pair_names(schema)):
        alteration = Rewrite(universe, transform=partial(_merge_pair, pair))
        prediction = _MERGED.limit_variants(len(schema.domain_pairs))
        yield Simplification(f"{name} are merged", "pair", prediction, alteration, True)


def _merge_pair(pair: int, batch: Batch) -> Batch:
    return merge_domains(batch, np.full(len(batch), pair))
