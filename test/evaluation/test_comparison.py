import json
import subprocess

import numpy as np
import pytest
from conftest import command
from made import detections, labelled, record

from uq_tta_ros.evaluation.comparison import compare_matches
from uq_tta_ros.evaluation.matching import Judgeable, match_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.jsonl import write_jsonl
from uq_tta_ros.formats.result import Result

BOXES = [[left, 10, left + 50, 60] for left in range(0, 480, 60)]
LABELS = [labelled(str(frame), *((box, "car") for box in BOXES)) for frame in range(60)]


def run(seed, sigma=3.0, stated=3.0, kept=0.9):
    rng = np.random.default_rng(seed)
    for _ in LABELS:
        boxes = [box for box in BOXES if rng.random() < kept] + [[0, 100, 50, 150]] * (rng.random() < 0.8)
        yield detections(
            *(record(box + rng.normal(0, sigma, 4), rng.uniform(0.8, 1), variance=stated**2) for box in boxes)
        )


def compared(a, b):
    classes = ClassMap(["car"], LABELS)
    truths = [classes.truth(frame, 0, 0) for frame in LABELS]
    both = (
        match_frames([Judgeable(found, True, truth) for found, truth in zip(one, truths)], classes) for one in (a, b)
    )
    return compare_matches(*both, LABELS)


def test_equal_noise_is_seldom_taken_for_a_difference():
    assert sum(compared(run(seed), run(100 + seed))["outcome"] == "same" for seed in range(20)) >= 18


@pytest.mark.parametrize(
    ("change", "metric", "outcome"),
    [
        ({"kept": 0.7}, "recall", "worse"),
        ({"stated": 1.5}, "coverage", "worse"),
        ({"sigma": 1.5, "stated": 1.5}, "nll", "better"),
    ],
)
def test_a_real_difference_is_found_and_named(change, metric, outcome):
    whole = compared(run(0), run(1, **change))
    assert whole["outcome"] == whole["metrics"][metric]["change"] == outcome


def test_the_exit_status_fails_only_a_regression_and_frames_pair_in_any_order(tmp_path):
    keys = "x1", "y1", "x2", "y2"
    labels = [
        {"name": one.name, "labels": [{"category": "car", "box2d": dict(zip(keys, box))} for box in BOXES]}
        for one in LABELS
    ]
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    for name, found in (("good", run(0)), ("poor", run(1, kept=0.6))):
        results = [Result(one.name, 0, 640, 480, its) for one, its in zip(LABELS, found)]
        write_jsonl(tmp_path / f"{name}.jsonl", results, {})
        write_jsonl(tmp_path / f"{name}-backward.jsonl", results[::-1], {})

    def status(a, b):
        flags = "--labels", "labels.json", "--out", ".", "--overwrite", "--fail-on-regression"
        return subprocess.run(command("compare", f"{a}.jsonl", f"{b}.jsonl", *flags), cwd=tmp_path).returncode

    assert (status("good", "poor"), status("poor", "good"), status("good", "good-backward")) == (3, 0, 0)
    metrics = json.loads((tmp_path / "metrics.json").read_text())["comparison"]["metrics"]
    assert [one["difference"] for one in metrics.values()] == pytest.approx([0] * 6)
