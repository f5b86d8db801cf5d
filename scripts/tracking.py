#!/usr/bin/env python3
"""Prints the tables of docs/tracking.md.

    scripts/with-env scripts/tracking.py DATA TABLE ...

DATA holds the sequences in mot, the bags in drives, and single frames in kitti. The tables are:
"""

import json
import sys
from collections.abc import Callable, Iterable, Iterator
from configparser import ConfigParser
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

import cv2
import numpy as np
from study import heading, row

from uq_tta_ros import Detector
from uq_tta_ros.checks import Json
from uq_tta_ros.fleet.evaluate_tracks import score_tracks
from uq_tta_ros.fleet.track import follow, looks, open_input
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.track_lines import TrackLine, from_line, to_line
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.research.tracker_timing import pinhole
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.scene import Scene
from uq_tta_ros.tracking.tracks import Look

Recorded = list[tuple[int, Look]]
FIXED_SIGMA = 0.08  # of the box's side, for the control
TUNED_ON = "2011_09_26_drive_0005"  # drives/kitti
KITTI_HEIGHT = 1.65  # metres
LEAST_PEER_SCORE = 0.1  # as Ultralytics' `track` has it


class Sequence:
    def __init__(self, folder: Path) -> None:
        self.name, mot, about = folder.name, (folder / "gt").is_dir(), ConfigParser()
        about.read(folder / "seqinfo.ini")
        self.path, self.group = (folder / "img1", "person") if mot else (folder / "bag", "vehicle")
        self.rate = about.getfloat("Sequence", "frameRate") if mot else 10.0
        self.labels = read_labels(folder if mot else folder / "labels.json")

    @cached_property
    def balanced(self) -> Recorded:
        return self._detect(detector())

    @cached_property
    def single(self) -> Recorded:
        return self._detect(detector().changed(method="single"))

    def ours(self, recorded: Recorded, points: str = "none") -> Iterator[TrackLine]:
        with open_input(self.path, points=points) as drive:
            yield from (from_line(json.loads(to_line(answer))) for answer in follow(recorded, drive, TrackSettings()))

    def theirs(self, name: str, recorded: Recorded) -> Iterator[TrackLine]:
        """One of Ultralytics' trackers at its defaults, which is also given the pictures."""
        library, by_name = ultralytics(), {look.name: look for _, look in recorded}
        from ultralytics.engine.results import Boxes
        from ultralytics.trackers.track import TRACKER_MAP

        options = library.utils.YAML.load(library.utils.checks.check_yaml(f"{name}.yaml"))
        tracker = TRACKER_MAP[name](library.utils.IterableSimpleNamespace(**options, device="cpu"))
        with open_input(self.path, points="none") as drive:
            for frame, image in drive.frames.images(lambda frame: frame.name in by_name):
                look = by_name[frame.name]
                found = look.found + look.faint
                found = found[found.scores > LEAST_PEER_SCORE]
                table = np.column_stack([found.boxes, found.scores, [*map(found.names.index, found.labels)]])
                tracks = tracker.update(Boxes(table.astype(np.float32), image.shape[:2]), image)
                rows = [{"id": one[4], "label": found.names[int(one[6])], "box": one[:4]} for one in tracks]
                yield from_line({"format": 1, "name": look.name, "tracks": rows})

    def score(self, lines: Iterable[TrackLine]) -> Json:
        return score_tracks(lines, self.labels)[1]["tracks"]

    def _detect(self, one: Detector) -> Recorded:
        with open_input(self.path, points="none") as drive:
            return list(looks(one, drive, rate=self.rate))


@cache
def detector() -> Detector:
    return Detector()


@cache
def sequence(folder: Path) -> Sequence:
    return Sequence(folder)


def with_fixed_sigma(recorded: Recorded) -> Recorded:
    def fixed(look: Look, part: str) -> object:
        boxes = getattr(look, part).boxes
        variances = (FIXED_SIGMA * np.tile(boxes[:, 2:] - boxes[:, :2], 2)) ** 2
        return replace(getattr(look, part), covariances=variances[..., None] * np.eye(4))

    return [(when, look._replace(found=fixed(look, "found"), faint=fixed(look, "faint"))) for when, look in recorded]


def identity(data: Path) -> None:
    """HOTA, switches and labels matched, beside each of Ultralytics' trackers and the two controls."""

    def report(title: str, run: Callable[[Sequence, int], Iterable[TrackLine]]) -> float:
        cells, means = [], []
        for steps in ([1] * len(sequences), [round(one.rate / 5) for one in sequences]):
            parts = [one.score(run(one, step))["identity"][one.group] for one, step in zip(sequences, steps)]
            means.append(np.mean([part["hota"] for part in parts]))
            each = ", ".join(f"{part['hota']:.1f}" for part in parts)
            switches, matched = sum(part["switches"] for part in parts), np.mean([part["matched"] for part in parts])
            cells += [f"{means[-1]:.1f} ({each})", switches, f"{matched:.0%}"]
        row(title, *cells)
        return sum(means)

    def peer(name: str, kind: str, one: Sequence, step: int) -> Iterator[TrackLine]:
        return one.theirs(name, getattr(one, kind)[::step])

    sequences = [*map(sequence, [data / "drives/kitti", *sorted((data / "mot").glob("*/"))])]
    heading(", ".join(one.name for one in sequences), "HOTA", "Switches", "Matched", "At 5 Hz", "Switches", "Matched")
    report("Ours", lambda one, step: one.ours(one.balanced[::step]))
    report("Ours, with a fixed σ", lambda one, step: one.ours(with_fixed_sigma(one.balanced[::step])))
    names = "botsort", "bytetrack", "deepocsort", "fasttrack", "ocsort", "tracktrack"
    best = max(names, key=lambda name: report(f"One pass and {name}", partial(peer, name, "single")))
    report(f"Our detections and {best}", partial(peer, best, "balanced"))


def position(data: Path) -> None:
    """Errors and coverage on each drive, by the cameras alone and with the lidar."""
    titles = "Matched", "Median error", "Of range", "Coverage", "Error of velocity", "Its coverage"
    heading("Drive", *titles, "One identity: at once", "Over the whole drive")
    for one in map(sequence, sorted((data / "drives").glob("*/"))):
        for points, word in (("none", "camera alone"), ("auto", "with lidar")):
            figures = one.score(one.ours(one.balanced, points))
            place, speed, shared = (figures[key] for key in ("position", "velocity", "across_cameras"))
            row(
                f"{one.name}, {word}",
                *position_cells(place),
                f"{speed['median_error']:.2f} m/s",
                f"{speed['coverage']:.3f}",
                *(
                    f"{part['one_identity']:.0%} of {part['objects']}" if part else ""
                    for part in (shared and shared["at_once"], shared)
                ),
            )


def stills(data: Path) -> None:
    """Position from one frame of one camera, on those of KITTI's check drives that no constant was chosen on."""

    def first_sight(frame: Json) -> TrackLine:
        image, lens = cv2.imread(str(folder / "images" / frame["name"])), frame["intrinsics"]
        size, outcome = image.shape[1::-1], detector().run(image)
        lens = pinhole(lens["focal"][0], lens["center"], size)
        look = Look("", 0, "camera", size, outcome.found, outcome.faint, lens, frame["name"])
        scene = Scene(TrackSettings(camera_height=KITTI_HEIGHT, camera_pitch=1e-6, min_track_score=0))
        (answer,) = (*scene.add(look), *scene.due(waiting=False))
        return from_line(json.loads(to_line(answer)))

    folder = data / "kitti/check"
    frames = json.loads((folder / "labels.json").read_bytes())
    lines = (first_sight(frame) for frame in frames if frame["videoName"] != TUNED_ON)
    heading("Frames", "Matched", "Median error", "Of range", "Coverage")
    figures = score_tracks(lines, read_labels(folder / "labels.json"))[1]["tracks"]
    row("KITTI, check", *position_cells(figures["position"]))


def position_cells(place: Json) -> list[str]:
    share = f"{place['median_share_of_range']:.1%}"
    return [f"{place['matched']:.0%}", f"{place['median_error']:.2f} m", share, f"{place['coverage']:.3f}"]


if __name__ == "__main__":
    tables = {table.__name__: table for table in (identity, position, stills)}
    if len(sys.argv) < 3 or not {*sys.argv[2:]} <= tables.keys():
        sys.exit("\n".join([__doc__, *(f"    {name}: {table.__doc__}" for name, table in tables.items())]))
    for name in sys.argv[2:]:
        tables[name](Path(sys.argv[1]))
