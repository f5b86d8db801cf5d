"""What search.py and figures.py share: a labelled folder, and Markdown tables."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from uq_tta_ros.evaluation.bootstrap import Bootstrap
from uq_tta_ros.evaluation.frame_labels import FrameLabels
from uq_tta_ros.evaluation.labels import read_labels
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.settings import ROAD_CLASSES

# Title and decimals of each metric.
COLUMNS = {
    "map": ("mAP", 1),
    "recall_at_p90": ("Recall at P90", 3),
    "nll": ("Box NLL", 2),
    "ece": ("ECE", 3),
    "coverage": ("Coverage", 3),
}


class Frames:
    """A folder with images/ and labels.json."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.labels = folder, read_labels(folder / "labels.json")
        self.classes, self.groups = ClassMap(ROAD_CLASSES, self.labels), group_frames(self.labels)
        self.bootstrap = Bootstrap(self.groups)

    def __iter__(self) -> Iterator[tuple[np.ndarray, FrameLabels]]:
        return ((cv2.imread(str(self.folder / "images" / frame.name)), frame) for frame in self.labels)


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
