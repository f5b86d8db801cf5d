import json
import math

import numpy as np
import pytest
from faster_coco_eval import COCO, COCOeval_faster
from made import detections, labelled, record

from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.matching import AP_SIZES, Matches
from uq_tta_ros.evaluation.metrics import measure, measure_ap, measure_published
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import map_with_faint, summarise
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.result import Result
from uq_tta_ros.settings import ROAD_CLASSES


def box(left, shift=0):
    return [left + shift, 0, left + 100, 100]


def matched(results, labels, classes=ROAD_CLASSES):
    run = Run(ClassMap(classes, labels), Pairing(labels), {})
    return run, run.match(results)


def run_of(labels, records, faint=None):
    return matched([Result("a", 0, 0, 0, detections(*records), faint)], [labelled("a", *labels)])


def summary_of(*arguments):
    run, matches = run_of(*arguments)
    return summarise(run, matches.published, map_with_faint(run, matches))


def test_a_case_worked_out_by_hand():
    summary = summary_of(
        [(box(0), "car"), (box(200), "car"), (box(400), "car"), (box(600), "car"), (box(800), "car", True)],
        [
            record(box(0, 2), 0.95),  # right, at distance 1
            record(box(0), 0.85, variance=1),  # a duplicate
            record(box(200, 8), 0.75),  # right, at distance 16, which is outside the gate
            record(box(400), 0.35, "truck"),  # the wrong class
            record([810, 10, 830, 30], 0.9),  # inside a crowd
            record(box(600), 0.9, "dog"),  # not a scored class
        ],
        detections(record(box(600), 0.1)),
    )
    nll = 2 * math.log(2 * math.pi * 4) + (1 + 16) / 4
    expected = {
        "precision": 2 / 4,
        "recall": 2 / 4,
        "recall_at_p90": 1 / 4,
        "nll": nll,
        "coverage": 1 / 2,
        "ellipse_coverage": 6 / 8,
        "ece": (0.05 + 0.85 + 0.25 + 0.35) / 4,
        "mue": 1 / 4,
        # Precision 1 up to recall 0.25 (26 points), then 2/3 up to 0.5 (25 points) at all thresholds but 0.95.
        "map": 100 * (26 + 0.9 * 25 * 2 / 3) / 101,
        "map_all": 100 * (26 + 0.9 * 50 * 3 / 4 + 0.1 * 25 / 2) / 101,
    }
    assert {key: summary["overall"][key] for key in expected} == pytest.approx(expected)
    expected = {"nll_cls": -math.log(0.95 * 0.75) / 2, "nll_reg": nll, "mue_cls": 1 / 4, "mue_reg": 1 / 2}
    assert {key: summary["paper"][key] for key in expected} == pytest.approx(expected)
    assert summary["by_class"]["truck"]["precision"] == 0 and summary["by_size"]["large"]["objects"] == 4


def test_an_iou_of_exactly_a_half_is_not_a_true_positive():
    assert summary_of([(box(0), "car")], [record(box(0, 50))])["overall"]["recall"] == 0


def test_equal_scores_stand_or_fall_together():
    overall = summary_of([(box(0), "car")], [record(box(0), 0.5), record(box(200), 0.5)])["overall"]
    assert (overall["recall_at_p90"], overall["mue"]) == (0, 0.5)


@pytest.mark.parametrize("labels", [[], [(box(0), "car")]])
def test_with_no_detections_what_is_undefined_is_null(labels):
    summary = summary_of(labels, [])
    assert summary["overall"]["coverage"] is None and summary["overall"]["map"] == (0 if labels else None)
    assert "NaN" not in json.dumps(summary)


def test_the_scalabel_test_case(data):
    """With its ten classes and its +1 px, our mAP gives its AP."""
    folder = data / "formats/labels"
    labels = read_labels(folder / "box_track_20/track_sample_anns.json")
    for frame in labels:
        frame.boxes[:, 2:] += 1
    results = []
    for frame in json.loads((folder / "scalabel_det_eval/bbox_predictions.json").read_text()):
        boxes = [
            [one["box2d"]["x1"], one["box2d"]["y1"], one["box2d"]["x2"] + 1, one["box2d"]["y2"] + 1]
            for one in frame["labels"]
        ]
        found = (record(box, one["score"], one["category"]) for box, one in zip(boxes, frame["labels"]))
        results.append(Result(frame["name"], 0, 1280, 720, detections(*found)))
    classes = [
        "pedestrian",
        "rider",
        "car",
        "truck",
        "bus",
        "train",
        "motorcycle",
        "bicycle",
        "traffic light",
        "traffic sign",
    ]
    _, matches = matched(results, labels, classes)
    ours = [measure_ap(matches, np.ones((1, 202)), size)["map"][0] for size in AP_SIZES]
    assert ours == pytest.approx([34.0294, 20.9162, 48.4364, 64.2853], abs=1e-3)


def coco_evaluation(frames):
    """From each frame's rows of labels and records of detections."""

    def item(image, corners, category, **more):
        x1, y1, x2, y2 = corners
        box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
        return {"image_id": image, "category_id": ROAD_CLASSES.index(category) + 1} | box | more

    labels = [item(n, *row[:2], iscrowd=int(row[2])) for n, (rows, _) in enumerate(frames, 1) for row in rows]
    found = [item(n, r["box"], r["label"], score=r["score"]) for n, (_, rs) in enumerate(frames, 1) for r in rs]
    truth = COCO(
        {
            "images": [{"id": number + 1} for number in range(len(frames))],
            "categories": [{"id": number, "name": name} for number, name in enumerate(ROAD_CLASSES, 1)],
            "annotations": [label | {"id": number} for number, label in enumerate(labels, 1)],
        }
    )
    evaluation = COCOeval_faster(truth, truth.loadRes(found), "bbox")
    evaluation.run()
    return 100 * evaluation.stats[[0, 3, 4, 5]]


@pytest.mark.parametrize("seed", range(3))
def test_map_is_cocos_with_crowds_every_size_and_over_a_hundred_detections(seed):
    rng, frames = np.random.default_rng(seed), []
    for count in (0, 5, 30, 160):
        corners, sides = rng.uniform(0, 300, (count, 2)), np.exp(rng.uniform(2.5, 5.3, (count, 1)))
        boxes, names = np.hstack([corners, corners + sides]), rng.choice(["car", "bus"], count).tolist()
        rows = list(zip(boxes.tolist(), names, rng.uniform(size=count) < 0.05))
        guesses = np.tile(boxes, (2, 1)) + np.tile(sides, (2, 1)) * rng.normal(0, 0.07, (2 * count, 4))
        frames.append((rows, [record(box, rng.uniform(), name) for box, name in zip(guesses.tolist(), names * 2)]))
    results = [Result(str(index), 0, 0, 0, detections(*found)) for index, (_, found) in enumerate(frames)]
    _, matches = matched(results, [labelled(str(index), *rows) for index, (rows, _) in enumerate(frames)])
    ours = [measure_ap(matches, np.ones((1, 4)), size)["map"][0] for size in AP_SIZES]
    assert ours == pytest.approx(coco_evaluation(frames))


def test_a_weight_of_two_is_the_frame_twice():
    first = run_of([(box(0), "car"), (box(200), "car")], [record(box(0, 9), 0.9), record(box(400), 0.6)])[1]
    second = run_of([(box(0), "car")], [record(box(0, 20), 0.4), record(box(400), 0.8)])[1]
    weighted = measure(Matches.join([first, second]), np.array([[2.0, 1]]))
    for name, value in measure(Matches.join([first, first, second]), np.ones((1, 3))).items():
        assert weighted[name] == pytest.approx(value)


def test_intervals_resample_whole_groups():
    hit, miss = (run_of([(box(0), "car")], [record(box(left))])[1] for left in (0, 200))
    matches = Matches.join([hit] * 200 + [miss] * 200)

    def interval(groups):
        return Figure.of(Bootstrap(groups).draws(measure, matches)["recall"]).interval

    assert interval(np.arange(400)) == pytest.approx((0.451, 0.549), abs=0.01)
    assert interval(np.arange(400) // 40) == pytest.approx((0.2, 0.8), abs=0.01)
    assert interval(np.arange(400) // 200) is None


def test_a_large_set_gets_its_interval_from_a_share_of_its_groups():
    hit, miss = (run_of([(box(0), "car")], [record(box(left))])[1] for left in (0, 200))
    matches = Matches.join([hit, miss] * 100_000)
    figure = Figure.of(Bootstrap(np.arange(200_000)).draws(measure_published, matches)["recall"])
    assert figure.value == 0.5 and np.diff(figure.interval) == pytest.approx(2 * 1.96 * 0.5 / 200_000**0.5, rel=0.25)
