"""From saved detections to `metrics.json` and `report.html`."""

import gc
import json
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from uq_tta_ros.checks import Json
from uq_tta_ros.classes import choose_classes
from uq_tta_ros.errors import PartialInputError
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import map_with_faint, summarise
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.bags.reader import is_bag, refuse_bag_options
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import LabelMap, check_mapping, read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels
from uq_tta_ros.formats.protection import protect, write_whole
from uq_tta_ros.formats.result import SavedResults
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.formats.track_lines import holds_tracks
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
    class_names: ClassNames = (),
    topic: str | None = None,
    names: Path | None = None,
    overwrite: bool = False,
) -> Json:
    """Scores JSON Lines of detections or tracks, or a bag of detections, and returns the content of `metrics.json`."""
    protect(overwrite, out / METRICS, out / PAGE, inputs=(path, labels))
    chosen = Settings.of({"classes": classes}).classes
    if holds_tracks(path):
        from uq_tta_ros.fleet.evaluate_tracks import report_tracks

        refuse_bag_options(path, topic, names)
        return _save(out, *report_tracks(path, read_labels(labels, mapping, class_names), chosen))
    with ExitStack() as stack:
        saved = stack.enter_context(open_results(path, topic, names))
        frames = stack.enter_context(open_source(images, None, names if is_bag(images) else None)) if images else None
        check_mapping(mapping, saved.model_classes)
        return write_report(saved, read_labels(labels, mapping, class_names), chosen, out, frames, {})


def write_report(
    saved: SavedResults,
    labels: list[FrameLabels],
    classes: tuple[str, ...],
    out: Path,
    images: Source | None,
    more: Json,
) -> Json:
    gc.set_threshold(100_000)  # millions of small records are made, and none is in a cycle
    run = Run(ClassMap(_scored_classes(saved, classes), labels), Pairing(labels), saved.settings)
    matches = run.match(saved)
    map_all, matches = map_with_faint(run, matches), matches.published  # the faint ones are most of the memory
    problems = saved.problems + (images.problems if images else [])
    summary = summarise(run, matches, map_all) | {"problems": problems} | more
    return _save(out, summary, report_page(run, matches, summary, images))


def _save(out: Path, summary: Json, page: str) -> Json:
    (out / PAGE).unlink(missing_ok=True)  # the two must never be of different runs
    write_whole(out / METRICS, json.dumps(summary, indent=1, allow_nan=False) + "\n")
    write_whole(out / PAGE, page)
    if problems := summary["problems"]:
        raise PartialInputError(f"the report covers only what could be read: {problems[0]}", summary)
    return summary


def _scored_classes(saved: SavedResults, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """By default those that the run published. A file that names no model is taken to know the road classes."""
    if wanted == ("auto",) and "classes" in saved.settings:
        return tuple(saved.settings["classes"])
    return choose_classes(wanted, saved.model_classes or tuple(sorted({*ROAD_CLASSES, *saved.labels()})))
