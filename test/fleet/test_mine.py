import csv
import json
import shutil
from itertools import combinations

import cv2
import numpy as np
import pytest
from conftest import QUICK
from pycocotools.coco import COCO

from uq_tta_ros import InputError
from uq_tta_ros.fitting.calibrate import calibrate
from uq_tta_ros.formats.jsonl import read_jsonl

FAST = {"device": "cpu", "method": "fast"}
FLAGS = ("--device", "cpu", "--method", "fast")


def ranking(folder):
    with (folder / "ranking.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_the_hardest_frames_come_with_their_pre_labels_and_origin(cli, files, tmp_path):
    frames, out = tmp_path / "frames", tmp_path / "out"
    (frames / "deep").mkdir(parents=True)
    for index, file in enumerate(files[::40]):
        shutil.copy(file, frames / ("deep" if index % 2 else "") / f"={file.name}")
        cv2.imwrite(str(frames / f"copy-{index}.png"), np.roll(cv2.imread(str(file)), 2, 1))
    cv2.imwrite(str(frames / "black.png"), np.zeros((720, 1280, 3), np.uint8))
    assert "near-duplicates" in cli("mine", frames, "--top", 15, "--out", out, *FLAGS)
    rows, coco = ranking(out), COCO(out / "annotations.json")
    results = {one.name: one for one in read_jsonl(out / "detections.jsonl")}
    assert len(rows) == 10 and "black.png" not in {row["name"] for row in rows}
    assert not any(row["name"].startswith("=") for row in rows)
    expected = []
    for row, image in zip(rows, coco.imgs.values()):
        result, boxes = results[image["file_name"]], [one["bbox"] for one in coco.imgToAnns[image["id"]]]
        assert np.array_equal(*(cv2.imread(str(folder / result.name)) for folder in (frames, out / "images")))
        np.testing.assert_allclose(
            np.reshape(boxes, (-1, 2, 2)).cumsum(1).reshape(-1, 4), result.detections.boxes, atol=0.02
        )
        expected.append((1 - result.detections.scores).sum() + result.faint.scores.sum())
        assert float(row["expected_mistakes"]) == pytest.approx(expected[-1], abs=0.01) and row["input"] == str(frames)
    assert expected == sorted(expected, reverse=True)

    done = calibrate(out / "images", out / "annotations.json", tmp_path / "mine.json", FAST)
    assert "biased sample" in done.notes[1] and "nobody corrected" in done.notes[2] and not done.classes
    with pytest.raises(InputError, match="--overwrite"):
        cli("mine", frames, "--out", out)
    cli("mine", frames / "deep", "--top", 2, "--out", out, "--overwrite", *QUICK)
    assert len([*(out / "images").rglob("*.*")]) == 2


@pytest.mark.parametrize("sample", ["hard", "random"])
def test_no_two_frames_of_a_drive_are_near_duplicates(cli, data, tmp_path, sample):
    cli("mine", data / "drives/kitti/bag", "--top", 5, "--sample", sample, "--out", tmp_path, *QUICK, "--size", 320)
    rows = ranking(tmp_path)
    assert len(rows) == 5 and all(row["file"] == f"{row['stamp_ns']}.jpg" for row in rows)
    assert min(abs(int(a["stamp_ns"]) - int(b["stamp_ns"])) for a, b in combinations(rows, 2)) >= 10**9


def test_a_random_sample_with_its_true_labels_gives_a_gain_that_compare_finds(cli, data, files, labels, tmp_path):
    for name, some in (("logs", sorted((data / "bdd/fit/images").iterdir())[::8]), ("others", files[::5])):
        (tmp_path / name).mkdir()
        for file in some:
            (tmp_path / name / file.name).symlink_to(file)
    cli("mine", tmp_path / "logs", "--top", 30, "--sample", "random", "--out", tmp_path / "sample", *FLAGS)
    done = calibrate(tmp_path / "sample/images", data / "bdd/fit/labels.json", tmp_path / "mine.json", FAST)
    assert done.frames == 30 and not any("Warning" in note for note in done.notes)
    for name, calibration in (("a", "general"), ("b", tmp_path / "mine.json")):
        cli("detect", tmp_path / "others", "--out", tmp_path / f"{name}.jsonl", "--calibration", calibration, *FLAGS)
    printed = cli("compare", tmp_path / "a.jsonl", tmp_path / "b.jsonl", "--labels", labels, "--out", tmp_path)
    whole = json.loads((tmp_path / "metrics.json").read_text())["comparison"]
    assert whole["metrics"]["nll"]["change"] == whole["outcome"] == "better" and "B is better" in printed, whole
