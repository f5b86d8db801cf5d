"""Repeats the paper's experiments: many methods frame by frame, with each view once, keeping only match records."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.clustering import select
from uq_tta_ros.core.sizes import Exact
from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.matching import FOUND, Matches, match
from uq_tta_ros.evaluation.pairing import group_frames, pair_with
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels
from uq_tta_ros.formats.protection import require_writable
from uq_tta_ros.progress import progress
from uq_tta_ros.research.experiment_report import write_experiments
from uq_tta_ros.research.paper import methods_of
from uq_tta_ros.research.pool import join_views, take_views
from uq_tta_ros.settings import METHODS, GivenSettings, Method, View


def run_experiments(
    numbers: list[int],
    path: Path,
    labels: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    class_names: ClassNames = (),
    topic: str | None = None,
    names: Path | None = None,
) -> Json:
    """Writes the tables and figures into `out`, where the same call resumes. Returns the counts of frames."""
    require_writable(out, as_folder=True)
    frame_labels = read_labels(labels, class_names=class_names)
    with open_source(path, topic, names) as source:
        pairing = pair_with(source, frame_labels)
        detector = start_detector({**(settings or {}), "method": "paper"})
        for baseline in ("output-redundancy", "mc-dropout") if 4 in numbers else ():
            detector.changed(method=baseline)  # refuses a model that cannot run it
        labelled = pairing.find_all([frame.name for frame in source])
        resolved = detector.plan.resolved_settings()
        about = {
            "experiments": numbers,
            "input": str(path.resolve()),
            "topic": topic,
            "labels": _digest(pairing.labels),
        }
        _reserve_folder(out, resolved | about | {"record format": str(FOUND)})

        run = Experiment(
            detector, methods_of(numbers), ClassMap(detector.plan.classes, pairing.labels), out / "records"
        )
        left = {name for name in labelled if not run.is_done(name)}
        for frame, image in progress(source.images(lambda frame: frame.name in left), len(left), "Sweeping"):
            run.run(frame.name, image, labelled[frame.name])
    done = [name for name in labelled if run.is_done(name)]
    counts = {"frames": len(done), "unlabelled": len(pairing.unlabelled), "unused": len(pairing.unused)}
    if done:
        summary = counts | {"settings": resolved, "problems": source.problems}
        write_experiments(out, numbers, run.results(done), group_frames([labelled[name] for name in done]), summary)
    source.raise_problems(counts if done else None)
    return counts


def _digest(labels: list[FrameLabels]) -> str:
    digest = hashlib.sha256()
    for one in labels:
        digest.update(repr((one.name, one.categories, one.boxes.tolist(), one.crowd.tolist())).encode())
    return digest.hexdigest()


def _reserve_folder(out: Path, identity: Json) -> None:
    """A folder is either new, or holds an earlier start of this very run."""
    file = out / "settings.json"
    if file.exists():
        earlier = json.loads(file.read_bytes())
        if changed := [key for key, value in identity.items() if earlier.get(key) != value]:
            raise InputError(f"{out} holds a run that differs in {', '.join(changed)}; choose another --out")
    elif out.exists() and any(out.iterdir()):
        raise InputError(f"{out} holds other files; choose another --out")
    else:
        out.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(identity, indent=1), encoding="utf-8")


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
        for method, candidates in zip(self.methods, self._candidates(image)):
            found = self.detector.plan.fuse(candidates, method)
            matches.append(match(found, found.scores > self.detector.plan.settings.min_score, truth, self.classes))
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
            floors |= {view: min(floors.get(view, 1), method.selection) for view in method.views}
        batches: dict[float, tuple[View, ...]] = defaultdict(tuple)
        for view, floor in floors.items():
            batches[floor] += (view,)
        runs = [
            self.detector.plan.candidates(image, Method(views=views, selection=floor))
            for floor, views in batches.items()
        ]
        pool, everything = sum(batches.values(), ()), join_views(runs)
        taken = {
            views: take_views(everything, pool, views) for views in {m.views for m in self.methods if not m.dropout}
        }
        if any(method.dropout for method in self.methods):
            sampled = self.detector.plan.candidates(image, METHODS["mc-dropout-tuned"])
        selected: dict[tuple, Candidates] = {}  # a sweep over IoUs selects once
        for method in self.methods:
            key = method.views, method.dropout, method.selection, method.nms_each_pass
            if key not in selected:
                selected[key] = select(sampled if method.dropout else taken[method.views], method, Exact()).compact()
            yield selected[key]

    def _file(self, name: str) -> Path:
        return self.folder / f"{hashlib.sha256(name.encode()).hexdigest()[:24]}.npz"
