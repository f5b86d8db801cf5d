"""Boxes as directions from a camera whose tilt is known."""

from typing import NamedTuple

import numpy as np

from uq_tta_ros.geometry.lens import Lens

_BORDER = 0.004  # an edge this near the frame's border, as a share of its longer side, is cut by it
_MIDDLES = np.array([[1, 0, 0, 0], [0, 0.5, 0, 0.5], [0.5, 0, 0.5, 0], [0, 1, 0, 0]])  # x, y of the left and top edges
_MIDDLES = np.vstack([_MIDDLES, np.roll(_MIDDLES, 2, 1)])
_STEEPEST = 20.0  # slope


class Viewpoint(NamedTuple):
    """A camera at one moment."""

    lens: Lens
    pose: np.ndarray  # (4, 4) from its optical frame to the tracking frame
    up: np.ndarray  # (3,) in its optical frame
    height: float | None  # above the ground, in metres
    tilt_sigma: float  # of the angle between its axis and the ground towards an object, in radians


class Outlines(NamedTuple):
    """Of N boxes, whichever way the camera is rolled. A slope is metres up for each metre ahead."""

    ahead: np.ndarray  # (N, 3) level and towards the object, in the optical frame
    left: np.ndarray  # (N, 3)
    slopes: np.ndarray  # (N, 2) of the foot and the top
    slope_sigmas: np.ndarray  # (N, 2)
    cut: np.ndarray  # (N, 2) whether the frame's border cuts those
    breadth: np.ndarray  # (N,) the angle from side to side
    side_sigma: np.ndarray  # (N,) of the angle to its middle
    side_cut: np.ndarray  # (N,) 1 if the border cuts only its left, -1 if only its right, else 0
    rays: np.ndarray  # (N, 4, 3) unit, through the middles of the left, top, right and bottom edges

    @classmethod
    def of(cls, boxes: np.ndarray, covariances: np.ndarray, view: Viewpoint) -> "Outlines":
        """From corners (N, 4) and their covariances."""
        rays, rough = view.lens.directions((boxes @ _MIDDLES.T).reshape(-1, 4, 2))
        middle = rays.sum(1)
        ahead = _unit(middle - np.outer(middle @ view.up, view.up) + [1e-9, 0, 1e-9])
        x, y, z = view.up
        left = ahead @ np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]])  # up × ahead
        forward, sideways, upward = (rays @ ahead[..., None])[..., 0], (rays @ left[..., None])[..., 0], rays @ view.up
        slopes, azimuths = upward / np.maximum(forward, 1 / _STEEPEST), np.arctan2(sideways, np.abs(forward))

        width, height = view.lens.size
        cut = np.abs(boxes - [0, 0, width, height]) <= _BORDER * max(width, height)
        chords = np.linalg.norm(rays[:, :2] - rays[:, 2:], axis=2) / np.maximum(boxes[:, 2:] - boxes[:, :2], 1e-3)
        sigmas = np.sqrt(covariances.diagonal(axis1=1, axis2=2)) * np.hstack([chords, chords]) + 0.2 * rough + 1e-4

        rows = np.arange(len(boxes))[:, None]
        ends, sides = ((rows, np.column_stack([one.argmin(1), one.argmax(1)])) for one in (slopes, azimuths))
        (right_angle, left_angle), (right_cut, left_cut) = azimuths[sides].T, cut[sides].T
        turn = ((left_angle + right_angle) / 2)[:, None]
        return cls(
            ahead=ahead * np.cos(turn) + left * np.sin(turn),
            left=left * np.cos(turn) - ahead * np.sin(turn),
            slopes=slopes[ends],
            slope_sigmas=sigmas[ends] * (1 + slopes[ends] ** 2),
            cut=cut[ends],
            breadth=np.maximum(left_angle - right_angle, 1e-4),
            side_sigma=np.hypot(*sigmas[sides].T) / 2,
            side_cut=left_cut.astype(float) - right_cut,
            rays=rays,
        )


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
