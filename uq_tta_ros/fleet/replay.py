"""Detects in a labelled input, and scores the result."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from uq_tta_ros.checks import Json
from uq_tta_ros.detector import start_detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fleet.detect import detect_frames
from uq_tta_ros.fleet.evaluate import METRICS, PAGE, write_report
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.jsonl import read_jsonl, write_jsonl
from uq_tta_ros.formats.labels import LabelMap, read_labels
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.formats.result import Result
from uq_tta_ros.settings import GivenSettings, LensSetting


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
    lens: LensSetting = "auto",
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Json:
    """Writes `detections.jsonl` and the report into `out`, and returns the content of `metrics.json`."""
    lines = out / "detections.jsonl"
    protect(overwrite, lines, out / METRICS, out / PAGE, inputs=(labels,))
    with open_source(path, topic, names) as source:
        detector = start_detector(settings)
        # Whatever is wrong with the labels should show before the long part.
        frames = read_labels(labels, detector.model.names, mapping)
        ClassMap(detector.plan.classes, frames)
        if source.names:
            Pairing(frames).require_any(source.names)
        if live:
            results = live.play(source, {**(settings or {}), "lens": lens}, detector.model.names)
        else:
            results = (result for result, _ in detect_frames(detector, source, lens))
        if not write_jsonl(lines, results, detector.plan.resolved_settings()):
            source.raise_problems()
            raise InputError(f"{path} has no frames")
        return write_report(read_jsonl(lines), frames, ("auto",), out, source, {"live": live.summary()} if live else {})
