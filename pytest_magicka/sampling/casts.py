"""Batches that cast one given rune at one step, for the probes of single runes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from magicka_runtime import Batch, Records, Universe
from magicka_runtime.arrays import Array
from magicka_strategies.bulk import ATTEMPTS, Generator
from magicka_strategies.choices import draw_choices
from magicka_strategies.sources import create_state_source
from pytest_magicka.sampling.probes import iterate_blocks


@dataclass(frozen=True)
class CastBlock:
    """Worlds with one program each. Executors are assigned round-robin."""

    universe: Universe
    batch: Batch
    seeds: Array

    def draw_choices(self, purpose: str, count: int = 1) -> Array:
        return draw_choices(self.seeds, purpose, count)

    def run(self, batch: Batch) -> Records:
        """Run the reference for its writes and states. The log may lack the reads."""
        return self.universe.reference.run(replace(batch, needs_reads=False))

    def take_first(self, count: int) -> CastBlock:
        return CastBlock(self.universe, self.batch.take_programs(0, count), self.seeds[:count])

    def draw_tokens(self, rune: int, operands: str = "operands") -> Array:
        choices = self.draw_choices(operands, self.batch.schema.token_width)
        return create_state_source(self.universe).draw_tokens(choices, rune, self.batch.seeds)

    def build_single_cast(self, rune: int, operands: str = "operands") -> Batch:
        """Return one-rune programs. `operands` names the random stream of their operands."""
        tokens = self.draw_tokens(rune, operands)[:, None].copy()
        return replace(self.batch, tokens=tokens, lengths=np.ones(len(tokens), np.int32))

    @cached_property
    def first_spells(self) -> Batch:
        return self.batch.select_first_spells()

    def truncate_first_spells(self, max_length: int) -> Batch:
        return replace(self.first_spells, lengths=self.first_spells.lengths.clip(max=max_length))

    def build_prefixes(self, max_length: int) -> Batch:
        """Return each program's first spell, truncated to leave room for one more rune."""
        longest = self.batch.schema.program_length[1]
        lengths = self.first_spells.lengths.clip(max=min(max_length, longest - 1))
        return replace(
            self.batch, tokens=self.batch.tokens[:, : max_length + 1].copy(), lengths=lengths
        )

    def append_rune(self, prefix: Batch, rune: int, operands: str = "operands") -> Batch:
        tokens, lengths = prefix.tokens.copy(), prefix.lengths
        tokens[np.arange(len(tokens)), lengths] = self.draw_tokens(rune, operands)
        return replace(prefix, tokens=tokens, lengths=lengths + 1)

    @cached_property
    def unrelated(self) -> Batch:
        return draw_unrelated_worlds(Generator(self.universe), self.batch, self.seeds)

    def move_to_unrelated_worlds(self, batch: Batch) -> Batch:
        """Return the casts of `batch`, each in an independently drawn world."""
        other = self.unrelated
        return replace(batch, worlds=other.worlds, turns=other.turns, seeds=other.seeds)

    @cached_property
    def one_turn(self) -> Batch:
        """Empty programs, followed by one turn."""
        return replace(self.build_single_cast(0).clear_programs(), future=1)


def iterate_cast_blocks(
    universe: Universe, stream: tuple[object, ...], count: int
) -> Iterator[CastBlock]:
    schema, generator = universe.schema, Generator(universe)
    for indices in iterate_blocks(schema, 0, count, 2):
        cases = generator.draw(stream, indices, perturbations=0)
        executors = len(schema.executors)
        runs = np.arange(len(indices)) * executors + indices % executors
        batch = replace(cases.build_base_batch().take(runs), future=0, origins=None)
        yield CastBlock(universe, batch, cases.seeds[:, 2])


def draw_unrelated_worlds(generator: Generator, batch: Batch, seeds: Array) -> Batch:
    """Return `batch` with new worlds, one drawn from each of `seeds`."""
    starts = draw_choices(seeds, "unrelated world", 1)[:, 0] // ATTEMPTS
    world_seeds, worlds, turns = (
        a.repeat(batch.lanes, axis=0) for a in generator.search_worlds(starts)
    )
    return replace(batch, worlds=worlds, turns=turns, seeds=world_seeds)
