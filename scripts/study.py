"""What search.py and figures.py share: labelled folders, a detector that keeps its views, and Markdown tables."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import platformdirs
import torch

from uq_tta_ros import Detector
from uq_tta_ros.core.candidates import Candidates, FrameSize
from uq_tta_ros.evaluation.bootstrap import Bootstrap
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.research.pool import join_views, take_views
from uq_tta_ros.settings import ROAD_CLASSES, Method
from uq_tta_ros.stopwatch import Lap, untimed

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


class KeepingDetector(Detector):
    """Runs each view of each picture once, and keeps its boxes on disk: about 0.1 MB for each."""

    FOLDER = platformdirs.user_cache_path("uq_tta_ros") / "views"

    def candidates(self, image: np.ndarray, method: Method | None = None, lap: Lap = untimed) -> Candidates:
        method, plan = method or self.plan.method, self.plan
        picture = hashlib.sha256(np.ascontiguousarray(image)).hexdigest(), image.shape
        run = self.model.digest, self.runtime.description, plan.binding.size, method.selection
        keys = {view: repr((picture, run, view.model_dump())) for view in method.views}
        files = {view: self.FOLDER / hashlib.sha256(key.encode()).hexdigest() for view, key in keys.items()}
        if missing := tuple(view for view, file in files.items() if not file.exists()):
            self.FOLDER.mkdir(parents=True, exist_ok=True)
            everything = super().candidates(image, method.model_copy(update={"views": missing}))
            for view in missing:
                one, partial = take_views(everything, missing, (view,)), files[view].with_suffix(f".{os.getpid()}")
                torch.save([one.boxes, one.scores.half(), one.view, one.bounds, one.zooms, tuple(one.size)], partial)
                partial.replace(files[view])
        kept = (torch.load(files[view]) for view in method.views)
        return join_views(
            [Candidates(boxes, scores.float(), *rest, FrameSize(*size)) for boxes, scores, *rest, size in kept]
        )


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
