"""A rune's marginal effect: what a spell does with it, less what the spell does without it."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from magicka_runtime import Batch, Records
from magicka_runtime.arrays import Array
from magicka_runtime.world.batch import FUTURE_TURNS
from magicka_strategies.builders import select_tokens
from pytest_magicka.sampling.casts import CastBlock

CONTEXT_TOKENS = 2  # at most, before the rune and again after it


class Contrast(NamedTuple):
    with_rune: Records
    without_rune: Records
    is_comparable: Array  # [probe]: false where the rune's cost made a game's spell fail


class SpellContexts:
    """A short spell for each world of `block`, into which each rune can be inserted."""

    def __init__(self, block: CastBlock, *, continues: bool = False) -> None:
        """With `continues`, the rest of each program follows its spell."""
        self._block, batch = block, block.batch
        spell_lengths = block.first_spells.lengths[:, None]
        sizes = np.minimum(spell_lengths, batch.schema.program_length[1] - 1)
        positions = np.minimum(block.draw_choices("position") % (CONTEXT_TOKENS + 1), sizes // 2)
        steps = np.arange(batch.steps)
        self._is_before = steps < positions
        self._is_after = ~self._is_before & (steps < np.minimum(positions + CONTEXT_TOKENS, sizes))
        if continues:
            self._is_after = ~self._is_before & (steps < sizes) | (steps >= spell_lengths)
            self._is_after &= batch.within_programs

    def build_spells(self, rune: int | None, *, has_suffix: bool = True) -> Batch:
        """Return the spells with `rune` inserted, or with nothing inserted for None."""
        batch, token = self._block.batch, self._block.draw_tokens(rune or 0)[:, None]
        is_inserted = np.full((len(batch), 1), rune is not None)
        is_used = np.hstack([self._is_before, is_inserted, self._is_after & has_suffix])
        tokens, lengths = select_tokens(np.hstack([batch.tokens, token, batch.tokens]), is_used)
        tokens = tokens[:, : max(lengths.max(), 1)].copy()
        future = FUTURE_TURNS * has_suffix
        return replace(batch, tokens=tokens, lengths=lengths, future=future, reroll=1)

    @cached_property
    def baseline(self) -> Records:
        return self._block.run(self.build_spells(None))

    @cached_property
    def after_prefix(self) -> Array:
        """The cells just before the inserted rune."""
        return self._block.run(self.build_spells(None, has_suffix=False)).after_cast

    def compare(self, rune: int, baseline: Records | None = None) -> Contrast:
        records, baseline = self._block.run(self.build_spells(rune)), baseline or self.baseline
        has_same_faults = np.count_nonzero(records.faults, 1) == np.count_nonzero(
            baseline.faults, 1
        )
        return Contrast(
            records, baseline, has_same_faults | (not self._block.batch.schema.is_inferred)
        )
