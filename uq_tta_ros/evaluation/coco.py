"""The reported mAP, from faster-coco-eval."""

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from uq_tta_ros.evaluation.matching import SIZES, Matches


def coco_ap(matches: Matches, classes: int, by_size: bool = True) -> np.ndarray:
    """AP at IoU 0.5:0.95 in percent: (classes, all sizes and then each of `SIZES`), NaN where nothing is labelled."""
    found, labelled = matches
    frames = int(max(found["frame"].max(initial=0), labelled["frame"].max(initial=0))) + 1

    def dataset(records: np.ndarray, key: str, values: list) -> COCO:
        boxes = np.hstack([records["box"][:, :2], records["box"][:, 2:] - records["box"][:, :2]]).tolist()
        rows = enumerate(zip(records["frame"].tolist(), records["class"].tolist(), boxes, values), 1)
        annotations = [
            {"id": row, "image_id": frame, "category_id": kind, "bbox": box, "area": box[2] * box[3], key: value}
            for row, (frame, kind, box, value) in rows
        ]
        images, categories = ([{"id": index} for index in range(count)] for count in (frames, classes))
        return COCO({"images": images, "categories": categories, "annotations": annotations})

    truth = dataset(labelled, "iscrowd", labelled["ignored"].astype(int).tolist())
    evaluation = COCOeval_faster(truth, dataset(found, "score", found["score"].tolist()), "bbox", print_function=str)
    evaluation.params.maxDets = [100]
    if not by_size:
        evaluation.params.areaRng, evaluation.params.areaRngLbl = evaluation.params.areaRng[:1], ["all"]
    evaluation.evaluate()
    evaluation.accumulate()
    precision = evaluation.eval["precision"][..., -1].mean((0, 1))
    assert precision.shape == (classes, 1 + by_size * len(SIZES))
    return np.where(precision < 0, np.nan, 100 * precision)


def class_mean(values: np.ndarray) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else np.nan
