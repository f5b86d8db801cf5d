"""Matches one frame's detections with its labels. The records that result are all that the metrics need."""

import math
from typing import NamedTuple

import numpy as np

from uq_tta_ros.detections import CHI2_95_2D, CORNERS, Detections
from uq_tta_ros.evaluation.truth import ClassMap, Truth

# COCO's thresholds, except that a true positive needs an IoU above 0.5.
THRESHOLDS = np.array([np.nextafter(0.5, 1), *np.linspace(0.5, 0.95, 10)[1:]])
SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}  # COCO's upper limits of area

FOUND = np.dtype(
    [
        ("frame", "i4"),
        ("class", "i2"),
        ("size", "i1"),  # of the matched label, or else its own
        ("box", "f8", 4),
        ("score", "f8"),
        ("published", "?"),
        ("calibrated", "?"),
        ("entropy", "f8"),
        ("hit", "?", len(THRESHOLDS)),
        ("ignored", "?", len(THRESHOLDS)),
        # The rest hold for true positives.
        ("truth", "i4"),  # its label's index in the frame
        ("nll", "f8"),
        ("gate_ratio", "f8"),  # squared Mahalanobis distance over gate95
        ("in_ellipses", "f4"),  # share of the four true corners inside the drawn ellipses
    ]
)
LABELLED = np.dtype([("frame", "i4"), ("class", "i2"), ("size", "i1"), ("box", "f8", 4), ("ignored", "?")])


class Matches(NamedTuple):
    found: np.ndarray  # of FOUND
    labelled: np.ndarray  # of LABELLED

    @classmethod
    def join(cls, frames: "list[Matches]") -> "Matches":
        """Numbers the frames in the order given."""
        columns = []
        for parts in zip(*frames):
            columns.append(np.concatenate(parts, dtype=parts[0].dtype, casting="no"))
            columns[-1]["frame"] = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
        return cls(*columns)

    @property
    def published(self) -> "Matches":
        return Matches(self.found[self.found["published"]], self.labelled)

    def where(self, field: str, values: np.ndarray | list[int]) -> "Matches":
        return Matches(*(records[np.isin(records[field], values)] for records in self))


def assign(
    boxes: np.ndarray, classes: np.ndarray, truth: Truth, thresholds: np.ndarray = THRESHOLDS
) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (N, 4), best first, each take the free label of their class that they overlap most.

    Returns, for each box and threshold (N, T), its label's index or -1, and whether it is to be ignored.
    """
    sides = np.minimum(boxes[:, None, 2:], truth.boxes[:, 2:]) - np.maximum(boxes[:, None, :2], truth.boxes[:, :2])
    shared = sides.clip(0).prod(2) * (classes[:, None] == truth.classes)
    area = _area(boxes)[:, None]
    overlap = shared / np.where(truth.ignored, area, area + _area(truth.boxes) - shared).clip(1e-12)

    box, label = np.nonzero((overlap >= thresholds[0]) & ~truth.ignored)
    pairs = sorted(zip(box.tolist(), (-overlap[box, label]).tolist(), label.tolist()))
    matched = np.full((len(boxes), len(thresholds)), -1)
    for column, threshold in enumerate(thresholds.tolist()):
        owners: dict[int, int] = {}
        last = -1
        for box_index, minus_iou, label_index in pairs:
            if -minus_iou >= threshold and box_index != last and label_index not in owners:
                owners[label_index] = last = box_index
        matched[list(owners.values()), column] = list(owners)
    inside = (overlap * truth.ignored).max(1, initial=0)
    return matched, (matched < 0) & (inside[:, None] >= thresholds)


def match(detections: Detections, published: np.ndarray | bool, truth: Truth, classes: ClassMap) -> Matches:
    """`published` is false for the faint detections that only `map_all` counts."""
    indices = classes.indices(detections.labels.tolist())
    order = np.argsort(-detections.scores, kind="stable")
    order = order[indices[order] >= 0]
    published, detections = np.broadcast_to(published, len(indices))[order], detections[order]
    matched, ignored = assign(detections.boxes, indices[order], truth)

    labelled = np.zeros(len(truth.boxes), LABELLED)
    labelled["class"], labelled["box"], labelled["ignored"] = truth.classes, truth.boxes, truth.ignored
    labelled["size"] = _size(truth.boxes)

    found = np.zeros(len(order), FOUND)
    found["class"], found["box"], found["score"] = indices[order], detections.boxes, detections.scores
    found["published"], found["calibrated"] = published, detections.calibrated
    found["hit"], found["ignored"], found["truth"] = matched >= 0, ignored, matched[:, 0]
    found["entropy"], found["size"] = detections.box_entropies, _size(detections.boxes)

    hit = matched[:, 0] >= 0
    right, errors = detections[hit], truth.boxes[matched[hit, 0]] - detections.boxes[hit]
    distance = _mahalanobis(errors, right.covariances)
    found["size"][hit] = labelled["size"][matched[hit, 0]]
    found["nll"][hit] = found["entropy"][hit] - 2 + distance / 2  # the entropy is the NLL at a distance of 4
    found["gate_ratio"][hit] = distance / right.gate95
    found["in_ellipses"][hit] = (_mahalanobis(errors[:, CORNERS], right.corner_covariances) <= CHI2_95_2D).mean(1)
    return Matches(found, labelled)


def _mahalanobis(errors: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return (errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _size(boxes: np.ndarray) -> np.ndarray:
    return np.searchsorted(list(SIZES.values()), _area(boxes), side="right")
