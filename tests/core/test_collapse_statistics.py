"""The small models of the collapse analysis, against numpy and scipy."""

import numpy as np
import pytest
from scipy.cluster.vq import kmeans2
from scipy.spatial import distance

from magicka_runtime import Domain, Integer, Rune, Schema
from pytest_magicka.sampling import statistics
from pytest_magicka.sampling.attacks import merge_domains
from pytest_magicka.sampling.intervals import compute_share_interval, estimate_ratio
from pytest_magicka.sampling.outcomes import MAX_COLUMNS, Encoding
from tests.core import naive
from tests.core.universes import generate_corpus


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def rows(rng):
    return (rng.normal(size=(1500, 6)) @ rng.normal(size=(6, 6)) + 2).astype(np.float32)


def test_covariance_is_additive_across_batches(rows):
    summed = statistics.compute_moments(rows[:400]) + statistics.compute_moments(rows[400:])
    assert statistics.compute_covariance(summed) == pytest.approx(
        np.cov(rows.T, bias=True), abs=1e-4
    )


def test_likeness_is_the_squared_cosine_and_0_for_opposites(rows):
    rows[:, 0] *= -1
    cosines, products = 1 - distance.cdist(rows.T, rows.T, "cosine"), rows.T @ rows
    assert cosines.min() < 0
    assert statistics.compute_likeness(products) == pytest.approx(cosines.clip(0) ** 2, abs=1e-5)
    assert statistics.compute_likeness(products, ignores_sign=True) == pytest.approx(
        cosines**2, abs=1e-5
    )
    assert statistics.compute_likeness(np.diag([0.0, 0, 1]))[0].tolist() == [0, 0, 0]


def test_a_blend_has_no_negative_coefficient():
    vectors = np.array([[1.0, 0, 0], [0, 1, 0], [1, 2, 0], [0, 0, 1], [0, 0, -1]])
    assert statistics.compute_blend_shares(vectors @ vectors.T) == pytest.approx(
        [0.2, 0.8, 1, 0, 0], abs=1e-6
    )


def test_intervals_cover_the_true_value_19_times_in_20(rng):
    shares = [compute_share_interval(count, 40) for count in rng.binomial(40, 0.1, 2_000)]
    sizes = rng.uniform(1, 5, (2_000, 40))
    ratios = [estimate_ratio(row * rng.normal(0.1, 1, 40), row)[1] for row in sizes]
    for intervals in shares, ratios:
        assert 0.93 < np.mean([low <= 0.1 <= high for low, high in intervals]) < 0.98


def test_leading_directions_are_the_principal_components(rows):
    expected = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)[2]
    cosines = expected @ statistics.compute_principal_components(rows, 8)
    assert np.abs(cosines) == pytest.approx(np.eye(6, 8), abs=1e-3)


def test_centres_are_ten_rounds_of_k_means(rows):
    centres = statistics.fit_centres(rows, 5)
    expected, _ = kmeans2(rows.astype(float), rows[[0, 374, 749, 1124, 1499]], 10, minit="matrix")
    assert centres == pytest.approx(expected, abs=1e-3)
    nearest = distance.cdist(rows, centres).argmin(axis=1)
    assert np.array_equal(statistics.find_nearest_centres(rows, centres), nearest)


def test_regression_predicts_as_least_squares_with_collinear_features(rng):
    features = np.hstack(
        [rng.normal(size=(900, 3)), np.eye(3)[np.arange(900) % 3], np.ones((900, 1))]
    )
    targets = features @ rng.normal(size=(7, 2)) + rng.normal(size=(900, 2))
    actual = statistics.fit_regression(features.astype(np.float32), targets.astype(np.float32))
    assert features @ actual == pytest.approx(
        features @ np.linalg.lstsq(features, targets)[0], abs=5e-3
    )


def test_best_direction_shares_are_exact_above_two_thirds_and_never_overestimated(rng):
    common = rng.normal(size=(300, 20, 1)) * rng.normal(size=(300, 1, 9))
    vectors = common * np.linspace(0, 6, 300)[:, None, None] + rng.normal(size=(300, 20, 9))
    vectors[:, 3], vectors[0] = 0, 0
    expected = np.array(
        [naive.compute_best_direction_share(case_vectors) for case_vectors in vectors]
    )
    actual = statistics.compute_best_direction_shares(vectors.astype(np.float32))
    high = expected > 2 / 3
    assert 50 < high.sum() < 250
    assert actual[high] == pytest.approx(expected[high], abs=1e-4)
    assert (actual <= expected + 1e-5).all()


@pytest.mark.parametrize("name", ["pond", "ring"])
def test_outcomes_are_scaled_changes_with_unordered_cells_one_hot(name):
    _, batch, records = generate_corpus(name)
    blocks = naive.compute_changes(batch.schema, batch.worlds, records.after_cast)
    scale = np.linspace(1, 3, len(blocks))
    expected = np.hstack([block / size for block, size in zip(blocks, scale, strict=True)])
    actual = Encoding(batch.schema, scale)(batch.worlds, records.states)
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-6)


def test_folding_a_wide_outcome_keeps_lengths_on_average(rng):
    domains = [Domain(name, Integer(name, 0, 99, count=700)) for name in "ab"]
    encode = Encoding(Schema(domains=domains, runes=[Rune("r")]), np.ones(1400))
    after = rng.integers(0, 100, (50, 1, 1400)).astype(np.int16)
    folded = encode(np.zeros((50, 1400), np.int16), after)
    assert folded.shape == (50, MAX_COLUMNS)
    assert (folded**2).sum() == pytest.approx((after.astype(float) ** 2).sum(), rel=0.1)


@pytest.mark.parametrize("name", ["pond", "ring"])
def test_merged_domains_share_their_mean_or_a_copy(name):
    batch = generate_corpus(name)[1]
    schema, variants = batch.schema, np.arange(len(batch)) % len(batch.schema.domain_pairs)
    units = (batch.worlds - schema.draw_low) / schema.span
    for row, variant in zip(units, variants, strict=True):
        cells = (np.flatnonzero(schema.domain_of == d) for d in schema.domain_pairs[variant])
        for pair in map(list, zip(*cells, strict=False)):
            finer = pair[schema.span[pair].argmax()]
            row[pair] = row[pair].mean() if schema.ordered[pair].all() else row[finer]
    exact = schema.draw_low + units * schema.span
    expected = np.where(schema.is_integral, np.floor(np.round(exact, 6) + 0.5), exact)
    np.testing.assert_allclose(merge_domains(batch, variants).worlds, expected, atol=1e-9)
