"""Follows boxes from one frame of a camera to the next."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.outlines import Viewpoint
from uq_tta_ros.geometry.transforms import inverse
from uq_tta_ros.rows import Rows
from uq_tta_ros.tracking.kalman import coast, correct, diagonal, mismatch

# For centre x, centre y, width and height, in sides of the box: the root of its area.
FIRST_SPEED = np.array([1.5, 0.3, 0.3, 0.3])  # a second
PUSH = np.array([0.7, 0.15, 0.2, 0.15])  # how much that speed changes in a second
WANDER = np.array([0.1, 0.05, 0.15, 0.14])  # and the box itself, as limbs swing and parts are hidden
SHAKE = 0.01  # of a camera in a second, as a share of the frame's longer side
FRESH = 0.35  # of a published σ; the rest repeats from frame to frame
PARALLAX_SIGMA = 0.2  # of what the camera's own travel does to a box
GATE = 25.0
# The log of the odds that a box of the same class, where one is expected to within its own size, is the same object.
AFFINITY = 3.0
FADING = 2.0  # of those odds for each second unseen
# A walker's box swings about the body's shape. In seconds; the share of a swing that is taken out; and its most.
SHAPE_MEMORY, STEADYING, MOST_SWING = 8.0, 0.6, 0.4
_READINGS = np.eye(4, 8)


@dataclass(eq=False)
class Sightings(Rows):
    """Where in one camera's picture each of its tracks is."""

    ids: np.ndarray
    states: np.ndarray  # (N, 8) centre x, centre y, width, height, and their rates; in pixels and seconds
    covariances: np.ndarray
    unseen: np.ndarray  # for how many seconds
    shapes: np.ndarray  # the mean log of width over height
    weights: np.ndarray  # how many frames that mean still rests on

    @classmethod
    def start(cls, ids: np.ndarray, boxes: np.ndarray, noise: np.ndarray) -> "Sightings":
        """Boxes and their noise are over centre and size, here and below."""
        covariances = np.zeros((len(ids), 8, 8))
        covariances[:, :4, :4], covariances[:, 4:, 4:] = FRESH**2 * noise, diagonal((FIRST_SPEED * _sides(boxes)) ** 2)
        states = np.hstack([boxes, np.zeros_like(boxes)])
        return cls(ids, states, covariances, np.zeros(len(ids)), _shapes(boxes), np.ones(len(ids)))

    def predict(self, seconds: float, frame_side: int) -> None:
        sides = _sides(self.states)
        coast(self.states, self.covariances, seconds, diagonal((PUSH * sides) ** 2))
        wander = (WANDER * sides) ** 2 + (SHAKE * frame_side * np.array([1, 1, 0, 0])) ** 2
        self.covariances[:, :4, :4] += diagonal(wander * seconds)
        self.states[:, 2:4] = np.maximum(self.states[:, 2:4], 1)
        self.unseen += seconds
        self.weights *= np.exp(-seconds / SHAPE_MEMORY)

    def follow_camera(self, before: np.ndarray, view: Viewpoint, centres: np.ndarray, placed: np.ndarray) -> np.ndarray:
        """Moves each box as the camera's move from that pose would, and returns which are still before the camera.

        An object that is not `placed` at its centre is taken to be far away.
        """
        move = inverse(view.pose) @ before
        rays, _ = view.lens.directions(self.states[:, :2])
        nearness = placed / np.maximum(np.linalg.norm(centres - before[:3, 3], axis=1), 0.1)
        turned = rays @ move[:3, :3].T
        travelled = turned + np.outer(nearness, move[:3, 3])
        ahead = np.minimum(turned[:, 2], travelled[:, 2]) > 0.1
        growth = np.where(ahead, rays[:, 2] / np.maximum(travelled[:, 2], 0.1), 1)
        old, by_turn, new = view.lens.pixels(np.where(ahead[:, None], [rays, turned, travelled], [0, 0, 1]))
        change = np.hstack([new - old, self.states[:, 2:4] * (growth[:, None] - 1)])
        doubt = PARALLAX_SIGMA * np.hstack([new - by_turn, change[:, 2:]])
        self.states[:, :4] += change
        self.covariances[:, :4, :4] += doubt[:, :, None] * doubt[:, None] + diagonal(doubt**2)
        return ahead

    def gains(
        self, boxes: np.ndarray, noise: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `allowed` pairs (N, boxes) that are near: each one's row, its box, and the log of the odds of a match."""
        noise, expected = FRESH**2 * noise, self.covariances[:, :4, :4]
        for axis in (0, 1):
            reach = GATE * (expected[:, axis, axis, None] + noise[:, axis, axis])
            allowed = allowed & ((self.states[:, axis, None] - boxes[:, axis]) ** 2 < reach)
        rows, found = np.nonzero(allowed)
        squares, log_volumes = mismatch(boxes[found] - self.states[rows, :4], expected[rows] + noise[found])
        log_volumes -= 8 * np.log(_sides(boxes)[found, 0])
        gains = AFFINITY - (squares + log_volumes) / 2 - FADING * self.unseen[rows]
        return rows, found, np.where(squares < GATE, gains, -np.inf)

    def update(self, rows: np.ndarray, boxes: np.ndarray, noise: np.ndarray) -> None:
        states = self.states[rows]
        self.states[rows], self.covariances[rows] = correct(
            states, self.covariances[rows], _READINGS, boxes - states[:, :4], FRESH**2 * noise
        )
        self.unseen[rows] = 0
        self.weights[rows] += 1
        self.shapes[rows] += (_shapes(boxes) - self.shapes[rows]) / self.weights[rows]

    def corners(self, width: int, height: int, walking: np.ndarray) -> np.ndarray:
        """`walking` (N,) is each one's chance of being a person."""
        centres, halves = self.states[:, :2], np.maximum(self.states[:, 2:4], 1) / 2
        whole = ((centres - halves > 2) & (centres + halves < [width - 2, height - 2])).all(1)
        swing = np.clip(_shapes(self.states) - self.shapes, -MOST_SWING, MOST_SWING)
        halves[:, 0] *= np.exp(-STEADYING * swing * walking * whole)
        return np.clip(np.hstack([centres - halves, centres + halves]), 0, [width, height] * 2)


def _shapes(boxes: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(boxes[:, 2], 1) / np.maximum(boxes[:, 3], 1))


def _sides(boxes: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(boxes[:, 2:3], 1) * np.maximum(boxes[:, 3:4], 1))
