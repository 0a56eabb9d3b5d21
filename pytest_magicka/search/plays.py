"""Check a game's plays at the edges of what a player can do."""

from collections.abc import Collection

from magicka_runtime.games.players import RandomPlayer
from magicka_runtime.games.universe import GameUniverse
from magicka_strategies.choices import derive_seed
from pytest_magicka.failures.plays import PlayChecker
from pytest_magicka.sampling.evidence import EvidenceSet
from pytest_magicka.search.evidence import EdgeCases, summarize_checks

EDGE_MOVES = 48


def search_edge_plays(
    universe: GameUniverse,
    gates: Collection[str],
    stream: tuple[int, int],
    play_count: int,
    output: EvidenceSet,
) -> None:
    """Check plays that repeat a few runes, at the extremes of spell length, operands and waits."""
    checker = PlayChecker(universe, gates)
    start_seed = derive_seed(*stream, "edges")
    try:
        for seed in range(start_seed, start_seed + play_count):
            player = RandomPlayer(universe.schema, seed, at_edges=True)
            output.add(EdgeCases(1))
            checker.search(seed, player, EDGE_MOVES)
    finally:
        failures = checker.failure_log.list_failures()
        output.failures += (failure.with_default_gate("adversarial_search") for failure in failures)
        output.add(summarize_checks(checker))
