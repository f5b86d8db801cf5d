"""The data that the pipeline hands on: boxes before fusion, and objects after it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

CHI2_95 = 9.49  # the 95% quantile of χ² with four degrees of freedom
CHI2_95_2D = 5.991  # and with two
CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])  # which of a box's coordinates make each corner


@dataclass(frozen=True)
class Candidates:
    """The M boxes that V passes over one frame gave. Boxes are x1, y1, x2, y2 in source pixels."""

    boxes: Tensor  # (M, 4)
    scores: Tensor  # (M, classes)
    view: Tensor  # (M,) the pass that gave each box
    bounds: Tensor  # (V, 4) what each pass could see uncut; infinite where the frame's own border is in sight
    zooms: Tensor  # (V,)
    width: int
    height: int
    scale: float  # network pixels for each source pixel, without zoom

    def __getitem__(self, index: Any) -> Candidates:
        return replace(self, boxes=self.boxes[index], scores=self.scores[index], view=self.view[index])

    def cpu(self) -> Candidates:
        return replace(self, **{name: value.cpu() for name, value in vars(self).items() if hasattr(value, "cpu")})


@dataclass(frozen=True, eq=False)
class Detections:
    """N objects, highest score first. Slices like an array: `found[found.labels == "car"]`."""

    boxes: np.ndarray  # (N, 4) x1, y1, x2, y2 in source pixels
    covariances: np.ndarray  # (N, 4, 4) over those corners, px²
    scores: np.ndarray  # (N,) if calibrated, the chance of being right
    raw_scores: np.ndarray  # (N,)
    labels: np.ndarray  # (N,) class names
    gate95: np.ndarray  # (N,) squared Mahalanobis distance
    calibrated: np.ndarray  # (N,)
    class_probabilities: np.ndarray  # (N, classes), in the order of `names`
    views: np.ndarray  # (N,) how many views saw the object
    touches_border: np.ndarray  # (N,)
    names: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: Any) -> Detections:
        if isinstance(index, int | np.integer):
            index = [index]
        return replace(self, **{name: column[index] for name, column in self._columns().items()})

    def __add__(self, other: Detections) -> Detections:
        """These, followed by those."""
        joined: Any = {name: np.concatenate([mine, getattr(other, name)]) for name, mine in self._columns().items()}
        return replace(self, **joined)

    def _columns(self) -> dict[str, Any]:
        return {name: column for name, column in vars(self).items() if name != "names"}

    def fault(self) -> str:
        """Why these numbers must not be used, or "" if they are sound."""
        numbers = (self.boxes, self.covariances, self.scores, self.raw_scores, self.gate95, self.class_probabilities)
        if not all(np.isfinite(column).all() for column in numbers):
            return "a number is not finite"
        if ((self.scores < 0) | (self.scores > 1) | (self.gate95 <= 0)).any():
            return "a score is outside 0 to 1, or a gate95 is not positive"
        if (self.boxes[:, 2:] < self.boxes[:, :2]).any():
            return "a box has a negative side"
        try:
            np.linalg.cholesky(self.covariances)
        except np.linalg.LinAlgError:
            return "a covariance is not positive definite"
        return ""

    @property
    def class_entropies(self) -> np.ndarray:
        """(N,) in nats."""
        chances = self.class_probabilities
        return -(chances * np.log(np.maximum(chances, 1e-30))).sum(1)

    @property
    def box_entropies(self) -> np.ndarray:
        """(N,) in nats. Corners and centre-size give the same value, since that map has determinant 1."""
        return gaussian_entropy(self.covariances)

    @property
    def gated_covariances(self) -> np.ndarray:
        """(N, 4, 4) widened so that χ² quantiles apply: what ellipses, bearings and filters should use."""
        return self.covariances * (self.gate95 / CHI2_95)[:, None, None]

    @property
    def corner_covariances(self) -> np.ndarray:
        """(N, 4, 2, 2) the gated covariance of each of the `CORNERS`."""
        return self.gated_covariances[:, CORNERS[:, :, None], CORNERS[:, None, :]]


def gaussian_entropy(covariances: np.ndarray) -> np.ndarray:
    return 2 * math.log(2 * math.pi * math.e) + np.linalg.slogdet(covariances)[1] / 2


_TO_CENTRE = np.array([[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]])


def to_centre_size(boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From x1, y1, x2, y2 to centre x, centre y, width, height: (N, 4) and (N, 4, 4)."""
    return _transform(_TO_CENTRE, boxes, covariances)


def to_corners(boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `to_centre_size`."""
    return _transform(np.linalg.inv(_TO_CENTRE), boxes, covariances)


def _transform(matrix: np.ndarray, boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = matrix @ covariances @ matrix.T
    return boxes @ matrix.T, (moved + moved.swapaxes(1, 2)) / 2
