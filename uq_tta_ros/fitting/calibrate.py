"""From labelled frames to a calibration file."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from uq_tta_ros.calibrations import shipped
from uq_tta_ros.calibrations.file import CalibrationFile, StoredStage
from uq_tta_ros.checks import readable
from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.diagnosis import diagnose
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import measure
from uq_tta_ros.evaluation.pairing import Pairing, pair_with
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.adapting import Adapted, adapt
from uq_tta_ros.fitting.label_faults import CONFIDENT, lookalikes, uncorrected_share, unlabelled_share
from uq_tta_ros.fitting.survey import Survey
from uq_tta_ros.fitting.training import FOLDS
from uq_tta_ros.formats.files import some_of
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import LabelMap, check_mapping, read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels
from uq_tta_ros.formats.mined import ANNOTATIONS, IMAGES, mined_files
from uq_tta_ros.formats.protection import files_of, protect, write_whole
from uq_tta_ros.plan import Plan
from uq_tta_ros.settings import GENERAL, SHIPPED_METHODS, GivenSettings

LEAST_LABELS = 10  # a class with fewer keeps general's numbers
_LEAST_COVERAGE = 0.9  # for a file to replace the wide error bars of no calibration
_ONE_SCENE = (
    "Neighbouring frames are one group, and these make only {count}; {needed} are needed to test a fit. So the term "
    "for conventions stays, and no figure after fitting would be honest. Label frames of other drives."
)
_SPARSE = (
    "The labels look sparse: {share:.0%} of the detections above {score} have none. So it fits the boxes alone, and "
    "precision and ECE mean little here. If every object is labelled, give --complete."
)
_SOME_COPIED, _MOSTLY_COPIED = 0.2, 0.5
_UNCORRECTED = (
    "Warning: {share:.0%} of the labels are the detector's own boxes, as in pre-labels that nobody corrected. "
    "They would make the error bars too narrow, so draw each box again."
)
_NO_FIT = f" Nothing is fitted, and the file keeps the numbers of {GENERAL}."
_HARD = (
    "Warning: these frames were mined as the hardest, which is a biased sample, so the fit may not hold elsewhere. "
    "Calibrate on those of 'uq-tta mine --sample random'."
)
Figures = dict[str, Figure]  # by the keys of metrics.json


class Calibrated(NamedTuple):
    classes: list[str]  # those whose numbers changed
    frames: int
    groups: int
    before: Figures  # with the default calibration
    after: Figures | None  # on groups of frames that the fit had not seen; None if there are too few
    notes: list[str]


def calibrate(
    path: Path,
    labels: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    mapping: LabelMap | None = None,
    class_names: ClassNames = (),
    complete: bool = False,
    fitted_on: str | None = None,
    licence: str = "not stated",
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Calibrated:
    """`complete` vouches that every object is labelled, so scores are fitted even if the labels look sparse."""
    protect(overwrite, out, inputs=(labels, *files_of(settings)))
    frame_labels = read_labels(labels, mapping, class_names)
    with open_source(path, topic, names) as source:
        pairing = pair_with(source, frame_labels)
        labelled = pairing.find_all([frame.name for frame in source])
        detector = start_detector({**(settings or {}), "calibration": "auto"})
        check_mapping(mapping, detector.plan.names)
        used = list(labelled.values())
        _fitted_classes(ClassMap(detector.plan.classes, used), used)  # too few are refused before the long part
        survey = Survey.of(detector, source, labelled)

    start = _general_for(detector.plan)
    copied = uncorrected_share(survey.frames, _pre_labels(path, labels, survey))
    done, stage = _fit(survey, detector, start, complete, trusted=copied < _MOSTLY_COPIED)
    if copied > _SOME_COPIED:
        done.notes.insert(0, _UNCORRECTED.format(share=copied) + _NO_FIT * (copied >= _MOSTLY_COPIED))
    if mined_files(_mined_folder(path), "hard") or b"The frames are a hard sample" in _start_of(labels):
        done.notes.insert(0, _HARD)
    frames = fitted_on or f"{done.frames} frames of {path.resolve().name}"
    write_whole(out, start.extended(stage, readable(out.stem), readable(frames), licence).text())
    counts = f"Frames without labels: {len(pairing.unlabelled)}. Labels without frames: {len(pairing.unused)}."
    done.notes.insert(0, f"{counts} Blind frames, left out: {survey.blind}." if survey.blind else counts)
    source.raise_problems(done)
    return done


def _mined_folder(path: Path) -> Path:
    return path.resolve().parent if path.resolve().name == IMAGES else path


def _start_of(labels: Path) -> bytes:
    if not labels.is_file():
        return b""
    with labels.open("rb") as file:
        return file.read(1000)


def _pre_labels(path: Path, labels: Path, survey: Survey) -> dict[str, np.ndarray]:
    """Those that `mine` left beside the frames, unless the labels are that very file."""
    file = _mined_folder(path) / ANNOTATIONS
    if (
        not mined_files(file.parent)
        or not file.is_file()
        or file.samefile(labels)
        or b"Model-labelled" not in _start_of(file)
    ):
        return {}
    pairing = Pairing(read_labels(file))
    return {one.name: found[0].boxes for one in survey.frames if (found := pairing.candidates(one.name))}


def _general_for(plan: Plan) -> CalibrationFile:
    method = plan.settings.method
    return shipped(GENERAL, method if method in SHIPPED_METHODS else "balanced", plan.binding)


def _fitted_classes(classes: ClassMap, labels: list[FrameLabels]) -> list[str]:
    """Those with enough labels to learn from."""
    truths = [classes.truth(frame, 0, 0) for frame in labels]
    counts = Counter(classes.names[index] for truth in truths for index in truth.classes[~truth.ignored])
    fitted = [name for name in classes.names if counts[name] >= LEAST_LABELS]
    if len(labels) < FOLDS or not fitted:
        strays = f" {_strays(classes.unused_categories)}" if classes.unused_categories else ""
        raise InputError(
            f"too few labels: {len(labels)} usable frames hold {counts.total()} objects of the chosen classes, "
            f"and a fit needs {FOLDS} frames and {LEAST_LABELS} objects of one class.{strays}"
        )
    return fitted


def _fit(
    survey: Survey, detector: Detector, start: CalibrationFile, complete: bool, trusted: bool
) -> tuple[Calibrated, StoredStage | None]:
    # General's scores and gate mean little with one box for each object, so they neither judge the labels nor guide.
    plan, suited, labels = detector.plan, detector.plan.model.redundant, [one.labels for one in survey.frames]
    classes = ClassMap(plan.classes, labels)
    fitted, regions = _fitted_classes(classes, labels), lookalikes(classes.unused_categories, survey.frames)
    groups = survey.groups()
    count = int(groups.max()) + 1
    independent = count >= FOLDS
    folds = groups if independent else np.arange(len(groups)) * FOLDS // len(groups)
    examples, base = survey.examples(ClassMap(plan.classes, labels, regions), folds), start.load(survey.names)
    default = examples.match([one.found for one in survey.frames])
    if fault := diagnose(default, examples.classes.names):
        raise InputError(f"the labels do not seem to fit the frames: {fault}")

    if not trusted:
        return Calibrated([], len(labels), count, _figures(default, groups), None, []), None

    share, sparse = unlabelled_share(survey.frames, examples.detect([base] * FOLDS))
    scores, mask = complete or not (sparse and suited), torch.tensor([name in fitted for name in survey.names])
    adapted = adapt(examples, base, mask, scores=scores, independent=independent, suited=suited)
    before, after = (_figures(matches, groups) for matches in (default, adapted.held_out))
    if not plan.calibration and (after["coverage"].value or 0) < min(_LEAST_COVERAGE, before["coverage"].value or 1):
        raise InputError(f"{GENERAL} suits this model badly, and these frames are too few to correct it; label more")

    notes = _on_names(classes.unused_categories, regions)
    notes += [] if independent else [_ONE_SCENE.format(count=count, needed=FOLDS)]
    notes += [] if scores else [_SPARSE.format(share=share, score=CONFIDENT)]
    notes += _outcome(adapted, fitted, [name for name in classes.names if name not in fitted])
    done = Calibrated(
        fitted if adapted.stage else [], len(labels), count, before, after if independent else None, notes
    )
    if not adapted.stage:
        return done, None
    borrowed = start.borrowed and not (independent and scores)  # scores that could not be tested still promise nothing
    return done, StoredStage.store(adapted.stage, survey.names).model_copy(update={"borrowed": borrowed})


def _figures(matches: Matches, groups: np.ndarray) -> Figures:
    return {name: Figure.of(draws) for name, draws in Bootstrap(groups).draws(measure, matches).items()}


def _on_names(strays: list[str], regions: dict[str, list[str]]) -> list[str]:
    return ([_strays(strays)] if strays else []) + [
        f"Boxes labelled {name!r} are often detected as {taken[0]}. Such detections count as neither right nor wrong; "
        f"--map '{name}={taken[0]}' counts them as right."
        for name, taken in regions.items()
    ]


def _strays(names: Iterable[str]) -> str:
    return f"Label names that matched no chosen class: {', '.join(names)}. --map NAME=CLASS gives one a class."


def _outcome(adapted: Adapted, fitted: list[str], others: list[str]) -> list[str]:
    if not adapted.stage:
        return [f"These frames cannot show a gain over {GENERAL}, so the file keeps its numbers."]
    boxes, scores = (rung or f"as in {GENERAL}" for rung in (adapted.boxes, adapted.scores))
    notes = [f"Fitted for {', '.join(fitted)}. Boxes: {boxes}. Scores: {scores}."]
    if others:
        notes.append(f"With under {LEAST_LABELS} labels, these stay as in {GENERAL}: {some_of(others, 10)}.")
    return notes
