"""The plays that `magicka fuzz` resumes from: a cache, with one play by name on each line."""

import gzip
import json
import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from magicka_runtime import Move, Play, SetupError, Universe
from magicka_runtime.games.universe import GameUniverse
from pytest_magicka.failures.model import StoredCase
from pytest_magicka.failures.staleness import find_world_rejection
from pytest_magicka.replay.files import lock_directory, write_atomically

DIRECTORY = ".magicka-fuzz"


def get_corpus_path(root: Path, universe_name: str) -> Path:
    return root / DIRECTORY / f"{re.sub(r'[^\w.]', '-', universe_name)}.jsonl.gz"


def load_plays(path: Path) -> list[str]:
    try:
        return gzip.decompress(path.read_bytes()).decode().splitlines() if path.exists() else []
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise SetupError(f"{path} cannot be read: {error}. Delete it to start anew.") from None


def save_plays(path: Path, lines: Iterable[str]) -> None:
    with lock_directory(path.parent):
        (path.parent / ".gitignore").write_text("*\n", encoding="utf-8")
        write_atomically(path, gzip.compress("\n".join(lines).encode(), compresslevel=1))


def encode_play(play: Play) -> str:
    world = play.world and dict(zip(play.world.schema.cell_names, play.world.numbers, strict=True))
    return json.dumps([*play.to_json(), world], separators=(",", ":"))


def decode_play(line: str, universe: Universe) -> Play | None:
    """Drop what `universe` no longer allows, since any play that is left is a useful seed."""
    *data, cells = json.loads(line)
    play = Play.from_json(data)
    moves = tuple(_iterate_legal_moves(play, universe))
    if not moves or isinstance(universe, GameUniverse) != (cells is None):
        return None
    if cells is None:
        return replace(play, moves=moves)
    start = StoredCase(world=cells, turn=0, seed=play.seed, program=[], perturbations=[])
    if find_world_rejection(universe, start):
        return None
    return replace(play, moves=moves, world=start.build(universe.schema).world)


def _iterate_legal_moves(play: Play, universe: Universe) -> Iterator[Move]:
    schema, legal_tokens = universe.schema, frozenset(universe.legal_tokens)
    is_legal = legal_tokens.__contains__ if legal_tokens else schema.is_valid_token
    for move in play.moves:
        if move.executor is None and universe.reference.passes_turns:
            yield move
        elif move.executor in schema.executors and (spell := tuple(filter(is_legal, move.spell))):
            yield Move(move.executor, spell)
