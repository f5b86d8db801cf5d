"""Runs every frame of an input through the detector."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.drawing import boxes
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import SUFFIXES
from uq_tta_ros.formats.protection import files_of, protect, protect_pictures
from uq_tta_ros.formats.result import Result
from uq_tta_ros.formats.saved import check_destination, save_results
from uq_tta_ros.geometry.lens import lens_for
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings, LensSetting

log = logging.getLogger(__name__)


def detect(
    path: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    draw: Path | None = None,
    lens: LensSetting = "auto",
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> int:
    """Saves the detections as JSON Lines or a bag, and returns the number of frames."""
    check_destination(out)
    as_file = out if out.suffix.lower() in SUFFIXES else None
    with open_source(path, topic, names) as source:
        protect_pictures(draw, path, source)
        protect(overwrite, as_file, inputs=(path, names, *files_of(settings)), folder=draw)
        detector, pictures = start_detector(settings), PictureFolder(draw) if draw else None

        def results() -> Iterator[Result]:
            for result, image in detect_frames(detector, source, lens):
                yield replace(result, faint=None)
                if pictures:
                    pictures.save(result.name, boxes.draw(image, result.detections))

        count = save_results(out, results(), detector.plan.resolved_settings())
    source.raise_problems(count or None)
    return count


def detect_frames(
    detector: Detector, source: Source, lens: LensSetting = "auto"
) -> Iterator[tuple[Result, np.ndarray]]:
    """Each frame's result, as the node would give it, with its picture."""
    warned, blind = False, Counter[str]()
    for frame, image in progress(source.images(), source.count, "Detecting"):
        try:
            found, faint, *_ = detector.run(image)
        except FloatingPointError as error:
            source.note(f"{frame.name}: {error}")
            continue
        try:
            if frame.camera_info:
                found = lens_for(frame.camera_info, source.topic, frame.frame_id, image, lens).with_bearings(found)
        except InputError as error:
            log.log(logging.DEBUG if warned else logging.WARNING, "No bearings: %s", error)
            warned = True
        height, width = image.shape[:2]
        blind.update([found.blind_cause] if found.blind else [])
        yield Result(frame.name, frame.stamp_ns, width, height, found, faint, frame_id=frame.frame_id), image
    for cause, count in blind.most_common():
        log.warning("Blind frames, in which nothing could be seen: %d %s", count, cause)
