"""Find why a stored failure can no longer be replayed. Each reason is a lowercase clause."""

import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice

import numpy as np

from magicka_runtime import Play, Schema, Token, Universe
from magicka_runtime.arrays import is_different
from magicka_runtime.games.players import ScriptedPlayer, play_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver
from magicka_runtime.games.state.differences import find_differences
from magicka_runtime.world.cases import Cases
from magicka_runtime.world.schema import NEXT_SPELL_TOKEN
from pytest_magicka.failures.model import AnyStoredCase, StoredCase

_UNKNOWN_RUNE = "?"  # in a deliberately malformed program
_COMPARED_SEEDS = 3
_MAX_START_VALUES = 32
_SCALAR = re.compile(r"[-+.\de]+|True|False|'[^']*'|\w+\.\w+")


def find_schema_mismatch(case: AnyStoredCase, schema: Schema, *, at_edges: bool) -> str | None:
    """With `at_edges`, allow out-of-range operands, which the edge search generates."""
    if isinstance(case, StoredCase):
        worlds = [case.world | cells for _, cells in case.perturbations]
        reasons = [find_cell_mismatch(world, schema) for world in (case.world, *worlds)]
        tokens = (Token(*token) for token in case.program)
        reasons.append(find_token_mismatch(tokens, schema, at_edges=at_edges))
        return next(filter(None, reasons), None)
    if case.world and (reason := find_cell_mismatch(case.world, schema)):
        return reason
    for executor, _ in case.moves:
        if executor not in (None, *schema.executors):
            return f"the executor {executor!r} is no longer declared"
    tokens = (Token(*token) for _, spell in case.moves for token in spell)
    return find_token_mismatch(tokens, schema, at_edges=False)


def find_cell_mismatch(world: Mapping[str, float], schema: Schema) -> str | None:
    """A removed cell is reported only if `schema` has a new one, which suggests a rename."""
    removed = [name for name in world if name not in schema.index]
    if removed and (new := [name for name in schema.cell_names if name not in world]):
        return f"the cell {removed[0]!r} is no longer declared, and {new[0]!r} is new"
    names = [name for name in world if name in schema.index]
    values = np.array([world[name] for name in names], float)
    for index in np.flatnonzero(is_different(schema.fit(values, schema.cells(names)), values))[:1]:
        return f"the cell {names[index]!r} can no longer hold {world[names[index]]}"
    return None


def find_token_mismatch(tokens: Iterable[Token], schema: Schema, *, at_edges: bool) -> str | None:
    arities = {rune.name: len(rune.operands) for rune in schema.runes}
    for token in tokens:
        if token.rune == _UNKNOWN_RUNE or schema.is_valid_token(token):
            continue
        if token == NEXT_SPELL_TOKEN and schema.is_inferred:
            continue
        if token.rune not in arities:
            return f"the rune {token.rune!r} is no longer declared"
        if not at_edges or arities[token.rune] != len(token.operands):
            return f"the operands of {token} no longer fit its rune"
    return None


def find_world_rejection(universe: Universe, stored: StoredCase) -> str | None:
    """Return why the universe's `valid` or `repair` rejects the world of `stored`, if it does."""
    batch = Cases.from_cases([stored.build(universe.schema)]).build_batch()
    repaired, is_valid = universe.repair_and_validate(batch.worlds, batch.turns, batch.seeds)
    if not is_valid.all():
        return "the universe's `valid` refuses its world"
    # A repair that is not idempotent changes even the worlds that it made.
    repaired_twice, _ = universe.repair_and_validate(repaired, batch.turns, batch.seeds)
    is_idempotent = not is_different(repaired_twice, repaired).any()
    cells = universe.schema.cells(name for name in stored.world if name in universe.schema.index)
    if is_idempotent and is_different(repaired, batch.worlds)[:, cells].any():
        return "the universe's `repair` changes its world"
    return None


def find_illegal_move(driver: GameDriver, play: Play) -> str | None:
    """Replay `play`, and describe its first move that is no longer legal."""
    player = ScriptedPlayer(driver.game.move_schema, play.moves)
    with suppress(GameCrash):  # a play that crashes still fails
        played = [*play_moves(driver, play.seed, player, sys.maxsize).moves, None]
        for index, (expected, actual) in enumerate(zip(play.moves, played, strict=False)):
            if expected != actual:
                return f"its move {index + 1} ({expected}) can no longer be made"
    return None


def sample_start(driver: GameDriver, seed: int) -> dict[str, str]:
    """Return some scalar values of the initial state that depend on `seed`, by path."""
    values: dict[str, str] = {}
    with suppress(GameCrash):
        snapshot = driver.start(seed).take_snapshot()
        for other_seed in range(seed + 1, seed + 1 + _COMPARED_SEEDS):
            differences = find_differences(snapshot, driver.start(other_seed).take_snapshot())
            values |= {item.path: item.first for item in islice(differences, _MAX_START_VALUES)}
    # An object's text would change with any field that its class gains.
    scalars = (pair for pair in values.items() if _SCALAR.fullmatch(pair[1]))
    return dict(islice(scalars, _MAX_START_VALUES))


def find_changed_start(driver: GameDriver, seed: int, stored: Mapping[str, str]) -> str | None:
    """Detect that `seed` gives another initial state, as after a new draw in `create_state`."""
    values = sample_start(driver, seed) if stored else {}
    for path, value in stored.items():
        if values.get(path, value) != value:
            return (
                f"create_state now makes another state from its seed ({path} was {value}). If "
                "its moves are worth keeping from that state, migrate with --accept-new-starts"
            )
    return None
