"""Behaviour mutants of a game. Each wraps one callback, and is detected by comparing plays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from magicka_runtime import Token
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.observations import find_divergence, observe_play
from magicka_runtime.games.playthrough import GameCrash, GameDriver, get_fault_name
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.mutation.model import ANY_GATE, Inapplicable, MutantOutcome
from pytest_magicka.replay.determinism import Recording, record_play
from pytest_magicka.replay.plays import get_play_source
from pytest_magicka.replay.workload import Workload

_MAX_CELLS = 256  # evenly spread
_MIN_PRESENCE = 0.25  # of the sampled states, so that a few plays contain the cell
_CACHED_PLAYS = 16

type Wrapper = Callable[..., object]  # takes the original callback, then its arguments


@dataclass
class GameMutant:
    name: str
    callback: str
    wrapper: Wrapper
    family = "behaviour"
    expected_gate = ANY_GATE

    def mutate(self, game: GameDeclaration) -> GameDeclaration:
        callback: Any = partial(self.wrapper, getattr(game, self.callback))
        return replace(game, **{self.callback: callback})


def create_game_mutants(universe: GameUniverse) -> Iterator[GameMutant]:
    schema, game, layout = universe.schema, universe.game, universe.survey.layout
    assert layout is not None
    samples = universe.starts.samples
    is_common = np.isfinite(samples).mean(axis=0) >= _MIN_PRESENCE
    varies = np.fmax.reduce(samples) > np.fmin.reduce(samples)
    cells = np.flatnonzero(is_common & varies & universe.starts.get(0).writable)
    indices = np.linspace(0, len(cells) - 1, min(len(cells), _MAX_CELLS)).round().astype(int)
    for callback, event in ("cast_spell", "a cast"), ("advance_turn", "a turn"):
        for cell in cells[indices].tolist() if getattr(game, callback) else ():
            name = f"{schema.cell_names[cell]} is off after {event}"
            yield GameMutant(name, callback, partial(_alter_cell, universe, cell))
    for rune in schema.rune_names:
        yield GameMutant(f"{rune} is ignored", "cast_spell", partial(_drop_rune, rune))
    for index, executor in enumerate(schema.executors if len(schema.executors) > 1 else ()):
        swap = partial(_replace_executor, executor, schema.executors[index - 1])
        yield GameMutant(f"{executor} casts as {schema.executors[index - 1]}", "cast_spell", swap)
    for fault in layout.faults:
        yield GameMutant(f"the fault {fault} is lost", "cast_spell", partial(_drop_fault, fault))


def _alter_cell(
    universe: GameUniverse, cell: int, callback: Wrapper, state: object, *arguments: object
) -> object:
    result, projection = callback(state, *arguments), universe.starts.projection
    binding = projection.bind(state)
    if projection.find_present_cells(state)[cell]:
        value = np.frombuffer(projection.read(state, binding.slots))[cell]
        others = universe.starts.samples[:, cell]
        for other in others[np.isfinite(others) & (others != value)][:1]:
            binding.write(cell, other)
    return result


def _drop_rune(
    rune: str, cast: Wrapper, state: object, spell: Sequence[Token], *arguments: object
) -> object:
    remaining = tuple(token for token in spell if token.rune != rune)
    return cast(state, remaining, *arguments) if remaining else None


def _replace_executor(
    old: str, new: str, cast: Wrapper, state: object, spell: object, executor: str, rng: object
) -> object:
    return cast(state, spell, new if executor == old else executor, rng)


def _drop_fault(fault: str, cast: Wrapper, *arguments: object) -> object:
    result = cast(*arguments)
    return None if get_fault_name(result) == fault else result


class PlayPool:
    """The corpus's first plays, with the original game's observations."""

    def __init__(self, universe: GameUniverse, workload: Workload) -> None:
        self._driver, self._workload = universe.drivers["reference"], workload
        self._schema = universe.schema
        self._recordings: dict[int, Recording] = {}

    def _get_recording(self, index: int) -> Recording:
        source = get_play_source(self._schema, self._workload, index)
        recording = self._recordings.get(index) or record_play(self._driver, source)
        if index < _CACHED_PLAYS:
            self._recordings[index] = recording
        return recording

    def test_mutant(self, mutant: GameMutant, gate: str, max_plays: int) -> MutantOutcome:
        """`gate` is the gate that reports a divergence."""
        driver = GameDriver(mutant.mutate(self._driver.game), "under_test")
        driver.monitor, driver.constants = self._driver.monitor, self._driver.constants
        driver.is_mutant, move_count = True, 0
        try:
            for index in range(min(max_plays, len(self._workload.seeds))):
                play, expected, *_ = self._get_recording(index)
                if divergence := find_divergence(expected, observe_play(driver, play)):
                    return MutantOutcome("killed", gate, f"It differs at {divergence.path}.")
                move_count += len(play.moves)
        except GameCrash as crash:
            return MutantOutcome("killed", "no_crashes", str(crash))
        finally:
            driver.end_moves()
        if not move_count:
            raise Inapplicable("No play has a move.")
        return MutantOutcome("survived", note=f"Its plays are unchanged in {move_count:,} moves.")
