"""Which fast path runs, and what happens when it cannot."""

import json

import numpy as np
import pytest
import torch
from made import assert_same, disagreement

from uq_tta_ros import Detector, InputError
from uq_tta_ros.runtimes import choice, int8
from uq_tta_ros.runtimes.eager import Eager
from uq_tta_ros.runtimes.ranges import SHIPPED, Range, Ranges

INT8 = pytest.mark.skipif(not int8.chip_gains(), reason="needs a CPU with AVX2")
SMALL = {"method": "fast", "size": 320}


@INT8
def test_int8_is_the_default_for_our_methods_and_not_for_the_papers(detector):
    assert detector().engine.description == "cpu, OpenVINO, int8" and not detector().engine.fallback
    assert "int8" not in detector().changed(method="paper").engine.description


def test_a_chip_that_does_not_gain_keeps_floats(data, monkeypatch):
    monkeypatch.setattr(int8, "chip_gains", lambda: False)
    engine = Detector(device="cpu", **SMALL).engine
    assert "OpenVINO" in engine.description and "int8" not in engine.description and not engine.fallback


@INT8
def test_int8_that_disagrees_with_the_plain_path_is_not_used(detector, street, tmp_path, caplog):
    ranges = json.loads(SHIPPED.read_text())
    for layer in ranges["layers"].values():
        layer["high"] /= 20
    (tmp_path / "bad.json").write_text(json.dumps(ranges))
    one = Detector(device="cpu", ranges=tmp_path / "bad.json", **SMALL)
    assert "int8 disagrees with the plain path" in one.engine.fallback and one.engine.fallback in caplog.text
    assert "int8" not in one.engine.description and len(one(street))
    with pytest.raises(InputError, match="int8 disagrees"):
        Detector(ranges=tmp_path / "bad.json", precision="int8", **SMALL)


@INT8
def test_other_weights_run_in_int8_with_ranges_of_their_own(cli, detector, data, street, tmp_path):
    other, out = {"model": "yolov5n.pt", "device": "cpu"}, tmp_path / "ranges.json"
    assert "uq-tta quantise" in detector(model="yolov5n.pt").engine.fallback
    assert "Wrote" in cli("quantise", data / "coco/fit/images", "--frames", 30, "--out", out, "--model", "yolov5n.pt")
    one = Detector(**other, ranges=out)
    assert "int8" in one.engine.description
    assert disagreement(detector(model="yolov5n.pt")(street), one(street))["boxes"] < 1
    with pytest.raises(InputError, match="made for other weights"):
        Detector(ranges=out)


def test_ranges_need_enough_frames_and_a_sound_file(cli, folder, tmp_path):
    with pytest.raises(InputError, match="6 usable frames"):
        cli("quantise", folder, "--out", tmp_path / "a.json", "--model", "yolov5n.pt", "--size", 160)
    (tmp_path / "a.json").write_text(SHIPPED.read_text()[:900])
    with pytest.raises(InputError, match="ranges: cannot use"):
        Detector(ranges=tmp_path / "a.json")


def test_many_shapes_in_turn_are_each_compiled_once(data, street, monkeypatch):
    one = Detector(device="cpu", model="yolov5n.pt", method="single", size=320, blind_check=False)
    frames = [street[:height, :width] for side in range(96, 320, 32) for width, height in ((320, side), (side, 320))]
    first = [one.run(frame).faint for frame in frames]
    monkeypatch.setattr(one.plan.runtime, "_compile", None)
    for frame, expected in zip(frames, first):
        assert_same(one.run(frame).faint, expected)


class Wrong(Eager):
    def __init__(self, model, device, half, compiling):
        super().__init__(model, device, half=False)

    def table(self, *arguments):
        table = super().table(*arguments)
        return table | {"filled": np.zeros_like(table["filled"])}


@pytest.mark.parametrize(("graphs", "why"), [(choice.CudaGraphs, "cannot be built"), (Wrong, "disagrees")])
def test_the_plain_path_stands_in_for_a_cuda_graph_and_says_why(detector, street, monkeypatch, caplog, graphs, why):
    """The CPU is taken for a GPU, on which no graph can be captured."""
    expected = detector(runtime="eager").changed(**SMALL)(street)
    monkeypatch.setattr(choice, "CudaGraphs", graphs)
    monkeypatch.setattr(choice.Runtimes, "_openvino", choice.Runtimes._cuda_graph)
    one = Detector(device="cpu", **SMALL)
    assert f"the CUDA graph in fp16 {why}" in one.engine.fallback and one.engine.fallback in caplog.text
    assert (
        one.engine.description == "cpu, eager PyTorch, fp32"
        and next(one.plan.model.parameters()).dtype == torch.float32
    )
    assert_same(one(street), expected)


def test_a_network_that_openvino_cannot_convert_runs_plainly(data, street, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.delattr(torch.export, "export")
    one = Detector(device="cpu", **SMALL)
    assert "OpenVINO cannot convert" in one.engine.fallback and "eager" in one.engine.description and len(one(street))


@INT8
@pytest.mark.parametrize("kernel", [1, 3])
@pytest.mark.parametrize("inputs", [3, 32, 36])
def test_int8_does_not_overflow_at_the_top_level(inputs, kernel):
    generator = np.random.default_rng(0)
    # Few weights are large, as in a real network, and each output has them at other places.
    weights = (generator.random((64, inputs, kernel, kernel)) ** 30).astype(np.float32)
    pixels = int8.ops.parameter([1, inputs, 8, 8], np.float32)
    layer = int8.ops.convolution(pixels, int8.ops.constant(weights), [1, 1], [0, 0], [0, 0], [1, 1], name="layer")
    ranges = Ranges(weights_sha256="", measured_on="", layers={"layer": Range(low=0, high=1, means=[0] * inputs)})
    network = int8.quantise(int8.openvino.Model([layer], [pixels]), ranges)
    compiled = int8.openvino.Core().compile_model(network, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})

    steps = int8._largest_pair(weights) / 127
    expected = (np.round(weights / steps) * steps).sum((1, 2, 3))
    np.testing.assert_allclose(compiled(np.ones((1, inputs, 8, 8), np.float32))[0][0, :, 0, 0], expected, 1e-4, 1e-9)
