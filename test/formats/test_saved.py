import json
from dataclasses import replace

import numpy as np
import pytest
from made import assert_same, detections, record

from uq_tta_ros import InputError
from uq_tta_ros.detections import Detections
from uq_tta_ros.formats.columns import keyed_columns
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.jsonl import read_jsonl, to_line
from uq_tta_ros.formats.messages.types import DETECTION, typestore
from uq_tta_ros.formats.result import Result
from uq_tta_ros.formats.saved import open_results, save_results


def test_names_from_a_bag_stay_inside_the_picture_folder(tmp_path):
    pictures = PictureFolder(tmp_path / "drawn")
    saved = [pictures.save(name, np.zeros((2, 2, 3), np.uint8)) for name in ("../a.jpg", "/a.jpg", "a.png")]
    assert [str(path.relative_to(tmp_path)) for path in saved] == ["drawn/a.jpg", "drawn/a-2.jpg", "drawn/a.png.jpg"]


def test_format_1_lines_open(tmp_path):
    found = record([10, 20, 90, 80], 0.91, raw_score=0.74, gate95=11.9, calibrated=True)
    line = {"format": 1, "name": "a.jpg", "stamp_ns": 0, "width": 1280, "height": 720, "detections": [found]}
    (tmp_path / "a.jsonl").write_text(f"\ufeff{json.dumps(line)}\r\n\r\n")
    (result,) = read_jsonl(tmp_path / "a.jsonl")
    assert line | {"detections": []} == json.loads(to_line(result)) | {"detections": []}
    assert found.items() <= json.loads(to_line(result))["detections"][0].items()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"format": 1', '"format": 2', "format 2"),
        ("4.0", "-4.0", "positive definite"),
        ("0.9,", "NaN,", "not finite"),
        ("}]}\n", "", "cut off"),
    ],
)
def test_bad_lines_are_refused_by_number(tmp_path, old, new, cause):
    line = to_line(Result("a", 0, 9, 9, detections(record([0, 0, 5, 5]))))
    (tmp_path / "a.jsonl").write_text(line + line.replace(old, new))
    with pytest.raises(InputError, match=f"(?=.*line 2).*{cause}"):
        list(read_jsonl(tmp_path / "a.jsonl").read())


def test_the_message_has_a_field_for_each_column():
    fields = {name for name, _ in typestore().fielddefs[DETECTION][1]}
    assert fields ^ keyed_columns(Detections.none()).keys() == {"box", "bbox"}


@pytest.mark.parametrize("name", ["a.jsonl", "bag"])
def test_each_stored_form_reads_back_what_was_written(detector, street, tmp_path, name):
    one = detector().changed(classes="car")
    found = one(street)
    angles = np.linspace(0.1, 0.2, len(found))
    bearings = {"azimuths": angles, "elevations": -angles, "bearing_covariances": found.covariances[:, :2, :2] / 1e6}
    written = [
        Result("no stamp.jpg", 0, 1280, 720, found),
        Result(
            "é/b.jpg", 17 * 10**17 + 1, 1280, 720, replace(found, has_bearing=angles > 0, **bearings), frame_id="cam"
        ),
        Result("empty", 18 * 10**17, 64, 48, found[:0], frame_id="cam"),
        Result("lost", 19 * 10**17, 64, 48, found[:0], dropped=True, frame_id="cam"),
    ]
    save_results(tmp_path / name, written, one.plan.resolved_settings())
    with open_results(tmp_path / name) as saved:
        assert saved.settings == one.plan.resolved_settings()
        for ours, read in zip(written, saved, strict=True):
            assert replace(read, detections=None) == replace(ours, detections=None)
            assert read.detections.names == found.names
            assert_same(read.detections, ours.detections, 1e-9, but=["class_probabilities"])
            np.testing.assert_allclose(
                read.detections.class_probabilities, ours.detections.class_probabilities, atol=1e-3
            )
