"""Sets two runs on the same frames side by side, and says which differences are real."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.bootstrap import LEAST_GROUPS, Bootstrap, Figure
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import Measures, measure, measure_published, scored
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.formats.labels.frame_labels import FrameLabels

FALSE_ALARMS = 0.02  # the chance that any of the metrics shows a difference between runs that are equally good
_SAFE_COVERAGE = 0.93  # above this, less coverage is no loss: it is NLL that says whether narrower bars are better


class Metric(NamedTuple):
    title: str
    sign: int  # 1 if higher is better
    least: float  # a smaller difference does not matter, however sure it is
    digits: int


METRICS = {
    "map": Metric("mAP", 1, 0.2, 1),
    "recall": Metric("Recall", 1, 0.005, 3),
    "precision": Metric("Precision", 1, 0.005, 3),
    "nll": Metric("Box NLL", -1, 0.05, 2),
    "coverage": Metric("Coverage", 1, 0.005, 3),
    "ece": Metric("ECE", -1, 0.005, 3),
}


def compare_matches(first: Matches, second: Matches, labels: Sequence[FrameLabels]) -> Json:
    """Both are of these frames, in this order."""
    groups = group_frames(labels)
    if groups.max() + 1 < 2 * LEAST_GROUPS:  # a few long videos are cut into stretches
        groups = group_frames([replace(frame, video="", name="") for frame in labels])
    count, bootstrap = int(groups.max()) + 1, Bootstrap(groups)

    def draws(ours: Matches, theirs: Matches) -> Measures:
        shared = bootstrap.draws(measure_published, ours.of_objects_in(theirs))
        return bootstrap.draws(measure, ours, sample_as=first) | {"nll": shared["nll"]}

    a, b = draws(first, second), draws(second, first)
    # Student's t, with Bonferroni's allowance for several tests. A bootstrap's spread is low with few groups.
    needed = (
        -stdtrit(count - 1, FALSE_ALARMS / len(METRICS) / 2) * (count / (count - 1)) ** 0.5 if count > 1 else np.inf
    )
    metrics = {name: _judged(name, a[name], b[name], needed) for name in METRICS}
    changes = {one["change"] for one in metrics.values()}
    outcome = "mixed" if {"better", "worse"} <= changes else next(iter(changes & {"better", "worse"}), "same")
    return {"outcome": outcome if count >= LEAST_GROUPS else "unknown", "groups": count, "metrics": metrics}


def mistakes_in_each_frame(matches: Matches, frames: int) -> np.ndarray:
    """Wrong detections and missed objects."""
    found, objects = scored(matches), matches.labelled[~matches.labelled["ignored"]]
    return np.bincount(objects["frame"], minlength=frames) + np.bincount(
        found["frame"], 1 - 2 * found["hit"], frames
    ).astype(int)


def _judged(name: str, a: np.ndarray, b: np.ndarray, needed: float) -> Json:
    metric, difference = METRICS[name], Figure.of(b - a)
    gains = metric.sign * (b - a)
    defined, change = gains[1:][np.isfinite(gains[1:])], "same"
    safe = name == "coverage" and min(a[0], b[0]) >= _SAFE_COVERAGE
    if len(defined) > 1 and not safe and abs(gains[0]) > max(metric.least, needed * defined.std()):
        change = "better" if gains[0] > 0 else "worse"
    values = {"a": Figure.of(a[:1]).value, "b": Figure.of(b[:1]).value}
    return values | {"difference": difference.value, "interval": difference.interval, "change": change}
