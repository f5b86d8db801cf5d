"""Follows boxes from one frame of a camera to the next."""

import math
from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.outlines import Viewpoint
from uq_tta_ros.geometry.transforms import inverse
from uq_tta_ros.rows import Rows

# For centre x, centre y, width and height, in sides of the box: the root of its area.
FIRST_SPEED = np.vstack([1.5, 0.3, 0.3, 0.3])  # a second
PUSH = np.vstack([0.7, 0.15, 0.2, 0.15])  # how much that speed changes in a second
WANDER = np.vstack([0.1, 0.05, 0.15, 0.14])  # and the box itself, as limbs swing and parts are hidden
SHAKE = 0.01  # of a camera in a second, as a share of the frame's longer side
FRESH = 0.42  # of a published σ; the rest repeats from frame to frame
PARALLAX_SIGMA = 0.28  # of what the camera's own travel does to a box
GATE = 25.0
# The log of the odds that a box of the same class, where one is expected to within its own size, is the same object.
AFFINITY = 3.0
FADING = 2.0  # of those odds for each second unseen
# A walker's box swings about the body's shape. In seconds; the share of a swing that is taken out; and its most.
SHAPE_MEMORY, STEADYING, MOST_SWING = 8.0, 0.6, 0.4


@dataclass(eq=False)
class Sightings(Rows):
    """Where in one camera's picture each of its tracks is.

    Boxes, and their `noise`, are (4, N): centre x, centre y, width and height. Each of those has a Kalman filter.
    """

    axis = -1

    boxes: np.ndarray
    rates: np.ndarray  # in pixels a second
    variances: np.ndarray
    shared: np.ndarray  # the covariance of each value with its rate
    rate_variances: np.ndarray
    unseen: np.ndarray  # for how many seconds
    shapes: np.ndarray  # the mean log of width over height
    weights: np.ndarray  # how many frames that mean still rests on

    @classmethod
    def start(cls, boxes: np.ndarray, noise: np.ndarray) -> "Sightings":
        (rates, shared), speeds = np.zeros((2, *boxes.shape)), FIRST_SPEED**2 * _areas(boxes)
        unseen = np.zeros(boxes.shape[1])
        return cls(boxes, rates, FRESH**2 * noise, shared, speeds, unseen, _shapes(boxes), np.ones(len(unseen)))

    def predict(self, seconds: float, frame_side: int) -> None:
        areas = _areas(self.boxes)
        pushes = PUSH**2 * seconds * areas
        self.variances += seconds * (2 * self.shared + seconds * (self.rate_variances + pushes / 3) + WANDER**2 * areas)
        self.variances[:2] += (SHAKE * frame_side) ** 2 * seconds
        self.shared += seconds * (self.rate_variances + pushes / 2)
        self.rate_variances += pushes
        self.boxes += seconds * self.rates
        self.boxes[2:] = np.maximum(self.boxes[2:], 1)
        self.unseen += seconds
        self.weights *= math.exp(-seconds / SHAPE_MEMORY)

    def follow_camera(self, before: np.ndarray, view: Viewpoint, centres: np.ndarray, placed: np.ndarray) -> None:
        """Moves each box as the camera's move from that pose would, and loses those that are then behind it.

        An object that is not `placed` at its centre (3, N) is taken to be far away.
        """
        move, (rays, _) = inverse(view.pose) @ before, view.lens.directions(self.boxes[:2])
        distances = np.sqrt(((centres - before[:3, 3:]) ** 2).sum(0))
        turned = move[:3, :3] @ rays
        travelled = turned + move[:3, 3:] * (placed / np.maximum(distances, 0.1))
        ahead = np.minimum(turned[2], travelled[2]) > 0.1
        ways = np.array([rays, turned, travelled]).swapaxes(0, 1) * ahead
        ways[2] += ~ahead  # those stay as they are
        pixels = view.lens.pixels(ways)
        growth = self.boxes[2:] * (ways[2, 0] / ways[2, 2] - 1)
        self.boxes += np.concatenate([pixels[:, 2] - pixels[:, 0], growth])
        self.variances += (PARALLAX_SIGMA * np.concatenate([pixels[:, 2] - pixels[:, 1], growth])) ** 2
        self.unseen[~ahead] = np.inf

    def gains(
        self, boxes: np.ndarray, noise: np.ndarray, allowed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The `allowed` pairs (N, boxes) that are near: each one's row, its box, and the log of the odds of a match."""
        noise = FRESH**2 * noise
        near = (self.boxes[0, :, None] - boxes[0]) ** 2 < GATE * (self.variances[0, :, None] + noise[0])
        rows, found = (allowed & near).nonzero()
        spreads = self.variances.take(rows, 1) + noise.take(found, 1)
        squares = ((self.boxes.take(rows, 1) - boxes.take(found, 1)) ** 2 / spreads).sum(0)
        log_volumes = np.log(spreads.prod(0) / _areas(boxes)[found] ** 4)
        gains = AFFINITY - (squares + log_volumes) / 2 - FADING * self.unseen[rows]
        return rows, found, np.where(squares < GATE, gains, -np.inf)

    def update(self, rows: np.ndarray, boxes: np.ndarray, noise: np.ndarray) -> None:
        gaps, trust = np.zeros((2, *self.boxes.shape))  # the other rows hear nothing
        gaps[:, rows] = boxes - self.boxes.take(rows, 1)
        trust[:, rows] = 1 / (self.variances.take(rows, 1) + FRESH**2 * noise)
        gain, rate_gain = trust * self.variances, trust * self.shared
        self.boxes += gain * gaps
        self.rates += rate_gain * gaps
        self.rate_variances -= rate_gain * self.shared
        self.shared -= gain * self.shared
        self.variances -= gain * self.variances
        self.unseen[rows] = 0
        self.weights[rows] += 1
        self.shapes[rows] += (_shapes(boxes) - self.shapes[rows]) / self.weights[rows]

    def corners(self, rows: np.ndarray, width: int, height: int, walking: np.ndarray) -> np.ndarray:
        """(4, N). `walking` (N,) is each one's chance of being a person."""
        boxes = self.boxes.take(rows, 1)
        centres, halves, size = boxes[:2], np.maximum(boxes[2:], 1) / 2, np.array([[width], [height]])
        whole = (np.minimum(centres, size - centres) - halves > 2).all(0)
        swing = (_shapes(boxes) - self.shapes[rows]).clip(-MOST_SWING, MOST_SWING)
        halves[0] *= np.exp(-STEADYING * swing * walking * whole)
        return np.array([centres - halves, centres + halves]).clip(0, size).reshape(4, -1)


def _shapes(boxes: np.ndarray) -> np.ndarray:
    sides = np.maximum(boxes[2:], 1)
    return np.log(sides[0] / sides[1])


def _areas(boxes: np.ndarray) -> np.ndarray:
    sides = np.maximum(boxes[2:], 1)
    return sides[0] * sides[1]
