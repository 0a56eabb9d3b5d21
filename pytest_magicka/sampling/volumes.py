"""The sample sizes of a run."""

from dataclasses import dataclass, replace
from typing import Self

from magicka_runtime import Schema

SWEEP_VOLUMES = "worlds", "programs", "executions"
EARLY_DRAW_COUNT = 3  # of each early sample
_EARLY_DIVISORS = 64, 24, 8
_MIN_EARLY_EXECUTIONS = 64
_MIN_WEAKENED_EXECUTIONS = 4_000


@dataclass(frozen=True)
class Volumes:
    worlds: int
    programs: int
    executions: int
    mutants: int
    replay_cases: int
    adversarial_cases: int
    calibration_runs: int = 50_000  # with fewer, healthy universes fail by chance
    rune_probes: int = 2_048  # for each rune
    mutant_executions: int = 10_000  # the maximum for one structural mutant
    relation_cases: int = 10_000  # for each of the universe's own relations and properties
    moves: int = 1_000_000  # of the guided search
    balance_states: int = 256  # in each of which the best spell is searched

    @property
    def long_play_count(self) -> int:
        """The new plays of a game that a second process repeats."""
        return max(self.moves // 1_000, 2)

    @property
    def save_count(self) -> int:
        """The saves of a game that a second process loads."""
        return max(self.moves // 2_500, 2)

    def count_cases(self, schema: Schema) -> int:
        """Return the smallest case count that reaches the programs, worlds and executions."""
        return max(self.programs, self.worlds, -(-self.executions // len(schema.executors)))

    def scale_for_mutants(self) -> Self:
        """Return the volumes of the decisive sample for a structural mutant."""
        size = self.mutant_executions
        return replace(self, worlds=max(size // 20, 1), programs=max(size // 4, 1), executions=size)

    def list_early_samples(self) -> list[Self]:
        """Return smaller volumes, at which most structural mutants already fail their gate."""
        return [
            replace(
                self,
                worlds=1,
                executions=size,
                programs=1,
                calibration_runs=min(self.calibration_runs, 2 * size),
                rune_probes=max(self.rune_probes // divisor, min(self.rune_probes, 64)),
            )
            for divisor in _EARLY_DIVISORS
            if (size := self.mutant_executions // divisor) >= _MIN_EARLY_EXECUTIONS
        ]

    @property
    def weakens_mutants(self) -> bool:
        """On fewer executions, a few exempt worlds would let a weakened mutant pass by chance."""
        return self.mutant_executions >= _MIN_WEAKENED_EXECUTIONS

    @property
    def mutant_share(self) -> float:
        """The approximate cost of a structural mutant and its controls, in decisive samples."""
        return 0.2 if self.list_early_samples() else 1.5


FULL = Volumes(50_000, 250_000, 1_000_000, 500, 10_000, 1_000)
FAST = Volumes(
    5_000, 25_000, 100_000, 50, 1_000, 100, relation_cases=1_000, moves=100_000, balance_states=64
)
POOL_CASES = 5_000  # the first stored cases, which coverage and mutants use
GAME_REPLAY_CASES = 1_000  # outside the specification: each is a play of some 25 moves
