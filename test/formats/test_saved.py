import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made import assert_same, detections, record, save_results
from rosbags.rosbag2 import Reader

from uq_tta_ros import InputError
from uq_tta_ros.detections import Detections
from uq_tta_ros.formats.columns import keyed_columns
from uq_tta_ros.formats.images.folders import PictureFolder
from uq_tta_ros.formats.jsonl import read_jsonl, to_line
from uq_tta_ros.formats.messages.types import DETECTION, typestore
from uq_tta_ros.formats.result import Result
from uq_tta_ros.formats.saved import open_results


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
        ("0.9,", "NaN,", "expected a JSON value"),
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


def test_a_name_that_was_not_utf8_opens_as_it_was_stored(tmp_path):
    (tmp_path / "a.jsonl").write_text(
        '{"format": 1, "name": "caf\\udce9.jpg", "width": 1, "height": 1, "detections": []}'
    )
    assert [result.name for result in read_jsonl(tmp_path / "a.jsonl")] == ["caf\udce9.jpg"]


@pytest.mark.parametrize("name", ["a.jsonl", "bag"])
@settings(max_examples=20)
@given(share=st.floats(0, 1), lost=st.integers(1, 3000), cut=st.booleans())
def test_damaged_results_fail_clearly_or_are_right(tmp_path_factory, name, share, lost, cut):
    path = tmp_path_factory.mktemp("saved") / name
    results = [Result(f"{n}.jpg", n + 1, 9, 9, detections(record([n, 0, 50, 50]))) for n in range(5)]
    save_results(path, results, {"calibration": "none", "model_classes": [], "min_score": 0.25})
    file = path if path.is_file() else next(path.glob("*.mcap"))
    data = file.read_bytes()
    at = int(share * len(data))
    file.write_bytes(data[:at] if cut else data[:at] + bytes(min(lost, len(data) - at)) + data[at + lost :])
    try:
        with open_results(path) as saved:
            read = [result for result in saved if not result.dropped]
    except InputError:
        return
    assert all(result.detections.boxes.tolist() == [[result.stamp_ns - 1, 0, 50, 50]] for result in read)


def test_what_a_run_announces_is_latched_in_its_bag(tmp_path):
    save_results(
        tmp_path / "bag",
        [Result("a", 1, 9, 9, detections())],
        {"calibration": "none", "model_classes": [], "min_score": 0},
    )
    with Reader(tmp_path / "bag") as bag:
        offers = {one.topic.rpartition("/")[2]: one.ext.offered_qos_profiles for one in bag.connections}
    assert [offers[name][0].durability.name for name in ("label_info", "settings")] == ["TRANSIENT_LOCAL"] * 2
