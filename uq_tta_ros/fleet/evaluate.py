"""From saved detections to `metrics.json` and `report.html`."""

import gc
import json
from collections.abc import Sequence
from pathlib import Path

from uq_tta_ros.checks import Json, readable
from uq_tta_ros.classes import choose_classes
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import FORMAT, map_with_faint, summarise
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.evaluation.unlabelled import Overview
from uq_tta_ros.fleet.pictures import find_pictures
from uq_tta_ros.formats.bags.reader import refuse_bag_options
from uq_tta_ros.formats.files import some_of
from uq_tta_ros.formats.labels import LabelMap, check_mapping, read_labels
from uq_tta_ros.formats.labels.frame_labels import ClassNames, FrameLabels
from uq_tta_ros.formats.protection import protect, write_whole
from uq_tta_ros.formats.result import Pictures, SavedResults
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.formats.track_lines import holds_tracks
from uq_tta_ros.report.overview_page import overview_page
from uq_tta_ros.report.run_page import report_page
from uq_tta_ros.settings import ROAD_CLASSES, Settings

METRICS, PAGE = "metrics.json", "report.html"


def evaluate(
    path: Path,
    labels: Path | None,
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
    """Reports on JSON Lines of detections or tracks, or a bag of detections. Returns the content of `metrics.json`."""
    protect(overwrite, out / METRICS, out / PAGE, inputs=(path, labels))
    chosen = Settings.of({"classes": classes}).classes
    if holds_tracks(path):
        from uq_tta_ros.fleet.evaluate_tracks import report_tracks

        refuse_bag_options(path, topic, names)
        if not labels:
            raise InputError(f"{path} holds tracks, which can be scored only with --labels")
        about = data_names(tracks=path, labels=labels)
        return save_report(out, *report_tracks(path, read_labels(labels, mapping, class_names), chosen, about))
    with open_results(path, topic, names) as saved:
        pictures = find_pictures(saved, images, names)
        about = data_names(detections=path, frames=images or inputs_of(saved), labels=labels)
        if not labels:
            return _without_labels(saved, out, pictures, about)
        check_mapping(mapping, saved.model_classes)
        return write_report(saved, read_labels(labels, mapping, class_names), chosen, out, pictures, about)


def data_names(**given: Path | str | None) -> Json:
    """What a report was made from."""
    return {"data": {role: readable(str(name)) for role, name in given.items() if name}}


def inputs_of(saved: SavedResults) -> str:
    return some_of([*map(str, saved.settings.get("inputs") or ())])


def _without_labels(saved: SavedResults, out: Path, pictures: Pictures | None, about: Json) -> Json:
    overview = Overview()
    for result in saved:
        overview.add(result)
    if not overview.timelines:
        raise InputError(saved.problems[0] if saved.problems else "there are no frames to report on")
    summary = {
        "format": FORMAT,
        "unlabelled": overview.summary(),
        "problems": saved.problems,
        "settings": saved.settings,
    }
    return save_report(out, summary | about, overview_page(overview, summary | about, pictures))


def write_report(
    saved: SavedResults,
    labels: list[FrameLabels],
    classes: tuple[str, ...],
    out: Path,
    pictures: Pictures | None,
    more: Json,
) -> Json:
    gc.set_threshold(100_000)  # millions of small records are made, and none is in a cycle
    run = Run(ClassMap(scored_classes(saved, classes), labels), Pairing(labels), saved.settings)
    matches = run.match(saved)
    map_all, matches = map_with_faint(run, matches), matches.published  # the faint ones are most of the memory
    summary = summarise(run, matches, map_all) | more | {"problems": saved.problems + more.get("problems", [])}
    return save_report(out, summary, report_page(run, matches, summary, pictures))


def save_report(out: Path, summary: Json, page: str) -> Json:
    (out / PAGE).unlink(missing_ok=True)  # the two must never be of different runs
    write_whole(out / METRICS, json.dumps(summary, indent=1, allow_nan=False) + "\n")
    write_whole(out / PAGE, page)
    if problems := summary["problems"]:
        raise PartialInputError(f"the report covers only what could be read: {problems[0]}", summary)
    return summary


def scored_classes(saved: SavedResults, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """By default those that the run published. A file that names no model is taken to know the road classes."""
    if wanted == ("auto",) and "classes" in saved.settings:
        return tuple(saved.settings["classes"])
    return choose_classes(wanted, saved.model_classes or tuple(sorted({*ROAD_CLASSES, *saved.labels()})))
