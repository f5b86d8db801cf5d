"""From saved tracks to the content of `metrics.json` and `report.html`."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.summary import FORMAT
from uq_tta_ros.evaluation.tracks import TrackScores, trackeval
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.formats.track_lines import TrackLine, read_tracks
from uq_tta_ros.report.track_page import track_page
from uq_tta_ros.settings import ROAD_CLASSES


def report_tracks(path: Path, labels: list[FrameLabels], classes: tuple[str, ...], more: Json) -> tuple[Json, str]:
    trackeval()
    scores, summary = score_tracks(read_tracks(path), labels, classes)
    return summary | more, track_page(scores, summary | more)


def score_tracks(
    lines: Iterable[TrackLine], labels: list[FrameLabels], classes: tuple[str, ...] = ("auto",)
) -> tuple[TrackScores, Json]:
    if not any(any(frame.identities) for frame in labels):
        raise InputError(
            "these are tracks, and the labels have no identities; those of BDD100K, MOT and CVAT's videos have"
        )
    first = next(lines := iter(lines))
    if classes != ("auto",) or "classes" not in first.settings:
        classes = choose_classes(classes, tuple(first.settings.get("model_classes", ROAD_CLASSES)))
    scores = TrackScores(ClassMap(first.settings["classes"] if classes == ("auto",) else classes, labels))
    pairing, count, problems = Pairing(labels), 0, []
    try:
        for line in chain([first], lines):
            if its_labels := pairing.find(line.name, line.camera):
                scores.add(line, its_labels)
                count += 1
    except PartialInputError as error:
        problems.append(str(error))
    if not count:
        pairing.require_any([first.name])
    frames = {"scored": count, "without_labels": pairing.unlabelled, "labels_without_frames": pairing.unused}
    figures = {"identity": scores.identity(), "position": scores.position(), "velocity": scores.velocity()}
    figures["across_cameras"] = scores.across_cameras()
    return scores, {
        "format": FORMAT,
        "tracks": figures,
        "frames": frames,
        "problems": problems,
        "settings": first.settings,
    }
