"""States that a game's own play reaches, perturbed with values from other such states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from magicka_runtime import TURN, Move, Play, RuneProgram, Token, TraceDifference
from magicka_runtime.arrays import Array
from magicka_runtime.games.cells.starts import count_spells
from magicka_runtime.games.players import RandomPlayer
from magicka_runtime.games.universe import GameUniverse
from magicka_strategies.builders import build_cells, build_tokens, generate_programs, join_spells
from magicka_strategies.choices import draw_choices
from magicka_strategies.sources.play_shrinking import PLAY_PASSES
from magicka_strategies.sources.protocol import ShrinkPass

# The share of a domain's cells that each axis changes. The last copies one donor state, and the
# others draw each cell alone, because two states of a sparse map differ in few cells.
_EXTENTS = {"resample half of": 0.5, "resample all of": 1.0, "replace all of": 1.0}
_DONOR_ATTEMPTS = 2
_CHOICE_RANGE = 2**53


class _DonorAxis(NamedTuple):
    name: str
    domain: str
    share: float

    def expected_trace_difference(self) -> TraceDifference:
        return TraceDifference.DOWNSTREAM


@dataclass(frozen=True)
class PlaySource:
    universe: GameUniverse

    @cached_property
    def axes(self) -> list[_DonorAxis]:
        return [
            _DonorAxis(f"{verb} {domain}", domain, share)
            for domain in self.universe.schema.domain_names
            for verb, share in _EXTENTS.items()
        ]

    def list_shrink_passes(self, case: Play) -> Sequence[ShrinkPass[Play]]:
        return PLAY_PASSES

    def draw_worlds(self, seeds: Array) -> tuple[Array, Array, Array]:
        cells, turns = [], []
        for start in map(self.universe.starts.get, seeds.tolist()):
            cells.append(start.cells)
            turns.append(sum(move.executor is None for move in start.play.moves))
        return np.array(cells), np.array(turns, np.int64), np.ones(len(seeds), bool)

    def draw_programs(self, seeds: Array, world_seeds: Array) -> tuple[Array, Array]:
        """Each program is several spells, separated by NEXT_SPELL."""
        schema = self.universe.schema
        count, longest = count_spells(schema), schema.program_length[1]
        tokens = np.zeros((len(seeds), count, longest + 1, schema.token_width), np.int32)
        lengths = np.zeros((len(seeds), count), np.int32)
        if self.universe.game.get_legal_tokens is None:
            spell_seeds = draw_choices(seeds, "spells", count)
            for index in range(count):
                spells = generate_programs(self.universe, spell_seeds[:, index])
                tokens[:, index, :longest], lengths[:, index] = spells
        else:
            for row, seed in enumerate(seeds.tolist()):
                for index, spell in enumerate(self._play_spells(seed, int(world_seeds[row]))):
                    tokens[row, index, : len(spell)] = schema.encode(RuneProgram(spell))
                    lengths[row, index] = len(spell)
        return join_spells(tokens, lengths)

    def _play_spells(self, seed: int, world_seed: int) -> list[tuple[Token, ...]]:
        """Return spells that are legal in turn for the first executor."""
        schema, starts = self.universe.schema, self.universe.starts
        playthrough, executor = starts.resume(starts.get(world_seed)), schema.executors[0]
        player, spells = RandomPlayer(schema, seed), list[tuple[Token, ...]]()
        while len(spells) < count_spells(schema) and not playthrough.is_terminal():
            spells.append(spell := player.draw_spell(playthrough, executor))
            if spell:
                playthrough.apply(Move(executor, spell))
            if playthrough.game.advance_turn and not playthrough.is_terminal():
                playthrough.apply(TURN)
        starts.driver.end_moves()
        return spells

    def draw_tokens(self, choices: Array, rune: int, world_seeds: Array) -> Array:
        """Draw a legal token if the world has one. An illegal token is logged as a fault."""
        schema, tokens = self.universe.schema, build_tokens(self.universe, choices, rune)
        for row, start in enumerate(map(self.universe.starts.get, world_seeds.tolist())):
            name = schema.rune_names[rune]
            if legal := [token for token in start.legal_tokens or () if token.rune == name]:
                tokens[row] = schema.encode(RuneProgram((legal[choices[row, 0] % len(legal)],)))[0]
        return tokens

    def perturb(
        self, worlds: Array, world_seeds: Array, axes: Array, seeds: Array, attempt: int
    ) -> None:
        schema, samples = self.universe.schema, self.universe.starts.samples
        choices = draw_choices(seeds, f"perturbation {attempt}", 1 + 2 * schema.cell_count)
        values, priorities = np.split(choices[:, 1:], 2, axis=1)
        domains, extents = np.divmod(axes, len(_EXTENTS))
        donors = build_cells(schema, values)
        if attempt < _DONOR_ATTEMPTS:
            copies_state = extents == len(_EXTENTS) - 1
            donors[copies_state] = samples[choices[copies_state, 0] % len(samples)]
        _, writable = self.universe.starts.get_worlds(world_seeds)
        eligible = (schema.domain_of == domains[:, None]) & (donors != worlds) & ~np.isnan(donors)
        eligible &= writable
        shares = np.array([*_EXTENTS.values()])[extents]
        chosen = priorities < shares[:, None] * _CHOICE_RANGE
        chosen[np.arange(len(worlds)), (priorities * eligible).argmax(axis=1)] = True
        np.copyto(worlds, donors, where=chosen & eligible)

    def is_valid_candidate(self, candidate: Play, original: Play) -> bool:
        """Accept every candidate, because a replay skips the moves that have become illegal."""
        return True
