"""Finds the faults of labels that a fit would otherwise learn as faults of the detector."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.evaluation.overlaps import Overlaps
from uq_tta_ros.evaluation.truth import REGIONS, Truth
from uq_tta_ros.fitting.survey import Seen

_COPIED, _ROUNDED = 0.002, 0.1  # of a label's longer side; pixels. Hands are seldom this near on all four edges
CONFIDENT = 0.3
_LOOKALIKE_SHARE = 0.2
_NEAR_IOU = 0.1
_SPARSE = 0.8  # of the confident detections that should be wrong at all. BDD100K has 0.4, COCO 0.6 and KITTI 1.0


def lookalikes(strays: Sequence[str], frames: Sequence[Seen]) -> dict[str, list[str]]:
    """For label names that match no class, the classes as which their boxes are often detected, commonest first."""
    seen: dict[str, Counter[str]] = defaultdict(Counter)
    totals = Counter(category for frame in frames for category in frame.labels.categories)
    for frame in frames:
        boxes = frame.labels.in_pixels(*frame.size)
        matched, _ = _any_class(frame.found.boxes, boxes, np.zeros(len(boxes), bool)).judge()
        for label, index in zip(frame.found.labels[matched >= 0].tolist(), matched[matched >= 0]):
            seen[frame.labels.categories[index]][label] += 1
    often = (name for name in strays if seen[name] and seen[name].total() >= _LOOKALIKE_SHARE * totals[name])
    return {name: [label for label, _ in seen[name].most_common()] for name in often}


def uncorrected_share(frames: list[Seen], pre_labels: Mapping[str, np.ndarray]) -> float:
    """Of the labels, those that are one of the detector's boxes, or of the pre-labels that their frame was given."""
    copied = count = 0
    for frame in frames:
        labels = frame.labels.in_pixels(*frame.size)
        offered = np.vstack([frame.found.boxes, pre_labels.get(frame.name, np.zeros((0, 4)))])
        gaps = np.abs(labels[:, None] - offered).max(2).min(1, initial=np.inf)
        copied, count = (
            copied + int((gaps < _COPIED * (labels[:, 2:] - labels[:, :2]).max(1) + _ROUNDED).sum()),
            count + len(labels),
        )
    return copied / max(count, 1)


def unlabelled_share(frames: Sequence[Seen], found: Sequence[Detections]) -> tuple[float, bool]:
    """The share of confident detections with no label near them, and whether mistakes cannot explain so many."""
    lone = expected = count = 0
    for frame, objects in zip(frames, found):
        ignored = frame.labels.crowd | np.isin(frame.labels.categories, [*REGIONS])
        sure = objects[objects.scores > CONFIDENT]
        overlaps = _any_class(sure.boxes, frame.labels.in_pixels(*frame.size), ignored, _NEAR_IOU)
        near = overlaps.assign([_NEAR_IOU])[:, 0] >= 0
        counted = near | (overlaps.inside_ignored < 0.5)
        lone, count = lone + int((counted & ~near).sum()), count + int(counted.sum())
        expected += (1 - sure.scores[counted]).sum()
    # With few frames, doubt counts as sparse: to leave the scores alone costs little.
    return lone / max(count, 1), bool(lone + lone**0.5 > _SPARSE * expected)


def _any_class(boxes: np.ndarray, labels: np.ndarray, ignored: np.ndarray, least_iou: float = 0.5) -> Overlaps:
    return Overlaps(boxes, np.zeros(len(boxes)), Truth(labels, np.zeros(len(labels)), ignored), least_iou)
