"""The inputs that the shared data's scripts make, each modelled on a problem that users of other tools have had."""

import json
import runpy
import sys
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from conftest import CPU, need
from made import assert_same, share_alike

from uq_tta_ros import Detector, InputError
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.formats.saved import open_results
from uq_tta_ros.models.library import ultralytics


@pytest.fixture
def make(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))
    ultralytics()
    return lambda script: runpy.run_path(str(data / "inputs" / f"{script}.py"))


def images(path):
    with open_source(Path(path)) as source:
        return [image for _, image in source.images()], source.problems


def replayed(cli, path, labels, *flags):
    cli("replay", path, "--labels", labels, "--out", "out", "--overwrite", "--runtime", "eager", *CPU, *flags)
    return json.loads(Path("out/metrics.json").read_text())


def test_cameras_that_use_only_the_low_bits(make, detector):
    make("mono16_low_bits")
    (full, *others), _ = images("ir")
    for image in others:
        assert cv2.absdiff(image, full).max() <= 1
        assert share_alike(detector()(full), detector()(image), 3, 0.1) >= 0.6


def test_a_bag_left_with_its_log(make):
    make("sqlite_wal")
    before = {file: file.read_bytes() for file in Path("drive").iterdir()}
    for path in ("drive", "drive/drive_0.db3"):
        frames, problems = images(path)
        assert (len(frames), problems) == (8, [])
    assert before == {file: file.read_bytes() for file in Path("drive").iterdir()}


def test_a_video_that_is_stored_sideways(make):
    original = cv2.imread(str(make("rotated_video")["FRAME"]))
    frames, problems = images("clip.mov")
    assert len(frames) == 3 and not problems and cv2.absdiff(frames[0], original).mean() < 5


def test_yolo_labels_without_names(make, cli):
    make("yolo_no_names")
    with pytest.raises(InputError, match=r"no class names.*--class-names"):
        replayed(cli, "set/images", "set/labels")
    assert replayed(cli, "set", "set", "--class-names", "car")["by_class"]["car"]["matches"] > 0


@pytest.mark.parametrize("labels", ["export", "export/obj_train_data"])
def test_cvats_export_of_a_video(make, cli, labels):
    make("cvat_export")
    metrics = replayed(cli, "clip.mp4", labels)
    assert metrics["frames"]["evaluated"] == 2 and metrics["overall"]["matches"] > 0 and not metrics["label_fault"]


def test_polygons_count_as_their_boxes(make, cli):
    make("yolo_polygons")
    boxes, polygons = read_labels(Path("set"))
    np.testing.assert_allclose(boxes.boxes, polygons.boxes, atol=1e-5)
    assert replayed(cli, "set", "set")["frames"]["evaluated"] == 2


def test_a_box_that_was_dragged_backward(make):
    cars = make("flipped_box")["cars"]
    np.testing.assert_allclose(read_labels(Path("result.json"))[0].boxes, cars)


def test_a_fisheye_with_a_fifth_coefficient(make, cli):
    make("fisheye_five")
    found = []
    for name in ("fisheye", "four"):
        cli("detect", name, "--out", f"{name}-found", "--runtime", "eager", *CPU)
        with open_results(Path(f"{name}-found")) as saved:
            found += [result.detections for result in saved]
    assert found[0].has_bearing.any()
    assert_same(*found, 0)


def test_a_checkpoint_saved_through_dill(make, street, monkeypatch):
    need(find_spec("dill"), "dill")
    make("dill_checkpoint")
    monkeypatch.setitem(sys.modules, "dill", None)
    both = (Detector(model=name, runtime="eager", method="output-redundancy") for name in ("best.pt", "plain.pt"))
    first, second = (one.plan.candidates(street) for one in both)
    assert len(first.boxes) and first.boxes.equal(second.boxes) and first.scores.equal(second.scores)


def test_a_checkpoint_with_one_channel(make, street):
    make("grey_checkpoint")
    one = Detector(model="grey.pt", device="cpu", method="output-redundancy")
    assert one.plan.candidates(street).filled.any() and one(street).names == ("0", "1")
