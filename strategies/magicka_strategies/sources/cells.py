"""Worlds drawn cell by cell, or made by the universe's builder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from magicka_runtime import Batch, GeneratedCase, Play, RuneProgram, Universe, WorldSnapshot
from magicka_runtime.arrays import Array
from magicka_strategies.builders import build_tokens, generate_programs, generate_worlds
from magicka_strategies.sources.play_shrinking import PLAY_PASSES
from magicka_strategies.sources.protocol import ShrinkPass
from magicka_strategies.sources.shrinking import (
    iterate_halves,
    lower_operands,
    remove_ranges,
    restart_on_success,
)
from magicka_strategies.surfaces import DerivedAxis, Surfaces, derive_axes

_MAX_SKIPPED_MOVES = 256


@dataclass(frozen=True)
class CellSource:
    universe: Universe

    @cached_property
    def axes(self) -> list[DerivedAxis]:
        return derive_axes(self.universe.schema)

    @cached_property
    def _surfaces(self) -> Surfaces:
        return Surfaces(self.universe.schema, self.axes)

    def list_shrink_passes(self, case: GeneratedCase | Play) -> Sequence[ShrinkPass[Any]]:
        if isinstance(case, GeneratedCase):
            program_passes = _remove_runes, self._skip_first_runes, _lower_operands
            passes: Any = _remove_perturbations, *program_passes, _reset_cells, _lower_cells
            return list(map(restart_on_success, passes))
        if self.universe.builder:  # only its own worlds are known to be possible
            return PLAY_PASSES
        starts = (partial(_shrink_start, propose) for propose in (_reset_cells, _lower_cells))
        passes = self._skip_first_moves, *starts
        return *PLAY_PASSES, *map(restart_on_success, passes)

    def draw_worlds(self, seeds: Array) -> tuple[Array, Array, Array]:
        return generate_worlds(self.universe, seeds)

    def draw_programs(self, seeds: Array, world_seeds: Array) -> tuple[Array, Array]:
        return generate_programs(self.universe, seeds)

    def draw_tokens(self, choices: Array, rune: int, world_seeds: Array) -> Array:
        return build_tokens(self.universe, choices, rune)

    def perturb(
        self, worlds: Array, world_seeds: Array, axes: Array, seeds: Array, attempt: int
    ) -> None:
        self._surfaces.perturb(worlds, axes, seeds, attempt)

    def is_valid_candidate(self, candidate: Any, original: Any) -> bool:
        """Allow a malformed token that is in `original`, because it may cause the failure."""
        if isinstance(candidate, Play):
            if candidate.world is original.world and not self.universe.legal_tokens:
                return True
            candidate, original = map(_flatten_play, (candidate, original))
        universe, world = self.universe, candidate.world
        new_tokens = set(candidate.program.tokens) - set(original.program.tokens)
        if universe.legal_tokens and not new_tokens <= set(universe.legal_tokens):
            return False
        variants = world, *(change.apply(world) for change in candidate.perturbations)
        worlds = np.array([variant.as_array() for variant in variants])
        context = (np.full(len(worlds), value) for value in (world.turn, world.seed))
        repaired, valid = universe.repair_and_validate(worlds, *context)
        return bool(valid.all()) and np.array_equal(repaired, worlds, equal_nan=True)

    def _skip_first_runes(self, case: GeneratedCase) -> Iterator[GeneratedCase]:
        """Replace a prefix of the program by the world that it produces."""
        tokens = case.program.tokens
        for prefix_length in range(len(tokens), 0, -1):
            start = Batch.of(case.world, RuneProgram(tokens[:prefix_length]), case.executors[0])
            for executor in range(len(case.executors)):
                batch = replace(start, executors=start.executors + executor, future=0)
                try:
                    numbers = tuple(self.universe.reference.run(batch).after_cast[0].tolist())
                except Exception:  # the prefix crashes the reference, so it produces no world
                    continue
                world = replace(case.world, numbers=numbers)
                yield replace(case, world=world, program=RuneProgram(tokens[prefix_length:]))

    def _skip_first_moves(self, play: Play) -> Iterator[Play]:
        """Start from the generated world that is nearest to one in the middle of the play."""
        schema, world, candidates = self.universe.schema, play.world, []
        for index, (executor, spell) in enumerate(play.moves[:-1][:_MAX_SKIPPED_MOVES], 1):
            assert world is not None
            batch = Batch.of(world, RuneProgram(spell), executor or schema.executors[0])
            try:
                cells = self.universe.reference.run(replace(batch, future=int(not spell))).states
            except Exception:  # the move crashes the reference, so it produces no world
                break
            turn = world.turn + (not spell)
            world = replace(world, numbers=tuple(cells[0, -1].tolist()), turn=turn)
            if index.bit_count() == 1 or (len(play.moves) - index).bit_count() == 1:
                numbers = schema.fit(cells[0, -1].clip(schema.draw_low, schema.draw_high))
                start = replace(world, numbers=tuple(numbers.tolist()), turn=0)
                candidates.append(Play(play.seed, play.moves[index:], start))
        return reversed(candidates)


def _flatten_play(play: Play) -> GeneratedCase:
    assert play.world is not None
    return GeneratedCase(play.world, RuneProgram(tuple(t for m in play.moves for t in m.spell)))


def _shrink_start(
    propose: Callable[[GeneratedCase], Iterator[GeneratedCase]], play: Play
) -> Iterator[Play]:
    for case in propose(_flatten_play(play.truncate(0))):
        yield Play(case.world.seed, play.moves, case.world)


def _remove_perturbations(case: GeneratedCase) -> Iterator[GeneratedCase]:
    if case.perturbations:
        for world in (case.world, *(p.apply(case.world) for p in case.perturbations)):
            yield replace(case, world=world, perturbations=())
    for perturbation in case.perturbations:
        if len(case.perturbations) > 1:
            yield replace(case, perturbations=(perturbation,))
        elif len(perturbation.cells) > 1:
            yield from (
                replace(case, perturbations=(replace(perturbation, cells=(c,)),))
                for c in perturbation.cells
            )


def _remove_runes(case: GeneratedCase) -> Iterator[GeneratedCase]:
    for tokens in remove_ranges(case.program.tokens):
        yield replace(case, program=RuneProgram(tokens))


def _lower_operands(case: GeneratedCase) -> Iterator[GeneratedCase]:
    for tokens in lower_operands(case.program.tokens):
        yield replace(case, program=RuneProgram(tokens))


def _find_nondefault_cells(world: WorldSnapshot) -> tuple[Array, Array]:
    """Return the default world, and the cells in which `world` differs from it."""
    defaults = WorldSnapshot.of(world.schema, {}).as_array()
    return defaults, np.flatnonzero(world.as_array() != defaults)


def _set_cells(case: GeneratedCase, cells: Array, values: Array) -> GeneratedCase:
    numbers = case.world.as_array()
    numbers[cells] = values
    return replace(case, world=replace(case.world, numbers=tuple(numbers.tolist())))


def _reset_cells(case: GeneratedCase) -> Iterator[GeneratedCase]:
    if case.world.turn:
        yield replace(case, world=replace(case.world, turn=0))
    if case.world.seed:
        yield replace(case, world=replace(case.world, seed=0))
    defaults, nondefault = _find_nondefault_cells(case.world)
    for part in iterate_halves(len(nondefault)):
        yield _set_cells(case, nondefault[part], defaults[nondefault[part]])


def _lower_cells(case: GeneratedCase) -> Iterator[GeneratedCase]:
    (defaults, nondefault) = _find_nondefault_cells(case.world)
    numbers = case.world.as_array()
    for share in (0.5, 0.9, 0.99):
        for cell in nondefault[case.world.schema.is_integral[nondefault], None]:
            lower = defaults[cell] + np.trunc(
                (numbers[cell].astype(float) - defaults[cell]) * share
            )
            yield _set_cells(case, cell, lower)
