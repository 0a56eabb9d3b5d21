"""Helpers for the reproduction tests that a game's failures print, and for users' own tests."""

import os
import pickle
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicka_runtime.games.game import Game, unwrap_crashes
from magicka_runtime.games.observations import Observation, find_divergence, observe_state
from magicka_runtime.games.playthrough import GameDriver, Playthrough, get_fault_name
from magicka_runtime.games.state.differences import Difference

__all__ = ["call_in_new_process", "find_differences", "observe"]

_CHILD_SCRIPT = """
import pickle, runpy, sys, pathlib
file, name, exchange = *sys.argv[1:3], pathlib.Path(sys.argv[3])
function = runpy.run_path(file)[name]
exchange.write_bytes(pickle.dumps(function(*pickle.loads(exchange.read_bytes()))))
"""


def observe(game: Game, state: object, result: object = None) -> Observation:
    """Return all that the gates compare for `state`, whose last move returned `result`."""
    playthrough = Playthrough(GameDriver(game, "reference"), 0, random.Random(0))
    playthrough.state = state
    with unwrap_crashes():
        return observe_state(playthrough, get_fault_name(result))


def find_differences(first: Observation, second: Observation) -> list[Difference]:
    """Return the first few differences between two results of `observe`."""
    divergence = find_divergence([first], [second])
    return divergence.differences if divergence else []


def call_in_new_process(function: Callable[..., Any], *arguments: object, hash_seed: int) -> Any:
    """Call a module-level `function` in a new interpreter with that `PYTHONHASHSEED`."""
    variables = {"PYTHONHASHSEED": str(hash_seed), "PYTHONPATH": os.pathsep.join(sys.path)}
    with tempfile.TemporaryDirectory() as directory:
        exchange = Path(directory, "exchange")
        exchange.write_bytes(pickle.dumps(arguments))
        target = function.__code__.co_filename, function.__name__
        command = [sys.executable, "-c", _CHILD_SCRIPT, *target, str(exchange)]
        subprocess.run(command, env=os.environ | variables, check=True)
        return pickle.loads(exchange.read_bytes())
