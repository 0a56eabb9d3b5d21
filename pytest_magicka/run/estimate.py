"""Estimate a run's duration, and scale its volumes to a budget."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import asdict, dataclass, replace

from magicka_runtime import Schema, SetupError
from magicka_runtime.world.cases import PERTURBATION_COUNT
from pytest_magicka.balance.evidence import SPELLS_PER_STATE
from pytest_magicka.jobs.measurement import RuneProbeJob, SweepJob
from pytest_magicka.jobs.mutation import MutantJob
from pytest_magicka.jobs.replay import DeterminismJob, ReplayJob
from pytest_magicka.jobs.search import EdgeJob, PropertyJob, SearchJob
from pytest_magicka.run.planning import JobType
from pytest_magicka.sampling.volumes import Volumes

_SECONDS_PER_UNIT = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600}
PROBES_PER_EXECUTION = 14
_SECONDS_PER_CELL = 1e-8  # the framework's overhead for each cell of each run
_PROPERTY_SECONDS = 1e-4  # to build the worlds of one run, and call the predicates
_SEARCH_SECONDS = 2e-5  # of its own work, for each move of the volume
_START_UP_SECONDS = 4  # of the processes, and of loading their compiled kernels
_MIN_REFUSED_SECONDS = 10
# Calibration is cheap, and a small one causes false failures, so it is reduced less.
_CALIBRATION_SCALE_FACTOR = 8


def parse_duration(text: str, option: str = "--magicka-budget") -> float:
    match = re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h)?", text.strip().lower())
    if not match or not float(match[1]):
        raise SetupError(f"{option}={text} is not a duration. Write 90s, 5m or 1h.")
    return float(match[1]) * _SECONDS_PER_UNIT[match[2] or ""]


@dataclass(frozen=True)
class CellCosts:
    """The cost of a run on a universe of cells, on one core, within a factor of about two."""

    schema: Schema
    seconds_per_run: Mapping[str, float]  # by role
    job_types: Collection[JobType]
    objective_count: int  # whose balance is measured

    def estimate_seconds(self, volumes: Volumes) -> float:
        schema, run_count = self.schema, 1 + PERTURBATION_COUNT
        rune_count = len(schema.runes)
        domain_count = len(schema.domains)
        executor_count = len(schema.executors)
        overhead = _SECONDS_PER_CELL * schema.cell_count
        reference = self.seconds_per_run["reference"] + overhead
        all_runtimes = sum(self.seconds_per_run.values()) + overhead
        spell_count = self.objective_count * volumes.balance_states * SPELLS_PER_STATE
        mutant_runs = volumes.calibration_runs + 5 * volumes.mutant_executions
        replay = volumes.replay_cases * executor_count * run_count * all_runtimes
        seconds: dict[JobType, float] = {
            SweepJob: volumes.count_cases(schema)
            * executor_count
            * (run_count * all_runtimes + PROBES_PER_EXECUTION * reference),
            RuneProbeJob: volumes.rune_probes * rune_count * (12 + rune_count / 4) * reference
            + spell_count * (reference + _PROPERTY_SECONDS),
            MutantJob: (volumes.mutants * volumes.mutant_share + 3) * mutant_runs * reference,
            EdgeJob: volumes.adversarial_cases * (3 * executor_count * all_runtimes + 0.003),
            PropertyJob: volumes.relation_cases
            * executor_count
            * (2 * reference + _PROPERTY_SECONDS),
            SearchJob: volumes.moves * (_SEARCH_SECONDS + all_runtimes / 2),
            ReplayJob: replay,
            DeterminismJob: replay,
        }
        probe_runs = volumes.rune_probes * (domain_count + rune_count)
        calibration = (volumes.calibration_runs + probe_runs) * reference
        return _START_UP_SECONDS + calibration + sum(seconds.get(job, 0) for job in self.job_types)

    def fit_volumes(self, volumes: Volumes, seconds: float) -> Volumes:
        """Scale the volumes down together, but keep a case for each variant of every probe."""
        minimums = dict.fromkeys(asdict(volumes), 2)
        minimums |= compute_min_executions(self.schema, self.schema.cell_count)
        minimums |= {"calibration_runs": 64, "rune_probes": 16, "mutants": 4, "balance_states": 8}
        return scale_volumes(volumes, self.estimate_seconds, seconds, minimums)


def compute_min_executions(schema: Schema, variant_count: int) -> dict[str, int]:
    """Allow one case for each of `variant_count` variants, and for each pair of domains."""
    case_count = max(variant_count, math.comb(len(schema.domains) + 1, 2), 10)
    return dict.fromkeys(("executions", "mutant_executions"), case_count * len(schema.executors))


def check_budget(estimated_seconds: float, budget_seconds: float) -> None:
    """Raise if the estimate at the minimum volumes is far above the budget."""
    if estimated_seconds - _START_UP_SECONDS > max(1.5 * budget_seconds, _MIN_REFUSED_SECONDS):
        raise SetupError(
            f"--magicka-budget={budget_seconds:g}s is too short for this runtime: at their least "
            f"volumes, the selected gates need about {estimated_seconds:,.0f} s. Give that much, "
            'or select fewer gates, as with -m equivalence or profile = "engine".'
        )


def scale_volumes(
    volumes: Volumes,
    estimate: Callable[[Volumes], float],
    seconds: float,
    minimums: Mapping[str, int],
) -> Volumes:
    """Scale the volumes named in `minimums` down until `estimate` is within `seconds`."""
    scale, fitted = 1.0, volumes
    while scale > 1e-7 and estimate(fitted) > seconds:
        scale *= 0.8
        scales = {"calibration_runs": scale * _CALIBRATION_SCALE_FACTOR}
        for name, minimum in minimums.items():
            count = getattr(volumes, name)
            scaled = round(count * scales.get(name, scale))
            fitted = replace(fitted, **{name: min(count, max(scaled, minimum))})
    return fitted
