"""Detects in a labelled input, and scores the result."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from uq_tta_ros.checks import Json
from uq_tta_ros.detector import start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.pairing import pair_with
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fleet.evaluate import METRICS, PAGE, data_names, write_report
from uq_tta_ros.fleet.frames import detect_frames
from uq_tta_ros.fleet.pictures import pictures_of
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import read_jsonl, write_jsonl
from uq_tta_ros.formats.labels import LabelMap, check_mapping, read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames
from uq_tta_ros.formats.protection import files_of, protect
from uq_tta_ros.formats.result import Result
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings, LensSetting

log = logging.getLogger(__name__)


class Live(Protocol):
    """Takes the answers from the real node, as `ros.harness.live.LiveRun` does."""

    def play(self, source: Source, parameters: GivenSettings, names: tuple[str, ...]) -> Iterator[Result]: ...

    def summary(self) -> Json: ...


def replay(
    path: Path,
    labels: Path,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    live: Live | None = None,
    mapping: LabelMap | None = None,
    class_names: ClassNames = (),
    labelled_only: bool = False,
    lens: LensSetting = "auto",
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Json:
    """Writes `detections.jsonl` and the report into `out`, and returns the content of `metrics.json`."""
    lines = out / "detections.jsonl"
    protect(overwrite, lines, out / METRICS, out / PAGE, inputs=(labels, *files_of(settings)))
    frames = read_labels(labels, mapping, class_names)
    with open_source(path, topic, names) as source:
        pairing = pair_with(source, frames)
        if labelled_only:
            source = source.only(
                lambda frame: bool(pairing.candidates(frame.name)), min(len(frames), source.count or len(frames))
            )
        elif 2 * len(frames) < (source.count or 0) and not live:
            log.warning(
                "Only %d of %d frames can have labels; --labelled-only runs just those", len(frames), source.count
            )
        detector = start_detector(settings)
        check_mapping(mapping, detector.engine.names)
        ClassMap(detector.engine.classes, frames)
        if live:
            results = live.play(source, {**(settings or {}), "lens": lens}, detector.engine.names)
        else:
            results = (
                replace(result, index=None)
                for result, _ in progress(detect_frames(detector, source, lens), source.count, "Detecting")
            )
        if not write_jsonl(lines, _without_old_report(results, out), detector.engine.resolved_settings()):
            source.raise_problems()
            raise InputError(f"{path} has no frames")
        about = data_names(frames=path, labels=labels) | {"problems": source.problems}
        return write_report(
            read_jsonl(lines),
            frames,
            ("auto",),
            out,
            pictures_of(source),
            about | ({"live": live.summary()} if live else {}),
        )


def _without_old_report(results: Iterator[Result], out: Path) -> Iterator[Result]:
    """It goes when the old detections do, so that an interrupted run never leaves it beside new ones."""
    for first in results:
        for name in (METRICS, PAGE):
            (out / name).unlink(missing_ok=True)
        yield first
        yield from results
