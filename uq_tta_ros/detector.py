"""The pipeline: frame → views → network → candidates → clusters → distributions → calibration → detections."""

import copy
import logging
import threading
import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch

from uq_tta_ros.classes import choose_classes
from uq_tta_ros.core.blindness import why_blind
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.dropout import seeded_dropout
from uq_tta_ros.core.features import Evidence
from uq_tta_ros.core.pixels import to_rgb
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import BlindWarning
from uq_tta_ros.models import load_model
from uq_tta_ros.plan import Plan, check_files
from uq_tta_ros.runtimes import start_runtime, stopwatch_for, torch_threads_for
from uq_tta_ros.settings import FAINT, GivenSettings, Method, Settings
from uq_tta_ros.stopwatch import Lap, untimed

log = logging.getLogger(__name__)
PROOF_OF_SIGHT = 0.5  # a frame with a detection above this is never blind


class Outcome(NamedTuple):
    """All that one frame gave."""

    found: Detections
    faint: Detections  # of the chosen classes too, but at or below `min_score`
    candidates: Candidates
    milliseconds: dict[str, float]  # for each stage, if it was timed


class Detector:
    """Finds objects, with their uncertainty, in BGR images. The keywords are those of `Settings`."""

    def __init__(self, **settings: object) -> None:
        checked = Settings.of(settings)
        check_files(checked)
        self.model = load_model(checked.model)
        choose_classes(checked.classes, self.model.names)  # before the network is converted, which takes far longer
        self.runtime = start_runtime(self.model, checked)
        self.plan = Plan(checked, self.model, self.runtime)
        self._running = threading.Lock()  # a runtime's buffers hold one frame at a time

    def __call__(self, image: np.ndarray) -> Detections:
        """The detections in an 8-bit image: BGR (H, W, 3), or grey (H, W)."""
        found = self.run(image).found
        if found.blind:
            warnings.warn(f"the frame is {found.blind_cause}, so nothing could be seen", BlindWarning, stacklevel=2)
        return found

    def run(self, image: np.ndarray, timed: bool = False) -> Outcome:
        """The one path of a frame. Timing it makes a GPU wait after each stage."""
        stopwatch = stopwatch_for(self.runtime)
        lap = stopwatch.lap if timed else untimed
        candidates = self.candidates(image, lap=lap)
        found, faint = self.choose(self.fuse(candidates, lap=lap))
        if cause := self.why_blind(image, found, faint):
            found = faint = Detections.none(found.names, cause)
        lap("Results")
        return Outcome(found, faint, candidates, dict(stopwatch.milliseconds))

    def candidates(self, image: np.ndarray, method: Method | None = None, lap: Lap = untimed) -> Candidates:
        """The boxes of every view, in source pixels. An experiment may name another method."""
        method, frame, mask = method or self.plan.method, to_rgb(image), self.plan.mask
        if mask:
            mask.paint(frame)
        layout = self.plan.layout(method.views, frame.shape[1], frame.shape[0])
        dropout, parts, done = seeded_dropout(method.dropout), [], 0
        lap("Taking the frame")
        with self._running, torch_threads_for(self.runtime):
            for outputs in self.runtime(frame, layout):
                lap("Views and network")
                for sample in range(method.samples):
                    boxes, scores, view = self.model.decode(outputs, layout.canvas, method.selection, dropout)
                    parts.append((boxes, scores, (done + view) * method.samples + sample))
                done += len(outputs[0])
                lap("Decoding")
            boxes, scores, passes = (torch.cat(column) for column in zip(*parts))
            candidates = layout.to_source(boxes, scores, passes, method.samples)
            candidates = mask.outside(candidates) if mask else candidates
        lap("Decoding")
        return candidates

    def fuse(self, candidates: Candidates, method: Method | None = None, lap: Lap = untimed) -> Detections:
        """Every object among the candidates, whatever its class and score."""
        with torch_threads_for(self.runtime):
            return replace(self.plan.fusion, method=method or self.plan.method)(candidates, lap)

    def evidence(self, candidates: Candidates) -> Evidence:
        """What a calibration is given for these candidates, to fit one on."""
        with torch_threads_for(self.runtime):
            return self.plan.fusion.evidence(candidates).cpu()

    def why_blind(self, image: np.ndarray, *detections: Detections) -> str:
        """Why nothing could have been seen in the frame that gave these, or "" if something could."""
        if not self.plan.settings.blind_check or any((one.scores > PROOF_OF_SIGHT).any() for one in detections):
            return ""
        return why_blind(image, self.plan.mask.hidden if self.plan.mask else None)

    def warm_up(self) -> None:
        """Runs one frame, since the first takes far longer. It has the mask's shape, which any other would not fit."""
        height, width = self.plan.mask.hidden.shape if self.plan.mask else (720, 1280)
        blank = self.run(np.zeros((height, width, 3), np.uint8)).candidates
        # It gives no boxes, so NMS and all that follows it are tried on two made-up ones.
        boxes = blank.boxes.new_tensor([[0.4, 0.4, 0.6, 0.6], [0.41, 0.4, 0.6, 0.6]]) * blank.boxes.new_tensor(
            [width, height] * 2
        )
        scores = blank.scores.new_full((2, len(self.model.names)), 0.9)
        self.fuse(replace(blank, boxes=boxes, scores=scores, view=blank.view.new_zeros(2)))

    def changed(self, **changes: object) -> "Detector":
        """A detector with other settings, which shares this one's loaded network if it can."""
        settings = Settings.of(dict(self.plan.settings) | changes)
        if settings.needs_reload(self.plan.settings):
            return Detector(**dict(settings))
        other = copy.copy(self)
        other.plan = Plan(settings, self.model, self.runtime)
        return other

    def choose(self, objects: Detections) -> tuple[Detections, Detections]:
        """Those of the chosen classes: the ones to publish, and the faint ones."""
        settings = self.plan.settings
        chosen, strong = np.isin(objects.labels, self.plan.classes), objects.scores > settings.min_score
        if len(objects) == self.plan.method.most_centres and strong.all():
            warnings.warn(
                f"{settings.method} keeps {len(objects)} objects at most; balanced has no limit", stacklevel=1
            )
        return objects[chosen & strong], objects[chosen & ~strong & (objects.scores > FAINT)]


def start_detector(settings: GivenSettings | None) -> Detector:
    """For a job, whose log says what is running."""
    detector = Detector(**(settings or {}))
    for line in detector.plan.describe():
        log.info("%s", line)
    return detector
