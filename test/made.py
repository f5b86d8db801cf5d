"""Small inputs made by hand."""

import numpy as np
import torch

from uq_tta_ros.core.candidates import Candidates, FrameSize
from uq_tta_ros.core.clustering import group_classes
from uq_tta_ros.core.fusion import Fusion
from uq_tta_ros.detections import COLUMNS
from uq_tta_ros.formats.columns import from_rows
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.settings import ROAD_CLASSES

EVERYWHERE = [-np.inf, -np.inf, np.inf, np.inf]


def candidates(rows, bounds=(EVERYWHERE,)):
    """From rows of box, {class: score}, and view."""
    scores = [[by_name.get(name, 0.0) for name in ROAD_CLASSES] for _, by_name, _ in rows]
    return Candidates(
        torch.tensor([box for box, _, _ in rows], dtype=torch.float64).reshape(-1, 4),
        torch.tensor(scores).reshape(-1, 6),
        torch.tensor([view for _, _, view in rows], dtype=torch.long),
        torch.tensor(bounds, dtype=torch.float64),
        torch.ones(len(bounds), dtype=torch.float64),
        FrameSize(1280, 720, 0.5),
    )


def fusion(method, confusable=(("car", "truck", "bus"), ("bicycle", "motorcycle"))):
    return Fusion(method, ROAD_CLASSES, group_classes(ROAD_CLASSES, confusable if method.merge_confusable else []))


def record(box, score=0.9, label="car", variance=4.0, **more):
    return {"label": label, "score": score, "box": box, "covariance": (variance * np.eye(4)).tolist()} | more


def detections(*records):
    return from_rows(records)


def labelled(name, *rows, **about):
    """From rows of box, category, and optionally the crowd flag."""
    return FrameLabels.of(name, [(*row, False)[:3] for row in rows], **about)


def assert_same(first, second, tolerance=1e-6, but=()):
    for name in COLUMNS.keys() - but:
        ours, theirs = getattr(first, name), getattr(second, name)
        if COLUMNS[name].dtype is float:
            np.testing.assert_allclose(ours, theirs, atol=tolerance, rtol=tolerance, err_msg=name)
        else:
            assert ours.tolist() == theirs.tolist(), name


def share_alike(first, second, pixels, score):
    """The share of the first's detections that the second has too."""
    close = (np.abs(first.boxes[:, None] - second.boxes).max(2) <= pixels) & (first.labels[:, None] == second.labels)
    return (close & (np.abs(first.scores[:, None] - second.scores) <= score)).any(1).mean()


def disagreement(first, second):
    """Between two runs' confident detections of the same objects, the 90th percentile of how far these are apart:
    boxes, as a share of σ; scores; and covariances, as the log of the worst ratio of σ in any direction."""
    first = first[first.scores > 0.4]
    apart = np.abs(first.boxes[:, None] - second.boxes).max(2) + 1e6 * (first.labels[:, None] != second.labels)
    second = second[apart.argmin(1)]
    ours, theirs = first.gated_covariances, second.gated_covariances
    gaps = {
        "boxes": (np.abs(first.boxes - second.boxes) / np.sqrt(ours.diagonal(axis1=1, axis2=2))).max(1),
        "scores": np.abs(first.scores - second.scores),
        "covariances": np.abs(np.log(np.linalg.eigvals(np.linalg.solve(ours, theirs)).real)).max(1) / 2,
    }
    return {name: np.percentile(values, 90) for name, values in gaps.items()}


def empty_scene(height=48, width=64):
    """Sharp, so that it is not blind, and with nothing to detect."""
    side = max(8, width // 40)
    squares = np.add.outer(np.arange(height) // side, np.arange(width) // side) % 2
    return np.dstack([(80 + 40 * squares).astype(np.uint8)] * 3)
