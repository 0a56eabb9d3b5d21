"""One job saves a game's plays, and another continues them in a second process."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from magicka_runtime import Play
from magicka_runtime.games.players import play_moves
from magicka_runtime.games.playthrough import GameCrash
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.gates.replay.save_load import LoadedSaves
from pytest_magicka.jobs.model import Job, JobContext
from pytest_magicka.replay.determinism import record_play
from pytest_magicka.replay.plays import create_long_play_seeds, create_player, get_play_source
from pytest_magicka.replay.saves import Save, check_save, create_save
from pytest_magicka.sampling.evidence import Evidence, EvidenceSet

_MAX_PLAY_MOVES = 64
_STORED_PLAY_SAVES = 8  # one before each of its last moves


class SavedGames(Evidence):
    saves: list[Save] = field(default_factory=list)


@dataclass(frozen=True)
class SaveJob(Job[None]):
    kind = "saves"
    is_interruptible = True
    save_count: int

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        driver = context.game.drivers["reference"]
        for play, move_counts in self._choose_save_points(context):
            with suppress(GameCrash):  # the search reports a crash, and a save that raises
                output.add(SavedGames([create_save(driver, play, count) for count in move_counts]))

    def _choose_save_points(self, context: JobContext) -> Iterator[tuple[Play, range]]:
        driver, schema = context.game.drivers["reference"], context.game.schema
        workload = context.plan.workload
        for index in range(len(workload.seeds), len(workload)):
            play = record_play(driver, get_play_source(schema, workload, index)).play
            yield play, range(len(play.moves))[-_STORED_PLAY_SAVES:]
        rows = create_long_play_seeds(context.plan.seed, self.save_count).tolist()
        for index, row in enumerate(rows):
            # Short plays come first, so that the smallest budget makes a save.
            seeds = CaseSeeds(*row)._replace(contract=min(8 * (index + 1), _MAX_PLAY_MOVES))
            with suppress(GameCrash):
                play = play_moves(driver, *create_player(schema, seeds)).play
                move_count = len(play.moves) * (2 * index + 1) // (2 * self.save_count)
                yield play, range(len(play.moves))[move_count : move_count + 1]


@dataclass(frozen=True)
class LoadJob(Job[None]):
    kind = "loads"
    is_interruptible = True
    saves: Sequence[Save] = ()

    def execute(self, context: JobContext, output: EvidenceSet) -> None:
        for save in self.saves:
            output.failures += filter(None, [check_save(context.game.drivers["reference"], save)])
            output.add(LoadedSaves(1))
