"""Groups labelled frames so that neighbours, whose errors are much the same, never stand on both sides of a test."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import cv2
import numpy as np

from uq_tta_ros.evaluation.pairing import recording_of
from uq_tta_ros.formats.labels.frame_labels import FrameLabels

# Correlations of layout and of colours. Frames of different drives pass the first about once in 300 pairs.
_SAME_LAYOUT, _SAME_COLOURS, _SOME_LAYOUT = 0.4, 0.93, 0.05
_REACH = 200  # how many frames back a neighbour may lie, as when a sequence was shuffled


class Look(NamedTuple):
    """Two unit vectors, whose products with another picture's say how alike the two are."""

    layout: np.ndarray
    colours: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray) -> "Look":
        small = cv2.resize(image, (128, 64))
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (64, 32), interpolation=cv2.INTER_AREA).astype("f4")
        layout = cv2.GaussianBlur(grey, (0, 0), 1) - cv2.GaussianBlur(grey, (0, 0), 4)  # less what all roads share
        colours = np.sqrt(cv2.calcHist([small], [0, 1, 2], None, [12] * 3, [0, 256] * 3))
        return cls(*(values.ravel() / (np.linalg.norm(values) or 1) for values in (layout, colours)))


def group_neighbours(names: Sequence[str], labels: Sequence[FrameLabels], looks: Sequence[Look]) -> np.ndarray:
    """A number for each frame, by the video or drive that its labels name, or else by its look."""
    layouts, colours = map(np.array, zip(*looks))
    recordings, folders = [recording_of(one) for one in labels], [PurePosixPath(name).parent for name in names]
    first = {recording: index for index, recording in reversed(list(enumerate(recordings)))}
    groups = np.array([first[recording] if recording else index for index, recording in enumerate(recordings)])
    for index in (index for index in range(1, len(names)) if not recordings[index]):
        start = max(0, index - _REACH)
        layout, colour = layouts[start:index] @ layouts[index], colours[start:index] @ colours[index]
        alike = (layout > _SAME_LAYOUT) & (colour > _SAME_COLOURS)
        if folders[index] == folders[index - 1]:  # the frame just before needs less likeness
            alike[-1] = layout[-1] > (_SOME_LAYOUT if colour[-1] > _SAME_COLOURS else _SAME_LAYOUT)
        for other in set(groups[start:index][alike].tolist()) - {groups[index]}:
            low, high = sorted((other, groups[index]))
            groups[high : index + 1][groups[high : index + 1] == high] = low
    return np.unique(groups, return_inverse=True)[1]
