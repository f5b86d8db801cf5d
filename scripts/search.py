#!/usr/bin/env python3
"""Compares ideas with the shipped methods, by five-fold cross-validation over drives.

    scripts/with-env scripts/search.py FIT_FOLDER [WORD ...]

Words pick out ideas by name. To try an idea, add a line to IDEAS.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from fit_calibrations import DASHCAMS, try_stage
from study import COLUMNS, Frames, KeepingDetector, examples_of, heading, row

from uq_tta_ros.core.features import WIDTHS
from uq_tta_ros.evaluation.bootstrap import Figure
from uq_tta_ros.evaluation.metrics import measure
from uq_tta_ros.fitting.training import Recipe
from uq_tta_ros.settings import METHODS, Method, View

WHOLE, BALANCED = View(), METHODS["balanced"]


def pair(zoom: float, offset: float) -> tuple[View, View]:
    return View(zoom=zoom, offset_x=-offset, mirror=True), View(zoom=zoom, offset_x=offset, mirror=True)


def without(*names: str) -> dict[str, Any]:
    return {"features": tuple(name for name in WIDTHS if name not in names)}


# Each is `balanced`, with these fields of `Method` or `Recipe` changed.
IDEAS: dict[str, dict[str, Any]] = {
    "balanced": {},
    "fast": {"views": METHODS["fast"].views},
    "accurate": {"views": METHODS["accurate"].views},
    "2 views: crop at 1.5×": {"views": (WHOLE, View(zoom=1.5, mirror=True))},
    "4 views: two crops at 2×, and a shifted gamma view": {
        "views": (WHOLE, View(mirror=True, shift=4, gamma=0.7), View(zoom=2), View(zoom=2, mirror=True))
    },
    "4 views: sides at 2×, centre at 3×": {"views": (WHOLE, *pair(2, 0.2), View(zoom=3))},
    "4 views: whole frame at 0.75×": {"views": (View(zoom=0.75, mirror=True), *BALANCED.views[1:])},
    "8 views: sides at 3×": {"views": (*BALANCED.views, *pair(3, 0.14), View(zoom=2), View(zoom=4))},
    "NMS at IoU 0.6": {"centre_iou": 0.6},
    "Vote from IoU 0.5": {"vote_iou": 0.5},
    "Spread from IoU 0.15": {"spread_iou": 0.15},
    "Votes by score squared": {"score_power": 2},
    "Votes not weighted by zoom": {"zoom_power": 0},
    "Selection at 0.03": {"selection": 0.03},
    "Linear calibration": {"hidden": ()},
    "Two hidden layers": {"hidden": (32, 32)},
    "Less weight decay": {"prior": 10},
    "No overlap features": without("overlap"),
    "No spread features": without("spread", "offsets", "mass"),
}


def main(folder: str, *words: str) -> None:
    frames, detector = Frames(Path(folder)), KeepingDetector(calibration="none")

    heading("Idea", *(title for title, _ in COLUMNS.values()), "mAP less balanced's")
    base = None
    for name, idea in IDEAS.items():
        if words and base and not any(word in name for word in words):
            continue
        method = BALANCED.model_copy(update={k: v for k, v in idea.items() if k in Method.model_fields})
        detector.plan.fusion = replace(detector.plan.fusion, method=method)
        changes = {key: value for key, value in idea.items() if key in Recipe._fields}
        recipes = DASHCAMS._replace(box=DASHCAMS.box._replace(**changes), score=DASHCAMS.score._replace(**changes))
        fitter, trial = try_stage(examples_of(detector, frames), recipes)
        draws = frames.bootstrap.draws(measure, fitter.held_out(trial))
        base = base or draws
        figures = (f"{draws[metric][0]:.{digits}f}" for metric, (_, digits) in COLUMNS.items())
        row(name, *figures, Figure.of(draws["map"] - base["map"]).text(1))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
