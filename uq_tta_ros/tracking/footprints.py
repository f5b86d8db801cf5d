"""Where on the ground each object may be."""

import numpy as np

from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.tracking.tracks import Tracks

SPACING = 0.04  # metres along an outline, so that it has no gap in a costmap of 5 cm cells
_FILLING = 0.25  # metres between the points inside
_MOST_POINTS = 4000  # of each outline, and of each filling
_HIGHEST = 0.5  # metres above an object's foot


def level_axes(up: np.ndarray) -> np.ndarray:
    """(2, 3) at right angles to `up`."""
    first = np.eye(3)[np.abs(up).argmin()]
    first = first - (first @ up) * up
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(up, first)])


def ellipses(tracks: Tracks, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's 95% region from above: the directions (N, 2, 3) and lengths (N, 2) of its half axes."""
    axes = level_axes(up)
    variances, directions = np.linalg.eigh(axes @ tracks.position_covariances @ axes.T)
    return directions.swapaxes(1, 2) @ axes, np.sqrt(CHI2_95_2D * np.maximum(variances, 1e-12))


def ellipse_outlines(tracks: Tracks, up: np.ndarray, points: int = 24) -> np.ndarray:
    """(N, points + 1, 3) closed lines around those regions."""
    (directions, halves), circle = ellipses(tracks, up), _circle(points)
    return tracks.positions[:, None] + np.vstack([circle, circle[:1]]) @ (directions * halves[..., None])


def footprints(tracks: Tracks, up: np.ndarray) -> np.ndarray:
    """(P, 3) over each 95% region, widened by the body whichever way it faces. The tracks must be placed."""
    parts = [np.zeros((0, 3))]
    for centre, directions, halves, (height, width, length) in zip(
        tracks.positions, *ellipses(tracks, up), tracks.sizes
    ):
        body = np.hypot(width, length) / 2
        flat = np.vstack([_outline(halves, body), _filling(halves + body)])
        parts.append(centre + min(0, _HIGHEST - height / 2) * up + flat @ directions)
    return np.vstack(parts)


def horizon(centre: np.ndarray, up: np.ndarray, points: int = 4096, radius: float = 200.0) -> np.ndarray:
    """A far ring. Rays to it cross every cell of a costmap."""
    return centre + radius * _circle(points) @ level_axes(up)


def _outline(halves: np.ndarray, body: float) -> np.ndarray:
    """Evenly spaced, `body` outside an ellipse."""
    normals = _circle(256)
    corners = normals * halves**2 / np.linalg.norm(normals * halves, axis=1, keepdims=True) + body * normals
    corners = np.vstack([corners, corners[:1]])
    along = np.append(0, np.linalg.norm(np.diff(corners, axis=0), axis=1).cumsum())
    places = np.linspace(0, along[-1], min(_MOST_POINTS, int(along[-1] / SPACING) + 8), endpoint=False)
    return np.column_stack([np.interp(places, along, column) for column in corners.T])


def _filling(halves: np.ndarray) -> np.ndarray:
    step = max(_FILLING, np.sqrt(np.pi * halves.prod() / _MOST_POINTS))
    across, along = (halves // step).astype(int)
    grid = step * np.mgrid[-across : across + 1, -along : along + 1].reshape(2, -1).T
    return grid[((grid / halves) ** 2).sum(1) <= 1]


def _circle(points: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])
