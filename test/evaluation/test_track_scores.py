import json

import numpy as np
import pytest

from uq_tta_ros import InputError
from uq_tta_ros.fleet.evaluate import evaluate

BOX = [100, 100, 200, 180]


def scored(folder, ids, extra=(), sigma=1.0, identity=7):
    """One car that drives at 2 m/s, and its track 0.5 m ahead of it."""
    lines, labels = [], []
    for index, number in enumerate(ids):
        metric = {"position": [index + 0.5, 0, 1], "position_covariance": (sigma**2 * np.eye(3)).tolist()}
        metric |= {"velocity": [2.25, 0, 0], "velocity_covariance": np.eye(3).tolist()}
        tracks = [{"id": number, "label": "truck", "box": BOX} | metric] * bool(number)
        tracks += [{"id": 90 + row, "label": "car", "box": box} for row, box in enumerate(extra)]
        lines.append(
            {"format": 1, "name": str(index), "stamp_ns": index * 5 * 10**8, "frame": "odom", "tracks": tracks}
        )
        car = {"category": "car", "box2d": dict(zip(("x1", "y1", "x2", "y2"), BOX)), "id": identity}
        car |= {"odom": [index, 0, 1], "box3d": {"location": [6, 1, 8]}}
        region = {"category": "other vehicle", "box2d": {"x1": 500, "y1": 0, "x2": 700, "y2": 200}}
        labels.append({"name": str(index), "videoName": "front", "labels": [region, car]})
    (folder / "a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    (folder / "labels.json").write_text(json.dumps(labels))
    return evaluate(folder / "a.jsonl", folder / "labels.json", folder, overwrite=True)["tracks"]


def test_hota_and_switches_are_those_worked_out_by_hand(tmp_path):
    assert scored(tmp_path, [1] * 8)["identity"]["vehicle"]["hota"] == pytest.approx(100)
    split = scored(tmp_path, [1] * 4 + [2] * 4)["identity"]["vehicle"]
    assert (split["hota"], split["switches"]) == (pytest.approx(100 * 0.5**0.5), 1)


def test_only_small_boxes_and_those_in_ignored_regions_are_forgiven(tmp_path):
    forgiven = [[520, 20, 600, 90], [0, 0, 30, 20]]
    assert scored(tmp_path, [1] * 8, forgiven)["identity"]["vehicle"]["deta"] == pytest.approx(100)
    assert scored(tmp_path, [1] * 8, [[0, 0, 60, 60]])["identity"]["vehicle"]["deta"] == pytest.approx(50)


def test_errors_and_coverage_come_with_the_share_that_is_matched(tmp_path):
    figures = scored(tmp_path, [1] * 6 + [0] * 2)
    expected = {"labels": 8, "matched": 0.75, "median_error": 0.5, "coverage": 1, "median_share_of_range": 0.05}
    assert figures["position"] == pytest.approx(expected)
    assert figures["velocity"] == pytest.approx({"labels": 6, "matched": 5 / 6, "median_error": 0.25, "coverage": 1})
    assert scored(tmp_path, [1] * 8, sigma=0.2)["position"]["coverage"] == 0
    assert "too narrow" in (tmp_path / "report.html").read_text()


def test_labels_without_identities_and_bad_lines_are_refused(tmp_path):
    with pytest.raises(InputError, match="no identities"):
        scored(tmp_path, [1], identity=None)
    with pytest.raises(InputError, match=r"line 1.*not positive definite"):
        scored(tmp_path, [1], sigma=0)
