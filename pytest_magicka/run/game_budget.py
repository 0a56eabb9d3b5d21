"""Estimate a game run's duration, scale its volumes to a budget, and set job deadlines."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from magicka_runtime import Schema
from magicka_runtime.games.cells.starts import count_spells
from magicka_runtime.world.cases import PERTURBATION_COUNT
from pytest_magicka.balance.evidence import SPELLS_PER_STATE
from pytest_magicka.jobs.game_preflight import GameTimings
from pytest_magicka.jobs.measurement import ExampleJob, RuneProbeJob, SweepJob
from pytest_magicka.jobs.mutation import ControlJob, CoverageJob, MutantJob
from pytest_magicka.jobs.replay import DeterminismJob, ReplayJob
from pytest_magicka.jobs.saves import LoadJob, SaveJob
from pytest_magicka.jobs.search import EdgeJob, SearchJob
from pytest_magicka.replay.plays import LONG_PLAY_MOVES
from pytest_magicka.run.estimate import PROBES_PER_EXECUTION, compute_min_executions, scale_volumes
from pytest_magicka.run.planning import JobType
from pytest_magicka.sampling.volumes import SWEEP_VOLUMES, Volumes
from pytest_magicka.search.plays import EDGE_MOVES

DEPTH_JOBS: frozenset[JobType] = frozenset(
    {SweepJob, RuneProbeJob, CoverageJob, ControlJob, MutantJob}
)
_PLANNED_SHARE = 0.7  # of the time left, since the estimate is rough
_PLAY_SHARE = 0.2  # of that, when depth is measured too
_BALANCE_SHARE = 0.2
_SWEEP_SHARE = 0.75
_MEAN_BASELINE_MOVES = 25
_MEAN_START_MOVES = 32
_CASTS_PER_PROBE = 32  # of each rune
_MUTANT_MOVES = 20


@dataclass(frozen=True)
class GameCosts:
    """The cost of a run on a game, in seconds on one core."""

    schema: Schema
    timings: GameTimings
    job_types: Collection[JobType]
    role_count: int
    objective_count: int  # whose balance is measured

    def estimate_seconds(self, volumes: Volumes) -> float:
        return (
            self._estimate_plays(volumes)
            + self._estimate_depth(volumes)
            + self._estimate_balance(volumes)
        )

    def fit_volumes(self, volumes: Volumes, seconds: float) -> Volumes:
        """Scale plays and depth separately, or the cost of depth would leave almost no plays."""
        seconds *= _PLANNED_SHARE
        share = _PLAY_SHARE if self._estimate_depth(volumes) else 1
        minimums = {"moves": 100, "replay_cases": 2, "adversarial_cases": 2}
        volumes = scale_volumes(volumes, self._estimate_plays, seconds * share, minimums)
        volumes = scale_volumes(
            volumes, self._estimate_balance, seconds * _BALANCE_SHARE, {"balance_states": 8}
        )
        minimums = compute_min_executions(self.schema, len(self.schema.fields))
        minimums |= {"worlds": 10, "programs": 2}
        minimums |= {"calibration_runs": 64, "rune_probes": 8, "mutants": 2}
        remaining = seconds - self._estimate_plays(volumes) - self._estimate_balance(volumes)
        fitted = scale_volumes(volumes, self._estimate_depth, remaining, minimums)
        # The sweep can stop at any case, so it is planned to fill the time that is left.
        sweep = replace(self, job_types={SweepJob}.intersection(self.job_types))
        sizes = {name: getattr(volumes, name) for name in SWEEP_VOLUMES}
        fitted_sizes = {name: getattr(fitted, name) for name in SWEEP_VOLUMES}
        return scale_volumes(
            replace(fitted, **sizes), sweep._estimate_depth, seconds * _SWEEP_SHARE, fitted_sizes
        )

    def _estimate_play(self, move_limit: float) -> float:
        return self.timings.start + self.timings.move * min(move_limit, self.timings.move_count)

    def _estimate_plays(self, volumes: Volumes) -> float:
        edge_moves = volumes.adversarial_cases * min(EDGE_MOVES, self.timings.move_count)
        replays = volumes.replay_cases * self._estimate_play(_MEAN_BASELINE_MOVES)
        replays += volumes.long_play_count * self._estimate_play(LONG_PLAY_MOVES)
        save_count = volumes.save_count if SaveJob in self.job_types else 0
        saves = 4 * save_count * self._estimate_play(EDGE_MOVES)
        searches = (volumes.moves + edge_moves) * self.timings.checked_move
        return searches + 2 * self.role_count * replays + saves

    def _estimate_balance(self, volumes: Volumes) -> float:
        timings = self.timings
        return (
            self.objective_count
            * volumes.balance_states
            * SPELLS_PER_STATE
            * (timings.cast + timings.run)
            / 3
        )

    def _estimate_depth(self, volumes: Volumes) -> float:
        job_types = DEPTH_JOBS.intersection(self.job_types)
        if not job_types:
            return 0
        timings, schema, spell_count = self.timings, self.schema, count_spells(self.schema)
        rune_count, executor_count = len(schema.runes), len(schema.executors)
        program = spell_count * (timings.cast + timings.move) / 2
        run = program + timings.run - timings.cast
        world = 2 * self._estimate_play(_MEAN_START_MOVES) + 6 * timings.cast
        prefixes = spell_count * sum(schema.program_length) / 2 * timings.cast
        case = 2 * world + executor_count * (
            (PERTURBATION_COUNT + PROBES_PER_EXECUTION) * run + prefixes
        )
        calibration = volumes.calibration_runs * (program + world / executor_count)
        casts = rune_count * (_CASTS_PER_PROBE + executor_count) * timings.cast
        simplified = volumes.mutant_executions * case / executor_count / 3 + calibration
        seconds_by_type: dict[JobType, float] = {
            SweepJob: volumes.count_cases(schema) * case,
            RuneProbeJob: volumes.rune_probes * (4 * world + casts),
            MutantJob: volumes.mutants
            * (simplified * volumes.mutant_share + _MUTANT_MOVES * timings.checked_move),
            ControlJob: 3 * simplified,
        }
        return calibration + sum(seconds_by_type.get(job_type, 0) for job_type in job_types)


def compute_deadlines(start: float, end: float, measures_depth: bool) -> dict[JobType, float]:
    """Return Unix times, such that the jobs which run first leave time for the others."""
    search = 0.4 if measures_depth else 0.85
    shares = dict.fromkeys(DEPTH_JOBS, 1.05)
    shares |= {ReplayJob: search / 2, SaveJob: search / 2, EdgeJob: search / 2, SearchJob: search}
    shares |= {SweepJob: 0.9, DeterminismJob: 0.95, LoadJob: 1.05, ExampleJob: 1.15}
    return {job_type: start + share * max(end - start, 0) for job_type, share in shares.items()}
