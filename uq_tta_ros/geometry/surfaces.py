"""Chooses an object's own points among those in its box, which also holds what is before it and behind it."""

from typing import NamedTuple

import numpy as np

from uq_tta_ros.geometry.outlines import Outlines, Viewpoint

MARGINS = np.array([0.05, 0.05, 0.05, 0.15])  # left out at each edge of a box, as shares of it; the foot has ground
LEAST_POINTS = 2
_MOST_POINTS = 200  # of one box
_STEP = 0.01  # of the log of the distance, between the places that are tried for the near side
_PLACES = np.exp(np.arange(np.log(0.1), np.log(400), _STEP))
LEAST_DEPTH = 0.5  # metres
LEAST_SUPPORT = 0.02  # the share of a box's points on the surface, times how well it fits the camera's range
_RIVALRY = 1.2  # the lower, the more the surfaces that were not chosen widen σ
_LEAST_FORWARD = 0.05  # metres along the optical axis


class Surfaces(NamedTuple):
    """Each is (N,). Distances are level, in metres."""

    found: np.ndarray
    near: np.ndarray
    mean: np.ndarray
    sigma: np.ndarray  # of the mean, with the doubt whether these are the right points


def find_surfaces(
    points: np.ndarray,
    outlines: Outlines,
    view: Viewpoint,
    expected: np.ndarray,
    sigma: np.ndarray,
    lengths: np.ndarray,
) -> Surfaces:
    """The camera `expected` each near side at that distance, with that relative σ, which may be infinite."""
    box, distance, weight = _in_boxes(points, outlines)
    count, places = len(expected), len(_PLACES)
    place = np.minimum(np.log(distance / _PLACES[0]) / _STEP, places - 1).astype(int) + box * places
    order = place.argsort()
    place, masses, moments = place[order], *(np.append(0, one[order].cumsum()) for one in (weight, weight * distance))

    # Each place that has a point is tried as the near side of a body that reaches some way back.
    start = np.flatnonzero(np.diff(place, prepend=-1))
    row, near = place[start] // places, _PLACES[place[start] % places]
    depth = np.maximum(np.where(lengths[row] > 0, lengths[row], outlines.breadth[row] * near) / 2, LEAST_DEPTH)
    last = np.minimum(place[start] + (np.log1p(depth / near) / _STEP).astype(int), (row + 1) * places - 1)
    stop = place.searchsorted(last, "right")
    inside, mass, moment = stop - start, masses[stop] - masses[start], moments[stop] - moments[start]
    surprise = (np.log(near / expected[row]) / (sigma[row] + 0.03)) ** 2
    support = (
        mass / np.bincount(box, weight, count)[row] * (1 + surprise / 6) ** -3.5 * (inside >= LEAST_POINTS)
    )  # Student's t

    order = (row + support / 2).argsort()  # by box, with the best last
    best = order[np.diff(row[order], append=count) > 0]
    best = best[support[best] > LEAST_SUPPORT]
    found, nearest, mean = np.zeros(count, bool), expected.copy(), expected.copy()
    found[row[best]], nearest[row[best]], mean[row[best]] = True, near[best], moment[best] / mass[best]

    chances = support**_RIVALRY / inside  # a broad surface is tried at many places, and must not count for each
    gaps = np.bincount(row, chances * (moment / mass - mean[row]) ** 2, count) / (
        np.bincount(row, chances, count) + 1e-30
    )
    return Surfaces(found, nearest, mean, np.sqrt(gaps))


def _in_boxes(points: np.ndarray, outlines: Outlines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each point in each box: the box, the level distance, and a weight that is highest in the box's middle."""
    rays = outlines.rays
    edges = rays[:, range(4), [0, 1, 0, 1]] / np.maximum(rays[..., 2], 1e-3)
    sides = np.tile(np.maximum(edges[:, 2:] - edges[:, :2], 1e-6), 2)
    inner = (edges + sides * MARGINS * [1, 1, -1, -1]).astype(points.dtype)

    with np.errstate(divide="ignore", invalid="ignore"):
        across, down = points[0] / points[2], points[1] / points[2]
    (left, top), (right, bottom) = inner[:, :2].min(0), inner[:, 2:].max(0)
    seen = np.flatnonzero(
        (points[2] > _LEAST_FORWARD)
        & (points[2] < _PLACES[-1])
        & (across > left)
        & (across < right)
        & (down > top)
        & (down < bottom)
    )
    seen = seen[across[seen].argsort()]
    across, down = across[seen], down[seen]

    chosen = []
    for (start, stop), (_, top, _, bottom) in zip(across.searchsorted(inner[:, ::2]).tolist(), inner):
        column = down[start:stop]
        inside = start + np.flatnonzero((column > top) & (column < bottom))
        chosen.append(inside[:: 1 + len(inside) // _MOST_POINTS])
    box, index = np.repeat(np.arange(len(inner)), list(map(len, chosen))), np.concatenate(chosen)
    distance = np.einsum("ij,ji->j", points.take(seen[index], 1), outlines.ahead.take(box, 0))
    x, y = ((place[index] - edges[:, axis][box]) / sides[:, axis][box] for axis, place in enumerate((across, down)))
    return box, np.maximum(distance, _PLACES[0]), np.sqrt(np.maximum(x * (1 - x) * y * (1 - y), 1e-6))
