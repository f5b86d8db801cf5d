"""The content of `metrics.json`."""

from functools import partial

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.diagnosis import diagnose
from uq_tta_ros.evaluation.matching import SIZES, Matches
from uq_tta_ros.evaluation.metrics import Measures, measure_ap, measure_as_paper, measure_published, scored
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.formats.labels.frame_labels import CONDITIONS

FORMAT = 1


def map_with_faint(run: Run, matches: Matches) -> np.ndarray:
    if not run.kept_faint:
        return np.array([np.nan])
    return Bootstrap(group_frames(run.labels)).draws(measure_ap, matches)["map"]


def summarise(run: Run, published: Matches, map_all: np.ndarray) -> Json:
    groups, names = group_frames(run.labels), run.classes.names
    bootstrap = Bootstrap(groups)

    def part(subset: Matches, size: str = "all", **more: np.ndarray) -> Json:
        # AP has its own rule for which boxes belong to a size.
        ap = bootstrap.draws(partial(measure_ap, size=size), subset if size == "all" else published)
        found = scored(subset)
        counts = {"objects": ~subset.labelled["ignored"], "matches": found["hit"], "calibrated": found["calibrated"]}
        figures = _figures(ap | bootstrap.draws(measure_published, subset) | more)
        return figures | {"detections": len(found)} | {name: int(mask.sum()) for name, mask in counts.items()}

    summary = {
        "format": FORMAT,
        "overall": part(published, map_all=map_all),
        "paper": _figures(bootstrap.draws(measure_as_paper, published)),
        "by_class": {name: part(published.where("class", [index])) for index, name in enumerate(names)},
        "by_size": {name: part(published.where("size", [index]), name) for index, name in enumerate(SIZES)},
    }
    for condition in CONDITIONS:
        values = np.array([frame.conditions.get(condition, "") for frame in run.labels])
        summary[f"by_{condition}"] = {
            value: part(published.where("frame", np.flatnonzero(values == value)))
            for value in sorted(set(values.tolist()) - {""})
        }
    frames = {
        "evaluated": len(run.names),
        "groups": int(groups.max()) + 1,
        "dropped": run.dropped,
        "blind": run.blind.total(),
        "blind_causes": dict(run.blind.most_common()),
        "without_labels": run.pairing.unlabelled,
        "labels_without_frames": run.pairing.unused,
    }
    return summary | {
        "frames": frames,
        "label_fault": diagnose(published, names) or None,
        "categories_not_scored": run.classes.unused_categories,
        "settings": run.settings,
    }


def _figures(draws: Measures) -> Json:
    figures = {name: Figure.of(values) for name, values in draws.items()}
    values: Json = {name: figure.value for name, figure in figures.items()}
    return values | {"intervals": {name: figure.interval for name, figure in figures.items()}}
