"""Kalman's filter and matching, for N tracks at once. A state starts with D values and then their D rates."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def coast(states: np.ndarray, covariances: np.ndarray, seconds: float, pushes: np.ndarray) -> None:
    """In place, at constant rates. `pushes` (..., D, D) is the variance that those gain in a second."""
    values, rates = slice(pushes.shape[-1]), slice(pushes.shape[-1], 2 * pushes.shape[-1])
    states[:, values] += seconds * states[:, rates]
    covariances[:, values] += seconds * covariances[:, rates]
    covariances[:, :, values] += seconds * covariances[:, :, rates]
    pushes = abs(seconds) * pushes  # a late frame is reached backward
    covariances[:, values, values] += pushes * (seconds**2 / 3)
    covariances[:, values, rates] += pushes * (seconds / 2)
    covariances[:, rates, values] += pushes * (seconds / 2)
    covariances[:, rates, rates] += pushes


def correct(
    states: np.ndarray,
    covariances: np.ndarray,
    readings: np.ndarray,
    gaps: np.ndarray,
    noise: np.ndarray,
    held: slice = slice(0),
) -> tuple[np.ndarray, np.ndarray]:
    """A measurement is `readings` (..., M, S) times the state, and lay `gaps` (N, M) from what that predicts.

    The `held` part of the state is allowed for, and not estimated (Schmidt, 1966).
    """
    shared = readings @ covariances
    gains = (np.linalg.inv(shared @ readings.swapaxes(-1, -2) + noise) @ shared).swapaxes(1, 2)
    learnt = gains @ shared
    learnt[:, held, held] = gains[:, held] = 0
    covariances = covariances - learnt
    return states + (gains @ gaps[..., None])[..., 0], (covariances + covariances.swapaxes(1, 2)) / 2


def mismatch(gaps: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared Mahalanobis length of each gap (N, M), and the log of its covariance's determinant."""
    # With the gap as a last row, one Cholesky factor holds both.
    count, width = gaps.shape
    bordered = np.full((count, width + 1, width + 1), 1e100)
    bordered[:, :width, :width], bordered[:, width, :width] = covariances, gaps
    root = np.linalg.cholesky(bordered)
    return (root[:, width, :width] ** 2).sum(1), 2 * np.log(root.diagonal(axis1=1, axis2=2)[:, :width].prod(1))


def assign(rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """The indices of the pairs that gain most in all, with each row and column in one pair at most."""
    worth = np.flatnonzero(gains > 0)
    if not len(worth):
        return worth
    table = np.full((rows[worth].max() + 1, columns[worth].max() + 1), -1)
    table[rows[worth], columns[worth]] = worth
    chosen = table[linear_sum_assignment(np.where(table < 0, 0, gains[table]), maximize=True)]
    return chosen[chosen >= 0]


def diagonal(values: np.ndarray) -> np.ndarray:
    """(N, M, M) from (N, M)."""
    return values[..., None] * np.eye(values.shape[-1])
