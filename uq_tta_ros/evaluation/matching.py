"""Matches one frame's detections with its labels. The records that result are all that the metrics need."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from uq_tta_ros.detections import CHI2_95_2D, CORNERS, Detections
from uq_tta_ros.evaluation.overlaps import Overlaps, area
from uq_tta_ros.evaluation.truth import ClassMap, Truth

# AP is as COCO defines it: its thresholds, its ranges of area, and its limit for each class in a frame.
AP_IOUS = np.linspace(0.5, 0.95, 10).tolist()
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, math.inf)}
AP_SIZES = {"all": (0, math.inf)} | SIZES
AP_MOST = 100
WRONG, RIGHT, IGNORED = range(3)
_NEEDED = "labels", "scores", "boxes", "covariances", "gate95", "calibrated"

FOUND = np.dtype(
    [
        ("frame", "i4"),
        ("class", "i2"),
        ("size", "i1"),  # of the matched label, or else its own
        ("box", "f4", 4),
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
        return Matches(self.found.compress(self.found["published"]), self.labelled)

    def of_objects_in(self, other: "Matches") -> "Matches":
        """The right detections of objects that the other run, on the same frames, found too."""
        mine, theirs = (one.found[one.found["hit"]] for one in (self, other))
        keys = [found["frame"].astype(np.int64) << 32 | found["truth"] for found in (mine, theirs)]
        return Matches(mine[np.isin(*keys)], self.labelled)

    def where(self, field: str, values: np.ndarray | list[int]) -> "Matches":
        return Matches(*(records.compress(np.isin(records[field], values)) for records in self))


class Judgeable(NamedTuple):
    """One frame."""

    detections: Detections
    published: np.ndarray | bool  # false for the faint detections that only `map_all` counts
    truth: Truth


def match(detections: Detections, published: np.ndarray | bool, truth: Truth, classes: ClassMap) -> Matches:
    return match_frames([Judgeable(detections, published, truth)], classes)


def match_frames(frames: Sequence[Judgeable], classes: ClassMap) -> Matches:
    """All at once, which is many times quicker than one by one. They are numbered in the order given."""
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(one.detections, name) for one in frames]) for name in _NEEDED
    }
    detections, truth = (
        Detections(**columns),
        Truth(*map(np.concatenate, zip(*(one.truth for one in frames)))),
    )
    counts = [len(one.detections) for one in frames]
    frame, indices = np.repeat(np.arange(len(frames)), counts), classes.indices(detections.labels)
    order = np.lexsort((-detections.scores, frame))
    order = order[indices[order] >= 0]
    detections = detections[order]

    labelled = np.zeros(len(truth.boxes), LABELLED)
    labelled["frame"] = np.repeat(np.arange(len(frames)), [len(one.truth.boxes) for one in frames])
    labelled["class"], labelled["box"], labelled["ignored"] = truth.classes, truth.boxes, truth.ignored
    labelled["size"], labelled["ap"] = _size(truth.boxes), _in_sizes(truth.boxes) & ~truth.ignored[:, None]

    found = np.zeros(len(order), FOUND)
    found["frame"], found["class"] = frame[order], indices[order]
    found["box"], found["score"], found["calibrated"] = detections.boxes, detections.scores, detections.calibrated
    found["published"] = np.concatenate([np.full(count, one.published) for one, count in zip(frames, counts)])[order]
    found["entropy"], found["size"] = detections.box_entropies, _size(detections.boxes)

    keys, label_keys = (part["frame"].astype(int) * len(classes.names) + part["class"] for part in (found, labelled))
    overlaps = Overlaps(detections.boxes, keys, truth._replace(classes=label_keys))
    matched, found["ignored"] = overlaps.judge()
    found["hit"] = hit = matched >= 0
    found["truth"] = np.where(hit, matched - np.searchsorted(labelled["frame"], found["frame"]), -1)
    found["ap"] = _ap_outcomes(overlaps, detections.boxes, keys, labelled["ap"])

    right, errors = detections[hit], truth.boxes[matched[hit]] - detections.boxes[hit]
    distance = _mahalanobis(errors, right.covariances)
    found["size"][hit] = labelled["size"][matched[hit]]
    found["nll"][hit] = found["entropy"][hit] - 2 + distance / 2  # the entropy is the NLL at a distance of 4
    found["gate_ratio"][hit] = distance / right.gate95
    found["in_ellipses"][hit] = (_mahalanobis(errors[:, CORNERS], right.corner_covariances) <= CHI2_95_2D).mean(1)
    return Matches(found, labelled)


def _ap_outcomes(overlaps: Overlaps, boxes: np.ndarray, keys: np.ndarray, counted: np.ndarray) -> np.ndarray:
    """(N, sizes, thresholds). For one size, a box is ignored if its label, or else the box itself, has another."""
    usual = overlaps.assign(AP_IOUS)
    matched = np.stack(
        [overlaps.assign(AP_IOUS, mask) if overlaps.has_choice(mask) else usual for mask in counted.T], 1
    )
    sizes = np.arange(len(AP_SIZES))[:, None]
    right = np.vstack([counted, np.zeros(len(AP_SIZES), bool)])[matched, sizes]  # -1 picks the added row
    wrong = (matched < 0) & _in_sizes(boxes)[:, :, None] & (overlaps.inside_ignored[:, None, None] < AP_IOUS)
    outcomes = np.where(right, RIGHT, np.where(wrong, WRONG, IGNORED))
    for key in np.flatnonzero(np.bincount(keys) > AP_MOST):
        outcomes[np.flatnonzero(keys == key)[AP_MOST:]] = IGNORED
    return outcomes


def _mahalanobis(errors: np.ndarray, covariances: np.ndarray) -> np.ndarray:
    return (errors * np.linalg.solve(covariances, errors[..., None])[..., 0]).sum(-1)


def _size(boxes: np.ndarray) -> np.ndarray:
    return np.searchsorted([most for _, most in SIZES.values()], area(boxes), side="right")


def _in_sizes(boxes: np.ndarray) -> np.ndarray:
    """(N, sizes). A box on the line between two is in both."""
    (least, most), areas = np.array(list(AP_SIZES.values())).T, area(boxes)[:, None]
    return (least <= areas) & (areas <= most)
