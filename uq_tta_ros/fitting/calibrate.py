"""From labelled frames to a calibration file."""

from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.calibrations.file import CalibrationFile
from uq_tta_ros.detector import start_detector
from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.metrics import measure
from uq_tta_ros.evaluation.pairing import Pairing, group_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.fitter import Fitter
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings


class Calibrated(NamedTuple):
    classes: list[str]
    frames: int
    groups: int
    before: dict[str, Figure]  # by the keys of metrics.json
    after: dict[str, Figure]  # on groups of frames that the fit had not seen
    notes: list[str]


def calibrate(
    path: Path,
    labels: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    fitted_on: str | None = None,
    licence: str = "not stated",
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Calibrated:
    protect(overwrite, out, inputs=(labels,))
    out.parent.mkdir(parents=True, exist_ok=True)
    with open_source(path, topic, names) as source:
        detector = start_detector({**(settings or {}), "calibration": "none"})
        pairing = Pairing(read_labels(labels, detector.model.names))
        labelled = pairing.find_all([frame.name for frame in source])
        classes, used = ClassMap(detector.plan.classes, pairing.labels), []
        fitter = Fitter(detector.evidence, detector.model.names, classes, list(labelled.values()))
        for frame, image in progress(source.images(lambda frame: frame.name in labelled), len(labelled), "Detecting"):
            fitter.add(detector.candidates(image), labelled[frame.name])
            used.append(labelled[frame.name])
    groups = group_frames(used)
    fit = fitter.fit(groups)
    about = {"name": out.stem, "fitted_on": fitted_on or f"{len(used)} frames of {path.resolve().name}"}
    about |= {"licence": licence}
    file = CalibrationFile.store(fit.calibration, detector.model.names, bound_to=detector.plan.binding, **about)
    out.write_text(file.text(), encoding="utf-8")

    before, after = (
        {name: Figure.of(draws) for name, draws in Bootstrap(groups).draws(measure, matches).items()}
        for matches in (fit.before, fit.held_out)
    )
    counts = f"Frames without labels: {len(pairing.unlabelled)}. Labels without frames: {len(pairing.unused)}."
    done = Calibrated(file.classes, len(used), int(groups.max()) + 1, before, after, [counts])
    source.raise_problems(done)
    return done
