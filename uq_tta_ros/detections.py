"""What the detector finds, as columns. Each is declared here once, and every stored form is made from that."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

CHI2_95 = 9.49  # the 95% quantile of χ² with four degrees of freedom
CHI2_95_2D = 5.991  # and with two
CORNERS = np.array([[0, 1], [2, 1], [2, 3], [0, 3]])  # which of a box's coordinates make each corner

Array = TypeVar("Array")


class Column(NamedTuple):
    key: str  # its name in JSON Lines and in UncertainDetection.msg
    dtype: type
    shape: tuple[int, ...]  # of one detection's value; -1 stands for the number of classes
    default: float | Callable[[Detections], np.ndarray] | None  # where nothing gives a value; None if one is needed
    only_if: str  # the key of a flag without which the value means nothing

    def sides(self, classes: int) -> list[int]:
        return [classes if side < 0 else side for side in self.shape]


def column(
    key: str,
    dtype: type = float,
    shape: tuple[int, ...] = (),
    default: float | Callable[[Detections], np.ndarray] | None = None,
    only_if: str = "",
) -> Any:  # as dataclasses' own `field`
    metadata = {"column": Column(key, dtype, shape, default, only_if)}
    return field(metadata=metadata) if default is None else field(default=None, metadata=metadata)


@dataclass(frozen=True, eq=False, kw_only=True)
class Columns(Generic[Array]):
    """What the method works out for N objects: tensors inside the pipeline, and NumPy arrays after it."""

    labels: Array = column("label", str)  # class names; inside the pipeline, their indices
    scores: Array = column("score")  # if calibrated, the chance of being right
    raw_scores: Array = column("raw_score", default=lambda found: found.scores)
    boxes: Array = column("box", shape=(4,))  # x1, y1, x2, y2 in source pixels
    covariances: Array = column("covariance", shape=(4, 4))  # over those corners, px²
    gate95: Array = column("gate95", default=CHI2_95)  # squared Mahalanobis distance; only stored files have others
    calibrated: Array = column("calibrated", bool, default=False)
    views: Array = column("views", int, default=0)  # how many views saw the object
    touches_border: Array = column("touches_border", bool, default=False)
    class_probabilities: Array = column("class_probabilities", shape=(-1,), default=0)  # in the order of `names`


@dataclass(frozen=True, eq=False, kw_only=True)
class Detections(Columns[np.ndarray]):
    """N objects, highest score first. Slices like an array: `found[found.labels == "car"]`."""

    names: tuple[str, ...] = ()
    blind_cause: str = ""  # why nothing could have been seen in the frame, if that is so
    # In nats. A column, since JSON Lines lists only the likelier classes.
    class_entropies: np.ndarray = column("class_entropy", default=lambda found: entropy(found.class_probabilities))
    # The direction of the box's centre, in radians, where a lens is known.
    has_bearing: np.ndarray = column("has_bearing", bool, default=False, only_if="has_bearing")
    azimuths: np.ndarray = column("azimuth", default=0, only_if="has_bearing")
    elevations: np.ndarray = column("elevation", default=0, only_if="has_bearing")
    bearing_covariances: np.ndarray = column("bearing_covariance", shape=(2, 2), default=0, only_if="has_bearing")

    def __post_init__(self) -> None:
        for name, one in COLUMNS.items():
            if getattr(self, name) is None:
                shape, default = (len(self), *one.sides(len(self.names))), one.default
                object.__setattr__(
                    self, name, default(self) if callable(default) else np.full(shape, default, one.dtype)
                )

    @classmethod
    def none(cls, names: tuple[str, ...] = (), blind_cause: str = "") -> Detections:
        empty = np.zeros((0, 4, 4))
        columns = {"labels": np.zeros(0, str), "scores": np.zeros(0), "boxes": empty[:, 0], "covariances": empty}
        return cls(**columns, names=names, blind_cause=blind_cause)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, index: int | np.integer | slice | list[int] | np.ndarray) -> Detections:
        rows = [index] if isinstance(index, int | np.integer) else index
        taken: dict[str, Any] = {name: getattr(self, name)[rows] for name in COLUMNS}
        return replace(self, **taken)

    def __add__(self, other: Detections) -> Detections:
        """These, followed by those."""
        joined: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in COLUMNS}
        return replace(self, **joined)

    def fault(self) -> str:
        """Why these numbers must not be used, or "" if they are sound."""
        if not all(np.isfinite(getattr(self, name)).all() for name, one in COLUMNS.items() if one.dtype is float):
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
    def blind(self) -> bool:
        """If so there are no detections, and that says nothing about what is there."""
        return bool(self.blind_cause)

    @property
    def box_entropies(self) -> np.ndarray:
        """(N,) in nats. Corners and centre-size give the same value, since that map has determinant 1."""
        return 2 * math.log(2 * math.pi * math.e) + np.linalg.slogdet(self.covariances)[1] / 2

    @property
    def gated_covariances(self) -> np.ndarray:
        """(N, 4, 4) the covariances, scaled where a stored file has gates of its own."""
        return self.covariances * (self.gate95 / CHI2_95)[:, None, None]

    @property
    def corner_covariances(self) -> np.ndarray:
        """(N, 4, 2, 2) the gated covariance of each of the `CORNERS`."""
        return self.gated_covariances[:, CORNERS[:, :, None], CORNERS[:, None, :]]


COLUMNS: dict[str, Column] = {one.name: one.metadata["column"] for one in fields(Detections) if one.metadata}


def entropy(chances: np.ndarray) -> np.ndarray:
    """Of each row of chances (N, classes), in nats."""
    return -(chances * np.log(np.maximum(chances, 1e-30))).sum(1)


TO_CENTRE = np.array([[0.5, 0, 0.5, 0], [0, 0.5, 0, 0.5], [-1, 0, 1, 0], [0, -1, 0, 1]])


def to_centre_size(boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From x1, y1, x2, y2 to centre x, centre y, width, height: (N, 4) and (N, 4, 4)."""
    return _transform(TO_CENTRE, boxes, covariances)


def to_corners(boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverse of `to_centre_size`."""
    return _transform(np.linalg.inv(TO_CENTRE), boxes, covariances)


def _transform(matrix: np.ndarray, boxes: np.ndarray, covariances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    moved = matrix @ covariances @ matrix.T
    return boxes @ matrix.T, (moved + moved.swapaxes(1, 2)) / 2
