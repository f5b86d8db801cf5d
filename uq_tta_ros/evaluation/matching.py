"""Matches one frame's detections with its labels. The records that result are all that the metrics need."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uq_tta_ros.detections import CHI2_95_2D, CORNERS, Detections
from uq_tta_ros.evaluation.truth import ClassMap, Truth

RIGHT_IOU = math.nextafter(0.5, 1)  # a true positive needs an IoU above 0.5
# AP is as COCO defines it: its thresholds, its ranges of area, and its limit for each class in a frame.
AP_IOUS = np.linspace(0.5, 0.95, 10).tolist()
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}
AP_SIZES = {"all": (0, math.inf)} | SIZES
AP_MOST = 100
WRONG, RIGHT, IGNORED = range(3)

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
        ("hit", "?"),
        ("ignored", "?"),
        ("ap", "i1", (len(AP_SIZES), len(AP_IOUS))),  # WRONG, RIGHT or IGNORED
        # The rest hold for true positives.
        ("truth", "i4"),  # its label's index in the frame
        ("nll", "f8"),
        ("gate_ratio", "f8"),  # squared Mahalanobis distance over gate95
        ("in_ellipses", "f4"),  # share of the four true corners inside the drawn ellipses
    ]
)
LABELLED = np.dtype(
    [
        ("frame", "i4"),
        ("class", "i2"),
        ("size", "i1"),
        ("box", "f8", 4),
        ("ignored", "?"),
        ("ap", "?", len(AP_SIZES)),  # whether the AP of each size counts it
    ]
)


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

    def of_objects_in(self, other: "Matches") -> "Matches":
        """The right detections of objects that the other run, on the same frames, found too."""
        mine, theirs = (one.found[one.found["hit"]] for one in (self, other))
        keys = [found["frame"].astype(np.int64) << 32 | found["truth"] for found in (mine, theirs)]
        return Matches(mine[np.isin(*keys)], self.labelled)

    def where(self, field: str, values: np.ndarray | list[int]) -> "Matches":
        return Matches(*(records[np.isin(records[field], values)] for records in self))


class Overlaps:
    """Of boxes (N, 4), best first, with the labels of their classes."""

    def __init__(self, boxes: np.ndarray, classes: np.ndarray, truth: Truth, least_iou: float = 0.5) -> None:
        sides = np.minimum(boxes[:, None, 2:], truth.boxes[:, 2:]) - np.maximum(boxes[:, None, :2], truth.boxes[:, :2])
        shared = sides.clip(0).prod(2) * (classes[:, None] == truth.classes)
        area = _area(boxes)[:, None]
        overlap = shared / np.where(truth.ignored, area, area + _area(truth.boxes) - shared).clip(1e-12)
        self.inside_ignored = (overlap * truth.ignored).max(1, initial=0)  # as a share of each box
        self._box, self._label = np.nonzero((overlap >= least_iou) & ~truth.ignored)
        self._iou = overlap[self._box, self._label]

    def assign(self, thresholds: Sequence[float], preferred: np.ndarray | None = None) -> np.ndarray:
        """Each box in turn takes the free label that it overlaps most, and a preferred one (a mask) before any other.

        Returns its label's index, or -1, for each box and threshold: (N, T).
        """
        last_resort = np.zeros(len(self._label)) if preferred is None else ~preferred[self._label]
        order = np.lexsort((-self._iou, last_resort, self._box))
        pairs = list(zip(self._box[order].tolist(), self._label[order].tolist(), self._iou[order].tolist()))
        matched = np.full((len(self.inside_ignored), len(thresholds)), -1)
        for column, threshold in enumerate(thresholds):
            owners: dict[int, int] = {}
            last = -1
            for box, label, iou in pairs:
                if iou >= threshold and box != last and label not in owners:
                    owners[label] = last = box
            matched[list(owners.values()), column] = list(owners)
        return matched

    def judge(self) -> tuple[np.ndarray, np.ndarray]:
        """For each box, the index of the label that makes it right or -1, and whether it is neither right nor wrong."""
        matched = self.assign([RIGHT_IOU])[:, 0]
        return matched, (matched < 0) & (self.inside_ignored >= RIGHT_IOU)

    def has_choice(self, preferred: np.ndarray) -> bool:
        """Whether any box overlaps both a preferred label and another."""
        mine = preferred[self._label]
        return bool(((self._box[1:] == self._box[:-1]) & (mine[1:] != mine[:-1])).any())


def match(detections: Detections, published: np.ndarray | bool, truth: Truth, classes: ClassMap) -> Matches:
    """`published` is false for the faint detections that only `map_all` counts."""
    indices = classes.indices(detections.labels.tolist())
    order = np.argsort(-detections.scores, kind="stable")
    order = order[indices[order] >= 0]
    published, detections = np.broadcast_to(published, len(indices))[order], detections[order]
    overlaps = Overlaps(detections.boxes, indices[order], truth)
    matched, ignored = overlaps.judge()
    hit = matched >= 0

    labelled = np.zeros(len(truth.boxes), LABELLED)
    labelled["class"], labelled["box"], labelled["ignored"] = truth.classes, truth.boxes, truth.ignored
    labelled["size"], labelled["ap"] = _size(truth.boxes), _in_sizes(truth.boxes) & ~truth.ignored[:, None]

    found = np.zeros(len(order), FOUND)
    found["class"], found["box"], found["score"] = indices[order], detections.boxes, detections.scores
    found["published"], found["calibrated"] = published, detections.calibrated
    found["hit"], found["ignored"], found["truth"] = hit, ignored, matched
    found["entropy"], found["size"] = detections.box_entropies, _size(detections.boxes)
    found["ap"] = _ap_outcomes(overlaps, found, labelled["ap"])

    right, errors = detections[hit], truth.boxes[matched[hit]] - detections.boxes[hit]
    distance = _mahalanobis(errors, right.covariances)
    found["size"][hit] = labelled["size"][matched[hit]]
    found["nll"][hit] = found["entropy"][hit] - 2 + distance / 2  # the entropy is the NLL at a distance of 4
    found["gate_ratio"][hit] = distance / right.gate95
    found["in_ellipses"][hit] = (_mahalanobis(errors[:, CORNERS], right.corner_covariances) <= CHI2_95_2D).mean(1)
    return Matches(found, labelled)


def _ap_outcomes(overlaps: Overlaps, found: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """(N, sizes, thresholds). For one size, a box is ignored if its label, or else the box itself, has another."""
    usual = overlaps.assign(AP_IOUS)
    matched = np.stack(
        [overlaps.assign(AP_IOUS, mask) if overlaps.has_choice(mask) else usual for mask in counted.T], 1
    )
    sizes = np.arange(len(AP_SIZES))[:, None]
    right = np.vstack([counted, np.zeros(len(AP_SIZES), bool)])[matched, sizes]  # -1 picks the added row
    wrong = (matched < 0) & _in_sizes(found["box"])[:, :, None] & (overlaps.inside_ignored[:, None, None] < AP_IOUS)
    outcomes = np.where(right, RIGHT, np.where(wrong, WRONG, IGNORED))
    for index in np.flatnonzero(np.bincount(found["class"]) > AP_MOST):
        outcomes[np.flatnonzero(found["class"] == index)[AP_MOST:]] = IGNORED
    return outcomes


def _mahalanobis(errors: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return (errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(-1)


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _size(boxes: np.ndarray) -> np.ndarray:
    return np.searchsorted([most for _, most in SIZES.values()], _area(boxes), side="right")


def _in_sizes(boxes: np.ndarray) -> np.ndarray:
    """(N, sizes). A box on the line between two is in both."""
    (least, most), area = np.array(list(AP_SIZES.values())).T, _area(boxes)[:, None]
    return (least <= area) & (area <= most)
