"""Boxes as directions from a camera whose tilt is known."""

import math
from typing import NamedTuple

import numpy as np

from uq_tta_ros.geometry.lens import Lens

_BORDER = 0.004  # an edge this near the frame's border, as a share of its longer side, is cut by it
_MIDDLES = np.array([[2, 0, 0, 0], [1, 0, 1, 0], [0, 0, 2, 0], [1, 0, 1, 0]]) / 2  # x of each edge, from the corners
_MIDDLES = np.array([_MIDDLES, np.roll(_MIDDLES, (1, 1), (0, 1))])
_STEEPEST = 20.0  # slope
_BEFORE = 0.25  # a box is before another if it ends lower by this share of the other's height


class Viewpoint(NamedTuple):
    """A camera at one moment."""

    lens: Lens
    pose: np.ndarray  # (4, 4) from its optical frame to the tracking frame
    up: np.ndarray  # (3,) in its optical frame
    height: float | None  # above the ground, in metres
    tilt_sigma: float  # of the angle between its axis and the ground towards an object, in radians


class Outlines(NamedTuple):
    """Of N boxes, whichever way the camera is rolled. A slope is metres up for each metre ahead."""

    axes: np.ndarray  # (3, 3, N) level towards the object, left and up, in the optical frame
    slopes: np.ndarray  # (2, N) of the foot and the top
    slope_sigmas: np.ndarray  # (2, N)
    cut: np.ndarray  # (2, N) whether the frame's border cuts those
    hidden: np.ndarray  # (2, N) the chance that the object goes on beyond them
    breadth: np.ndarray  # (N,) the angle from side to side
    side_sigma: np.ndarray  # (N,) of the angle to its middle
    side_cut: np.ndarray  # (N,) 1 if the border cuts only its left, -1 if only its right, else 0
    rays: np.ndarray  # (3, 4, N) unit, through the middles of the left, top, right and bottom edges

    @classmethod
    def of(cls, boxes: np.ndarray, variances: np.ndarray, view: Viewpoint) -> "Outlines":
        """From corners (4, N) and their variances."""
        (rays, rough), level = view.lens.directions(_MIDDLES @ boxes), level_axes(view.up)
        forward, sideways, upward = (level @ rays.reshape(3, -1)).reshape(rays.shape)
        middle = np.arctan2(sideways.sum(0), forward.sum(0))
        cosine, sine = np.cos(middle), np.sin(middle)
        forward, sideways = forward * cosine + sideways * sine, sideways * cosine - forward * sine
        slopes, azimuths = upward / np.maximum(forward, 1 / _STEEPEST), np.arctan2(sideways, np.abs(forward))

        (width, height), across = view.lens.size, rays[:, :2] - rays[:, 2:]
        cut = np.abs(boxes - np.array([0, 0, width, height])[:, None]) <= _BORDER * max(width, height)
        chords = np.sqrt((across * across).sum(0)) / np.maximum(boxes[2:] - boxes[:2], 1e-3)
        sigmas = np.sqrt(variances) * np.concatenate([chords, chords]) + (0.2 * rough + 1e-4)

        # Which edges are the foot, top, right and left, as flat indices.
        count = len(middle)
        edges = np.array([slopes.argmin(0), slopes.argmax(0), azimuths.argmin(0), azimuths.argmax(0)])
        edges = edges * count + np.arange(count)
        slopes, (right, left) = slopes.take(edges[:2]), azimuths.take(edges[2:])
        sigmas, cut, turn = sigmas.take(edges), cut.take(edges), middle + (left + right) / 2
        hidden = cut[:2].astype(float)
        upright = edges[0] >= 3 * count  # the foot is the bottom edge
        hidden[0] = np.maximum(hidden[0], _covered(boxes) ** 2 * upright)
        turned = np.zeros((3, 3, count))
        turned[0, 0] = turned[1, 1] = np.cos(turn)
        turned[0, 1], turned[2, 2] = np.sin(turn), 1
        turned[1, 0] = -turned[0, 1]
        return cls(
            axes=level.T @ turned,
            slopes=slopes,
            slope_sigmas=sigmas[:2] * (1 + slopes**2),
            cut=cut[:2],
            hidden=hidden,
            breadth=np.maximum(left - right, 1e-4),
            side_sigma=np.hypot(sigmas[2], sigmas[3]) / 2,
            side_cut=cut[3].astype(float) - cut[2],
            rays=rays,
        )


def _covered(boxes: np.ndarray) -> np.ndarray:
    """The most of each box's bottom edge that lies in one box before it, as a share."""
    left, top, right, bottom = boxes
    before = (top[:, None] < bottom) & (bottom[:, None] > bottom + _BEFORE * (bottom - top))
    shared = np.minimum(right, right[:, None]) - np.maximum(left, left[:, None])
    return (shared * before).max(0) / np.maximum(right - left, 1e-3)


def level_axes(up: np.ndarray) -> np.ndarray:
    """Rows: any level direction, the one to its left, and up."""
    x, y, z = up.tolist()
    turn, cosine = math.atan2(y, x), math.hypot(x, y)
    return np.array(
        [[z * math.cos(turn), z * math.sin(turn), -cosine], [-math.sin(turn), math.cos(turn), 0], [x, y, z]]
    )
