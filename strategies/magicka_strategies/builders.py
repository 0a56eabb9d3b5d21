"""Build worlds and programs from choices.

A choice is an integer from 0 to 2**53, and 0 gives the simplest value.
"""

import numpy as np

from magicka_runtime import Schema, Universe, WorldSnapshot
from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel
from magicka_runtime.world.schema import NEXT_SPELL
from magicka_runtime.world.snapshot import apply_hook
from magicka_strategies.choices import draw_choices

FLOAT_STEPS = 2**32
TURN_COUNT = 100


def count_levels(schema: Schema) -> Array:
    """Return the number of distinct values that the generator can give each cell."""
    return np.where(schema.is_integral, schema.span, FLOAT_STEPS).astype(np.int64) + 1


def build_cells(schema: Schema, choices: Array) -> Array:
    """Return [world, cell] values from `choices` of the same shape."""
    counts = count_levels(schema)
    cells, steps = np.empty(choices.shape, schema.dtype), schema.span / (counts - 1)
    _build_cells(choices, counts, schema.draw_low, steps, schema.draw_high, cells)
    return cells


@kernel
def _build_cells(
    choices: Array, counts: Array, low: Array, steps: Array, high: Array, cells: Array
) -> None:
    for world in range(len(cells)):
        for cell in range(cells.shape[1]):
            # Compute the remainder by float division, which vectorizes. It can only round up.
            choice, count = choices[world, cell], counts[cell]
            level = choice - np.int64(choice / count) * count
            level += count if level < 0 else 0
            cells[world, cell] = min(low[cell] + level * steps[cell], high[cell])


def build_tokens(universe: Universe, choices: Array, rune: int | None = None) -> Array:
    """Return tokens from `choices` [..., rune and operands], restricted to `rune` if given."""
    schema, legal = universe.schema, universe.legal_token_rows
    if rune is not None:
        legal = legal[legal[:, 0] == rune]
    if len(legal):
        legal_tokens: Array = legal[choices[..., 0] % len(legal)]
        return legal_tokens
    tokens = np.empty(choices.shape, np.int32)
    tokens[..., 0] = choices[..., 0] % len(schema.runes) if rune is None else rune
    tokens[..., 1:] = choices[..., 1:] % schema.operand_sizes.take(tokens[..., 0], axis=0)
    return tokens


def generate_worlds(universe: Universe, seeds: Array) -> tuple[Array, Array, Array]:
    """Return the cells and the turn of each seed's world, and whether the world is valid."""
    schema = universe.schema
    turns = draw_choices(seeds, "turn", 1)[:, 0] % TURN_COUNT
    if universe.builder is None:
        cells = build_cells(schema, draw_choices(seeds, "world", schema.cell_count))
    else:
        default_world = WorldSnapshot.of(schema, {})
        built = [
            apply_hook("builder", default_world, universe.builder(seed)) for seed in seeds.tolist()
        ]
        cells = np.array([w.numbers for w in built], schema.dtype).reshape(-1, schema.cell_count)
    cells, is_valid = universe.repair_and_validate(cells, turns, seeds)
    return cells, turns, is_valid


def generate_programs(universe: Universe, seeds: Array) -> tuple[Array, Array]:
    """Return the zero-padded tokens and the length of each seed's program."""
    (shortest, longest), width = universe.schema.program_length, universe.schema.token_width
    choices = draw_choices(seeds, "program", 1 + longest * width)
    lengths = (shortest + choices[:, 0] % (longest - shortest + 1)).astype(np.int32)
    tokens = build_tokens(universe, choices[:, 1:].reshape(-1, longest, width))
    tokens[np.arange(longest) >= lengths[:, None]] = 0
    return tokens, lengths


def join_spells(tokens: Array, lengths: Array) -> tuple[Array, Array]:
    """Return programs from [program, spell, step, ...] `tokens`, with NEXT_SPELL between spells.

    `tokens` needs one spare step in each spell, which this overwrites.
    """
    np.put_along_axis(tokens[..., 0], lengths[..., None], NEXT_SPELL, axis=2)
    sizes = lengths + (np.arange(lengths.shape[1]) < lengths.shape[1] - 1)
    is_used = np.arange(tokens.shape[2]) < sizes[..., None]
    return select_tokens(tokens.reshape(len(tokens), -1, tokens.shape[3]), is_used)


def select_tokens(tokens: Array, is_used: Array) -> tuple[Array, Array]:
    """Return the zero-padded tokens for which `is_used` is true, and each program's length."""
    is_used = is_used.reshape(tokens.shape[:2])
    order = np.argsort(~is_used, axis=1, kind="stable")
    selected = np.take_along_axis(tokens * is_used[..., None], order[..., None], axis=1)
    return selected, is_used.sum(axis=1, dtype=np.int32)
