#!/usr/bin/env python3
"""Prints the tables of docs/results.md.

scripts/with-env scripts/figures.py {methods,coverage,precision} FIT_FOLDER CHECK_FOLDER
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from study import COLUMNS, Frames, heading, row

from uq_tta_ros import Detector
from uq_tta_ros.core.features import WIDTHS
from uq_tta_ros.evaluation.bootstrap import Figure
from uq_tta_ros.evaluation.matching import SIZES, Matches, match
from uq_tta_ros.evaluation.metrics import measure, scored
from uq_tta_ros.evaluation.truth import Truth
from uq_tta_ros.fitting.fitter import Fitter

Change = Callable[[np.ndarray, Truth], tuple[np.ndarray, Truth]]


def run(detector: Detector, frames: Frames, change: Change = lambda *same: same) -> Matches:
    changed = (change(image, frames.classes.truth(labels, 0, 0)) for image, labels in frames)
    return Matches.join([match(detector(image), True, truth, frames.classes) for image, truth in changed])


def control(single: Detector, frames: Frames, features: tuple[str, ...] = tuple(WIDTHS), size: int = 0) -> Detector:
    """One pass, with a calibration of its own."""
    detector = single.changed(size=size)
    fitter = Fitter(detector.evidence, detector.model.names, frames.classes, frames.labels, features)
    for image, labels in frames:
        fitter.add(detector.candidates(image), labels)
    detector.plan.fusion = replace(detector.plan.fusion, calibration=fitter.fit(frames.groups).calibration)
    return detector


def methods(fit: Frames, check: Frames) -> None:
    single = Detector(method="single")
    detectors = {
        f"`{name}`": single.changed(method=name) for name in ("paper", "single", "fast", "balanced", "accurate")
    }
    detectors["One pass, a rule from size, class and score"] = control(single, fit, ("size", "score"))
    detectors["One pass, calibrated"] = control(single, fit)
    detectors["One pass at 1280, calibrated"] = control(single, fit, size=1280)
    results = {name: run(detector, check) for name, detector in detectors.items()}
    draws = {name: check.bootstrap.draws(measure, matches) for name, matches in results.items()}
    heading("Method", "Cost in views", *(title for title, _ in COLUMNS.values()))
    for name, detector in detectors.items():
        cost = len(detector.plan.fusion.method.views) * (detector.plan.binding.size // 640) ** 2
        row(name, cost, *(Figure.of(draws[name][key]).text(digits) for key, (_, digits) in COLUMNS.items()))

    heading(
        "Method", "mAP less `paper`'s", "NLL less `paper`'s, on objects that both found", "Corners inside the ellipses"
    )
    for name, matches in results.items():
        ours, papers = (check.bootstrap.draws(measure, one)["nll"] for one in common(matches, results["`paper`"]))
        gain = Figure.of(draws[name]["map"] - draws["`paper`"]["map"])
        row(name, gain.text(1), Figure.of(ours - papers).text(2), Figure.of(draws[name]["ellipse_coverage"]).text())


def common(first: Matches, second: Matches) -> list[Matches]:
    keys = [np.where(one.found["hit"], one.found["frame"] * 10**4 + one.found["truth"], -1) for one in (first, second)]
    both = np.setdiff1d(np.intersect1d(*keys), [-1])
    return [Matches(one.found[np.isin(key, both)], one.labelled) for one, key in zip((first, second), keys)]


def resized(height: int) -> Change:
    def change(image: np.ndarray, truth: Truth) -> tuple[np.ndarray, Truth]:
        scale = height / len(image)
        kind = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        return cv2.resize(image, None, fx=scale, fy=scale, interpolation=kind), truth._replace(
            boxes=truth.boxes * scale
        )

    return change


def four_by_three(image: np.ndarray, truth: Truth) -> tuple[np.ndarray, Truth]:
    height, width = len(image), len(image) * 4 // 3
    left = (image.shape[1] - width) // 2
    boxes = (truth.boxes - [left, 0, left, 0]).clip(0, [width, height] * 2)
    seen = boxes[:, 2] - boxes[:, 0] > 2
    return image[:, left : left + width], Truth(boxes[seen], truth.classes[seen], truth.ignored[seen])


def pixels(function: Callable[[np.ndarray], np.ndarray]) -> Change:
    return lambda image, truth: (function(image).round().clip(0, 255).astype(np.uint8), truth)


def coverage(_: Frames, check: Frames) -> None:
    def report(name: str, matches: Matches) -> None:
        draws = check.bootstrap.draws(measure, matches)
        cells = (
            Figure.of(draws["coverage"]).text(),
            Figure.of(draws["ece"][:1]).text(),
            Figure.of(draws["recall"][:1]).text(2),
        )
        row(name, scored(matches)["hit"].sum(), *cells)

    detector, noise = Detector(), np.random.default_rng(0)
    heading("`balanced` on", "Matches", "Coverage", "ECE", "Recall")
    matches = run(detector, check)
    for field, names in (("size", SIZES), ("class", check.classes.names)):
        for index, name in enumerate(names):
            report(f"{field} {name}", matches.where(field, [index]))
    dark = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).mean() < 60 for image, _ in check]
    report("dark frames (mean grey under 60)", matches.where("frame", np.flatnonzero(dark)))
    changes = {
        "360p": resized(360),
        "1080p": resized(1080),
        "4:3, cropped": four_by_three,
        "blur σ 3": pixels(lambda image: cv2.GaussianBlur(image, (0, 0), 3)),
        "noise σ 20": pixels(lambda image: image + 20 * noise.standard_normal(image.shape, np.float32)),
        "gain 0.25": pixels(lambda image: 0.25 * image.astype(np.float32)),
        "fog, 0.35 x + 140": pixels(lambda image: 0.35 * image.astype(np.float32) + 140),
    }
    for name, change in changes.items():
        report(name, run(detector, check, change))
    report("`yolov5n.pt`, uncalibrated", run(Detector(model="yolov5n.pt"), check))


def precision(fit: Frames, _: Frames) -> None:
    heading("Runtime", *(title for title, _ in COLUMNS.values()))
    for detector in (Detector(runtime="eager", precision="full"), Detector()):
        values = measure(run(detector, fit), np.ones((1, len(fit.labels))))
        row(detector.runtime.description, *(f"{values[key][0]:.{digits + 1}f}" for key, (_, digits) in COLUMNS.items()))


if __name__ == "__main__":
    tables = {table.__name__: table for table in (methods, coverage, precision)}
    if len(sys.argv) != 4 or sys.argv[1] not in tables:
        sys.exit(__doc__)
    tables[sys.argv[1]](Frames(Path(sys.argv[2])), Frames(Path(sys.argv[3])))
