"""Layer III's report: estimates for the loadout, each loop, and the unaccepted loops."""

from collections.abc import Iterable, Sequence

import numpy as np

from magicka_runtime.loadout.distributions import RandomStream
from pytest_magicka.layers.analysis.components import Component, Region
from pytest_magicka.layers.analysis.loadout_analysis import Analysis
from pytest_magicka.layers.arrays import Floats
from pytest_magicka.layers.reports.records import Estimate, Notice, Status, WarningCode
from pytest_magicka.layers.reports.report import StochasticReport, collect_warning_codes
from pytest_magicka.layers.stochastic.estimation import (
    IMPOSSIBLE,
    EstimationResult,
    estimate_probability,
)
from pytest_magicka.layers.stochastic.importance import Precision
from pytest_magicka.layers.stochastic.proposals import draw_nominal_rolls
from pytest_magicka.layers.stochastic.roll_evaluator import RollEvaluator

_QUANTILES = (0.05, 0.5, 0.95)
_MARGIN_STREAM = 1


def build_stochastic_report(
    analysis: Analysis, seed: int, precision: Precision
) -> StochasticReport:
    if not analysis.is_well_formed:
        return StochasticReport(status=Status.SKIPPED, seed=seed, confidence=precision.confidence)
    cache = _EstimateCache(analysis, seed, precision)
    per_loop = tuple(cache.estimate_union([loop]) for loop in analysis.loops)
    overall = cache.estimate_union(analysis.supercritical_regions)
    unaccepted_loops = [loop for loop in analysis.loops if not analysis.find_accept_reason(loop)]
    unaccepted = None
    if len(unaccepted_loops) < len(analysis.loops):
        unaccepted = cache.estimate_union([*unaccepted_loops, *analysis.truncated_regions])
    witnesses = tuple(estimate.witness for estimate in per_loop if estimate.witness)
    notices = _collect_notices([overall, *per_loop, unaccepted or overall], precision)
    margins = np.zeros(0)
    if overall.samples:
        margins = _sample_nominal_margins(cache.get_evaluator(analysis.regions), seed)
    if witnesses and not overall.witness:
        overall = overall.model_copy(update={"witness": witnesses[0]})
    return StochasticReport(
        **dict(overall),
        warnings=collect_warning_codes(notices),
        notices=notices,
        seed=seed,
        confidence=precision.confidence,
        margin_mean=float(margins.mean()) if margins.size else None,
        margin_quantiles=_compute_quantiles(margins) if margins.size else None,
        largest_margin=max([*margins.tolist(), *cache.get_largest_margins()], default=None),
        witnesses=witnesses,
        loop_estimates=per_loop,
        unaccepted=unaccepted,
    )


class _EstimateCache:
    """Caches estimates by node set. With a single loop, all three estimates are the same."""

    def __init__(self, analysis: Analysis, seed: int, precision: Precision) -> None:
        self._analysis, self._seed, self._precision = analysis, seed, precision
        self._evaluators: dict[frozenset[bytes], RollEvaluator] = {}
        self._results: dict[RollEvaluator, EstimationResult] = {}

    def estimate_union(self, groups: Sequence[Component | Region]) -> Estimate:
        if not groups:
            return IMPOSSIBLE
        evaluator = self.get_evaluator(groups)
        loadout = self._analysis.loadout
        if evaluator not in self._results:
            result = estimate_probability(loadout, evaluator, self._precision, self._seed)
            self._results[evaluator] = result
        return self._results[evaluator].estimate

    def get_evaluator(self, groups: Sequence[Component | Region]) -> RollEvaluator:
        key = frozenset(group.nodes.tobytes() for group in groups)
        if key not in self._evaluators:
            node_groups = [group.nodes for group in groups]
            self._evaluators[key] = RollEvaluator(self._analysis.flow, node_groups)
        return self._evaluators[key]

    def get_largest_margins(self) -> list[float]:
        return [margin for _, margin in self._results.values() if margin is not None]


def _sample_nominal_margins(evaluator: RollEvaluator, seed: int) -> Floats:
    """Return the loadout's margins on rolls from the nominal distribution."""
    space = evaluator.space
    random = RandomStream(seed, _MARGIN_STREAM)
    rolls = draw_nominal_rolls(space, evaluator.margin_sample_count, random)
    return evaluator.compute_margins(space.compute_values(*rolls))


def _compute_quantiles(margins: Floats) -> dict[str, float]:
    return dict(zip(map(str, _QUANTILES), np.quantile(margins, _QUANTILES).tolist(), strict=True))


def _collect_notices(estimates: Iterable[Estimate], precision: Precision) -> tuple[Notice, ...]:
    if all(estimate.status is not Status.IMPRECISE for estimate in estimates):
        return ()
    message = (
        f"{precision.max_samples:,} samples did not fix a probability to within "
        f"{precision.rel_error * 100:g}%. Raise max_samples or rel_error."
    )
    return (Notice(code=WarningCode.IMPRECISE_ESTIMATE, message=message),)
