"""The whole pipeline out as one file, and files in as models."""

import json

import cv2
import numpy as np
import onnx
import pytest
import torch
from conftest import ROOT, run_python
from made import assert_same, untrained
from torchvision.ops import box_iou

from uq_tta_ros import BlindWarning, Detector, InputError
from uq_tta_ros.models.library import ultralytics
from uq_tta_ros.onnx_sessions import onnxruntime
from uq_tta_ros.settings import METHODS

PLAIN = {"runtime": "eager", "precision": "full"}
# Each is marked as supported in docs/operators.md of onnx/onnx-tensorrt.
TENSORRT = """
Abs Add And ArgMax Asinh AveragePool Cast Clip Concat ConstantOfShape Conv CumSum Div Equal Exp Expand Floor Gather
GatherElements GatherND Greater GreaterOrEqual Identity Less LessOrEqual Log MatMul Max MaxPool Min Mod Mul Neg
NonMaxSuppression Not Or Pad Pow Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceSum Reshape Resize
Round ScatterElements Shape Sigmoid Slice Split Sqrt Squeeze Sub Tanh Tile TopK Transpose Unsqueeze Where
"""


def test_plain_onnx_runtime_gives_the_detectors_answers(exported, detector, street, files):
    frames = np.stack([street, street * 0, cv2.imread(str(files[0]))])
    names = ["boxes", "covariances", "scores", "labels", "count", "overflow", "blind"]
    session = onnxruntime().InferenceSession(exported, providers=["CPUExecutionProvider"])
    boxes, covariances, scores, labels, count, overflow, blind = session.run(names, {"image": frames})
    assert blind.tolist() == [False, True, False] and not overflow.any() and count[0] > 10
    for index, frame in enumerate(frames):
        expected, rows = detector(**PLAIN).run(frame).found, (index, slice(count[index]))
        assert [expected.names[label] for label in labels[rows]] == expected.labels.tolist()
        np.testing.assert_allclose(boxes[rows], expected.boxes, atol=0.3)
        np.testing.assert_allclose(scores[rows], expected.scores, atol=0.01)
        sigmas = (np.sqrt(one.diagonal(axis1=1, axis2=2)) for one in (covariances[rows], expected.covariances))
        np.testing.assert_allclose(*sigmas, rtol=0.05)
        assert not scores[index, count[index] :].any()


def test_the_file_is_standard_keeps_to_tensorrts_operators_and_names_no_path(exported):
    model = onnx.load(exported)
    onnx.checker.check_model(model)
    assert not model.functions and {node.domain for node in model.graph.node} == {""}
    assert {node.op_type for node in model.graph.node} <= {*TENSORRT.split()}
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.value_info}
    uses, kinds = (
        {(node.op_type, types.get(node.input[0])) for node in model.graph.node if node.input},
        onnx.TensorProto,
    )
    assert kinds.DOUBLE not in types.values()
    assert not uses & {("Equal", kinds.BOOL), ("Clip", kinds.INT64), ("CumSum", kinds.INT64)}
    assert str(ROOT).encode() not in exported.read_bytes()


def test_the_detector_runs_the_file_without_pytorch(exported, street, tmp_path):
    cv2.imwrite(str(tmp_path / "street.png"), street)
    done = run_python(
        f"""
import sys
sys.modules |= dict.fromkeys(["torch", "torchvision", "ultralytics", "openvino", "av", "matplotlib"])
from uq_tta_ros.cli import main
sys.argv = ["uq-tta", "detect", "street.png", "--out", "a.jsonl", "--model", {str(exported)!r}]
main()
""",
        cwd=tmp_path,
    )
    assert done.returncode == 0, done.stderr
    line, expected = json.loads((tmp_path / "a.jsonl").read_text()), Detector(model=exported)(street)
    assert [one["box"] for one in line["detections"]] == expected.boxes.tolist() and expected.calibrated.all()
    assert line["settings"]["calibration"] == "general"


def test_filters_may_change_and_all_else_is_fixed(exported, street):
    one = Detector(model=exported, min_score=0.1, classes="all")
    everything, some = one(street), one.changed(min_score=0.6, classes="car")(street)
    assert_same(some, everything[(everything.scores > 0.6) & (everything.labels == "car")])
    with pytest.warns(BlindWarning):
        assert one(street * 0).blind
    with pytest.raises(InputError, match="method: it is fixed"):
        Detector(model=exported, method="fast")
    with pytest.raises(InputError, match="--width 640 --height 480"):
        one(street[:480, :640])


def test_what_cannot_be_exported_or_loaded_is_refused_by_cause(cli, exported, tmp_path):
    for flags, cause in (
        (("--method", "mc-dropout"), "random masks"),
        (("--precision", "int8"), "full or half"),
        (("--model", "kitti_int8.onnx"), "in ONNX already"),
    ):
        with pytest.raises(InputError, match=cause):
            cli("export", "--out", tmp_path / "a.onnx", *flags)
    with pytest.raises(InputError, match="--overwrite"):
        cli("export", "--out", exported)
    for content in (b"", exported.read_bytes()[:99_000]):
        (tmp_path / "a.onnx").write_bytes(content)
        with pytest.raises(InputError, match="cannot load"):
            Detector(model=tmp_path / "a.onnx")


@pytest.mark.parametrize(("architecture", "options"), [("yolov8n", {}), ("yolo11n", {"dynamic": True})])
def test_a_network_that_ultralytics_exported_gives_its_checkpoints_boxes(tmp_path, architecture, options):
    untrained(f"{architecture}.yaml", tmp_path / "best.pt")
    ultralytics().YOLO(tmp_path / "best.pt").export(format="onnx", imgsz=160, simplify=False, **options)
    both = (Detector(model=tmp_path / name, device="cpu", runtime="eager") for name in ("best.onnx", "best.pt"))
    noise = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    ours, theirs = (one.plan.candidates(noise, METHODS["output-redundancy"]) for one in both)
    assert ours.filled.sum() > 100
    np.testing.assert_allclose(ours.boxes, theirs.boxes, atol=0.05)
    np.testing.assert_allclose(ours.scores, theirs.scores, rtol=0.01, atol=1e-6)


def test_a_quantised_network_of_other_classes_finds_them(data):
    one, frame = Detector(model="kitti_int8.onnx"), cv2.imread(str(sorted((data / "kitti/check/images").iterdir())[40]))
    found = one(frame)
    theirs = ultralytics().YOLO(data / "weights/kitti_int8.onnx", task="detect").predict(frame, conf=0.5)[0].boxes.xyxy
    assert len(theirs) and (box_iou(theirs, torch.from_numpy(found.boxes)).amax(1) > 0.7).all()
    assert "ONNX Runtime" in one.engine.description and not found.calibrated.any()
