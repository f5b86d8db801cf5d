"""Runs many methods frame by frame, with each view once, and keeps only their match records."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from uq_tta_ros.core.clustering import score_floor, select
from uq_tta_ros.detections import Candidates
from uq_tta_ros.detector import Detector
from uq_tta_ros.evaluation.frame_labels import FrameLabels
from uq_tta_ros.evaluation.matching import Matches, match
from uq_tta_ros.evaluation.pool import join_views, take_views
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.runtimes import beside
from uq_tta_ros.settings import METHODS, Method, View


@dataclass
class Experiment:
    detector: Detector  # with one of the paper's methods, and no calibration
    methods: list[Method]
    classes: ClassMap
    folder: Path  # one file of records for each finished frame

    def is_done(self, name: str) -> bool:
        return self._file(name).exists()

    def run(self, name: str, image: np.ndarray, labels: FrameLabels) -> None:
        truth, matches = self.classes.truth(labels, image.shape[1], image.shape[0]), []
        with beside(self.detector.runtime):
            for method, candidates in zip(self.methods, self._candidates(image)):
                found = replace(self.detector.fusion, method=method)(candidates)
                matches.append(match(found, found.scores > self.detector.settings.min_score, truth, self.classes))
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / "partial.npz"
        # Within one frame's file, the field "frame" numbers the methods.
        np.savez_compressed(partial, found=Matches.join(matches).found, labelled=matches[0].labelled)
        partial.replace(self._file(name))

    def results(self, names: list[str]) -> dict[Method, Matches]:
        frames: list[list[Matches]] = [[] for _ in self.methods]
        for name in names:
            with np.load(self._file(name)) as file:
                found, labelled = file["found"], file["labelled"]
            for index, part in enumerate(np.split(found, np.searchsorted(found["frame"], range(1, len(frames))))):
                frames[index].append(Matches(part, labelled))
        return {method: Matches.join(parts) for method, parts in zip(self.methods, frames)}

    def _candidates(self, image: np.ndarray) -> Iterator[Candidates]:
        """For each method in turn. A view is decoded down to the lowest score that any method wants of it."""
        floors: dict[View, float] = {}
        for method in (method for method in self.methods if not method.dropout):
            floors |= {view: min(floors.get(view, 1), score_floor(method)) for view in method.views}
        batches: dict[float, tuple[View, ...]] = defaultdict(tuple)
        for view, floor in floors.items():
            batches[floor] += (view,)
        runs = [
            self.detector.candidates(image, Method(views=views, selection=floor)) for floor, views in batches.items()
        ]
        pool, everything = sum(batches.values(), ()), join_views(runs)
        taken = {
            views: take_views(everything, pool, views) for views in {m.views for m in self.methods if not m.dropout}
        }
        if any(method.dropout for method in self.methods):
            sampled = self.detector.candidates(image, METHODS["mc-dropout-tuned"])
        selected: dict[tuple, Candidates] = {}  # a sweep over IoUs selects once
        for method in self.methods:
            key = method.views, method.dropout, method.selection
            if key not in selected:
                selected[key] = select(sampled if method.dropout else taken[method.views], method)
            yield selected[key]

    def _file(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.npz"
