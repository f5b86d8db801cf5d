"""The algebra of Kalman's filter, for many small matrices at once. Their rows and columns are the first two axes."""

import numpy as np


def advance(states: np.ndarray, covariances: np.ndarray, transition: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    size = len(transition)
    moved = transition @ (transition @ covariances.reshape(size, -1)).reshape(size, size, -1)
    return (transition @ states.reshape(size, -1)).reshape(states.shape), moved.reshape(covariances.shape)


def whiten(covariances: np.ndarray, *columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns (M, any, ...) side by side, divided by the Cholesky factor of (M, M, ...); and its determinant.

    Their products are then those through the inverse covariance. LAPACK takes several times as long on such sizes.
    """
    block, width = np.concatenate([covariances, *columns], 1), len(covariances)
    determinants = np.ones(block.shape[2:])
    for index, row in enumerate(block):
        determinants *= row[index]
        row /= np.sqrt(row[index])
        block[index + 1 :] -= row[index + 1 : width, None] * row
    return block[:, width:], determinants


def mismatch(gaps: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The squared Mahalanobis length of each gap (M, ...), and its covariance's determinant."""
    white, determinants = whiten(covariances, gaps[:, None])
    return (white[:, 0] ** 2).sum(0), determinants


def outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, None] * vectors
