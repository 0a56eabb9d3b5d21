"""Mutants in which a rune or an executor copies another, or a rune has no effect."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from magicka_runtime import Batch, Records, Runtime, Token, Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.mutation.structural.collapses import remap_runes
from pytest_magicka.mutation.structural.model import Prediction, Simplification

_MAX_PAIRS = 512
_UNUSED = Prediction("rune_usefulness")
# An exempt world weighs more where the original is the stronger of the two.
_RUNE_COPY = Prediction("distinct_runes", "likeness", lambda threshold: (1 - threshold) / 20)
_EXECUTOR_COPY = _RUNE_COPY._replace(gate="distinct_executors", check="")


def simplify_runes(universe: Universe) -> Iterator[Simplification]:
    names = universe.schema.rune_names
    for rune, name in enumerate(names):
        yield Simplification(f"{name} does nothing", "rune", _UNUSED, partial(_skip_rune, rune))
    for rune, original in _list_pairs(len(names)):
        if _can_substitute(universe, rune, original):
            mapping = np.where(np.arange(len(names)) == rune, original, np.arange(len(names)))
            name = f"{names[rune]} is a copy of {names[original]}"
            yield Simplification(name, "rune", _RUNE_COPY, partial(remap_runes, mapping))


def simplify_executors(universe: Universe) -> Iterator[Simplification]:
    names = universe.schema.executors
    for executor, original in _list_pairs(len(names)):
        name = f"{names[executor]} is a copy of {names[original]}"
        alteration = partial(replace_executor, executor, original)
        yield Simplification(name, "executor", _EXECUTOR_COPY, alteration)


def _list_pairs(count: int) -> Iterator[tuple[int, int]]:
    """Yield (copy, original) pairs. For `count` 2, the second pair is a collapse mutant."""
    pairs = (
        (index, (index + offset) % count) for offset in range(1, count) for index in range(count)
    )
    return islice(pairs, 1 if count == 2 else _MAX_PAIRS)


def _can_substitute(universe: Universe, rune: int, original: int) -> bool:
    """Return whether `rune` and `original` accept exactly the same operands."""
    schema, legal = universe.schema, universe.legal_tokens
    if isinstance(universe, GameUniverse) and universe.game.get_legal_tokens:
        return False
    names = schema.rune_names
    remapped_tokens = {Token(names[original], t.operands) for t in legal if t.rune == names[rune]}
    has_same_operands = np.array_equal(*schema.operand_sizes[[rune, original]])
    return has_same_operands and remapped_tokens == {t for t in legal if t.rune == names[original]}


def _skip_rune(rune: int, runtime: Runtime, batch: Batch) -> Records:
    """Replace `rune` with a malformed token, and clear the resulting fault."""
    tokens = batch.tokens.copy()
    tokens[tokens[..., 0] == rune, 0] = -1
    records = runtime.run(replace(batch, tokens=tokens))
    records.faults[batch.runes == rune] = 0
    return records


def replace_executor(executor: int, original: int, runtime: Runtime, batch: Batch) -> Records:
    executors = np.where(batch.executors == executor, original, batch.executors)
    return runtime.run(replace(batch, executors=executors))
