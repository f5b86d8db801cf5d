import json
import math

import numpy as np
import pytest
from made import detections, labelled, record

from uq_tta_ros.evaluation.bootstrap import Bootstrap, Figure
from uq_tta_ros.evaluation.coco import class_mean, coco_ap
from uq_tta_ros.evaluation.labels import read_labels
from uq_tta_ros.evaluation.matching import Matches
from uq_tta_ros.evaluation.metrics import mean_ap, measure
from uq_tta_ros.evaluation.run import Run
from uq_tta_ros.evaluation.summary import summarise
from uq_tta_ros.outputs.result import Result
from uq_tta_ros.settings import ROAD_CLASSES


def box(left, shift=0):
    return [left + shift, 0, left + 100, 100]


def run_of(labels, records, faint=None):
    return Run.of([Result("a", 0, 0, 0, detections(*records), faint)], [labelled("a", *labels)], ROAD_CLASSES, {})


def summary_of(*arguments):
    run = run_of(*arguments)
    return summarise(run, Matches.join(run.frames))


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
    """With its ten classes and its +1 px, both of our mAPs give its AP."""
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
    run = Run.of(results, labels, classes, {})
    matches = Matches.join(run.frames)
    table = coco_ap(matches, len(run.classes.names))
    assert [class_mean(column) for column in table.T] == pytest.approx([34.0294, 20.9162, 48.4364, 64.2853], abs=1e-3)
    assert mean_ap(matches, np.ones((1, 202)))[0] == pytest.approx(34.0294, abs=1e-3)


def test_a_weight_of_two_is_the_frame_twice():
    first = run_of([(box(0), "car"), (box(200), "car")], [record(box(0, 9), 0.9), record(box(400), 0.6)]).frames[0]
    second = run_of([(box(0), "car")], [record(box(0, 20), 0.4), record(box(400), 0.8)]).frames[0]
    weighted = measure(Matches.join([first, second]), np.array([[2.0, 1]]))
    for name, value in measure(Matches.join([first, first, second]), np.ones((1, 3))).items():
        assert weighted[name] == pytest.approx(value)


def test_intervals_resample_whole_groups():
    hit, miss = (run_of([(box(0), "car")], [record(box(left))]).frames[0] for left in (0, 200))
    matches = Matches.join([hit] * 200 + [miss] * 200)

    def interval(groups):
        return Figure.of(Bootstrap(groups).draws(measure, matches)["recall"]).interval

    assert interval(np.arange(400)) == pytest.approx((0.451, 0.549), abs=0.01)
    assert interval(np.arange(400) // 40) == pytest.approx((0.2, 0.8), abs=0.01)
    assert interval(np.arange(400) // 200) is None
