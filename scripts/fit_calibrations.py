#!/usr/bin/env python3
"""Fits the shipped calibrations again.

    scripts/with-env scripts/fit_calibrations.py DATA [METHOD ...]

DATA holds coco/fit, bdd/fit and kitti/fit, each with images/ and labels.json, as docs/calibration.md describes them.
"""

import sys
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from study import Frames, KeepingDetector, examples_of

from uq_tta_ros.calibrations import shipped_path
from uq_tta_ros.calibrations.file import CalibrationFile, StoredStage
from uq_tta_ros.core.calibration import Calibration
from uq_tta_ros.core.conventions import TERMS
from uq_tta_ros.fitting.conventions import errors_of, size_conventions
from uq_tta_ros.fitting.examples import Examples
from uq_tta_ros.fitting.fitter import Fitter, Trial
from uq_tta_ros.fitting.training import Recipe
from uq_tta_ros.settings import BDD100K, GENERAL, ROAD_CLASSES, SHIPPED_METHODS


class Recipes(NamedTuple):
    box: Recipe
    score: Recipe
    classes: tuple[str, ...]  # empty for all
    class_spread: float


PHOTOGRAPHS = Recipes(Recipe(1000, prior=900), Recipe(2000, prior=70, repeats=2), (), 0.3)
DASHCAMS = Recipes(
    Recipe(1000, prior=150, hidden=(32,), repeats=2), Recipe(2000, prior=35, hidden=(32,), repeats=2), ROAD_CLASSES, 0.1
)
COCO = "635 photographs of COCO (Lin et al., 2014)"
ABOUT = {
    GENERAL: {
        "fitted_on": f"{COCO}, with a term for conventions from "
        "BDD100K (Yu et al., 2020) and KITTI (Geiger et al., 2012)",
        "licence": "CC BY 4.0, as COCO's labels; the term's 18 constants come from data for non-commercial use",
    },
    BDD100K: {
        "fitted_on": f"794 dashcam frames of BDD100K (Yu et al., 2020) and {COCO}",
        "licence": "BDD100K's, which allows education, research and not-for-profit use only",
    },
}


def try_stage(examples: Examples, recipes: Recipes) -> tuple[Fitter, Trial]:
    """A first stage, with no term for conventions."""
    base = Calibration((), torch.zeros(len(examples.names), 4, len(TERMS), dtype=torch.float64))
    chosen = torch.tensor([name in (recipes.classes or examples.names) for name in examples.names])
    fitter = Fitter(examples, base, chosen, class_spread=recipes.class_spread)
    trial, _ = fitter.scores(fitter.boxes(recipes.box), recipes.score)
    return fitter, fitter.finish(fitter.centred(trial))


def fit_stage(examples: Examples, recipes: Recipes) -> Calibration:
    fitter, trial = try_stage(examples, recipes)
    return replace(fitter.base, stages=(trial.stage,))


def main(data: str, *methods: str) -> None:
    coco, bdd, kitti = (Frames(Path(data, name, "fit")) for name in ("coco", "bdd", "kitti"))
    for method in methods or SHIPPED_METHODS:
        detector = KeepingDetector(method=method, calibration="none")
        general = fit_stage(examples_of(detector, coco, copies=True, mosaics=True), PHOTOGRAPHS)
        dashcams = examples_of(detector, bdd)
        conventions = size_conventions([errors_of(one, general) for one in (dashcams, examples_of(detector, kitti))])
        tight = fit_stage(dashcams, DASHCAMS)
        first, second = (StoredStage.store(stage, detector.plan.names) for stage in (*general.stages, *tight.stages))
        contents = {
            GENERAL: {"conventions": conventions, "stages": [first.model_copy(update={"convention_share": 1.0})]},
            BDD100K: {"stages": [first, second.model_copy(update={"afresh": True})]},
        }
        for name, content in contents.items():
            file = CalibrationFile.of({"name": name, "bound_to": detector.plan.binding} | ABOUT[name] | content)
            shipped_path(name, method).write_text(file.text(), encoding="utf-8")
            print(f"Wrote {shipped_path(name, method)}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
