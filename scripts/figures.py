#!/usr/bin/env python3
"""Prints the tables of docs/results.md, and those on precision in docs/performance.md.

    scripts/with-env scripts/figures.py DATA TABLE ...

DATA holds bdd, coco and kitti, each with fit and check, and the sequences in mot. The tables are:
"""

import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import permutations, product
from pathlib import Path

import numpy as np
import torch
from blinding import KINDS, blinded
from fit_calibrations import DASHCAMS, fit_stage
from study import COLUMNS, Frames, KeepingDetector, Scored, examples_of, heading, row, score

from uq_tta_ros import Detector
from uq_tta_ros.calibrations import shipped_path
from uq_tta_ros.calibrations.file import read_calibration
from uq_tta_ros.evaluation.bootstrap import Figure
from uq_tta_ros.evaluation.matching import SIZES, Matches
from uq_tta_ros.evaluation.metrics import Measures, measure, scored
from uq_tta_ros.evaluation.truth import Truth
from uq_tta_ros.fitting import copies
from uq_tta_ros.fitting.calibrate import calibrate
from uq_tta_ros.fitting.conventions import errors_of, size_conventions
from uq_tta_ros.fitting.copies import Labelled
from uq_tta_ros.settings import GENERAL, SHIPPED_METHODS

TITLES = [*(title for title, _ in COLUMNS.values()), "Width"]


def checks(data: Path) -> list[Frames]:
    return [
        *(Frames(data / name / "check") for name in ("bdd", "coco", "kitti")),
        *map(Frames, sorted((data / "mot").glob("*/"))),
    ]


def cells(run: Scored, intervals: Iterable[str] = ("map", "coverage")) -> list[str]:
    figures = (
        Figure.of(run.draws[key][: None if key in intervals else 1]).text(digits)
        for key, (_, digits) in COLUMNS.items()
    )
    return [*figures, f"{run.width:.3f}"]


def sources(data: Path) -> None:
    """Each calibration of `balanced` on each source."""
    heading("Frames", "Calibration", *TITLES)
    detector = KeepingDetector(classes="all")
    for frames in checks(data):
        for calibration in ("general", "bdd100k", "none"):
            row(frames.name, f"`{calibration}`", *cells(score(detector.changed(calibration=calibration), frames)))


def leave_out(data: Path) -> None:
    """Coverage and width when the term for conventions is sized without each source."""
    detector, sets = KeepingDetector(classes="all"), checks(data)
    file, general = read_calibration(shipped_path(GENERAL, "balanced")), detector.plan.fusion.calibration
    errors = {name: errors_of(examples_of(detector, Frames(data / name / "fit")), general) for name in ("bdd", "kitti")}
    heading("Term sized on", *(frames.name for frames in sets))
    for names in (["bdd", "kitti"], ["kitti"], ["bdd"], []):
        conventions = size_conventions([errors[name] for name in names]) if names else []
        calibration = file.model_copy(update={"conventions": conventions}).load(
            detector.plan.names, detector.plan.runtime.device
        )
        detector.plan.fusion = replace(detector.plan.fusion, calibration=calibration)
        runs = (score(detector, frames) for frames in sets)
        row(" and ".join(names) or "no term", *(f"{run.draws['coverage'][0]:.3f}, {run.width:.3f}" for run in runs))


def methods(data: Path) -> None:
    """Each method on the dashcam frames, and one pass with a calibration of its own as the control."""
    fit, check, base = Frames(data / "bdd/fit"), Frames(data / "bdd/check"), KeepingDetector()
    detectors = {f"`{name}`": base.changed(method=name) for name in ("paper", "single", *SHIPPED_METHODS)}
    detectors |= {f"`{name}`, `bdd100k`": base.changed(method=name, calibration="bdd100k") for name in SHIPPED_METHODS}
    for size in (640, 1280):
        one = detectors[f"One pass at {size}, calibrated as `bdd100k` is"] = base.changed(method="single", size=size)
        calibration = fit_stage(examples_of(one, fit), DASHCAMS)
        one.plan.fusion = replace(one.plan.fusion, calibration=calibration)
    runs = {name: score(detector, check) for name, detector in detectors.items()}
    heading("Method", *TITLES[:-1], "mAP less `paper`'s", "NLL less `paper`'s")
    for name, run in runs.items():
        pairs = permutations([run.matches, runs["`paper`"].matches])
        ours, papers = (check.bootstrap.draws(measure, one.of_objects_in(other))["nll"] for one, other in pairs)
        gain = Figure.of(run.draws["map"] - runs["`paper`"].draws["map"])
        row(name, *cells(run, ["coverage"])[:-1], gain.text(1), Figure.of(ours - papers).text(2))


def conditions(data: Path) -> None:
    """`balanced` on parts of the dashcam frames, and on altered copies of them."""

    def pixels(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray, Truth], Labelled]:
        return lambda image, truth: (change(image), truth)

    def report(name: str, pair: list[Matches]) -> None:
        general, tight = (measure(matches, np.ones((1, len(check)))) for matches in pair)
        figures = (f"{values[key][0]:.3f}" for values in (general, tight) for key in ("coverage", "ece"))
        row(name, scored(pair[0])["hit"].sum(), f"{general['recall'][0]:.2f}", *figures)

    check, general = Frames(data / "bdd/check"), KeepingDetector()
    detectors = general, general.changed(calibration="bdd100k")
    heading("`balanced` on", "Matches", "Recall", "Coverage", "ECE", "Coverage, `bdd100k`", "ECE, `bdd100k`")
    whole = [score(detector, check).matches for detector in detectors]
    for field, names in (("size", SIZES), ("class", check.classes.names)):
        for index, name in enumerate(names):
            report(f"{field} {name}", [matches.where(field, [index]) for matches in whole])
    dark = np.flatnonzero([image.mean() < 60 for image, _ in check])
    report("dark frames (mean level under 60)", [matches.where("frame", dark) for matches in whole])
    changes = {
        "360p": partial(copies.rescaled, width=640, height=360),
        "1080p": partial(copies.rescaled, width=1920, height=1080),
        "4:3, cropped": partial(copies.cropped, left=160, top=0, width=960, height=720),
        "blur σ 3": pixels(partial(copies.blurred, sigma=3)),
        "noise σ 20": pixels(lambda image: copies.noisy(image, 20, np.random.default_rng(0))),
        "gain 0.25": pixels(partial(copies.relit, gain=0.25)),
        "fog, 0.35 x + 140": pixels(partial(copies.relit, gain=0.35, haze=140)),
    }
    for name, change in changes.items():
        report(name, [score(detector, check, change).matches for detector in detectors])


def borrowing(data: Path) -> None:
    """Other weights, sizes and views on the dashcam frames, without `general` and with it. DETR gets every fourth."""
    others = {
        "`yolov5n.pt`": {"model": "yolov5n.pt"},
        "`size` 320": {"size": 320},
        "`size` 960": {"size": 960},
        "One view": {"views": [{}]},
        "Three views: plain, mirrored, 2×": {"views": [{}, {"mirror": True}, {"zoom": 2}]},
        "DETR, `fast`, `size` 800": {"model": "facebook/detr-resnet-50", "method": "fast", "size": 800},
    }
    heading("With", "Calibration", *TITLES)
    for name, settings in others.items():
        detector, check = KeepingDetector(**settings), Frames(data / "bdd/check", step=4 if "DETR" in name else 1)
        for calibration in ("none", "general"):
            row(name, f"`{calibration}`", *cells(score(detector.changed(calibration=calibration), check), ()))


def adapting(data: Path) -> None:
    """`calibrate` on ten draws of 20 frames of a `fit` set, scored on its `check` set."""
    heading(
        "Fitted on",
        "Coverage, each draw",
        "NLL, each draw",
        "Mean NLL",
        "`general`'s NLL",
        "Mean ECE",
        "`general`'s ECE",
    )
    for name in ("kitti", "bdd"):
        fit, check = Frames(data / name / "fit"), Frames(data / name / "check")
        general = score(KeepingDetector(), check).draws
        draws = [
            _adapted(fit, np.random.default_rng(seed).choice(len(fit), 20, replace=False), check) for seed in range(10)
        ]
        coverage, nll, ece = (np.array([one[key][0] for one in draws]) for key in ("coverage", "nll", "ece"))
        each = " ".join(f"{value:.3f}" for value in coverage), " ".join(f"{value:.2f}" for value in nll)
        row(
            fit.name,
            *each,
            f"{nll.mean():.2f}",
            f"{general['nll'][0]:.2f}",
            f"{ece.mean():.3f}",
            f"{general['ece'][0]:.3f}",
        )


def _adapted(fit: Frames, chosen: Iterable[int], check: Frames) -> Measures:
    with tempfile.TemporaryDirectory() as folder:
        for index in chosen:
            shutil.copy(fit.images / fit.labels[index].name, folder)
        done = calibrate(Path(folder), fit.images.parent / "labels.json", Path(folder, "mine.json"))
        print(done.groups, "groups.", *done.notes[1:], file=sys.stderr)
        return score(KeepingDetector(calibration=Path(folder, "mine.json")), check).draws


def blind(data: Path) -> None:
    """Every real frame, and blind frames of each kind made from every second frame of the `check` sets."""
    detector, plain, sets = KeepingDetector(), Detector(), checks(data)
    heading("Frames", "Count", "Spared by a detection above 0.5", "Blind", "Named causes")

    def unseen(image: np.ndarray) -> bool:
        return bool(plain.plan.pipeline(*image.shape[1::-1]).unseen(plain.plan.runtime.upload([image])))

    def report(name: str, images: Iterable[np.ndarray], detector: Detector) -> None:
        # None stands for a frame whose picture passes, which needs no run.
        causes = Counter(detector.run(image).found.blind_cause if unseen(image) else None for image in images)
        count, spared, _ = causes.total(), causes.pop("", 0), causes.pop(None, 0)
        named = ", ".join(f"{number} {cause}" for cause, number in causes.most_common())
        row(name, count, spared, causes.total(), named)

    fits = [Frames(data / name / "fit") for name in ("bdd", "coco", "kitti")]
    for name, some in (("Real, `fit`", fits), ("Real, `check`", sets)):
        report(name, (image for frames in some for image, _ in frames), detector)
    for kind in KINDS:
        rng = np.random.default_rng(0)
        frames = (one[index][0] for one in sets[:3] for index in range(0, len(one), 2))
        report(kind.__name__.capitalize(), (blinded(image, kind, rng) for image in frames), plain)


def precision(data: Path) -> None:
    """The default runtime less the same in fp32, on the fitting frames that DATA has."""
    if torch.cuda.is_available():
        fast, plain = Detector(classes="all"), Detector(classes="all", runtime="eager", precision="full")
    else:
        fast, plain = (KeepingDetector(classes="all", precision=precision) for precision in ("auto", "full"))
    print(f"{fast.engine.description}, less {plain.engine.description}")
    _less(fast, plain, ("balanced", "fast", "accurate"), [Frames(folder) for folder in sorted(data.glob("*/fit"))])


def half(data: Path) -> None:
    """A GPU's fp16, imitated on a CPU, less fp32, on every third fitting frame."""
    rounded = Detector(classes="all", device="cpu", runtime="eager", precision="full")
    # A GPU keeps weights and each layer's output in fp16, and adds up in fp32.
    for layer in rounded.plan.model.network.half().float().modules():
        layer.register_forward_hook(lambda _, __, out: out.half().float() if torch.is_tensor(out) else out)
    plain = KeepingDetector(classes="all", precision="full")
    _less(rounded, plain, ["balanced"], [Frames(folder, step=3) for folder in sorted(data.glob("*/fit"))])


def _less(fast: Detector, plain: Detector, methods: Iterable[str], sets: list[Frames]) -> None:
    metrics = {"map": 2, "nll": 3, "coverage": 4, "ece": 4}
    heading("Method", "Frames", *(COLUMNS[key][0] for key in metrics))
    for method, frames in product(methods, sets):
        ours, theirs = (score(one.changed(method=method), frames).draws for one in (fast, plain))
        differences = (f"{(ours[key] - theirs[key])[0]:+.{digits}f}" for key, digits in metrics.items())
        row(f"`{method}`", frames.name, *differences)


if __name__ == "__main__":
    tables = {
        table.__name__: table
        for table in (sources, leave_out, methods, conditions, borrowing, adapting, blind, precision, half)
    }
    if len(sys.argv) < 3 or not {*sys.argv[2:]} <= tables.keys():
        sys.exit("\n".join([__doc__, *(f"    {name}: {table.__doc__}" for name, table in tables.items())]))
    for name in sys.argv[2:]:
        tables[name](Path(sys.argv[1]))
