"""Adapts a calibration to a user's frames, as far as held-out groups of them show a gain."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from torch import Tensor

from uq_tta_ros.core.calibration import Calibration, Stage
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.fitting.examples import Examples
from uq_tta_ros.fitting.fitter import Fitter
from uq_tta_ros.fitting.training import FOLDS, Recipe
from uq_tta_ros.progress import progress

LEAST_MATCHES = 15


class Rung(NamedTuple):
    name: str
    recipe: Recipe
    least_matches: int = LEAST_MATCHES
    margin: float = 2.0  # the standard errors by which it must beat the best one below it


# The first rung cannot stray far, so any gain will do. The others give up the term for conventions.
_BIASES = Recipe(150, prior=800, hidden=(), outputs=4, convention_share=0.75)
BOX_LADDER = (
    Rung("biases", _BIASES, margin=0),
    Rung("biases and scales", Recipe(300, prior=30, hidden=(), features=())),
    Rung("a linear correction", Recipe(300, prior=400, hidden=()), least_matches=100),
    Rung("the full fit", Recipe(1000, prior=150, hidden=(32,), repeats=2), least_matches=200, margin=1),
)
SCORE_LADDER = (
    Rung("a bias and a scale", Recipe(300, prior=10, hidden=(), features=("chance",))),
    Rung("a linear correction", Recipe(400, prior=60, hidden=())),
    Rung("the full fit", Recipe(1500, prior=15, hidden=(32,), repeats=2), least_matches=200, margin=1),
)
ONE_SCENE_LADDERS = (Rung("biases", _BIASES._replace(convention_share=1), margin=1),), SCORE_LADDER[:1]


class Adapted(NamedTuple):
    stage: Stage | None  # None where nothing gained
    held_out: Matches
    boxes: str  # the name of the rung that was taken, if any
    scores: str


def adapt(
    examples: Examples, base: Calibration, classes: Tensor, *, scores: bool, independent: bool, suited: bool = True
) -> Adapted:
    """For `classes` (a mask). Groups that are not `independent` flatter a fit, so with them it can never narrow."""
    best_matches = examples.match(examples.detect([base] * FOLDS))
    ours = examples.scored_among(classes)
    matches = int((best_matches.found["hit"] & ours[best_matches.found["class"]]).sum())
    if matches < LEAST_MATCHES:
        return Adapted(None, best_matches, "", "")
    fitter = Fitter(examples, base, classes, may_narrow=independent, suited=suited)
    box_ladder, score_ladder = (BOX_LADDER, SCORE_LADDER) if independent else ONE_SCENE_LADDERS

    def climb(ladder: tuple[Rung, ...], description: str) -> Iterator[Rung]:
        rungs = [rung for rung in ladder if matches >= rung.least_matches]
        return progress(rungs, len(rungs), description)

    best, box_rung, score_rung = fitter.nothing, "", ""
    for rung in climb(box_ladder, "Fitting the boxes"):
        trial = fitter.boxes(rung.recipe)
        its_matches = fitter.held_out(trial)
        if _is_gain(*_likelihood_gains(its_matches, best_matches, examples), rung.margin):
            best, best_matches, box_rung = trial, its_matches, rung.name

    with_boxes, best_gains = best, np.zeros(len(examples.row_groups))
    for rung in climb(score_ladder, "Fitting the scores") if scores else ():
        trial, gains = fitter.scores(with_boxes, rung.recipe)
        if _is_gain(gains - best_gains, examples.row_groups, rung.margin):
            best, best_gains, score_rung = trial, gains, rung.name
    if score_rung:
        best = fitter.finish(best)
        best_matches = fitter.held_out(best)
    return Adapted(best.stage if box_rung or score_rung else None, best_matches, box_rung, score_rung)


def _likelihood_gains(new: Matches, old: Matches, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """The fall in NLL on each object that both found, and its group."""
    ours, theirs = new.of_objects_in(old), old.of_objects_in(new)
    gains = (
        np.sort(theirs.found, order=["frame", "truth"])["nll"] - np.sort(ours.found, order=["frame", "truth"])["nll"]
    )
    return gains, examples.frame_groups[ours.found["frame"]]


def _is_gain(gains: np.ndarray, groups: np.ndarray, margin: float) -> bool:
    """Whether their sum stands out from how much the groups differ."""
    totals, sizes = np.bincount(groups, gains), np.bincount(groups)
    apart = totals - sizes * totals.sum() / max(len(gains), 1)
    return bool(totals.sum() > margin * np.linalg.norm(apart))
