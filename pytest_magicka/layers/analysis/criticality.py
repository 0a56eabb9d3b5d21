"""Spectral radii of batches of non-negative matrices, with alternative rows for pools.

A matrix T has a radius below `level` exactly when Gaussian elimination of level I - T has only
positive pivots (it is then a non-singular M-matrix). There is no cancellation off the diagonal, so
the test stays accurate on badly scaled and reducible matrices, unlike an eigenvalue solver.
"""

from itertools import pairwise

import numpy as np

from pytest_magicka.layers.arrays import Bools, Floats, Ints

TOLERANCE = 1e-9
CRITICAL = 1 - TOLERANCE
_EPSILON = 1e-11
_MAX_ITERATIONS = 200


def eliminate_columns(matrices: Floats, step_count: int) -> Bools:
    """Eliminate `step_count` columns in place. Return which matrices had only positive pivots."""
    positive = np.ones(matrices.shape[2], dtype=bool)
    with np.errstate(all="ignore"):  # values after a non-positive pivot are never read
        for index in range(step_count):
            pivot = matrices[index, index]
            rest = slice(index + 1, None)
            positive &= pivot > 0
            matrices[rest, rest] -= (matrices[rest, index] / pivot)[:, None] * matrices[index, rest]
    return positive


def check_radius(
    rows: Floats, starts: Ints, level: float | Floats = CRITICAL
) -> tuple[Bools, Ints]:
    """Return whether some choice of rows has a radius of at least `level`, and that choice.

    Row t of the matrix is any of `rows[starts[t]:starts[t + 1]]`. Howard's policy iteration covers
    all choices in a few linear solves, where enumeration would take exponential time.
    """
    size = rows.shape[1]
    choice = _create_initial_choice(rows, starts)
    if len(rows) == size:
        return ~eliminate_columns(_subtract_from_level(rows, level), size), choice
    for _ in range(_MAX_ITERATIONS):
        below, token_values = _evaluate_policy(_select_rows(rows, choice), level)
        next_choice = np.where(below, _improve_policy(rows, starts, choice, token_values), choice)
        if (next_choice == choice).all():
            return ~below, choice
        choice = next_choice
    raise ArithmeticError("Policy iteration over pool listeners did not converge.")


def maximize_radius(rows: Floats, starts: Ints) -> tuple[Floats, Ints]:
    """Return the largest eigenvalue modulus over all choices of rows, and that choice."""
    if len(rows) == rows.shape[1]:
        return _compute_eigenvalue_radii(rows), _create_initial_choice(rows, starts)
    _, choice = check_radius(rows, starts)
    radius = _compute_eigenvalue_radii(_select_rows(rows, choice))
    for _ in range(_MAX_ITERATIONS):
        crosses, other = check_radius(rows, starts, radius * (1 + _EPSILON) + _EPSILON)
        other_radius = _compute_eigenvalue_radii(_select_rows(rows, other))
        if not (is_improved := crosses & (other_radius > radius)).any():
            break
        choice = np.where(is_improved, other, choice)
        radius = np.where(is_improved, other_radius, radius)
    return radius, choice


def compute_spectral_radius(matrix: Floats) -> float:
    """Return the spectral radius of an irreducible `matrix`, to 11 digits.

    The eigenvalue is confirmed by elimination. If that fails, as on a long cycle of very unequal
    gains, the radius is computed by bisection.
    """
    if len(matrix) == 1:
        return float(matrix[0, 0])

    def check_upper_bounds(*levels: float) -> list[bool]:
        copies = np.repeat(matrix[:, :, None], len(levels), axis=2)
        return list(eliminate_columns(_subtract_from_level(copies, np.array(levels)), len(matrix)))

    estimate = float(_compute_eigenvalue_radii(matrix[:, :, None])[0])
    if check_upper_bounds(estimate * (1 - _EPSILON), estimate * (1 + _EPSILON)) == [False, True]:
        return estimate
    sums = matrix.sum(axis=1)
    low = np.log(sums.min())
    high = np.log(sums.max())
    while high - low > _EPSILON / 10:
        middle = (low + high) / 2
        low, high = (low, middle) if check_upper_bounds(np.exp(middle))[0] else (middle, high)
    return float(np.exp(high))


def _subtract_from_level(matrices: Floats, level: float | Floats) -> Floats:
    shifted = -matrices
    for index in range(len(matrices)):
        shifted[index, index] += level
    return shifted


def _create_initial_choice(rows: Floats, starts: Ints) -> Ints:
    return starts[:-1, None].repeat(rows.shape[2], axis=1)


def _select_rows(rows: Floats, choice: Ints) -> Floats:
    return np.take_along_axis(rows, choice[:, None, :], axis=0)


def _compute_eigenvalue_radii(matrices: Floats) -> Floats:
    if len(matrices) == 1:
        return np.asarray(matrices[0, 0])
    eigenvalues = np.linalg.eigvals(np.moveaxis(matrices, 2, 0))
    return np.asarray(np.abs(eigenvalues).max(axis=1), dtype=float)


def _evaluate_policy(matrices: Floats, level: float | Floats) -> tuple[Bools, Floats]:
    """Solve (level I - T) x = 1. Below `level`, x is the total progeny of each token."""
    size, _, count = matrices.shape
    right_side = np.ones((size, 1, count))
    system = np.concatenate([_subtract_from_level(matrices, level), right_side], axis=1)
    below = eliminate_columns(system, size)
    token_values = np.zeros((size, count))
    with np.errstate(all="ignore"):
        for index in reversed(range(size)):
            solved_terms = (system[index, index + 1 : size] * token_values[index + 1 :]).sum(axis=0)
            token_values[index] = (system[index, size] - solved_terms) / system[index, index]
    return below, np.where(below, token_values, 0)


def _improve_policy(rows: Floats, starts: Ints, choice: Ints, token_values: Floats) -> Ints:
    row_values = np.einsum("rtb,tb->rb", rows, token_values)
    current = np.take_along_axis(row_values, choice, axis=0)
    improved = choice.copy()
    for token, (first, end) in enumerate(pairwise(starts)):
        if end - first > 1:
            options = row_values[first:end]
            is_improved = options.max(axis=0) > current[token] * (1 + _EPSILON / 10)
            improved[token, is_improved] = first + options.argmax(axis=0)[is_improved]
    return improved
