"""Runs every frame of an input through the detector."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from uq_tta_ros.detector import Detector, Outcome, start_detector
from uq_tta_ros.drawing import boxes
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import SUFFIXES
from uq_tta_ros.formats.protection import files_of, protect, protect_pictures
from uq_tta_ros.formats.result import Result
from uq_tta_ros.formats.saved import check_destination, save_results
from uq_tta_ros.geometry.lens import lens_for
from uq_tta_ros.pictures import Picture, UndecodableError
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings, LensSetting
from uq_tta_ros.threads import ahead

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
            for result, image in detect_frames(detector, source, lens, pixels=bool(pictures)):
                yield replace(result, faint=None)
                if pictures and isinstance(image, np.ndarray):
                    pictures.save(result.name, boxes.draw(image, result.detections))

        count = save_results(out, results(), detector.engine.resolved_settings())
    source.raise_problems(count or None)
    return count


def detect_frames(
    detector: Detector, source: Source, lens: LensSetting = "auto", pixels: bool = False
) -> Iterator[tuple[Result, Picture]]:
    """Each frame's result, as the node would give it, with its picture. With `pixels`, that is always an array."""
    warned, blind = False, Counter[str]()
    for frame, image, (found, faint, _) in progress(outcomes(detector, source, pixels), source.count, "Detecting"):
        height, width, _ = image.shape
        try:
            if frame.camera_info:
                found = lens_for(frame.camera_info, source.topic, frame.frame_id, (width, height), lens).with_bearings(
                    found
                )
        except InputError as error:
            log.log(logging.DEBUG if warned else logging.WARNING, "No bearings: %s", error)
            warned = True
        blind.update([found.blind_cause] if found.blind else [])
        yield Result(frame.name, frame.stamp_ns, width, height, found, faint, frame_id=frame.frame_id), image
    for cause, count in blind.most_common():
        log.warning("Blind frames, in which nothing could be seen: %d %s", count, cause)


def outcomes(detector: Detector, source: Source, pixels: bool = False) -> Iterator[tuple[Frame, Picture, Outcome]]:
    """While the caller stores one batch, the next is detected, and the one after that is read."""
    size, encoded = detector.engine.batch_size, detector.engine.decodes_jpeg and not pixels
    loaded = source.each(lambda frame: (encoded and frame.jpeg()) or frame.decode(), window=size)
    batches = iter(lambda: list(islice(loaded, size)), [])
    for batch, running in ahead(lambda batch: detector.run_batch([one for _, one in batch]), batches, window=1):
        if not isinstance(running.exception(), FloatingPointError | UndecodableError):
            yield from ((*pair, outcome) for pair, outcome in zip(batch, running.result()))
            continue
        for frame, _ in batch:  # one bad frame must not cost its neighbours
            try:
                image = frame.decode()
                outcome = detector.run(image)
            except (FloatingPointError, InputError) as error:
                source.note(f"{frame.name}: {error}")
            else:
                yield frame, image, outcome
