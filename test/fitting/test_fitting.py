import json

import numpy as np
import pytest
from made import candidates, fusion, labelled

from uq_tta_ros import InputError
from uq_tta_ros.evaluation.metrics import measure
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.fitting.fitter import Fitter
from uq_tta_ros.settings import METHODS, ROAD_CLASSES


def simulated(frames):
    """Cars whose boxes are 3% too far right, with σ 4%, and whose true chance is the square of their score."""
    rng, made = np.random.default_rng(0), []
    for index in range(frames):
        rows, truth = [], []
        for left in range(20, 1200, 130):
            side, score = rng.uniform(30, 100), rng.uniform(0.2, 1)
            box = np.array([left, 300, left + side, 300 + side])
            rows.append(
                ((box + side * (rng.normal(0, 0.04, 4) + np.array([0.03, 0, 0.03, 0]))).tolist(), {"car": score}, 0)
            )
            if rng.uniform() < score**2:
                truth.append((box.tolist(), "car"))
        made.append((candidates(rows), labelled(str(index), *truth)))
    labels = [one for _, one in made]
    fitter = Fitter(fusion(METHODS["fast"]).evidence, ROAD_CLASSES, ClassMap(ROAD_CLASSES, labels), labels)
    for pair in made:
        fitter.add(*pair)
    return fitter


def test_fitting_recovers_known_chances_and_errors():
    fit = simulated(250).fit(np.arange(250))
    before, after = (measure(matches, np.ones((1, 250))) for matches in (fit.before, fit.held_out))
    assert before["ece"] > 0.15 and after["ece"] < 0.04
    assert 0.93 < after["coverage"] < 0.97 and after["nll"] < before["nll"] - 1
    assert fit.calibration.classes.tolist() == [name == "car" for name in ROAD_CLASSES]


@pytest.mark.parametrize(("frames", "groups"), [(20, 20), (100, 3)])
def test_too_little_data_is_refused(frames, groups):
    with pytest.raises(InputError, match="too little data"):
        simulated(frames).fit(np.arange(frames) % groups)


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
    assert "held-out" in printed and "Coverage" in printed
    found = detector(model="yolov5n.pt").changed(method="single", calibration=out)(street)
    assert found.calibrated.any() and (found.calibrated == np.isin(found.labels, names)).all()
