import json
import logging
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import torch
from conftest import run_python
from made import GPU, assert_same, detections, disagreement, record, share_alike
from torchvision.ops import box_iou

from uq_tta_ros import BlindWarning, Detector, InputError
from uq_tta_ros.evaluation.matching import match
from uq_tta_ros.evaluation.truth import ClassMap
from uq_tta_ros.formats.labels import read_labels
from uq_tta_ros.settings import ROAD_CLASSES

NO_GPU = pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
RUNTIMES = [
    ("cpu", "eager"),
    ("cpu", "openvino"),
    pytest.param("cuda", "eager", marks=GPU),
    pytest.param("cuda", "cuda-graph", marks=GPU),
]
LIMITS = {
    "full": {"boxes": 0.1, "scores": 0.02, "covariances": 0.1},
    "auto": {"boxes": 0.3, "scores": 0.06, "covariances": 0.3},
}


@pytest.mark.parametrize("model", ["yolov5s.pt", "yolov5n.pt"])
@pytest.mark.parametrize(("device", "runtime"), RUNTIMES)
def test_single_is_plain_yolov5(detector, data, model, device, runtime):
    one = detector(model=model, device=device, runtime=runtime, precision="full").changed(
        method="single", classes="all"
    )
    alike = wanted = found = 0
    for name, boxes in json.loads((data / "weights/expected-single-pass.json").read_text())[model].items():
        ours = one(cv2.imread(str(data / "bdd/check/images" / name)))
        theirs = detections(*(record(**box) for box in boxes))
        alike += share_alike(theirs, ours, 1.5, 0.02) * len(theirs) if boxes else 0
        wanted, found = wanted + len(theirs), found + len(ours)
    assert alike >= 0.95 * max(wanted, found) > 100


@pytest.mark.parametrize("method", ["balanced", "paper"])
@pytest.mark.parametrize("precision", ["full", "auto"])
@pytest.mark.parametrize(("device", "runtime"), RUNTIMES[1:])
def test_fast_paths_agree_with_the_plain_one(detector, street, method, precision, device, runtime):
    plain = detector(runtime="eager").changed(method=method)(street)
    fast = detector(model="yolov5s.pt", device=device, runtime=runtime, precision=precision).changed(method=method)
    for _ in range(3):
        fast(street[::-1])  # its buffers now hold another frame
    assert not fast.engine.fallback
    assert share_alike(plain, fast(street), *((1.5, 0.03) if precision == "full" else (4, 0.06))) >= 0.85
    gaps, limits = disagreement(plain, fast(street)), LIMITS[precision]
    assert all(gaps[name] < limit for name, limit in limits.items()), gaps


@pytest.mark.parametrize(("device", "runtime"), RUNTIMES)
def test_a_batch_of_any_sizes_gives_what_each_frame_does(detector, street, device, runtime):
    one = detector(model="yolov5s.pt", device=device, runtime=runtime, precision="full").changed(method="fast")
    images = [street, street[:400, :600], street * 0, street[:, ::-1], street[..., 0]]
    with pytest.warns(BlindWarning):
        batch = one.batch(iter(images))
    assert [found.blind for found in batch] == [False, False, True, False, False] and one.batch([]) == []
    for image, found in zip(images, batch):
        assert_same(found, one.run(image).found, 1e-2 if device == "cuda" else 1e-6)
    with pytest.raises(InputError, match="a list of images"):
        one.batch(street)


def test_half_precision_decodes_boxes_in_full(detector, street):
    small = {"runtime": "eager", "model": "yolov5n.pt", "method": "single", "size": 320}
    assert share_alike(detector(**small)(street), detector(**small, precision="half")(street), 1.5, 0.02) >= 0.85


def test_the_default_is_calibrated_and_sorted(detector, street):
    found = detector()(street)
    assert len(found) > 10 and found.calibrated.all() and set(found.labels) <= set(ROAD_CLASSES)
    assert (np.diff(found.scores) <= 0).all() and found.scores.min() > 0.25
    np.testing.assert_allclose(found.class_probabilities.sum(1), 1)
    assert len(found[found.labels == "car"]) == (found.labels == "car").sum() and len(found[0]) == 1


def test_min_score_and_classes_only_filter(detector, street):
    everything = detector().changed(min_score=0.1, classes="all")(street)
    some = detector().changed(min_score=0.6, classes="Car, person")(street)
    assert_same(some, everything[(everything.scores > 0.6) & np.isin(everything.labels, ["car", "person"])])


def test_real_riders_and_what_they_ride_stay_two_objects(detector, data):
    frames = [frame for frame in read_labels(data / "bdd/fit/labels.json") if "rider" in frame.categories][:20]
    classes, both = ClassMap(ROAD_CLASSES, frames), 0
    for frame in frames:
        found = detector()(cv2.imread(str(data / "bdd/fit/images" / frame.name)))
        right = found[match(found, True, classes.truth(frame, 0, 0), classes).found["hit"]]
        people, cycles = (right[np.isin(right.labels, names)] for names in ("person", ["bicycle", "motorcycle"]))
        both += (box_iou(torch.from_numpy(people.boxes), torch.from_numpy(cycles.boxes)) > 0.15).sum()
    assert both >= 5


@pytest.mark.parametrize("shape", [(1, 1, 3), (3, 2000, 3), (900, 40, 3), (100, 100)])
def test_any_shape_runs(detector, shape):
    found = detector(model="yolov5n.pt").changed(blind_check=False)(np.full(shape, 90, np.uint8))
    assert found.boxes.shape == (0, 4) and found.covariances.shape == (0, 4, 4)


def test_a_view_into_an_array_is_as_good_as_a_copy(detector, street):
    view = street[:, ::-1]
    view.flags.writeable = False
    assert_same(detector()(view), detector()(view.copy()))


def test_threads_may_share_a_detector(detector, street):
    images = [street, street[:, ::-1], street // 2] * 2
    with ThreadPoolExecutor(3) as pool:
        for image, found in zip(images, list(pool.map(detector(), images))):
            assert_same(found, detector()(image))


def test_mc_dropout_is_seeded_and_varies_between_passes(detector, street):
    one = detector().changed(method="mc-dropout")
    assert_same(one(street), one(street))
    assert len(set(one.plan.candidates(street).view[0].bincount().tolist())) > 1


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (None, "NumPy array, not NoneType"),
        (np.zeros((9, 9, 3)), "float64"),
        (np.zeros((3, 90, 90), np.uint8), r"\(3, 90, 90\)"),
        (np.zeros((0, 9, 3), np.uint8), "empty"),
        (np.broadcast_to(np.uint8(0), (20000, 20000, 3)), "limit"),
    ],
)
def test_bad_arrays_are_refused(detector, image, cause):
    with pytest.raises(InputError, match=cause):
        detector()(image)


def test_a_network_that_gives_nan_is_an_error_and_not_an_empty_scene(data, street):
    one = Detector(device="cpu", runtime="eager", model="yolov5n.pt", method="single")
    next(one.plan.model.network.parameters()).fill_(np.nan)
    with pytest.raises(FloatingPointError):
        one(street)


@NO_GPU
def test_cuda_without_a_gpu_is_an_error_and_auto_says_what_it_chose(data, caplog):
    with pytest.raises(InputError, match="0 CUDA GPUs"):
        Detector(device="cuda")
    with pytest.raises(InputError, match="cuda-graph cannot run on device cpu"):
        Detector(runtime="cuda-graph")
    with caplog.at_level(logging.INFO):
        Detector(runtime="eager")
    assert "auto chose cpu" in caplog.text


def test_without_openvino_the_plain_path_runs_and_says_so(data):
    hidden = "import sys; sys.modules['openvino'] = None; from uq_tta_ros import Detector"
    done = run_python(f"{hidden}; print(Detector(device='cpu').plan.runtime.description)")
    assert "eager" in done.stdout and "OpenVINO is not installed" in done.stderr


def test_a_first_run_opens_no_socket_and_leaves_the_threads_alone(data, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    done = run_python(
        """
import sys, cv2, numpy, torch
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname"):
        print(event, flush=True)
        raise OSError
sys.addaudithook(refuse)
from uq_tta_ros import Detector
threads = cv2.getNumThreads(), torch.get_num_threads()
Detector(device="cpu", model="yolov5n.pt")(numpy.zeros((90, 90, 3), "uint8"))
print(threads == (cv2.getNumThreads(), torch.get_num_threads()))
"""
    )
    assert done.stdout.split() == ["True"], done.stderr


def test_one_run_gives_the_faint_detections_and_the_stage_times(detector, street):
    found, faint, milliseconds, _ = detector().run(street, timed=True)
    assert_same(found + faint, detector().changed(min_score=0.05)(street))
    assert len(faint) and (found.gate95 == 9.49).all()
    assert {"Network", "Calibration"} < milliseconds.keys() and not detector().run(street).milliseconds


def test_the_run_that_converts_the_network_answers_as_later_ones_do(data, street, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert_same(*(Detector(device="cpu", model="yolov5n.pt")(street) for _ in range(2)))


@NO_GPU
def test_a_gpu_that_is_counted_but_cannot_run_is_passed_over_or_named(data, monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    assert (
        Detector(runtime="eager", model="yolov5n.pt").plan.runtime.device.type == "cpu" and "passed over" in caplog.text
    )
    with pytest.raises(InputError, match="cannot use it"):
        Detector(device="cuda", model="yolov5n.pt")
