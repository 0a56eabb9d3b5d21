"""The `Universe` that a game builds from its survey."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from magicka_runtime.arrays import Array, is_different
from magicka_runtime.games.cells.layout import build_schema
from magicka_runtime.games.cells.reads import Unobservable
from magicka_runtime.games.cells.runtime import GameRuntime
from magicka_runtime.games.cells.starts import Starts
from magicka_runtime.games.declaration import GameDeclaration
from magicka_runtime.games.players import RandomPlayer
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Traits
from magicka_runtime.games.survey import Survey, survey_game
from magicka_runtime.world.batch import Batch, encode_programs
from magicka_runtime.world.runes import RuneProgram
from magicka_runtime.world.universe import Universe

_OBSERVED_WORLDS = 12


@dataclass(frozen=True, kw_only=True)
class GameUniverse(Universe):
    """The game under test is compared on full plays, so it is in `drivers`, not `under_test`."""

    game: GameDeclaration
    survey: Survey
    drivers: Mapping[str, GameDriver]
    runtime: GameRuntime  # the reference, also where a mutant has replaced `reference`

    @property
    def starts(self) -> Starts:
        return self.runtime.starts

    @property
    def missing_features(self) -> dict[str, str]:
        missing, layout = super().missing_features, self.survey.layout
        if self.game.under_test is not None:
            del missing["under_test"]
        if "reads" in missing:
            missing["reads"] += f" ({self.survey.why_unobservable})"
        if layout is not None and layout.uses_snapshot:
            missing["perturbations"] = (
                "a state that can be perturbed (paths match get_snapshot only)"
            )
        if self.game.save_state is None:
            missing["save"] = "save_state and load_state"
        return missing

    def create_port_runtime(self) -> GameRuntime | None:
        """Return a runtime for the game under test with the reference's layout, or None."""
        driver, layout = self.drivers.get("under_test"), self.survey.layout
        return GameRuntime(driver, Starts(driver, layout)) if driver and layout else None

    def repair_and_validate(self, worlds: Array, turns: Array, seeds: Array) -> tuple[Array, Array]:
        return self.starts.repair(worlds, seeds), np.ones(len(worlds), bool)


def create_drivers(game: GameDeclaration) -> dict[str, GameDriver]:
    games = {"reference": game, "under_test": game.under_test}
    return {role: GameDriver(value, role) for role, value in games.items() if value is not None}


def create_universe(drivers: Mapping[str, GameDriver], survey: Survey | None) -> GameUniverse:
    """Build the universe without playing. Without a layout, it supports only full plays."""
    survey, driver = survey or Survey(Traits()), drivers["reference"]
    driver.traits, schema, runtime = survey.traits, driver.game.move_schema, GameRuntime(driver)
    if survey.layout is not None:
        schema = build_schema(schema, survey.layout)
        starts = Starts(driver, survey.layout)
        runtime = GameRuntime(driver, starts, observes_reads=not survey.why_unobservable)
    return GameUniverse(
        schema,
        reference=runtime,
        invariants=driver.game.invariants,
        objectives=driver.game.objectives,
        game=driver.game,
        survey=survey,
        drivers=drivers,
        runtime=runtime,
    )


def survey_universe(
    drivers: Mapping[str, GameDriver], *, with_cells: bool, max_seconds: float = math.inf
) -> Survey:
    survey = survey_game(drivers["reference"], with_cells=with_cells, max_seconds=max_seconds)
    if survey.layout is None:
        return survey
    return replace(survey, why_unobservable=_verify_observation(create_universe(drivers, survey)))


def _verify_observation(universe: GameUniverse) -> str:
    """Return why reads cannot be observed, or "" if an observer does not change any cast."""
    if "perturbations" in universe.missing_features:
        return "paths match get_snapshot only"
    starts, schema = universe.starts, universe.schema
    observing = GameRuntime(starts.driver, starts, observes_reads=True)
    for seed in range(_OBSERVED_WORLDS):
        try:
            start = starts.get(seed)
            executor = seed % len(schema.executors)
            player = RandomPlayer(schema, seed)
            spell = player.draw_spell(starts.resume(start), schema.executors[executor])
            inputs = np.array([executor], np.int16), np.zeros(1, np.int64), np.array([seed])
            programs = encode_programs(schema, [RuneProgram(spell)])
            batch = Batch(schema, start.cells[None], *inputs, *programs)
            expected = universe.runtime.run(batch)
        except GameCrash:  # the gates report it
            continue
        try:
            with suppress(GameCrash):
                if not is_different(observing.run(batch).states, expected.states).any():
                    continue
        except Unobservable as reason:
            return str(reason)
        return (
            "a cast acts differently under observation: it tests a type, or aliases a list or dict"
        )
    return ""
