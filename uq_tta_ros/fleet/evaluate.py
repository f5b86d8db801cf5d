"""From saved detections to `metrics.json` and `report.html`."""

import gc
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes
from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import summarise
from uq_tta_ros.formats.bags.reader import is_bag
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import LabelMap, read_labels
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.formats.result import SavedResults
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.report.run_page import report_page
from uq_tta_ros.settings import ROAD_CLASSES, Settings

METRICS, PAGE = "metrics.json", "report.html"


def evaluate(
    path: Path,
    labels: Path,
    out: Path,
    *,
    images: Path | None = None,
    classes: str | Sequence[str] = "auto",
    mapping: LabelMap | None = None,
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Json:
    """Scores JSON Lines or a bag of detections, and returns the content of `metrics.json`."""
    protect(overwrite, out / METRICS, out / PAGE, inputs=(path, labels))
    with ExitStack() as stack:
        saved = stack.enter_context(open_results(path, topic, names))
        frames = stack.enter_context(open_source(images, None, names if is_bag(images) else None)) if images else None
        chosen = Settings.of({"classes": classes}).classes
        return write_report(saved, read_labels(labels, saved.model_classes, mapping), chosen, out, frames, {})


def write_report(
    saved: SavedResults,
    labels: list[FrameLabels],
    classes: tuple[str, ...],
    out: Path,
    images: Source | None,
    more: Json,
) -> Json:
    gc.set_threshold(100_000)  # millions of small records are made, and none is in a cycle
    run = Run.of(saved, labels, _scored_classes(saved, classes), saved.settings)
    matches, problems = Matches.join(run.frames), saved.problems + (images.problems if images else [])
    summary = summarise(run, matches) | {"problems": problems} | more
    out.mkdir(parents=True, exist_ok=True)
    (out / METRICS).write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    (out / PAGE).write_text(report_page(run, matches, summary, images), encoding="utf-8", errors="replace")
    if problems:
        raise PartialInputError(f"the report covers only what could be read: {problems[0]}", summary)
    return summary


def _scored_classes(saved: SavedResults, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """By default those that the run published. A file that names no model is taken to know the road classes."""
    if wanted == ("auto",) and "classes" in saved.settings:
        return tuple(saved.settings["classes"])
    return choose_classes(wanted, saved.model_classes or tuple(sorted({*ROAD_CLASSES, *saved.labels()})))
