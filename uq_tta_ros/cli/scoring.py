"""From saved detections to `metrics.json` and `report.html`, for `evaluate` and `replay`."""

import gc
import json
from pathlib import Path
from typing import Any

from uq_tta_ros.checks import suggest
from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.evaluation.frame_labels import FrameLabels
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.report import report_page
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import summarise
from uq_tta_ros.evaluation.verdict import verdict
from uq_tta_ros.settings import ROAD_CLASSES
from uq_tta_ros.sources import Source
from uq_tta_ros.sources.results import SavedResults

REPORT_FILES = ("metrics.json", "report.html")


def score(
    saved: SavedResults,
    labels: list[FrameLabels],
    classes: tuple[str, ...],
    out: Path,
    images: Source | None,
    **more: Any,
) -> None:
    gc.set_threshold(100_000)  # millions of small records are made, and none is in a cycle
    run = Run.of(saved, labels, _classes(saved, classes), saved.settings)
    matches, problems = Matches.join(run.frames), saved.problems + (images.problems if images else [])
    summary = summarise(run, matches) | {"problems": problems} | more
    out.mkdir(parents=True, exist_ok=True)
    (out / "metrics.json").write_text(json.dumps(summary, indent=1, allow_nan=False) + "\n", encoding="utf-8")
    (out / "report.html").write_text(report_page(run, matches, summary, images), encoding="utf-8", errors="replace")
    print(*(finding.text for finding in verdict(summary)), f"See {out / 'report.html'}", sep="\n")
    if problems:
        raise PartialInputError(f"the report covers only what could be read: {problems[0]}")


def _classes(saved: SavedResults, wanted: tuple[str, ...]) -> tuple[str, ...]:
    """Those named, else those that the run published, else the road classes, else whatever was detected."""
    if wanted == ("auto",) and "classes" in saved.settings:
        return tuple(saved.settings["classes"])
    known = saved.model_classes or tuple(sorted({*ROAD_CLASSES, *saved.labels()}))
    if wanted == ("auto",):
        return ROAD_CLASSES if saved.model_classes and {*ROAD_CLASSES} <= {*known} else known
    spelling = {name.casefold(): name for name in known}
    for name in wanted if wanted != ("all",) else ():
        if name.casefold() not in spelling:
            raise InputError(f"classes: the detections have no class {name!r}; {suggest(name, known)}")
    return known if wanted == ("all",) else tuple(spelling[name.casefold()] for name in wanted)
