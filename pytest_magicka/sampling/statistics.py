"""The statistics and small models of the collapse analysis. All take rows of float32."""

import numpy as np
import scipy  # its submodules load on first use

from magicka_runtime.arrays import Array
from magicka_runtime.compiling import kernel, reordering_kernel

_LLOYD_ROUNDS = 10
_POWER_ROUNDS = 8
_BLOCK_ROWS = 512  # rows whose distances fit in cache


def sum_squares(rows: Array) -> Array:
    """Return the squared length of each row."""
    lengths: Array = np.einsum("...i,...i->...", rows, rows)
    return lengths


def compute_squared_distances(rows: Array, others: Array, indices: Array | None = None) -> Array:
    """Return the squared distance from each `rows[i]` to `others[indices[i]]`, or `others[i]`."""
    distances = np.empty(len(rows), np.float32)
    indices = np.arange(len(rows), dtype=np.int32) if indices is None else indices
    _measure_distances(rows, others, indices, distances)
    return distances


@reordering_kernel
def _measure_distances(rows: Array, others: Array, indices: Array, distances: Array) -> None:
    for row, other in enumerate(indices):
        total = np.float32(0)
        for column in range(rows.shape[1]):
            total += (rows[row, column] - others[other, column]) ** 2
        distances[row] = total


def compute_moments(rows: Array) -> Array:
    """Return the count, sums and sums of products as one matrix, which is additive over batches."""
    extended = np.ones((len(rows), rows.shape[1] + 1), np.float32)
    extended[:, 1:] = rows
    products: Array = (extended.T @ extended).astype(float)
    return products


def compute_covariance(moments: Array) -> Array:
    """Return the covariance matrix from a sum of `compute_moments` results."""
    count = max(moments[0, 0], 1)
    mean = moments[0, 1:] / count
    result: Array = moments[1:, 1:] / count - np.outer(mean, mean)
    return result


def compute_correlation_spectrum(covariances: Array) -> Array:
    """Return the correlation eigenvalues as shares, descending. Scale-free; constants omitted."""
    variances = np.diag(covariances)
    is_varying = variances > 1e-6 * variances.max(initial=1e-6)
    scale = variances[is_varying] ** -0.5
    correlations = covariances[np.ix_(is_varying, is_varying)] * np.outer(scale, scale)
    shares: Array = np.linalg.eigvalsh(correlations)[::-1].clip(0) / max(is_varying.sum(), 1)
    return shares


def compute_likeness(products: Array, *, ignores_sign: bool = False) -> Array:
    """Return the squared cosines, which ignore scale. A zero vector scores 0."""
    bounds = np.outer(np.diag(products), np.diag(products))
    squares = (products if ignores_sign else products.clip(0)) ** 2
    result: Array = squares / np.where(bounds > 0, bounds, 1)
    return result


def compute_blend_shares(products: Array) -> Array:
    """Return each vector's R² on the others, with no negative coefficient."""
    scale = np.diag(products).clip(1e-12) ** -0.5
    values, vectors = np.linalg.eigh(products * np.outer(scale, scale))
    units = (vectors * np.sqrt(values.clip(0))).T  # columns with those inner products
    others = (np.delete(units, index, axis=1) for index in range(len(units)))
    errors = [
        scipy.optimize.nnls(basis, unit)[1] if basis.size else 1
        for basis, unit in zip(others, units.T, strict=True)
    ]
    shares: Array = 1 - np.array(errors) ** 2
    return shares


def compute_principal_components(rows: Array, count: int) -> Array:
    """Return [column, count]: the best linear basis of that size, padded with zeros."""
    vectors = np.linalg.eigh(compute_covariance(compute_moments(rows)))[1][:, ::-1][:, :count]
    return np.pad(vectors, ((0, 0), (0, count - vectors.shape[1]))).astype(np.float32)


def find_nearest_centres(rows: Array, centres: Array) -> Array:
    halves = sum_squares(centres) / 2
    nearest = np.empty(len(rows), np.int32)
    best = np.empty(_BLOCK_ROWS, np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        _select_nearest(centres @ rows[block].T, halves, best, nearest[block])
    return nearest


@kernel
def _select_nearest(products: Array, halves: Array, best: Array, nearest: Array) -> None:
    """Compute the argmax over centres, vectorised over rows. numpy is slow on a short axis."""
    for row in range(len(nearest)):
        best[row], nearest[row] = -np.inf, 0
    for centre, half in enumerate(halves):
        for row in range(len(nearest)):
            score = products[centre, row] - half
            is_better = score > best[row]
            best[row] = score if is_better else best[row]
            nearest[row] = centre if is_better else nearest[row]


def fit_centres(rows: Array, count: int) -> Array:
    """Return k-means centres by Lloyd's algorithm, started from evenly spaced rows (no seed)."""
    centres: Array = rows[np.linspace(0, len(rows) - 1, count).astype(int)]
    for _ in range(_LLOYD_ROUNDS):
        nearest = find_nearest_centres(rows, centres)
        sums = np.zeros(centres.shape)
        add_rows(rows, nearest, sums)
        sizes = np.bincount(nearest, minlength=count)[:, None]
        centres = np.where(sizes > 0, sums / np.maximum(sizes, 1), centres).astype(np.float32)
    return centres


@kernel
def add_rows(rows: Array, groups: Array, sums: Array) -> None:
    for index, group in enumerate(groups):
        for column in range(rows.shape[1]):
            sums[group, column] += rows[index, column]


def fit_regression(features: Array, targets: Array) -> Array:
    """Return least-squares coefficients. A small ridge handles collinear one-hot features."""
    products = (features.T @ features).astype(float)
    products += np.diag(1e-4 * np.diag(products) + 1e-9)
    return np.linalg.solve(products, features.T @ targets).astype(np.float32)


def compute_best_direction_shares(vectors: Array) -> Array:
    """Return the share of each set's unit vectors that the best single direction explains.

    A set of zeros scores 1. Power iteration is used as only one eigenvalue is needed. Its error
    falls as (λ2/λ1)^16, so it is under 1e-4 above 2/3. Lower results are underestimates.
    """
    shares = np.empty(len(vectors))
    scratch = np.empty((2, vectors.shape[1]), np.float32), np.empty(vectors.shape[2], np.float32)
    _run_power_iteration(vectors, *scratch, shares)
    return shares


def _compute_dot(first: Array, second: Array) -> np.float32:
    total = np.float32(0)
    for column in range(len(first)):
        total += first[column] * second[column]
    return total


def _add_scaled(target: Array, row: Array, factor: np.float32) -> None:
    for column in range(len(target)):
        target[column] += factor * row[column]


def _combine_rows(rows: Array, factors: Array, target: Array) -> None:
    """Write the weighted sum of `rows` to `target`. Unrolled, to make fewer passes over it."""
    for column in range(len(target)):
        target[column] = 0
    for row in range(0, len(rows) - 3, 4):
        a, b, c, d = factors[row], factors[row + 1], factors[row + 2], factors[row + 3]
        for column in range(len(target)):
            upper = a * rows[row, column] + b * rows[row + 1, column]
            target[column] += upper + c * rows[row + 2, column] + d * rows[row + 3, column]
    for row in range(len(rows) // 4 * 4, len(rows)):
        _add_scaled(target, rows[row], factors[row])


@reordering_kernel
def _run_power_iteration(vectors: Array, by_row: Array, direction: Array, shares: Array) -> None:
    weights, factors = by_row[0], by_row[1]
    for index in range(len(vectors)):
        rows = vectors[index]
        for column in range(len(direction)):
            direction[column] = 0
        nonzero_count = 0
        for row in range(len(rows)):  # start from the sum of the sign-aligned unit vectors
            length = _compute_dot(rows[row], rows[row])
            weights[row] = 1 / length if length > 0 else 0
            nonzero_count += 1 if length > 0 else 0
            sign = np.float32(1 if _compute_dot(rows[row], direction) >= 0 else -1)
            _add_scaled(direction, rows[row], sign * np.sqrt(weights[row]))
        for _ in range(_POWER_ROUNDS if nonzero_count else 0):
            scale = np.float32(1) / np.sqrt(_compute_dot(direction, direction))
            for row in range(len(rows)):
                factors[row] = _compute_dot(rows[row], direction) * weights[row] * scale
            _combine_rows(rows, factors, direction)
        norm = np.sqrt(_compute_dot(direction, direction))
        shares[index] = norm / nonzero_count if nonzero_count else 1


def count_distinct(hashes: list[Array]) -> int:
    """Count by sorting in place, which needs less memory than np.unique."""
    values = np.concatenate(hashes) if hashes else np.empty(0)
    values.sort()
    return int(np.count_nonzero(values[1:] != values[:-1])) + bool(len(values))
