"""The content of `metrics.json`."""

from typing import Any

import numpy as np

from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.coco import class_mean, coco_ap
from uq_tta_ros.evaluation.labels import CONDITIONS
from uq_tta_ros.evaluation.matching import SIZES, Matches
from uq_tta_ros.evaluation.metrics import Measures, mean_ap, measure, measure_as_paper, scored
from uq_tta_ros.evaluation.pairing import group_frames
from uq_tta_ros.evaluation.run import Run


def summarise(run: Run, matches: Matches) -> dict[str, Any]:
    groups, names = group_frames(run.labels), run.classes.names
    bootstrap, published = Bootstrap(groups), matches.published
    table = coco_ap(published, len(names))

    def part(subset: Matches, official_map: float | None = None, **more: np.ndarray) -> dict[str, Any]:
        draws = bootstrap.draws(measure, subset) | more
        if official_map is not None:
            draws["map"][0] = official_map
        found = scored(subset)
        counts = {
            "objects": ~subset.labelled["ignored"],
            "matches": found["hit"][:, 0],
            "calibrated": found["calibrated"],
        }
        return _figures(draws) | {"detections": len(found)} | {name: int(mask.sum()) for name, mask in counts.items()}

    map_all = np.array([np.nan])
    if run.kept_faint:
        map_all = bootstrap.draws(lambda subset, weights: {"map": mean_ap(subset, weights)}, matches)["map"]
        map_all[0] = class_mean(coco_ap(matches, len(names), by_size=False))
    summary = {
        "format": 1,
        "overall": part(published, class_mean(table[:, 0]), map_all=map_all),
        "paper": _figures(bootstrap.draws(measure_as_paper, published)),
        "by_class": {name: part(published.where("class", [i]), table[i, 0]) for i, name in enumerate(names)},
        "by_size": {
            name: part(published.where("size", [i]), class_mean(table[:, i + 1])) for i, name in enumerate(SIZES)
        },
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
        "without_labels": run.pairing.unlabelled,
        "labels_without_frames": run.pairing.unused,
    }
    return summary | {
        "frames": frames,
        "categories_not_scored": run.classes.unused_categories,
        "settings": run.settings,
    }


def _figures(draws: Measures) -> dict[str, Any]:
    figures = {name: Figure.of(values) for name, values in draws.items()}
    values: dict[str, Any] = {name: figure.value for name, figure in figures.items()}
    return values | {"intervals": {name: figure.interval for name, figure in figures.items()}}
