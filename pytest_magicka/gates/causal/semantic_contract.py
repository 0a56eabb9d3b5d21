"""Is nearly every single case deep, and not only the average one?

The share of cases that meet all five clauses. The other limits are the clauses' bounds. Cases that
miss one are listed, and still count in every other gate.

- `causal_rank` and `touched_domains`: the median over the case's executions.
- `future_sensitivity`: the share of its perturbed runs whose third turn differs materially outside
  the perturbed cells.
- `context_divergence`: the share of the pairs of executors whose domains differ materially, after
  the cast or after 3 turns. `distinct_executors` measures by how much.
- `compressibility`: the share of its unit-length perturbation responses that the best single
  direction explains. A value under 2/3 may be underestimated.

A clause about a part that the universe lacks is left out.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import Self

import numpy as np

from magicka_runtime.arrays import Array
from magicka_runtime.trace.effects import find_material_differences
from magicka_runtime.world.cases import CaseSeeds
from pytest_magicka.gates.examples import (
    show_each_executor,
    show_future,
    show_main_factor,
    show_typical_causes,
)
from pytest_magicka.gates.model import (
    Findings,
    Gate,
    GateContext,
    Report,
    at_least,
    at_most,
    estimate_share,
)
from pytest_magicka.gates.results import ExampleBuilder
from pytest_magicka.sampling.measures import SweepEvidence
from pytest_magicka.sampling.sample import Sample, compare_with_base_runs
from pytest_magicka.sampling.statistics import compute_best_direction_shares

# In the order of SemanticContract's fields, each with the example that is shown for it.
CLAUSES: dict[str, ExampleBuilder] = {
    "causal_rank": show_typical_causes,
    "touched_domains": show_typical_causes,
    "future_sensitivity": show_future,
    "context_divergence": show_each_executor,
    "compressibility": show_main_factor,
}
_MAX_LISTED_CASES = 12_500  # every miss that a full run may have and still pass


def _compute_compressibility(sample: Sample) -> Array:
    outcomes = sample.context.calibration.outcomes(sample.runs.worlds, sample.records.states)
    by_execution = outcomes.reshape(-1, sample.cases.variants, outcomes.shape[1])
    by_execution -= by_execution[:, :1].copy()  # the base runs become zeros, which do not count
    return compute_best_direction_shares(outcomes.reshape(len(sample.cases), -1, outcomes.shape[1]))


def _check_clauses(sample: Sample) -> Iterator[tuple[str, Array]]:
    """Yield each clause that applies, and whether each case meets it."""
    count, lacks, bounds = (
        len(sample.cases),
        sample.context.universe.missing_features,
        sample.context.contract,
    )
    touched = np.median(sample.causality.touched.sum(axis=1).reshape(count, -1), axis=1)
    yield "touched_domains", touched >= bounds.touched_domains
    # Rounded to float32's precision, so that a share exactly at its bound meets it.
    compressibility = sample.compute_once(_compute_compressibility).round(6)
    yield "compressibility", compressibility <= bounds.compressibility
    if "reads" not in lacks:
        ranks = np.median(sample.causality.rank.reshape(count, -1), axis=1)
        yield "causal_rank", ranks >= bounds.causal_rank
    if "turns" not in lacks:
        moved = (
            sample.compute_once(compare_with_base_runs).moves_last_turn.reshape(count, -1).sum(1)
        )
        perturbed = sample.is_perturbed.reshape(count, -1).sum(1).clip(1)
        yield "future_sensitivity", moved / perturbed >= bounds.future_sensitivity
    if "executors" not in lacks:
        yield "context_divergence", _compute_context_divergence(sample) >= bounds.context_divergence


def _compute_context_divergence(sample: Sample) -> Array:
    shape, width = (len(sample.cases), sample.executor_count), sample.schema.domain_cell_count
    states = sample.base_records.states[:, [0, -1], :width].reshape(*shape, 2, width)
    pairs = combinations(range(sample.executor_count), 2)
    differences = (
        find_material_differences(sample.schema, states[:, a], states[:, b]) for a, b in pairs
    )
    shares: Array = np.mean([cells.any(axis=(1, 2)) for cells in differences], axis=0)
    return shares


class ContractEvidence(SweepEvidence):
    alters_worlds = True
    part_summaries = compare_with_base_runs, _compute_compressibility
    miss_counts: dict[str, int]  # by clause
    missed_seeds: list[Array]

    @classmethod
    def collect(cls, sample: Sample) -> Self:
        misses = {clause: ~is_met for clause, is_met in _check_clauses(sample)}
        counts = dict.fromkeys(CLAUSES, 0) | {name: int(m.sum()) for name, m in misses.items()}
        return cls(counts, [sample.cases.seeds[np.any(list(misses.values()), axis=0)]])


def compute_measurements(context: GateContext, evidence: ContractEvidence) -> Findings:
    seeds, counts, total = (
        np.concatenate(evidence.missed_seeds),
        evidence.miss_counts,
        context.case_count,
    )
    case_ids = [str(CaseSeeds(*row)) for row in seeds[:_MAX_LISTED_CASES].tolist()]
    example = CLAUSES[max(counts, key=counts.__getitem__)]
    yield estimate_share("cases that meet their contract", total - len(seeds), total, "", example)
    yield "Misses: " + ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
    yield from (f"See one: magicka explain {case_id}" for case_id in case_ids[:1])
    yield {"misses": len(seeds), "misses_by_clause": counts, "missed_cases": case_ids}


GATE = Gate(
    "semantic_contract",
    Report.CAUSAL,
    compute_measurements,
    limits={
        "": at_least(0.95),
        "causal_rank": at_least(6),
        "touched_domains": at_least(4),
        "future_sensitivity": at_least(0.50),
        "context_divergence": at_least(0.40),
        "compressibility": at_most(0.70),
    },
    advice="Too many cases fall short of their contract. Fix the clause that is missed most.",
)
