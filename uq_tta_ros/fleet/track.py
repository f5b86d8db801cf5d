"""Tracks the objects in a bag, video or folder, with the code that the node runs."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from uq_tta_ros.detector import Detector, start_detector
from uq_tta_ros.drawing.tracks import draw_tracks
from uq_tta_ros.errors import InputError
from uq_tta_ros.fleet.frames import Lenses, outcomes
from uq_tta_ros.formats import jsonl
from uq_tta_ros.formats.bags.drives import Drive, open_drive
from uq_tta_ros.formats.bags.reader import is_bag
from uq_tta_ros.formats.drawn import Save, is_film, open_drawn, protect_drawn
from uq_tta_ros.formats.frames import PERIOD_NS
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.sensors import add_transforms, read_scan
from uq_tta_ros.formats.messages.types import TF
from uq_tta_ros.formats.protection import files_of, protect, protect_pictures
from uq_tta_ros.formats.track_lines import to_line
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings, LensSetting
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.scene import Scene
from uq_tta_ros.tracking.tracks import Answer, Look

log = logging.getLogger(__name__)


def track(
    path: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    tracking: Mapping[str, object] | None = None,
    draw: Path | None = None,
    points: str = "auto",
    rate: float | None = None,
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> int:
    """Writes a line for each frame of each camera, and returns how many. `tracking` has `TrackSettings`."""
    own = TrackSettings.of(dict(tracking or {}))
    if out.suffix.lower() not in jsonl.SUFFIXES:
        raise InputError(f"--out {out}: give FILE.jsonl")
    with open_input(path, topic, points, names) as drive, ExitStack() as stack:
        inputs, cameras = (path, names, *files_of(settings)), drive.frames.cameras or ("",)
        protect(overwrite, out, inputs=inputs)
        protect_pictures(None if draw and is_film(draw) else draw, path, drive.frames)
        protect_drawn(draw, cameras, overwrite, inputs)
        detector = start_detector(settings)
        own.check_classes(detector.engine.names)
        about = detector.engine.resolved_settings() | own.model_dump(mode="json") | {"points": drive.scan_topics}
        answers = _noting(follow(looks(detector, drive, own.lens, rate, pixels=bool(draw)), drive, own))
        answers = _drawing(answers, stack.enter_context(open_drawn(draw, cameras))) if draw else answers
        count = jsonl.write_lines(out, (to_line(one, None if index else about) for index, one in enumerate(answers)))
    drive.frames.raise_problems(count or None)
    return count


@contextmanager
def open_input(
    path: Path, topic: str | None = None, points: str = "auto", names: Path | None = None
) -> Iterator[Drive]:
    if path.exists() and is_bag(path):
        with open_drive(path, topic, points, names) as drive:
            yield drive
        return
    with open_source(path, topic, names) as source:
        if points not in ("auto", "none"):
            raise InputError(f"--points is for bags, and {path} is not one")
        yield Drive(source, [], iter(()))


def looks(
    detector: Detector, drive: Drive, lens: LensSetting = "auto", rate: float | None = None, pixels: bool = False
) -> Iterator[tuple[int, Look]]:
    """Each frame's detections, with the time at which it was recorded."""
    source, lenses = drive.frames, Lenses(lens, "positions")
    for frame, image, outcome in progress(outcomes(detector, source, pixels), source.count, "Tracking"):
        size, stamp = (image.shape[1], image.shape[0]), frame.stamp_ns or frame.time_ns
        if not frame.camera and (rate or source.files):
            stamp = round(frame.number * (1e9 / rate if rate else PERIOD_NS))
            if not rate and frame.number == 1:
                log.warning(
                    "The frames have no times, so they are taken to be %g a second; say with --rate", 1e9 / PERIOD_NS
                )
        its_lens = lenses.of(frame, size)
        look = Look(frame.camera, stamp, frame.frame_id, size, outcome.found, outcome.faint, its_lens, frame.name)
        yield frame.time_ns, look._replace(image=image) if pixels and isinstance(image, np.ndarray) else look


def follow(recorded: Iterable[tuple[int, Look]], drive: Drive, settings: TrackSettings) -> Iterator[Answer]:
    """Feeds a scene as the bag would feed the node."""
    scene, upcoming = Scene(settings), next(drive.sensors, None)
    for topic in drive.scan_topics:
        scene.surroundings.expect_scans(topic)

    def sense(record: Record) -> Iterator[Answer]:
        try:
            if record.kind == TF:
                add_transforms(record, scene.surroundings.transforms)
            else:
                scene.surroundings.add_scan(record.topic, read_scan(record))
        except InputError as error:
            drive.frames.note(f"{record.topic}: {error}")
        return scene.due()

    for time_ns, look in recorded:
        while upcoming and upcoming.time_ns <= time_ns:
            yield from sense(upcoming)
            upcoming = next(drive.sensors, None)
        yield from scene.add(look)
    while upcoming and scene.waiting:
        yield from sense(upcoming)
        upcoming = next(drive.sensors, None)
    yield from scene.due(waiting=False)


def _drawing(answers: Iterable[Answer], save: Save) -> Iterator[Answer]:
    for answer in answers:
        if (look := answer.look).image is not None:
            save(draw_tracks(look.image, answer), look.name, look.camera, look.stamp_ns)
        yield answer


def _noting(answers: Iterable[Answer]) -> Iterator[Answer]:
    lacking = Counter[str]()
    for answer in answers:
        cause = answer.look.found.blind_cause
        lacking.update(
            answer.lacking if answer.tracks is not None else [f"sight ({cause})" if cause else "a stamp in order"]
        )
        yield answer
    for what, count in lacking.most_common(10):
        log.warning("%d frames lacked %s", count, what)
