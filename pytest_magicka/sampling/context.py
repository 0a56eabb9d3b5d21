"""The inputs from which every statistical measure draws its cases."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from magicka_runtime import SemanticContract, Universe
from magicka_strategies.bulk import Generator
from pytest_magicka.sampling.calibration import Calibration, FittedState
from pytest_magicka.sampling.casts import CastBlock, iterate_cast_blocks
from pytest_magicka.sampling.volumes import Volumes


@dataclass(frozen=True)
class SamplingContext:
    universe: Universe
    seed: int
    volumes: Volumes
    minimums: Mapping[str, float] = field(default_factory=dict)  # lower bounds on input metrics
    contract: SemanticContract = field(default_factory=SemanticContract)
    fitted: FittedState | None = None  # the calibration of another process
    unchecked_gates: Collection[str] = ()  # their failing cases are not reported

    @cached_property
    def calibration(self) -> Calibration:
        volumes = self.volumes
        return Calibration(
            self.universe, self.seed, volumes.calibration_runs, volumes.rune_probes, self.fitted
        )

    @cached_property
    def generator(self) -> Generator:
        footprints = self.calibration.footprints if self.minimums.get("rank") else None
        return Generator(self.universe, self.minimums, footprints)

    def iterate_cast_blocks(self, min_count: int, max_count: int) -> Iterator[CastBlock]:
        """Yield `rune_probes` worlds, within bounds. Probes share them, so a game caches them."""
        count = min(max(self.volumes.rune_probes, min_count), max_count)
        return iterate_cast_blocks(self.universe, (self.seed, "runes"), count)
