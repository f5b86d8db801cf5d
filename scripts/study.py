"""What search.py and figures.py share: labelled folders, a detector that keeps its views, and Markdown tables."""

import hashlib
import math
import os
from collections.abc import Callable, Sequence
from itertools import starmap
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import platformdirs
import torch

from uq_tta_ros import Detector
from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.evaluation.bootstrap import Bootstrap
from uq_tta_ros.evaluation.matching import Matches, match
from uq_tta_ros.evaluation.metrics import Measures, measure
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.copies import Labelled, altered, mosaic, seeded
from uq_tta_ros.fitting.examples import Examples, both_ways
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.models.huggingface import is_huggingface
from uq_tta_ros.plan import Plan
from uq_tta_ros.research.pool import join_views, take_views
from uq_tta_ros.runtimes.openvino import has_bf16
from uq_tta_ros.settings import ROAD_CLASSES, Method, Settings
from uq_tta_ros.stopwatch import Lap, untimed
from uq_tta_ros.tables import Table

# Title and decimals of each metric.
COLUMNS = {
    "map": ("mAP", 1),
    "recall_at_p90": ("Recall at P90", 3),
    "nll": ("Box NLL", 2),
    "ece": ("ECE", 3),
    "coverage": ("Coverage", 3),
}
MOSAICS = 4, 9  # frames in each


class Frames:
    """A folder with images/ and labels.json, or a MOT sequence. COCO is scored on every class."""

    def __init__(self, folder: Path, step: int = 1) -> None:
        mot = (folder / "gt").is_dir()
        self.name = folder.name if mot else f"{folder.parent.name}/{folder.name}"
        self.images = folder / ("img1" if mot else "images")
        self.labels = sorted(read_labels(folder if mot else folder / "labels.json"), key=lambda one: one.name)[::step]
        used = sorted({category for frame in self.labels for category in frame.categories})
        self.classes = ClassMap(used if mot or folder.parent.name == "coco" else ROAD_CLASSES, self.labels)
        self.groups = group_frames(self.labels)
        self.bootstrap = Bootstrap(self.groups)

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> Labelled:
        labels = self.labels[index]
        return cv2.imread(str(self.images / Path(labels.name).with_suffix(".jpg").name)), self.classes.truth(
            labels, 0, 0
        )


class KeepingPlan(Plan):
    """Runs each view of each picture once, and keeps its boxes on disk: about 0.1 MB for each."""

    FOLDER = platformdirs.user_cache_path("uq_tta_ros") / "kept-views"

    def table(self, pictures: Sequence[np.ndarray], lap: Lap = untimed) -> Table:
        (image,) = pictures
        return self.finish(self.candidates(image), image)

    def candidates(self, image: np.ndarray, method: Method | None = None) -> Candidates:
        method = method or self.fusion.method
        picture = hashlib.sha256(np.ascontiguousarray(image)).hexdigest(), image.shape
        run = self.model.digest, self.description, self.binding.size, method.selection
        keys = {view: repr((picture, run, view.model_dump())) for view in method.views}
        files = {view: self.FOLDER / hashlib.sha256(key.encode()).hexdigest() for view, key in keys.items()}
        if missing := tuple(view for view, file in files.items() if not file.exists()):
            self.FOLDER.mkdir(parents=True, exist_ok=True)
            everything = super().candidates(image, method.model_copy(update={"views": missing}))
            for view in missing:
                one, partial = take_views(everything, missing, (view,)), files[view].with_suffix(f".{os.getpid()}")
                torch.save(vars(one) | {"scores": one.scores.half(), "size": tuple(one.size)}, partial)
                partial.replace(files[view])
        kept = (torch.load(files[view]) for view in method.views)
        return join_views(
            [Candidates(**one | {"scores": one["scores"].float(), "size": FrameSize(*one["size"])}) for one in kept]
        )


class KeepingDetector(Detector):
    """On a CPU and in floats, so that no fit or figure follows the quirks of int8."""

    def __init__(self, **settings: object) -> None:
        precision = "half" if has_bf16() and not is_huggingface(str(settings.get("model", ""))) else "full"
        self.engine = KeepingPlan.load(Settings.of({"device": "cpu", "precision": precision} | settings))


def examples_of(detector: Detector, frames: Frames, copies: bool = False, mosaics: bool = False) -> Examples:
    """With mosaics, groups are blocks of frames that every mosaic lies within."""
    examples = Examples(detector.plan.names, frames.classes)
    groups = np.arange(len(frames)) // math.prod(MOSAICS) if mosaics else frames.groups

    def add(index: int, frame: Labelled, copy: bool) -> None:
        examples.add(
            both_ways(detector.plan.evidence, detector.plan.candidates(frame[0])), frame[1], groups[index], copy
        )

    for index, (frame, labels) in enumerate(zip(frames, frames.labels)):
        add(index, frame, copy=False)
        if copies:
            add(index, altered(*frame, seeded(labels.name)), copy=True)
    for count in MOSAICS if mosaics else ():
        for start in range(0, len(frames) - count + 1, count):
            tiles = [frames[index] for index in range(start, start + count)]
            add(start, mosaic(tiles, seeded(f"{count} {frames.labels[start].name}")), copy=True)
    return examples


class Scored(NamedTuple):
    matches: Matches
    draws: Measures
    width: float  # the median σ of confident detections, as a share of the box's side


def score(detector: Detector, frames: Frames, change: Callable[..., Labelled] = lambda *same: same) -> Scored:
    matches, widths = [], []
    for image, truth in starmap(change, frames):
        found = detector.run(image).found
        matches.append(match(found, True, truth, frames.classes))
        sure = found[(found.scores > 0.5) & np.isin(found.labels, frames.classes.names)]
        widths += [
            *np.linalg.det(sure.covariances) ** (1 / 8) / np.sqrt((sure.boxes[:, 2:] - sure.boxes[:, :2]).prod(1))
        ]
    joined = Matches.join(matches)
    return Scored(joined, frames.bootstrap.draws(measure, joined), float(np.median(widths)))


def heading(*titles: str) -> None:
    print()
    row(*titles)
    row(*["---"] * len(titles))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
