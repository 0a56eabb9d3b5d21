"""Hypothesis strategies, over the same builders as the bulk generators."""

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from magicka_runtime import (
    Game,
    GeneratedCase,
    Perturbation,
    Play,
    RuneProgram,
    Schema,
    Universe,
    WorldSnapshot,
)
from magicka_runtime.arrays import Array
from magicka_runtime.games.game import get_universe, unwrap_crashes
from magicka_runtime.games.players import RandomPlayer, play_moves
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.games.universe import GameUniverse
from magicka_strategies.axes import Axes
from magicka_strategies.builders import TURN_COUNT, build_cells, count_levels
from magicka_strategies.choices import draw_choices
from magicka_strategies.primitives import SEEDS, draw_index, draw_is_typical, get_integer_strategy
from magicka_strategies.programs import rune_programs
from magicka_strategies.sources import create_state_source

__all__ = ["cases", "perturbations", "plays", "rune_programs", "worlds"]

_MAX_EDITS = 64
_MAX_MASK_BLOCKS = 128


@st.composite
def worlds(draw: st.DrawFn, universe: Universe | Game, *, at_limits: bool = False) -> WorldSnapshot:
    """Draw valid worlds, which shrink towards the lowest value in all but a few cells.

    With `at_limits`, many cells are at a finite bound of their legal range. A game's worlds are
    those that play reaches.
    """
    universe = get_universe(universe)
    schema, seeds = universe.schema, np.array([draw(SEEDS)])
    if universe.builder is not None or schema.is_inferred:
        with unwrap_crashes():
            cells, turns, is_valid = create_state_source(universe).draw_worlds(seeds)
    else:
        turns = np.array([draw(get_integer_strategy(0, TURN_COUNT - 1))])
        cells = _draw_cells(draw, schema, seeds, at_limits)
        cells, is_valid = universe.repair_and_validate(cells, turns, seeds)
    assume(is_valid[0])
    return WorldSnapshot(schema, tuple(cells[0].tolist()), int(turns[0]), int(seeds[0]))


def _draw_cells(draw: st.DrawFn, schema: Schema, seeds: Array, at_limits: bool) -> Array:
    """Draw a seeded background and a few edits, so the draw count is independent of world size."""
    counts = count_levels(schema)
    choices = draw_choices(seeds, "world", schema.cell_count)
    bounds = np.where(choices >> 50 & 1, counts - 1, 0)
    mixed = np.where(choices >> 51 & 1, bounds, choices)
    backgrounds = [mixed, bounds, choices * 0 + counts - 1] if at_limits else [choices]
    is_typical = draw_is_typical(draw)
    choices = backgrounds[draw_index(draw, len(backgrounds))] * is_typical
    choices = choices * _draw_cell_mask(draw, schema.cell_count)
    # Edits favour low values and would overwrite all of a small world, so half ignore them.
    applies_edits = draw_index(draw, 2) == 0
    for cell in draw(st.lists(get_integer_strategy(0, schema.cell_count - 1), max_size=_MAX_EDITS)):
        level = draw(get_integer_strategy(0, int(counts[cell]) - 1))
        if applies_edits:
            choices[0, cell] = level
    cells = build_cells(schema, choices)
    if at_limits:
        cells = np.where((choices == 0) & np.isfinite(schema.low), schema.low, cells)
        cells = np.where((choices == counts - 1) & np.isfinite(schema.high), schema.high, cells)
    return cells


def _draw_cell_mask(draw: st.DrawFn, count: int) -> Array:
    """Draw a mask that is nearly all true. Shrinking clears the blocks that a failure allows."""
    size = min(count, _MAX_MASK_BLOCKS)
    blocks = np.frombuffer(draw(st.binary(min_size=size, max_size=size)), np.uint8)
    mask: Array = blocks[np.arange(count) * size // count] > 0
    return mask


def _perturb(axes: Axes, world: WorldSnapshot, seed: int, count: int) -> tuple[Perturbation, ...]:
    turns, world_seeds, seeds = np.array([[world.turn], [world.seed], [seed]])
    cells, chosen = axes.perturb(world.as_array()[None], turns, world_seeds, seeds, count)
    return tuple(
        Perturbation.between(axes.names[axis], world, WorldSnapshot(world.schema, tuple(numbers)))
        for numbers, axis in zip(cells[0].tolist(), chosen[0], strict=True)
        if axis >= 0
    )


def perturbations(
    universe: Universe | Game, world: WorldSnapshot
) -> st.SearchStrategy[Perturbation]:
    """Draw valid changes to one domain of `world`, along any of the universe's axes."""
    axes = Axes(get_universe(universe))
    return SEEDS.map(lambda seed: _perturb(axes, world, seed, 1)).filter(len).map(lambda p: p[0])


def cases(
    universe: Universe | Game,
    *,
    world: st.SearchStrategy[WorldSnapshot] | None = None,
    program: st.SearchStrategy[RuneProgram] | None = None,
    min_perturbations: int = 0,
    max_perturbations: int = 10,
) -> st.SearchStrategy[GeneratedCase]:
    """Draw cases for `resolve`. `world` and `program` override the default strategies."""
    universe = get_universe(universe)
    axes = Axes(universe)

    def assemble_case(
        base: WorldSnapshot, runes: RuneProgram | int, count: int, seed: int
    ) -> GeneratedCase:
        if isinstance(runes, int):
            runes = _draw_legal_program(universe, base, runes)
        return GeneratedCase(base, runes, _perturb(axes, base, seed, count) if count else ())

    needs_legal_tokens = isinstance(universe, GameUniverse) and universe.game.get_legal_tokens
    default_programs = SEEDS if needs_legal_tokens else rune_programs(universe)
    return st.builds(
        assemble_case,
        worlds(universe) if world is None else world,
        default_programs if program is None else program,
        st.sampled_from(range(min_perturbations, max_perturbations + 1)),
        SEEDS,
    )


def _draw_legal_program(universe: Universe, world: WorldSnapshot, seed: int) -> RuneProgram:
    seeds = np.array([[seed], [world.seed]])
    with unwrap_crashes():
        tokens, lengths = create_state_source(universe).draw_programs(*seeds)
    return universe.schema.decode(tokens[0, : lengths[0]])


def plays(game: Game, *, max_moves: int = 64) -> st.SearchStrategy[Play]:
    """Draw legal plays for `game.replay`. They shrink towards fewer moves.

    A play in which the game crashes ends with that move, so the test reproduces the crash.
    """

    def generate_play(seed: int, move_count: int) -> Play:
        player = RandomPlayer(game.move_schema, seed)
        try:
            return play_moves(game.driver, seed, player, move_count).play
        except GameCrash as crash:
            return crash.play

    return st.builds(generate_play, SEEDS, st.sampled_from(range(max_moves + 1)))
