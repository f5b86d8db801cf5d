"""Which box takes which label. It works on many frames at once, given a key for each frame and class."""

import math
from collections.abc import Sequence

import numpy as np

from uq_tta_ros.evaluation.truth import Truth

RIGHT_IOU = math.nextafter(0.5, 1)  # a true positive needs an IoU above 0.5


class Overlaps:
    """Of boxes (N, 4), best first, with the labels of their classes."""

    def __init__(self, boxes: np.ndarray, classes: np.ndarray, truth: Truth, least_iou: float = 0.5) -> None:
        box, label = _pairs(classes, truth.classes)
        mine, theirs, ignored = boxes[box], truth.boxes[label], truth.ignored[label]
        sides = (np.minimum(mine[:, 2:], theirs[:, 2:]) - np.maximum(mine[:, :2], theirs[:, :2])).clip(0)
        shared, own = sides[:, 0] * sides[:, 1], area(mine)
        overlap = shared / np.where(ignored, own, own + area(theirs) - shared).clip(1e-12)
        self.inside_ignored = np.zeros(len(boxes))  # as a share of each box
        np.maximum.at(self.inside_ignored, box[ignored], overlap[ignored])
        close = (overlap >= least_iou) & ~ignored
        self._box, self._label, self._iou, self._labels = box[close], label[close], overlap[close], len(truth.boxes)

    def assign(self, thresholds: Sequence[float], preferred: np.ndarray | None = None) -> np.ndarray:
        """Each box in turn takes the free label that it overlaps most, and a preferred one (a mask) before any other.

        Returns its label's index, or -1, for each box and threshold: (N, T).
        """
        last_resort = np.zeros(len(self._label)) if preferred is None else ~preferred[self._label]
        order, count = np.lexsort((-self._iou, last_resort, self._box)), len(self.inside_ignored)
        level, pair = np.nonzero(self._iou[order] >= np.asarray(thresholds)[:, None])
        # Each threshold has boxes and labels of its own.
        box, label = self._box[order][pair] + level * count, self._label[order][pair] + level * self._labels
        matched, taken = np.full(len(thresholds) * count, -1), np.zeros(len(thresholds) * self._labels, bool)
        while len(box):
            # A box gets its first choice once no better box still wants that label.
            wanted_first = np.zeros(len(label), bool)
            wanted_first[np.unique(label, return_index=True)[1]] = True
            settled = wanted_first & (np.diff(box, prepend=-1) != 0)
            matched[box[settled]], taken[label[settled]] = label[settled] % self._labels, True
            still_open = (matched[box] < 0) & ~taken[label]
            box, label = box[still_open], label[still_open]
        return matched.reshape(len(thresholds), count).T

    def judge(self) -> tuple[np.ndarray, np.ndarray]:
        """For each box, the index of the label that makes it right or -1, and whether it is neither right nor wrong."""
        matched = self.assign([RIGHT_IOU])[:, 0]
        return matched, (matched < 0) & (self.inside_ignored >= RIGHT_IOU)

    def has_choice(self, preferred: np.ndarray) -> bool:
        """Whether any box overlaps both a preferred label and another."""
        mine = preferred[self._label]
        return bool(((self._box[1:] == self._box[:-1]) & (mine[1:] != mine[:-1])).any())


def area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


def _pairs(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of every two equal keys, in the order of `first`."""
    order = np.argsort(second, kind="stable")
    start, stop = np.searchsorted(second[order], first, "left"), np.searchsorted(second[order], first, "right")
    counts = stop - start
    return np.repeat(np.arange(len(first)), counts), order[
        np.repeat(stop - counts.cumsum(), counts) + np.arange(counts.sum())
    ]
