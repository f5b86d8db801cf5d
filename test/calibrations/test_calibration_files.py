import json
from dataclasses import replace

import numpy as np
import pytest
from made import assert_same

from uq_tta_ros import InputError
from uq_tta_ros.calibrations import SHIPPED
from uq_tta_ros.calibrations.file import read_calibration
from uq_tta_ros.settings import METHODS, ROAD_CLASSES


@pytest.mark.parametrize("method", ["fast", "balanced", "accurate"])
def test_each_new_method_has_a_calibration_that_fits_and_names_its_data(detector, method):
    lines = detector().changed(method=method).plan.describe()
    assert "BDD100K" in lines[1] and "research" in lines[1]


@pytest.mark.parametrize(
    "changes", [{"calibration": "none"}, {"views": [{}]}, {"size": 512}, {"confusable": "none"}, {"method": "paper"}]
)
def test_when_nothing_fits_nothing_is_called_calibrated(detector, street, changes):
    found = detector().changed(**changes)(street)
    assert len(found) and not found.calibrated.any()
    assert (found.gate95 == 9.49).all() and (found.scores == found.raw_scores).all()


def test_a_class_that_the_data_lacks_stays_uncalibrated(detector, street):
    found, plain = (detector().changed(classes="all", calibration=name)(street) for name in ("auto", "none"))
    other = ~np.isin(found.labels, ROAD_CLASSES)
    assert other.any() and (found.calibrated == ~other).all()
    assert_same(found[other], plain[~np.isin(plain.labels, ROAD_CLASSES)])


def test_the_calibration_ignores_where_a_box_is(detector, street):
    one = detector()
    here = one.candidates(street)
    here = replace(
        here, boxes=here.boxes + 100, bounds=here.bounds + 100, size=here.size._replace(width=3000, height=3000)
    )
    there = one.fuse(replace(here, boxes=here.boxes + 512, bounds=here.bounds + 512))
    assert_same(replace(there, boxes=there.boxes - 512), one.fuse(here), 1e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"method": "fast"}, "method or views"), ({"model": "yolov5n.pt"}, "weights"), ({"size": 512}, "size")],
)
def test_a_named_file_that_does_not_fit_is_refused(detector, changes, cause):
    with pytest.raises(InputError, match=f"differs in {cause}"):
        detector().changed(calibration=SHIPPED / "balanced.json", **changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"format": 3}, "format 3"), ({"features": ["size"]}, "do not fit"), ({"gate": [float("nan"), 0, 0]}, "finite")],
)
def test_a_damaged_file_is_refused(tmp_path, changes, cause):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads((SHIPPED / "fast.json").read_text()) | changes))
    with pytest.raises(InputError, match=cause):
        read_calibration(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("name", "stored"),
    [
        ("paper", {"selection": 0.01, "box_iou": 0.15, "class_iou": 1.0}),
        ("mc-dropout", {"selection": "nms", "box_iou": 0.95, "class_iou": 0.95, "dropout": 0.1, "samples": 10}),
    ],
)
def test_format_1_files_for_the_papers_methods_stay_bound_to_them(data, tmp_path, name, stored):
    content = json.loads((data / "released/7513aa5/calibration.json").read_text())
    views = [view.model_dump() for view in METHODS[name].views]
    content["bound_to"]["method"] |= {"fusion": "paper", "views": views, "score_power": 0, "zoom_power": 0} | stored
    (tmp_path / "old.json").write_text(json.dumps(content))
    assert read_calibration(tmp_path / "old.json").bound_to.method == METHODS[name]
