"""The answers that users get today. Run this file to pin new ones, after a change that is meant to move them."""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

PINNED = Path(__file__).with_name("answers.json")
PLAIN = {"runtime": "eager", "precision": "full"}
METHODS = ("balanced", "paper")
# Three shapes, by day and by night, with objects that the border cuts.
FRAMES = [("bdd", 0), ("bdd", 7), ("coco", 3), ("kitti", 40)]
LEAST_SCORE = 0.3


def answers(detector, data, method):
    for source, index in FRAMES:
        file = sorted((data / source / "check/images").iterdir())[index]
        found = detector.changed(method=method, min_score=LEAST_SCORE)(cv2.imread(str(file)))
        columns = {
            "labels": found.labels,
            "boxes": found.boxes.round(3),
            "scores": found.scores.round(5),
            "covariances": (found.covariances * found.gate95[:, None, None] / 9.49).round(3),
        }
        yield f"{method} {source} {file.name}", {name: column.tolist() for name, column in columns.items()}


@pytest.mark.parametrize("method", METHODS)
def test_boxes_scores_and_covariances_are_as_pinned(detector, data, method):
    pinned = json.loads(PINNED.read_text())
    for key, found in answers(detector(**PLAIN), data, method):
        expected = pinned[key]
        assert found["labels"] == expected["labels"] != [], key
        np.testing.assert_allclose(found["boxes"], expected["boxes"], atol=0.05, err_msg=key)
        np.testing.assert_allclose(found["scores"], expected["scores"], atol=5e-4, err_msg=key)
        np.testing.assert_allclose(found["covariances"], expected["covariances"], rtol=3e-3, atol=0.02, err_msg=key)


def test_coverage_and_scores_hold_on_labelled_frames(cli, files, labels, tmp_path):
    """With default settings, on the runtime that this machine would choose."""
    (tmp_path / "frames").mkdir()
    for file in files[::3]:
        (tmp_path / "frames" / file.name).symlink_to(file)
    cli("replay", tmp_path / "frames", "--labels", labels, "--out", tmp_path)
    overall = json.loads((tmp_path / "metrics.json").read_text())["overall"]
    assert overall["matches"] > 700
    assert 0.96 < overall["coverage"] < 0.99 and overall["ece"] < 0.045


if __name__ == "__main__":
    from uq_tta_ros import Detector

    plain = Detector(device="cpu", **PLAIN)
    rows = [row for method in METHODS for row in answers(plain, Path(sys.argv[1]), method)]
    PINNED.write_text("{\n" + ",\n".join(f'"{key}": {json.dumps(found)}' for key, found in rows) + "\n}\n")
