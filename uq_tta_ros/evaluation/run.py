"""Matches a whole run of results with their labels."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.matching import Matches, match
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.formats.result import Result
from uq_tta_ros.settings import FAINT


@dataclass
class Run:
    classes: ClassMap
    pairing: Pairing
    settings: Json
    names: list[str] = field(default_factory=list)  # of the frames that have labels, and for each of them:
    labels: list[FrameLabels] = field(default_factory=list)
    frames: list[Matches] = field(default_factory=list)
    dropped: int = 0
    blind: Counter[str] = field(default_factory=Counter)  # frames, by cause
    kept_faint: bool = False

    @classmethod
    def of(cls, results: Iterable[Result], labels: list[FrameLabels], classes: Iterable[str], settings: Json) -> "Run":
        run = cls(ClassMap(classes, labels), Pairing(labels), settings)
        run.kept_faint = settings.get("min_score", 1) <= FAINT
        for result in results:
            run.add(result)
        run.pairing.require_any(run.names or run.pairing.unlabelled)
        return run

    def add(self, result: Result) -> None:
        self.dropped += result.dropped
        self.blind.update([result.detections.blind_cause] if result.detections.blind else [])
        if labels := self.pairing.find(result.name):
            found = result.detections if result.faint is None else result.detections + result.faint
            published = np.arange(len(found)) < len(result.detections)
            truth = self.classes.truth(labels, result.width, result.height)
            self.frames.append(match(found, published, truth, self.classes))
            self.names.append(result.name)
            self.labels.append(labels)
            self.kept_faint |= result.faint is not None
