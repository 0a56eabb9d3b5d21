"""State sources, which draw worlds cell by cell or reach them by play."""

from typing import Any

from magicka_runtime import Universe
from magicka_runtime.games.universe import GameUniverse
from magicka_strategies.sources.cells import CellSource
from magicka_strategies.sources.plays import PlaySource
from magicka_strategies.sources.protocol import StateSource

__all__ = ["StateSource", "create_state_source"]


def create_state_source(universe: Universe) -> StateSource[Any]:
    return PlaySource(universe) if isinstance(universe, GameUniverse) else CellSource(universe)
