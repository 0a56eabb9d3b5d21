"""Find the fields that change with any rune, such as the mana that it costs or a card's discard."""

import numpy as np

from magicka_runtime import Universe
from magicka_runtime.arrays import Array
from pytest_magicka.sampling.casts import iterate_cast_blocks

_MAX_PROBES = 64
_MIN_CAST_SHARE = 0.5
_MIN_RUNE_SHARE = 0.6


def find_cost_cells(universe: Universe, stream: tuple[object, ...], count: int) -> Array:
    """Return a [cell] mask of the fields that most runes charge a price, or change identically."""
    schema = universe.schema
    block = next(iterate_cast_blocks(universe, stream, min(count, _MAX_PROBES)))
    starts, signs, checksums = list(schema.offsets.values()), [], []
    weights = np.sqrt(np.arange(2, schema.cell_count + 2))
    for batch in map(block.build_single_cast, range(len(schema.runes))):
        changes = np.nan_to_num(block.run(batch).after_cast - batch.worlds.astype(float))
        totals = np.add.reduceat(changes * schema.ordered, starts, axis=1)
        prices = np.sort(totals, axis=0)[len(totals) // 2]
        signs.append(np.sign(prices) * ((totals == prices).mean(axis=0) >= _MIN_CAST_SHARE))
        checksums.append(np.add.reduceat(changes * weights, starts, axis=1))
    commonest = np.sort(checksums, axis=0)[len(checksums) // 2]
    is_shared = (np.equal(checksums, commonest).mean(axis=0) >= _MIN_RUNE_SHARE) & (commonest != 0)
    is_cost = np.abs(np.mean(signs, axis=0)) >= _MIN_RUNE_SHARE
    is_cost |= is_shared.mean(axis=0) >= _MIN_CAST_SHARE
    cost_cell_count = is_cost[schema.field_indices[: schema.domain_cell_count]].sum()
    has_other_effects = (np.any(checksums, axis=(0, 1)) & ~is_cost).any()
    if 2 * cost_cell_count > schema.domain_cell_count or not has_other_effects:
        is_cost[:] = False  # these runes are all alike, which the gates must see
    mask: Array = is_cost[schema.field_indices]
    return mask
