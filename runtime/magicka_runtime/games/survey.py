"""Infer a game's traits and cell layout by playing it."""

import math
import random
import time
from collections.abc import Iterator
from dataclasses import dataclass

from magicka_runtime.errors import SetupError
from magicka_runtime.games.cells.inference import infer_layout
from magicka_runtime.games.cells.layout import Layout
from magicka_runtime.games.cells.sampling import PathTree
from magicka_runtime.games.paths import (
    collect_paths,
    get_children,
    get_patterns,
    has_match,
    suggest_path,
)
from magicka_runtime.games.players import RandomPlayer, iterate_moves
from magicka_runtime.games.playthrough import GameCrash, GameDriver, Playthrough, Traits
from magicka_runtime.games.traits import determine_traits

_PLAY_COUNT = 64
_MIN_PLAY_COUNT = 4  # regardless of the deadline
_MAX_MOVES = 128
_SAMPLES_PER_PLAY = 4
_MAX_PATH_SEARCH_MOVES = 20_000


@dataclass(frozen=True)
class Survey:
    traits: Traits
    layout: Layout | None = None
    why_unobservable: str = "its reads were not surveyed"  # empty if reads can be observed


def survey_game(driver: GameDriver, *, with_cells: bool, max_seconds: float = math.inf) -> Survey:
    """Raise SetupError for a path that matches nothing, and GameCrash if every play crashes."""
    deadline = time.monotonic() + max_seconds
    try:
        driver.traits = determine_traits(driver)
        surveyor = _Surveyor(driver, with_cells)
        surveyor.explore(deadline)
        return Survey(driver.traits, surveyor.infer_layout())
    finally:
        driver.end_moves()


class _Root:
    """The object in which paths resolve: the state, or the result of `get_snapshot`."""

    def __init__(self, driver: GameDriver, *, is_snapshot: bool) -> None:
        self.is_snapshot, self.unmatched = is_snapshot, get_patterns(driver.game)
        self.tree = PathTree(self.unmatched, has_default_domains=driver.game.domains is None)
        self.known_paths: dict[str, None] = {}

    def visit(self, playthrough: Playthrough, *, takes_sample: bool, with_cells: bool) -> None:
        if not (takes_sample or self.unmatched):
            return
        root = playthrough.get_view() if self.is_snapshot else playthrough.state
        unmatched = [p for p in self.unmatched if not has_match(root, p.segments)]
        if with_cells and (takes_sample or unmatched != self.unmatched):
            self.tree.add_sample(root, playthrough.driver.constants.by_id)
        self.unmatched = unmatched
        if takes_sample and unmatched:
            collect_paths(root, self.known_paths)


class _Surveyor:
    def __init__(self, driver: GameDriver, with_cells: bool) -> None:
        self._driver, self._game, self._with_cells = driver, driver.game, with_cells
        kinds = (False, True) if driver.game.get_snapshot else (False,)
        self._roots = [_Root(driver, is_snapshot=is_snapshot) for is_snapshot in kinds]
        self._faults: set[str] = set()
        self._compared_names: set[object] = set()
        self._move_count = self._play_count = 0
        self._crash: GameCrash | None = None

    @property
    def _has_unmatched_paths(self) -> bool:
        return all(root.unmatched for root in self._roots)

    def explore(self, deadline: float) -> None:
        for seed in self._generate_seeds(deadline):
            try:
                self._play(seed)
            except GameCrash as crash:
                self._crash = self._crash or crash
        if self._has_unmatched_paths:
            raise self._crash or self._create_path_error()

    def _generate_seeds(self, deadline: float) -> Iterator[int]:
        def should_continue() -> bool:
            if self._has_unmatched_paths and self._move_count < _MAX_PATH_SEARCH_MOVES:
                return True
            return self._with_cells and self._play_count < _PLAY_COUNT

        while should_continue() and (
            self._play_count < _MIN_PLAY_COUNT or time.monotonic() < deadline
        ):
            yield self._play_count
            self._play_count += 1
            self._move_count += 1

    def _play(self, seed: int) -> None:
        """Play `seed`, sampling at log-uniform move counts like the gates' start states."""
        draw = random.Random(seed + (3 << 64)).random
        sampled = {int((_MAX_MOVES + 1) ** draw()) - 1 for _ in range(_SAMPLES_PER_PLAY)}
        if seed >= _PLAY_COUNT:  # only unmatched paths remain, and they may appear late
            sampled = {0, 8 * _MAX_MOVES}
        playthrough = self._driver.start(seed)
        player = RandomPlayer(self._game.move_schema, seed)
        for move in iterate_moves(playthrough, player, max(*sampled, _MAX_MOVES // 4)):
            self._visit(playthrough, takes_sample=len(playthrough.moves) in sampled)
            if (fault := playthrough.apply(move)) is not None and len(self._faults) < 1_000:
                self._faults.add(fault)
            self._move_count += 1
        self._visit(playthrough, takes_sample=seed < _PLAY_COUNT)
        if self._game.get_snapshot and self._with_cells:
            view = playthrough.get_view()
            self._compared_names |= {child.key for child in get_children(view)}
            self._compared_names |= {
                child.key for child in get_children(playthrough.state) if child.value is view
            }

    def _visit(self, playthrough: Playthrough, *, takes_sample: bool) -> None:
        for root in self._roots:
            root.visit(playthrough, takes_sample=takes_sample, with_cells=self._with_cells)

    def _create_path_error(self) -> SetupError:
        root = min(self._roots, key=lambda root: len(root.unmatched))
        pattern = root.unmatched[0]
        return SetupError(
            f"Game({pattern.argument}): the path {pattern.text!r} matches nothing in "
            f"{self._play_count:,} plays. {suggest_path(pattern.text, list(root.known_paths))}"
        )

    def infer_layout(self) -> Layout | None:
        if not self._with_cells:
            return None
        self._drop_uncompared_domains()
        for root in self._roots:
            if not root.unmatched:
                faults = sorted(self._faults - {"malformed", "game_over"})
                layout = infer_layout(self._game, root.tree, faults, uses_snapshot=root.is_snapshot)
                if layout is not None:
                    return layout
        raise self._crash or SetupError(
            "No number, string, enum or boolean in the game's domains changed in "
            f"{self._play_count:,} plays, so there is no depth to measure. Name some in "
            'Game(domains=...), or set profile = "engine".'
        )

    def _drop_uncompared_domains(self) -> None:
        """Remove default domains that `get_snapshot` omits, such as a renderer."""
        top_level = self._roots[0].tree.root.children
        if self._game.domains is None and any(k in self._compared_names for _, k in top_level):
            declared = {pattern.segments[0] for pattern in get_patterns(self._game)}
            for access, key in list(top_level):
                if key not in self._compared_names | declared:
                    del top_level[access, key]
