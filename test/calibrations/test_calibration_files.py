import json
from dataclasses import replace

import pytest
from conftest import ROOT
from made import assert_same

from uq_tta_ros import InputError
from uq_tta_ros.calibrations import shipped_path
from uq_tta_ros.calibrations.file import read_calibration
from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.settings import METHODS, ROAD_CLASSES, SHIPPED_METHODS


@pytest.mark.parametrize("method", SHIPPED_METHODS)
def test_each_method_has_calibrations_that_fit_and_name_their_licences(detector, method):
    for name, licence in (("auto", "CC BY 4.0"), ("bdd100k", "research")):
        plan = detector().changed(method=method, calibration=name).plan
        assert not plan.calibration.borrowed and licence in plan.describe()[1]


@pytest.mark.parametrize("changes", [{"calibration": "none"}, {"method": "paper"}])
def test_without_a_calibration_nothing_is_called_calibrated(detector, street, changes):
    found = detector().changed(**changes)(street)
    assert len(found) and not found.calibrated.any()
    assert (found.gate95 == 9.49).all() and (found.scores == found.raw_scores).all()


@pytest.mark.parametrize("changes", [{"model": "yolov5n.pt"}, {"views": [{}]}, {"size": 512}, {"confusable": "none"}])
def test_other_weights_and_views_borrow_general_and_say_so(detector, street, changes):
    other = detector().changed(**changes)
    found = other(street)
    assert len(found) and not found.calibrated.any() and (found.scores != found.raw_scores).all()
    assert other.plan.calibration_name == "general (borrowed)" and "no promise" in other.plan.describe()[1]


def test_a_class_that_it_never_saw_uses_the_pooled_model(detector):
    file = detector().plan.calibration
    stage = file.load(("forklift", "Pedestrian", "toaster", "car")).stages[0]
    assert stage.classes.all() and stage.own_classes.any(1).tolist() == [False, True, False, True]


def test_general_covers_every_class_and_bdd100k_is_tighter(detector, street):
    general, tight = (detector().changed(classes="all", calibration=name)(street) for name in ("general", "bdd100k"))
    assert general.calibrated.all() and tight.calibrated.all() and set(general.labels) - set(ROAD_CLASSES)
    assert tight[:8].box_entropies.mean() < general[:8].box_entropies.mean() - 0.5


def test_the_docs_list_the_classes_that_have_a_model_of_their_own(detector):
    text = " ".join((ROOT / "docs/calibration.md").read_text().split())
    own = detector().plan.calibration.stages[0].own_classes
    assert ", ".join(own) in text and ", ".join(name for name in detector().plan.model.names if name not in own) in text


def test_the_calibration_ignores_where_a_box_is(detector, street):
    one = detector()
    here = one.plan.candidates(street)
    here = replace(here, boxes=here.boxes + 100, bounds=here.bounds + 100, size=FrameSize.of(3000, 3000, 0.5))
    there = one.plan.fuse(replace(here, boxes=here.boxes + 512, bounds=here.bounds + 512))
    assert_same(replace(there, boxes=there.boxes - 512), one.plan.fuse(here), 1e-3)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"method": "fast"}, "method or views"), ({"model": "yolov5n.pt"}, "weights"), ({"size": 512}, "size")],
)
def test_a_named_file_that_does_not_fit_is_refused(detector, changes, cause):
    with pytest.raises(InputError, match=f"differs in {cause}"):
        detector().changed(calibration=shipped_path("general", "balanced"), **changes)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [({"format": 3}, "format 3"), ({"features": ["size"]}, "do not fit"), ({"gate": [float("nan"), 0, 0]}, "finite")],
)
def test_a_damaged_file_is_refused(tmp_path, changes, cause):
    content = json.loads(shipped_path("general", "fast").read_text())
    (content if "format" in changes else content["stages"][0]).update(changes)
    (tmp_path / "bad.json").write_text(json.dumps(content))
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
