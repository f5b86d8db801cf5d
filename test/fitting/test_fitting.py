import json

import cv2
import numpy as np
import pytest
import torch
from made import assert_same, candidates, fusion, labelled

from uq_tta_ros import InputError
from uq_tta_ros.calibrations import shipped_path
from uq_tta_ros.calibrations.file import read_calibration
from uq_tta_ros.evaluation.metrics import measure
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.adapting import adapt
from uq_tta_ros.fitting.calibrate import calibrate
from uq_tta_ros.fitting.examples import Examples, both_ways
from uq_tta_ros.fitting.neighbours import Look, group_neighbours
from uq_tta_ros.settings import METHODS, ROAD_CLASSES

CARS = torch.tensor([name == "car" for name in ROAD_CLASSES])


def simulated(frames):
    """Cars whose boxes are 3% too low, with σ 4%, and whose true chance is the square of their score."""
    rng, examples = (
        np.random.default_rng(0),
        Examples(ROAD_CLASSES, ClassMap(ROAD_CLASSES, [labelled("", ([0] * 4, "car"))])),
    )
    for index in range(frames):
        rows, truth = [], []
        for left in range(20, 1200, 130):
            side, score = rng.uniform(30, 100), rng.uniform(0.2, 1)
            box = np.array([left, 300, left + side, 300 + side])
            rows.append(((box + side * rng.normal([0, 0.03, 0, 0.03], 0.04)).tolist(), {"car": score}, 0))
            if rng.uniform() < score**2:
                truth.append((box.tolist(), "car"))
        evidence = both_ways(fusion(METHODS["fast"]).evidence, candidates(rows))
        examples.add(evidence, examples.classes.truth(labelled("", *truth), 0, 0), index)
    return examples


def test_with_enough_data_it_recovers_known_chances_and_errors():
    examples, general = simulated(200), read_calibration(shipped_path("general", "fast")).load(ROAD_CLASSES)
    adapted = adapt(examples, general, CARS, scores=True, independent=True)
    before = examples.match(examples.detect([general] * 5))
    before, after = (measure(matches, np.ones((1, 200))) for matches in (before, adapted.held_out))
    assert before["ece"] > 0.15 and after["ece"] < 0.05
    assert 0.93 < after["coverage"] < 0.97 and after["nll"] < before["nll"] - 0.8
    assert adapted.stage.convention_share == 0


@pytest.fixture
def fit(data, tmp_path):
    """Calibrates on some frames of a fitting set, after `change` has been applied to each label."""

    def run(source, frames, change=lambda frame, label: None, settings=None, **options):
        chosen = json.loads((data / source / "fit/labels.json").read_text())[frames]
        (tmp_path / "images").mkdir(exist_ok=True)
        for frame in chosen:
            (tmp_path / "images" / frame["name"]).unlink(missing_ok=True)
            (tmp_path / "images" / frame["name"]).symlink_to(data / source / "fit/images" / frame["name"])
            for label in frame["labels"]:
                change(frame, label)
        (tmp_path / "labels.json").write_text(json.dumps(chosen))
        paths = (tmp_path / name for name in ("images", "labels.json", "mine.json"))
        done = calibrate(*paths, {"device": "cpu"} | (settings or {}), overwrite=True, **options)
        return done, " ".join(done.notes), read_calibration(tmp_path / "mine.json")

    return run


def test_twenty_sparse_frames_fit_the_boxes_alone(fit, detector, street, tmp_path):
    done, notes, _ = fit("kitti", slice(0, 177, 9))
    assert done.frames == 20 and "boxes alone" in notes and done.after["nll"].value < done.before["nll"].value
    mine, general = detector().changed(calibration=tmp_path / "mine.json")(street), detector()(street)
    assert mine.calibrated.all() and mine.scores.tolist() == general.scores.tolist()
    assert not np.allclose(mine.boxes, general.boxes)


def test_with_one_scene_it_keeps_the_term_and_gives_no_figure(fit):
    done, notes, file = fit("bdd", slice(25), lambda frame, _: frame.update(videoName="one"))
    assert (done.groups, done.after) == (1, None) and "term for conventions stays" in notes
    assert all(stage.convention_share == 1 for stage in file.stages if stage.box)


def test_where_no_gain_shows_it_keeps_the_numbers_of_general(fit, detector, street, tmp_path):
    def only_distant_cars(_, label):
        if label["box2d"]["x2"] - label["box2d"]["x1"] > 35:
            label["category"] = "other vehicle"

    done, notes, _ = fit("bdd", slice(6), only_distant_cars, {"classes": "car"})
    assert "cannot show a gain" in notes and not done.classes
    assert_same(detector().changed(calibration=tmp_path / "mine.json")(street), detector()(street))


def test_a_class_under_another_name_is_listed_and_keeps_its_objects(fit, detector, street, tmp_path):
    def rename(_, label):
        if label["category"] == "car" and label["box2d"]["x1"] > 500:
            label["category"] = "SUV"

    _, notes, _ = fit("bdd", slice(20), rename)
    assert "--map 'suv=car'" in notes and "sparse" not in notes
    mine = detector().changed(calibration=tmp_path / "mine.json")(street)
    assert (mine.scores > 0.5).sum() >= 0.8 * (detector()(street).scores > 0.5).sum()
    assert "suv" not in fit("bdd", slice(20), rename, mapping={"SUV": "car"})[1]


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (3, {}, "too few labels"),
        (20, {"mapping": {"cars": "car"}}, "did you mean 'car'"),
        (20, {"mapping": {"car": "auto"}}, "no class 'auto'"),
    ],
)
def test_what_cannot_work_is_refused_before_any_frame_is_run(fit, capsys, frames, options, cause):
    with pytest.raises(InputError, match=cause):
        fit("bdd", slice(frames), **options)
    assert "Detecting" not in capsys.readouterr().err


def test_neighbours_are_found_by_their_look(data, files):
    def count(paths):
        names, looks = [str(index) for index in range(len(paths))], [Look.of(cv2.imread(str(path))) for path in paths]
        return group_neighbours(names, [labelled(name) for name in names], looks).max() + 1

    walk, square = (sorted((data / "mot" / name / "img1").iterdir()) for name in ("ETH-Sunnyday", "TUD-Stadtmitte"))
    assert count(walk[::6]) < 5 and count(square[::9]) == 1
    assert count(files[::8]) > 0.8 * len(files[::8])


def test_calibrate_fits_a_file_from_yolo_labels_that_the_detector_then_uses(cli, detector, data, street, tmp_path):
    (tmp_path / "images").mkdir()
    (tmp_path / "labels").mkdir()
    names = ["car", "person"]
    (tmp_path / "data.yaml").write_text(f"names: {names}")
    for frame in json.loads((data / "bdd/fit/labels.json").read_text())[:90]:
        (tmp_path / "images" / frame["name"]).symlink_to(data / "bdd/fit/images" / frame["name"])
        lines = []
        for label in (label for label in frame["labels"] if label["category"] in names):
            x1, y1, x2, y2 = (label["box2d"][key] for key in ("x1", "y1", "x2", "y2"))
            box = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1]) / [1280, 720, 1280, 720]
            lines.append(" ".join(map(str, [names.index(label["category"]), *box])))
        (tmp_path / "labels" / frame["name"]).with_suffix(".txt").write_text("\n".join(lines))
    out, flags = tmp_path / "mine.json", ["--method", "single", "--model", "yolov5n.pt", "--device", "cpu"]
    printed = cli("calibrate", tmp_path / "images", "--labels", tmp_path / "labels", "--out", out, *flags)
    assert "held out" in printed and "Coverage" in printed
    found = detector(model="yolov5n.pt").changed(method="single", calibration=out)(street)
    assert found.calibrated.any() and (found.calibrated == np.isin(found.labels, names)).all()
