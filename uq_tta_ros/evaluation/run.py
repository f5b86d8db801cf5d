"""Matches a whole run of results with their labels."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.matching import FOUND, LABELLED, Judgeable, Matches, match_frames
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.formats.result import FrameKey, Result
from uq_tta_ros.settings import FAINT

_BATCH = 8000  # boxes that are matched at once


@dataclass
class Run:
    classes: ClassMap
    pairing: Pairing
    settings: Json
    names: list[str] = field(default_factory=list)  # of the frames that have labels, and their cameras and labels:
    cameras: list[str] = field(default_factory=list)
    labels: list[FrameLabels] = field(default_factory=list)
    dropped: int = 0
    blind: Counter[str] = field(default_factory=Counter)  # frames, by cause
    kept_faint: bool = False

    def match(self, results: Iterable[Result]) -> Matches:
        self.kept_faint = self.settings.get("min_score", 1) <= FAINT
        stores, done = (bytearray(), bytearray()), 0  # these grow in place, where joining would hold all of it twice
        for batch in self._batches(results):
            for store, records in zip(stores, match_frames(batch, self.classes)):
                records["frame"] += done
                store += records.tobytes()
            done += len(batch)
        self.pairing.require_any(self.names or self.pairing.unlabelled)
        return Matches(np.frombuffer(stores[0], FOUND), np.frombuffer(stores[1], LABELLED))

    def key(self, frame: int) -> FrameKey:
        return self.cameras[frame], self.names[frame]

    def _batches(self, results: Iterable[Result]) -> Iterator[list[Judgeable]]:
        batch, boxes = [], 0
        for frame in filter(None, map(self._take, results)):
            batch.append(frame)
            boxes += 1 + len(frame.detections) + len(frame.truth.boxes)
            if boxes >= _BATCH:
                yield batch
                batch, boxes = [], 0
        if batch:
            yield batch

    def _take(self, result: Result) -> Judgeable | None:
        self.dropped += result.dropped
        if result.detections.blind:
            self.blind[result.detections.blind_cause] += 1
        if not (labels := self.pairing.find(result.name, result.camera)):
            return None
        self.names.append(result.name)
        self.cameras.append(result.camera)
        self.labels.append(labels)
        self.kept_faint |= result.faint is not None
        found = result.detections if result.faint is None else result.detections + result.faint
        published = np.arange(len(found)) < len(result.detections)
        return Judgeable(found, published, self.classes.truth(labels, result.width, result.height))
