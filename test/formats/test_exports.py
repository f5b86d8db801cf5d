"""The same two cars, as each tool exports them."""

import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from uq_tta_ros import InputError
from uq_tta_ros.evaluation.pairing import Pairing
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.settings import ROAD_CLASSES

BOXES = [[100, 50, 300, 150], [400, 200, 600, 300]]  # in a frame of 800×400
YOLO = "0 0.25 0.25 0.25 0.25\n0 0.5 0.5 0.75 0.5 0.75 0.75 0.5 0.75\n"
HASHED = "a_jpg.rf.0123456789abcdef0123456789abcdef"


def coco(name="a.jpg", images=(), **more):
    first = {"id": 1, "image_id": "7", "category_id": 1, "bbox": [300, 150, -200, -100], "iscrowd": "0"} | more
    second = {"id": 2, "image_id": 7, "category_id": 1, "bbox": [], "segmentation": [[400, 200, 600, 200, 600, 300]]}
    images = [{"id": 7, "file_name": name, "width": 800, "height": 400}, *images]
    return json.dumps({"categories": [{"id": 1, "name": "car"}], "images": images, "annotations": [first, second]})


def voc(first="<xmin>300</xmin><ymin>50</ymin><xmax>100</xmax><ymax>150.0</ymax>"):
    part = "<part><name>wheel</name><bndbox><xmin>1</xmin></bndbox></part>"
    polygon = "<polygon><x1>400</x1><y1>200</y1><x2>600</x2><y2>300</y2></polygon>"
    return (
        "<annotation><filename>stale.jpg</filename><size><width>800</width><height>400</height></size>"
        f"<object><name>Car</name>{part}<difficult>0</difficult><bndbox>{first}</bndbox></object>"
        f"<object><name>car</name>{polygon}</object></annotation>"
    )


def label_studio():
    upright = {"x": 37.5, "y": 12.5, "width": 12.5, "height": 50, "rotation": 90, "rectanglelabels": ["Car"]}
    polygon = {"points": [[50, 50], [75, 50], [75, 75]], "polygonlabels": ["Car"]}
    result = [{"original_width": 800, "original_height": 400, "value": value} for value in (upright, polygon)]
    return json.dumps([{"data": {"image": "/data/upload/1/0badf00d-a.jpg"}, "annotations": [{"result": result}]}])


def bdd():
    box, polygon = dict(zip(("x2", "y2", "x1", "y1"), BOXES[0])), [{"vertices": [[400, 200], [600, 300]]}]
    return json.dumps(
        [{"name": "a.jpg", "labels": [{"category": "car", "box2d": box}, {"category": "car", "poly2d": polygon}]}]
    )


CVAT_SHAPES = '<box {0} xtl="150" ytl="0" xbr="250" ybr="200" rotation="90"/><polygon {0} points="400,200;600,300"/>'
CVAT_IMAGES = '<annotations><image name="a.jpg" width="800" height="400">{}</image></annotations>'
CVAT_VIDEO = (
    '<annotations><meta><task><stop_frame>2</stop_frame></task></meta><track label="car">{}</track></annotations>'
)
KITTI = "".join(f"Car 0.00 0 -1.5 {a} {b} {c} {d} 1.6 1.6 3.2 -0.6 1.6 25.0 -1.5\n" for a, b, c, d in BOXES)
# The name of a frame, and the files of the export, with the labels first.
EXPORTS = {
    "BDD100K": ("a.jpg", {"labels.json": bdd()}),
    "CVAT YOLO": (
        "clip-0000001",
        {"obj_train_data/frame_000000.txt": YOLO, "obj.names": "car\n", "train.txt": "data/x.PNG"},
    ),
    "CVAT Ultralytics": (
        "images/train/a.jpg",
        {"labels/train/a.txt": "0 .25 .25 .25 .25 3\n0 .625 .625 -.25 .25 4", "data.yaml": "names: {0: car}"},
    ),
    "CVAT COCO": ("a.jpg", {"annotations/instances_default.json": coco(), "annotations/captions_default.json": coco()}),
    "CVAT VOC": (
        "JPEGImages/a.jpg",
        {"Annotations/a.xml": voc(), "ImageSets/Main/default.txt": "a", "labelmap.txt": "car:0::"},
    ),
    "CVAT images": ("a.jpg", {"annotations.xml": CVAT_IMAGES.format(CVAT_SHAPES.format('label="car"'))}),
    "CVAT video": ("clip-0000002", {"annotations.xml": CVAT_VIDEO.format(CVAT_SHAPES.format('frame="1" outside="0"'))}),
    "CVAT MOT": (
        "clip-0000001",
        {"gt/gt.txt": "1,1,101,51,200,100,1,2,1\n1,2,401,201,200,100,1,2,1\n", "gt/labels.txt": "bus\ncar"},
    ),
    "Label Studio": ("a.jpg", {"project-1.json": label_studio()}),
    "Label Studio YOLO": (
        "a.jpg",
        {"labels/0badf00d-a.txt": YOLO, "classes.txt": "car", "notes.json": '{"categories": []}'},
    ),
    "Label Studio COCO": ("images/0badf00d-a.jpg", {"result.json": coco("images\\0badf00d-a.jpg")}),
    "Roboflow YOLO": (
        f"valid/images/{HASHED}.jpg",
        {
            f"valid/labels/{HASHED}.txt": YOLO,
            "data.yaml": "names: [car]",
            "README.roboflow.txt": "1 image",
            "README.dataset.txt": "",
        },
    ),
    "Roboflow Darknet": (f"{HASHED}.jpg", {f"train/{HASHED}.txt": YOLO, "train/_darknet.labels": "car"}),
    "Roboflow COCO": (
        f"train/{HASHED}.jpg",
        {"train/_annotations.coco.json": coco(f"{HASHED}.jpg"), "README.roboflow.txt": "x"},
    ),
    "Roboflow VOC": (f"train/{HASHED}.jpg", {f"train/{HASHED}.xml": voc()}),
    "KITTI": (
        "image_2/000001.png",
        {"label_2/000001.txt": KITTI, "label_2/000002.txt": "", "calib/000001.txt": "P0: 1 2 3"},
    ),
}


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
        (root / name).with_name(f"._{name.rpartition('/')[2]}").write_bytes(b"\0\5\x16\7\xff")
    return root


def cars(root, name):
    frames = read_labels(root)
    truth = ClassMap(ROAD_CLASSES, frames).truth(Pairing(frames).find(name), 800, 400)
    assert truth.classes.tolist() == [2] * len(truth.boxes) and not truth.ignored.any()
    return truth.boxes


@pytest.mark.parametrize("export", EXPORTS)
def test_the_root_of_an_export_is_read_as_it_comes(tmp_path, export):
    name, files = EXPORTS[export]
    np.testing.assert_allclose(cars(write(tmp_path / "a/b/c", files), name), BOXES, atol=1e-6)


@pytest.mark.parametrize("export", EXPORTS)
@settings(max_examples=15)
@given(share=st.floats(0.02, 1))
def test_cut_off_labels_fail_clearly_or_give_only_right_boxes(tmp_path_factory, export, share):
    name, files = EXPORTS[export]
    labels, text = next(iter(files.items()))
    root = write(tmp_path_factory.mktemp("cut") / "a/b", files | {labels: text[: int(share * len(text))]})
    try:
        boxes = cars(root, name)
    except InputError:
        return
    # Plain text has no mark of its end, so a last line that was cut may still be a line.
    whole = len(boxes) - labels.endswith(".txt") * bool(len(boxes))
    np.testing.assert_allclose(boxes[:whole], np.reshape(BOXES[:whole], (-1, 4)), atol=1e-6)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.json": coco(images=[{"id": "7", "file_name": "b.jpg"}])}, "two images have the id 7"),
        ({"a.json": coco(None)}, "file_name None"),
        ({"a.json": coco(iscrowd="perhaps")}, "neither true nor false"),
        ({"a.json": bdd().replace("00", "e-1").replace("50", "e-2").replace(" e", " 1e")}, "between 0 and 1"),
        ({"a.xml": voc("<xmin>1</xmin>")}, "'ymin' is missing"),
        (
            {"labels/a.txt": YOLO, "data.yaml": "names: [car]", "old.yaml": "names: [bus]"},
            "data.yaml and .*old.yaml disagree",
        ),
        ({"labels/a.txt": YOLO, "classes.txt": "car\n\nbus"}, "empty line"),
        ({"a.txt": KITTI, "b.txt": "Car 1 2"}, "b.txt is not in KITTI's layout"),
        ({"a.json": "{}"}, "not in a known format"),
    ],
)
def test_what_is_ambiguous_is_refused_by_its_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_labels(write(tmp_path / "a/b", files))


def test_an_image_that_cvat_lists_without_a_file_is_empty(tmp_path):
    files = EXPORTS["CVAT Ultralytics"][1] | {"train.txt": "data/images/train/a.jpg\ndata/images/train/b.jpg"}
    assert not len(cars(write(tmp_path / "a/b", files), "b.jpg"))


def test_frames_numbered_from_one_are_not_taken_for_cvats(tmp_path):
    frames = read_labels(write(tmp_path, {"frame_000001.txt": YOLO}), class_names="car")
    assert Pairing(frames).find("clip-0000002") is None


def test_kittis_own_files_equal_their_conversion(data):
    converted = {frame.name[:-4]: frame for frame in read_labels(data / "kitti/check/labels.json")}
    own = read_labels(data / "kitti/check/label_2")
    assert len(own) == len(converted)
    for frame in own:
        truths = (ClassMap(ROAD_CLASSES, [one]).truth(one, 0, 0) for one in (frame, converted[frame.name]))
        first, second = (sorted(np.column_stack(truth).round(2).tolist()) for truth in truths)
        assert first == second


def test_a_place_in_the_world_is_not_taken_for_mots_class(tmp_path):
    (tmp_path / "gt.txt").write_text("1,1,88,99,61,218,1,4.48,5.5,\n1,2,181,95,75,227,1,2,4.4,\n")
    assert list(Pairing(read_labels(tmp_path / "gt.txt")).find("000001.jpg").categories) == ["person", "person"]


@pytest.mark.parametrize("line", ["1,1,88,99,61,218,1", "1,1,88,99,61,218,1,-1,1"])
def test_mot_lines_without_a_class_are_refused_where_there_are_several(tmp_path, line):
    (tmp_path / "gt.txt").write_text(line)
    (tmp_path / "labels.txt").write_text("truck\ncar\n")
    with pytest.raises(InputError, match="names several classes"):
        read_labels(tmp_path / "gt.txt")


def test_mot_sequences(data):
    pairing = Pairing(read_labels(data / "mot"))
    first = pairing.find("TUD-Stadtmitte/img1/000001.jpg")
    assert (len(pairing.labels), first.size, set(first.categories)) == (354 + 179, (640, 480), {"person"})
    assert first.boxes[0].tolist() == pytest.approx([87, 98, 148.08, 316.56])
    assert Pairing(read_labels(data / "mot/TUD-Stadtmitte/gt/gt.txt")).find("000001.jpg").name == first.name
