import json
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from made import labelled

from uq_tta_ros import InputError
from uq_tta_ros.evaluation.pairing import Pairing, group_frames
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.settings import ROAD_CLASSES

BOX = [10, 20, 30, 40]
CAR = {"category": "Car", "box2d": dict(zip(("x1", "y1", "x2", "y2"), BOX))}


@pytest.mark.parametrize(
    ("path", "frames", "boxes", "cars", "crowd"),
    [
        ("labels/2018_combined/example_3.json", 2, 13, 2, 0),
        ("labels/2018_per_image/cabc30fc-e7726578.json", 1, 9, 6, 0),
        ("labels/2018_per_image", 1, 9, 6, 0),
        ("labels/det_20/det_train.json", 2, 13, 2, 0),
        ("labels/det_20/annotation.json", 1, 10, 4, 0),
        ("labels/box_track_20/track_sample_anns.json", 202, 3241, 2726, 132),
        ("labels/coco/cocoformat_track_sample_annotations.json", 202, 3241, 2726, 132),
        ("labels/official/example_annotation.json", 1, 4, 4, 0),
        ("labels/official/example_ignore_annotation.json", 2, 2, 0, 0),
        ("tracking/labels", 12, 241, 196, 6),
    ],
)
def test_each_real_layout(data, path, frames, boxes, cars, crowd):
    read = read_labels(data / "formats" / path)
    counts = Counter(category for frame in read for category in frame.categories)
    assert (len(read), counts.total(), counts["car"], sum(f.crowd.sum() for f in read)) == (frames, boxes, cars, crowd)


def test_conditions_are_read(data):
    for path in ("2018_combined/example_3.json", "2018_per_image"):
        assert set(read_labels(data / "formats/labels" / path)[0].conditions) == {"weather", "timeofday"}


def test_json_with_a_bom_and_crlf(tmp_path):
    text = json.dumps([{"name": "é.jpg", "labels": [CAR]}], indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.JSON").write_text(text, encoding="utf-8-sig")
    (frame,) = read_labels(tmp_path)
    assert (frame.name, frame.categories, frame.boxes.tolist()) == ("é.jpg", ("car",), [BOX])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        ('[{"name": "a", "labels": [', "not valid JSON"),
        ("[]", "no labelled frames"),
        ('[{"labels": []}]', "'name' is missing"),
        ('[{"name": "a", "boxes": [[1, 2, 3, 4]]}]', "no frame has"),
    ],
)
def test_bad_json_names_the_cause(tmp_path, text, cause):
    (tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_labels(tmp_path / "a.json")


def test_a_large_file_is_streamed(tmp_path):
    lane = {"category": "lane", "poly2d": [{"vertices": [[1.123456, 2.123456]] * 300}]}
    (tmp_path / "a.json").write_text(json.dumps([{"name": str(n), "labels": [CAR, lane]} for n in range(1000)]))
    tracemalloc.start()
    frames = read_labels(tmp_path / "a.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(frames) == 1000 and peak < (tmp_path / "a.json").stat().st_size / 3


def test_yolo_text_labels(tmp_path):
    (tmp_path / "classes.txt").write_text("\ufeffPerson\r\nCar\r\n\r\n")
    (tmp_path / "a.txt").write_text("\ufeff\r\n1\t0.5 0.5  0.25 0.5\r\n")
    (tmp_path / "empty.txt").write_text("")
    frames = read_labels(tmp_path)
    truth = ClassMap(ROAD_CLASSES, frames).truth(frames[0], 800, 400)
    assert (len(frames), truth.boxes.tolist(), truth.classes.tolist()) == (2, [[300, 100, 500, 300]], [2])
    for line, cause in (
        ("1 400 200 50 50", "from 0 to 1"),
        ("7 .5 .5 .1 .1", "class 7"),
        ("1 0,5 0,5 0,1 0,1", "five numbers"),
    ):
        (tmp_path / "a.txt").write_text(line)
        with pytest.raises(InputError, match=f"a.txt, line 1: .*{cause}"):
            read_labels(tmp_path)


def test_aliases_and_ignore_regions():
    frame = labelled(
        "a", *((BOX, name) for name in ("rider", "bike", "van", "other person", "traffic sign")), (BOX, "car", True)
    )
    classes = ClassMap(ROAD_CLASSES, [frame])
    truth = classes.truth(frame, 0, 0)
    assert [classes.names[index] for index in truth.classes] == ["person", "bicycle", "car", "person", "car"]
    assert truth.ignored.tolist() == [False, False, False, True, True]
    assert classes.unused_categories == ["traffic sign"]
    assert ClassMap(("Pedestrian", "Rider"), [frame]).truth(frame, 0, 0).classes[0] == 1


def test_labels_made_for_another_size_are_refused():
    frame = labelled("a", (BOX, "car"), size=(1280, 720))
    with pytest.raises(InputError, match="labelled at 1280×720"):
        ClassMap(ROAD_CLASSES, [frame]).truth(frame, 640, 360)


def test_names_match_despite_case_suffix_and_folders():
    frames = [labelled(name) for name in ("Café", "video\\b.jpg", "c.jpg", "one/0.jpg", "two/0.jpg", "unused.jpg")]
    pairing = Pairing(frames)
    assert [pairing.find(name) for name in ("cafe\u0301.PNG", "b.jpg", "x/c.jpg", "two/0.jpg")] == [
        *frames[:3],
        frames[4],
    ]
    assert pairing.find("three/0.jpg") is None
    assert (pairing.unlabelled, pairing.unused) == (["three/0.jpg"], ["one/0.jpg", "unused.jpg"])
    for name, cause in (("0.jpg", "fits several"), ("y/c.jpg", "both fit")):
        with pytest.raises(InputError, match=cause):
            pairing.find(name)
    with pytest.raises(InputError, match=r"'other\.jpg'.*'Café'"):
        pairing.require_any(["other.jpg"])


def test_frames_group_by_video_then_drive_then_block():
    frames = [
        labelled("a", video="v"),
        labelled("b", video="v"),
        labelled("0000f77c-6257be58.jpg"),
        labelled("0000f77c-cb820c98.jpg"),
    ]
    assert group_frames(frames).tolist() == [1, 1, 0, 0]
    assert np.bincount(group_frames([labelled(str(n)) for n in range(400)])).tolist() == [20] * 20
