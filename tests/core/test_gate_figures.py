"""The figures that the gates report, recomputed naively from the same cases."""

from dataclasses import replace
from functools import cached_property
from itertools import combinations

import numpy as np
import pytest

from magicka_strategies.builders import generate_worlds
from magicka_strategies.bulk import Generator
from magicka_strategies.choices import draw_choices
from pytest_magicka.gates.in_process import create_sampling_context, evaluate_universe
from pytest_magicka.gates.registry import CUSTOM
from pytest_magicka.sampling.attacks import merge_domains
from pytest_magicka.sampling.casts import draw_unrelated_worlds
from pytest_magicka.sampling.volumes import Volumes
from tests.core import naive
from tests.core.universes import POND, pond

CASES, CALIBRATION_CASES, EXECUTORS, DOMAINS = 240, 600, 3, range(3)
VOLUMES = Volumes(CASES, CASES, CASES * EXECUTORS, 0, 0, 0, CALIBRATION_CASES * EXECUTORS, 64)
# Bounds that this small universe satisfies in some cases and violates in others.
CONTRACT = {
    "causal_rank": 2,
    "touched_domains": 3,
    "future_sensitivity": 0.5,
    "context_divergence": 0.7,
    "compressibility": 0.5,
}
PROFILE = replace(
    CUSTOM,
    thresholds={f"semantic_contract.{clause}": bound for clause, bound in CONTRACT.items()},
    waivers={"generated_cases": "no case may be filtered out"},
)
GATES = (
    *("domain_influence", "domain_removal", "domain_merging", "factor_models"),
    *("domain_dominance", "not_noise", "semantic_contract"),
)


def compute_changes(batch, turn=0):
    return naive.compute_changes(POND, batch.worlds, pond.reference.run(batch).states[:, turn])


class Recomputation:
    def __init__(self):
        self.results = evaluate_universe(pond, GATES, volumes=VOLUMES, profile=PROFILE)
        self.cases = Generator(pond).draw((0, "sweep"), np.arange(CASES))
        self.base, self.runs = self.cases.build_base_batch(), self.cases.build_batch()
        self.records = pond.reference.run(self.runs)
        self.calibration_cases = Generator(pond).draw(
            (0, "calibration"), np.arange(CALIBRATION_CASES)
        )
        blocks = compute_changes(self.calibration_cases.build_base_batch())
        fields, domains = POND.field_indices[: len(blocks)], POND.domain_of[: len(blocks)]
        variances = np.array([block.var(axis=0).sum() for block in blocks])
        minimums = np.where(POND.ordered, POND.grain, 1 / 8)
        shares = [
            1 / sum(fields == f) / len(set(fields[domains == d]))
            for f, d in zip(fields, domains, strict=True)
        ]
        self.scales = [
            max(variances[fields == field].mean() ** 0.5, minimums[n])
            / (shares[n] / np.mean(shares)) ** 0.5
            for n, field in enumerate(fields)
        ]
        self.domain_of = np.repeat(POND.domain_of[: len(blocks)], [b.shape[1] for b in blocks])
        self.calibration = self.compute_outcomes(self.calibration_cases.build_base_batch())
        self.base_outcomes = self.compute_outcomes(self.base)
        self.centred = self.base_outcomes - self.calibration.mean(axis=0)
        self.unrelated = draw_unrelated_worlds(Generator(pond), self.base, self.cases.seeds[:, 2])

    def get_figures(self, gate, limits=None):
        checks = self.results[gate].checks
        return {c.subject: c.measured for c in checks if limits is None or c.name in limits}

    def compute_outcomes(self, batch, turn=0):
        return np.hstack(
            [b / s for b, s in zip(compute_changes(batch, turn), self.scales, strict=True)]
        )

    def compute_distances(self, batch):
        return ((self.compute_outcomes(batch) - self.base_outcomes) ** 2).sum(axis=1)

    def compute_loss(self, compressed, replaced, selected):
        """Return the share of the selected runs concerned that `compressed` does not reproduce."""
        kept = ~np.isin(self.domain_of, replaced)
        errors = [
            self.compute_outcomes(compressed, t) - self.compute_outcomes(self.base, t)
            for t in (0, -1)
        ]
        sizes = np.linalg.norm(self.base_outcomes, axis=1)
        kept_sizes = np.linalg.norm(self.base_outcomes[:, kept], axis=1)
        is_lost = np.linalg.norm(np.array(errors)[..., kept], axis=2).max(axis=0) > kept_sizes / 5
        is_concerned = is_lost | (np.linalg.norm(errors[0], axis=1) > sizes / 5)
        records = pond.reference.run(self.base)
        for run, is_altered in enumerate(compressed.worlds != self.base.worlds):
            cells = [max(code, ~code) for code in records.cells[run, records.used[run]]]
            is_concerned[run] |= sizes[run] > 0 and is_altered[cells].any()
        return is_lost[selected].sum() / is_concerned[selected].sum()

    def assign_variants(self, count):
        return np.arange(len(self.base)) // EXECUTORS % count

    @cached_property
    def responses(self):
        """The responses, indexed by [execution][perturbation]."""
        return [
            [
                naive.compute_response(self.runs, self.records, base, base + slot)
                for slot in range(1, 11)
            ]
            for base in range(0, len(self.runs), 11)
        ]


@pytest.fixture(scope="module")
def recomputation():
    return Recomputation()


def approximate(expected):
    return pytest.approx(expected, abs=1e-4)


def compute_principal_components(rows, count):
    return np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2][:count].T


def test_influence(recomputation):
    moves = {name: [] for name in POND.domain_names}
    for execution, row in enumerate(recomputation.responses):
        world, *perturbed = recomputation.cases.worlds[execution // EXECUTORS]
        for other, response in zip(perturbed, row, strict=True):
            [source] = set(POND.domain_of[world != other])
            moves[POND.domain_names[source]].append(
                np.delete(response["moved_domains"], source).any()
            )
    assert recomputation.get_figures("domain_influence") == approximate(
        {k: np.mean(v) for k, v in moves.items()}
    )


def test_removal(recomputation):
    worlds = recomputation.calibration_cases.worlds[:, 0]
    modes = [np.bincount(column.astype(int).clip(0)).argmax() for column in worlds.T]
    medians = np.where(POND.ordered, np.quantile(worlds, 0.5, axis=0, method="higher"), modes)

    expected = {}
    for domain, name in enumerate(POND.domain_names):
        pinned = np.where(POND.domain_of == domain, medians, recomputation.base.worlds)
        compressed, selected = (
            replace(recomputation.base, worlds=pinned),
            recomputation.assign_variants(3) == domain,
        )
        expected[name] = recomputation.compute_loss(compressed, [domain], selected)
    assert recomputation.get_figures("domain_removal") == approximate(expected)


def test_merging(recomputation):
    variants = recomputation.assign_variants(3)
    merged = merge_domains(recomputation.base, variants)
    assert recomputation.get_figures("domain_merging") == approximate(
        {
            " + ".join(POND.domain_names[d] for d in pair): recomputation.compute_loss(
                merged, pair, variants == n
            )
            for n, pair in enumerate(combinations(DOMAINS, 2))
        }
    )


def test_factor_models(recomputation):
    total = (recomputation.centred**2).sum()
    explained = recomputation.results["factor_models"].details["explained"]
    linear = (
        (recomputation.centred @ compute_principal_components(recomputation.calibration, 4)) ** 2
    ).sum(axis=0).cumsum() / total
    residuals, nonlinear = recomputation.centred, []
    calibration = create_sampling_context(pond, 0, VOLUMES, PROFILE).calibration
    for codebook, chance in zip(calibration.quantisers, calibration.chance_errors, strict=True):
        residuals = (
            residuals - codebook[((residuals[:, None] - codebook) ** 2).sum(axis=2).argmin(axis=1)]
        )
        nonlinear.append(1 - (residuals**2).sum() / total / chance)
    assert (explained["pca"], explained["quantiser"]) == (
        approximate(linear),
        approximate(nonlinear),
    )
    best = np.maximum(linear, nonlinear)[[0, 1, 3]]
    assert sorted(recomputation.get_figures("factor_models").values()) == approximate(best)


def test_dominance_is_the_explained_share_of_all_variance(recomputation):
    groups = [*combinations(DOMAINS, 1), *combinations(DOMAINS, 2)]
    unrelated = recomputation.compute_distances(recomputation.unrelated)
    expected, expected_of_world = {}, {}
    for variant, group in enumerate(groups):
        mixed = np.where(
            np.isin(POND.domain_of, group),
            recomputation.base.worlds,
            recomputation.unrelated.worlds,
        )
        mixed_distances = recomputation.compute_distances(
            replace(recomputation.unrelated, worlds=mixed)
        )
        selected = recomputation.assign_variants(6) == variant
        name = " + ".join(POND.domain_names[d] for d in group)
        variance = (recomputation.centred**2).sum(axis=1).mean()
        expected[name] = (unrelated - mixed_distances)[selected].mean() / (2 * variance)
        if len(group) == 1:
            expected_of_world[name] = (
                1 - mixed_distances[selected].sum() / unrelated[selected].sum()
            )
    assert recomputation.get_figures("domain_dominance", ["one", "pair"]) == approximate(expected)
    assert recomputation.get_figures("domain_dominance", ["world"]) == approximate(
        expected_of_world
    )
    assert (
        recomputation.unrelated.worlds == generate_worlds(pond, recomputation.unrelated.seeds)[0]
    ).all()
    assert not set(recomputation.unrelated.seeds) & set(recomputation.base.seeds)


def test_not_noise(recomputation):
    fine_cells = POND.cells(["heat", "depth", "wind", "mist", "guess"])
    cells = fine_cells[recomputation.assign_variants(len(fine_cells))]
    runs = np.arange(len(recomputation.base))
    signs = draw_choices(recomputation.cases.seeds[:, 2], "nudge", 1).repeat(EXECUTORS) % 2 * 2 - 1
    steps = signs * np.where(POND.is_integral, 1, POND.span / 256)[cells]
    worlds = recomputation.base.worlds.copy()
    nudged = worlds[runs, cells] + steps
    fits = (POND.low[cells] <= nudged) & (nudged <= POND.high[cells])
    worlds[runs, cells] += np.where(fits, steps, -steps)
    near = recomputation.compute_distances(replace(recomputation.base, worlds=worlds))
    far = recomputation.compute_distances(recomputation.unrelated)
    expected = {"one cell's smallest step": (near.sum() / far.sum()) ** 0.5}
    by_cell = {cell: near[cells == cell].mean() for cell in fine_cells}
    worst = max(by_cell, key=by_cell.get)
    expected[f"the smallest step of {POND.cell_names[worst]}"] = (
        by_cell[worst] / far.mean()
    ) ** 0.5
    expected |= {"the world's seed alone": 0, "the next turn number alone": 0}
    assert recomputation.get_figures("not_noise") == approximate(expected)


def test_contract(recomputation):
    outcomes = recomputation.compute_outcomes(recomputation.runs).reshape(CASES, EXECUTORS, 11, -1)
    responses = (outcomes[:, :, 1:] - outcomes[:, :, :1]).reshape(CASES, 10 * EXECUTORS, -1)
    persistent = np.array([[r["moves_last_turn"] for r in row] for row in recomputation.responses])
    violations, runs, records = [], recomputation.runs, recomputation.records
    for case, bases in enumerate(np.arange(0, len(runs), 11).reshape(CASES, EXECUTORS)):
        states = records.states[bases][:, [0, -1]]
        differences = [
            naive.find_material_differences(POND, a, b) for a, b in combinations(states, 2)
        ]
        figures = (
            np.median(
                [
                    naive.compute_causal_rank(naive.compute_causes(runs, records, base))
                    for base in bases
                ]
            ),
            np.median([len(naive.find_touched_domains(POND, records, base)) for base in bases]),
            persistent.reshape(CASES, -1)[case].mean(),
            np.mean([cells[:, POND.domain_of >= 0].any() for cells in differences]),
        )
        too_low = np.less(figures, list(CONTRACT.values())[:4])
        violations.append(
            [*too_low, naive.compute_best_direction_share(responses[case].round(6)) > 0.5]
        )
    result, by_clause = recomputation.results["semantic_contract"], np.sum(violations, axis=0)
    assert ((by_clause > 0) & (by_clause < CASES)).all()
    assert result.details["misses_by_clause"] == dict(zip(CONTRACT, by_clause, strict=True))
    assert result.checks[0].measured == approximate(1 - np.any(violations, axis=1).mean())
