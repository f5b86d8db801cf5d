"""Where on the ground each object may be."""

import numpy as np

from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.geometry.outlines import level_axes
from uq_tta_ros.tracking.tracks import Tracks

SPACING = 0.04  # metres along an outline, so that it has no gap in a costmap of 5 cm cells
_FILLING = 0.25  # metres between the points inside
_MOST_POINTS = 4000  # of each outline, and of each filling
_HIGHEST = 0.5  # metres above an object's foot


def ellipses(tracks: Tracks, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each centre's 95% region from above: the directions (N, 2, 3) and lengths (N, 2) of its half axes."""
    axes = level_axes(up)[:2]
    variances, directions = np.linalg.eigh(axes @ tracks.position_covariances @ axes.T)
    return directions.swapaxes(1, 2) @ axes, np.sqrt(CHI2_95_2D * np.maximum(variances, 1e-12))


def ellipse_outlines(tracks: Tracks, up: np.ndarray, points: int = 24) -> np.ndarray:
    """(N, points + 1, 3) closed lines around those regions."""
    (directions, halves), circle = ellipses(tracks, up), _circle(points)
    return tracks.positions[:, None] + np.vstack([circle, circle[:1]]) @ (directions * halves[..., None])


def footprints(tracks: Tracks, up: np.ndarray) -> np.ndarray:
    """(P, 3) over each 95% region, widened by the body whichever way it faces. The tracks must be placed."""
    if not len(tracks):
        return np.zeros((0, 3))
    (directions, halves), (height, width, length) = ellipses(tracks, up), tracks.sizes.T
    centres = tracks.positions + np.outer(np.minimum(0, _HIGHEST - height / 2), up)
    bodies = np.hypot(width, length)[:, None] / 2
    return np.hstack(
        [_outlines(centres, directions, halves, bodies), _fillings(centres, directions, halves + bodies)]
    ).T


def horizon(centre: np.ndarray, up: np.ndarray, points: int = 4096, radius: float = 200.0) -> np.ndarray:
    """A far ring. Rays to it cross every cell of a costmap."""
    return centre + radius * _circle(points) @ level_axes(up)[:2]


def _outlines(centres: np.ndarray, directions: np.ndarray, halves: np.ndarray, bodies: np.ndarray) -> np.ndarray:
    """(3, P) evenly spaced, a body's radius outside each ellipse."""
    normals = _circle(256)[np.arange(257) % 256]
    reach = np.sqrt(halves**2 @ normals.T**2)
    flat = normals.T * (halves[..., None] ** 2 / reach[:, None] + bodies[..., None])
    corners = (centres[..., None] + directions.swapaxes(1, 2) @ flat).swapaxes(0, 1).reshape(3, -1)
    # One line goes round each in turn, and no point is put on its leaps between them.
    along = np.append(0, np.linalg.norm(np.diff(corners), axis=0).cumsum())
    starts, stops = along[::257], along[256::257]
    counts = np.minimum(_MOST_POINTS, ((stops - starts) / SPACING).astype(int) + 8)
    places = starts.repeat(counts) + ((stops - starts) / counts).repeat(counts) * _counting(counts)
    return np.array([np.interp(places, along, one) for one in corners])


def _fillings(centres: np.ndarray, directions: np.ndarray, halves: np.ndarray) -> np.ndarray:
    """(3, P) a grid in each ellipse, made line by line."""
    steps = np.maximum(_FILLING, np.sqrt(np.pi * halves.prod(1) / _MOST_POINTS))[:, None]
    strides, halves = (directions * steps[..., None]).T, halves / steps
    lines = 2 * halves[:, 0].astype(int) + 1
    own = np.arange(len(lines)).repeat(lines)
    across = _counting(lines) - lines[own] // 2
    along = (halves[own, 1] * np.sqrt(1 - (across / halves[own, 0]) ** 2)).astype(int)
    firsts, counts = centres[own].T + strides[:, 0, own] * across - strides[:, 1, own] * along, 2 * along + 1
    return firsts.repeat(counts, 1) + strides[:, 1, own].repeat(counts, 1) * _counting(counts)


def _counting(counts: np.ndarray) -> np.ndarray:
    """From 0 up to each count, one run after the other."""
    return np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)


def _circle(points: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])
