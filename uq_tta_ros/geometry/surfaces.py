"""Chooses an object's own points among those in its box, which also holds what is before it and behind it."""

from typing import NamedTuple

import numpy as np

from uq_tta_ros.geometry.outlines import Outlines

MARGINS = np.array([0.05, 0.05, 0.05, 0.1])  # left out at each edge of a box, as shares of it; the foot has ground
_MOST_POINTS = 100  # of one box
_STEP = 0.01  # of the log of the distance, between the places that are tried for the near side
_PLACES = np.exp(np.arange(np.log(0.1), np.log(400), _STEP))
LEAST_DEPTH = 0.5  # metres
NEAREST = 0.1  # the share of a surface that is nearer than its near side, so that a stray point does not set that
# A surface's support is the share of the box's points on it, and these two count against it:
OPACITY = 5.0  # for the share that is nearer and in no nearer box, since an object hides what is behind it
TOO_FAR, TOO_NEAR = 7.0, 5.0  # the powers of Student's t, for a range that is not the camera's
EVEN_SUPPORT = 0.002  # at which it is as likely as not to be the object
_KEPT = 2  # surfaces of each box
_LEAST_FORWARD = 0.05  # metres along the optical axis


class Surfaces(NamedTuple):
    near: np.ndarray  # (2, N) level metres to the near side of the likeliest surfaces in each box, the best first
    odds: np.ndarray  # (2, N) that it is the object's, against the object's having no points
    hidden: np.ndarray  # (N,) the share of the points that lie in a nearer box too


def find_surfaces(
    points: np.ndarray, outlines: Outlines, expected: np.ndarray, sigma: np.ndarray, lengths: np.ndarray
) -> Surfaces:
    """The camera `expected` each near side at that distance, with that relative σ, which may be infinite."""
    box, distance, weight, hidden = _in_boxes(points, outlines)
    count, places = len(expected), len(_PLACES)
    weight /= np.bincount(box, weight, count)[box]
    place = np.minimum(np.log(distance / _PLACES[0]) / _STEP, places - 1) + box * places
    order = place.argsort()
    place, distance = place[order].astype(int), distance[order]
    masses, blocks = (np.append(0, one[order].cumsum()) for one in (weight, weight * ~hidden))

    # Each place that has a point is tried as the near side of a body that reaches some way back.
    start = np.flatnonzero(np.diff(place, prepend=-1))
    row, near = place[start] // places, distance[start]
    depth = np.maximum(np.where(lengths[row] > 0, lengths[row], outlines.breadth[row] * near) / 2, LEAST_DEPTH)
    last = np.minimum(place[start] + (np.log1p(depth / near) / _STEP).astype(int), (row + 1) * places - 1)
    mass = masses[place.searchsorted(last, "right")] - masses[start]
    before = blocks[start] - blocks[place.searchsorted(row * places)]
    near = distance[np.maximum(masses.searchsorted(masses[start] + NEAREST * mass) - 1, start)]
    surprise = np.log(near / expected[row]) / (sigma[row] + 0.03)
    support = mass * np.exp(-OPACITY * before) * (1 + surprise**2 / 6) ** -np.where(surprise > 0, TOO_FAR, TOO_NEAR)

    found = Surfaces(np.tile(expected, (_KEPT, 1)), np.zeros((_KEPT, count)), np.bincount(box, weight * hidden, count))
    for rank in range(_KEPT):
        order = (row + support / 2).argsort()  # by box, with the best last
        best = order[np.diff(row[order], append=count) > 0]
        found.near[rank, row[best]], found.odds[rank, row[best]] = near[best], support[best] / EVEN_SUPPORT
        support *= np.abs(near - found.near[rank, row]) > depth
    return found


def _in_boxes(points: np.ndarray, outlines: Outlines) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """For each point in each box: the box, the level distance, a weight, and whether a nearer box has it too.

    The weight is highest below the box's middle, since the top has windows, and a lidar may see over it.
    """
    rays = outlines.rays.T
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

    order = outlines.slopes[0].argsort()[::-1]
    chosen, owners, spans = [], np.zeros(len(seen), int), across.searchsorted(inner[order, ::2]).tolist()
    for row, (start, stop), (top, bottom) in zip(order, spans, inner[order, 1::2]):
        column = down[start:stop]
        inside = start + np.flatnonzero((column > top) & (column < bottom))
        owners[inside] = row  # in the end, the box with the lowest foot
        chosen.append(inside[:: 1 + len(inside) // _MOST_POINTS])
    box, index = np.repeat(order, list(map(len, chosen))), np.concatenate(chosen)
    distance = (points.take(seen[index], 1) * outlines.axes[0].take(box, 1)).sum(0)
    x, y = ((place[index] - edges[:, axis][box]) / sides[:, axis][box] for axis, place in enumerate((across, down)))
    weight = np.sqrt(np.maximum(x * (1 - x) * y * (1 - y), 1e-6)) * y
    return box, np.maximum(distance, _PLACES[0]), weight, owners[index] != box
