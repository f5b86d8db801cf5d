"""Checks a fast path against the plain one, on a picture that has objects."""

from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
import simplejpeg
import torch

from uq_tta_ros.core.boxes import pairwise_iou
from uq_tta_ros.detections import Detections
from uq_tta_ros.tables import Table, read_objects

SURE = 0.5  # only objects above this score in either run must be in both
_LEAST_IOU, _MOST_SCORE_GAP, _MOST_SIGMA_RATIO = 0.7, 0.2, 1.6
_LEAST_SHARE = 0.75  # of those objects, since a near tie in NMS may fall either way
_MOST_OUTPUT_ERROR = 0.25  # of the spread of the network's outputs; int8 has about 0.1


def sample_picture(width: int, height: int) -> np.ndarray:
    """A bus and four people, which Ultralytics ships."""
    path = distribution("ultralytics").locate_file("ultralytics/assets/bus.jpg")
    picture = simplejpeg.decode_jpeg(Path(str(path)).read_bytes(), "BGR")
    across = max(1, round(picture.shape[1] * height / picture.shape[0]))
    return np.ascontiguousarray(
        cv2.resize(picture, (across, height), interpolation=cv2.INTER_AREA)[:, np.arange(width) % across]
    )


def outputs_differ(plain: list[torch.Tensor], fast: list[torch.Tensor]) -> str:
    """For the network alone, since other weights may know nothing in the picture."""
    for ours, theirs in zip(plain, fast):
        if (
            not (error := float((ours - theirs).square().mean().sqrt() / ours.std().clamp(min=1e-6)))
            <= _MOST_OUTPUT_ERROR
        ):
            return f"the network's outputs are off by {error:.0%} of their spread"
    return ""


def tables_differ(plain: Table, fast: Table) -> str:
    """How the first frame's objects differ, or "" if they agree."""
    names = tuple(map(str, range(plain["class_probabilities"].shape[2])))
    try:
        both = read_objects(plain, 0, names), read_objects(fast, 0, names)
    except FloatingPointError as error:
        return str(error)
    for first, second in (both, both[::-1]):
        sure = first[first.scores > SURE]
        if (alike := count_alike(sure, second)) < _LEAST_SHARE * len(sure):
            return f"only {alike} of {len(sure)} objects are the same"
    return ""


def count_alike(first: Detections, second: Detections) -> int:
    """How many of the first the second has too, with much the same box, score and error bars."""
    ious = pairwise_iou(*(torch.from_numpy(one.boxes)[None] for one in (first, second)))[0].numpy()
    ours, theirs = (one.covariances.diagonal(axis1=1, axis2=2) for one in (first, second))
    sigma_ratios = np.exp(np.abs(np.log(ours[:, None] / theirs)).mean(2) / 2)
    same_class = first.class_probabilities @ second.class_probabilities.T > 0.2
    close = (np.abs(first.scores[:, None] - second.scores) <= _MOST_SCORE_GAP) & (sigma_ratios <= _MOST_SIGMA_RATIO)
    return int(((ious >= _LEAST_IOU) & (same_class | (first.labels[:, None] == second.labels)) & close).any(1).sum())
