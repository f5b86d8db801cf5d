"""One node, kept running, against everything that a camera and an operator may do."""

import json
import sys
import time
from importlib.util import find_spec
from subprocess import Popen

import cv2
import numpy as np
import pytest
from conftest import ROOT, need
from made import assert_same, empty_scene
from rig import STAMPS, started, until

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import DurabilityPolicy, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import Marker, MarkerArray

from uq_tta_ros.drawing.boxes import draw
from uq_tta_ros.formats.messages.detections import from_message
from uq_tta_ros.formats.messages.images import decode_message
from uq_tta_ros.formats.messages.types import stamp_of
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.ros.node.parameters import FIELDS

EMPTY = empty_scene()


@pytest.fixture(scope="module")
def running(data):
    with started(
        "-p", "device:=cpu", "-p", "use_sim_time:=true", "--params-file", ROOT / "config/detector.yaml"
    ) as rig:
        yield rig
    assert rig.process.returncode == 0


@pytest.fixture
def rig(running):
    yield running
    running.unplug()
    assert "Traceback" not in running.log


def test_answers_equal_the_detectors(rig, detector, street):
    flat, drawn = (
        rig.listen(Detection2DArray, "uq_tta_detector/detections_2d"),
        rig.listen(Image, "uq_tta_detector/image_annotated"),
    )
    answer, expected = rig.ask(rig.camera(), street), detector()(street)
    assert (answer.width, answer.height, answer.calibration) == (1280, 720, "general")
    assert_same(from_message(answer, names=expected.names).detections, expected)
    np.testing.assert_allclose(
        [one.class_probabilities for one in answer.detections], expected.class_probabilities, atol=1e-6
    )
    assert [one.box_entropy for one in answer.detections] == pytest.approx(expected.box_entropies)
    assert not any(one.has_bearing for one in answer.detections)

    plain = [
        (one.results[0].hypothesis.class_id, one.results[0].hypothesis.score, one.bbox)
        for one in flat.get(timeout=10).detections
    ]
    assert plain == [(one.label, one.score, one.bbox) for one in answer.detections]
    picture = drawn.get(timeout=10)
    assert picture.header == answer.header and np.array_equal(decode_message(picture), draw(street, expected))
    info = rig.listen(LabelInfo, "uq_tta_detector/label_info", durability=DurabilityPolicy.TRANSIENT_LOCAL).get(
        timeout=10
    )
    assert tuple(one.class_name for one in info.class_map) == expected.names
    settings = rig.listen(String, "uq_tta_detector/settings", durability=DurabilityPolicy.TRANSIENT_LOCAL)
    assert json.loads(settings.get(timeout=10).data) == detector().plan.resolved_settings()
    assert "Licence" in rig.log


def test_size_encoding_and_stamps_may_change_and_an_empty_scene_is_answered(rig):
    camera = rig.camera()
    for stamp, image, encoding in ((10**18, EMPTY, "rgb8"), (0, EMPTY[:20], "8UC3"), (5, EMPTY.swapaxes(0, 1), "bgr8")):
        answer = rig.ask(camera, image, stamp, encoding=encoding)
        assert (answer.height, answer.width, answer.detections) == (*image.shape[:2], [])


def test_bad_frames_get_no_answer_and_are_counted(rig):
    camera, before = rig.camera(), int(rig.status()["failed"])
    for fields in (
        {"step": 7},
        {"width": 0},
        {"encoding": "h264"},
        {"encoding": "16UC1"},
        {"width": 10**5, "height": 10**5},
    ):
        rig.send(camera, EMPTY, **fields)
        time.sleep(0.2)
    rig.ask(camera, EMPTY)
    status = rig.status()
    assert int(status["failed"]) == before + 5 and "limit" in status["last_error"]
    assert rig.log.count("Skipped a frame") == 1


def test_a_blind_frame_gets_no_answer_and_diagnostics_name_the_cause(rig, street):
    blind, camera, black = rig.listen(DiagnosticArray, "uq_tta_detector/blind"), rig.camera(), street * 0
    until(lambda: "fail" not in rig.status()["message"])
    stamp, notice = rig.send(camera, black), blind.get(timeout=30)
    assert (stamp_of(notice), notice.status[0].message) == (stamp, "black")
    status = rig.status()
    assert (status["level"], status["message"], status["blind"]) == (b"\x02", "Blind: the frame is black", "1")
    assert rig.answers.empty()
    until(lambda: rig.ask(camera, street[:, next(STAMPS) % 2 :]) and rig.status()["message"] == "Running")
    try:
        assert rig.set("blind_check", False).successful and not rig.ask(camera, black).detections
    finally:
        rig.set("blind_check", True)


def test_a_frozen_picture_or_stamp_is_answered_with_a_warning(rig):
    camera = rig.camera()
    for _ in range(6):
        rig.ask(camera, EMPTY)
    assert rig.status()["message"] == "Frozen: the picture does not change"
    for level in range(6):
        rig.ask(camera, EMPTY + level, stamp=7)
    assert rig.status()["message"] == "Stuck: the stamp does not advance"
    rig.ask(camera, EMPTY, stamp=8)
    assert rig.status()["message"] == "Running"


def test_it_hears_a_camera_that_restarts_in_another_way(rig):
    for reliability in (ReliabilityPolicy.BEST_EFFORT, ReliabilityPolicy.RELIABLE):
        assert rig.ask(rig.camera(reliability=reliability), EMPTY).width == 64
        rig.unplug()
    for topic in ("image/compressed", "image"):
        message = CompressedImage(format="rgb8; jpeg compressed bgr8", data=cv2.imencode(".jpg", EMPTY)[1].tobytes())
        rig.camera(CompressedImage, topic).publish(message)
        assert rig.answers.get(timeout=30).width == 64
        rig.unplug()


def test_under_overload_it_takes_the_newest_and_counts_the_rest(rig):
    camera, before = rig.camera(), rig.status()
    for _ in range(40):
        last = rig.send(camera, EMPTY)
        time.sleep(0.005)
    answered = 1
    while stamp_of(rig.answers.get(timeout=30)) != last:
        answered += 1
    after = rig.status()
    change = {key: int(after[key]) - int(before[key]) for key in ("received", "answered", "dropped")}
    assert change["answered"] == answered < 40 and change["received"] == answered + change["dropped"]
    assert float(after["rate_hz"]) > 0 and float(after["latency_ms"]) > 0 and after["frame_age_ms"]
    assert "cpu" in after["device"] and after["calibration"] == "general"


def test_silence_is_explained(rig):
    rig.camera(topic="other/image_raw", connect=False)
    until(lambda: "no publisher" in (message := rig.status()["message"]) and "other/image_raw" in message)
    rig.camera(String, connect=False)
    until(lambda: "wrong type" in rig.status()["message"])
    assert "it is std_msgs/msg/String" in rig.log


def test_parameters_take_effect_on_the_next_frame(rig, detector, street):
    camera = rig.camera()
    try:
        assert rig.set("min_score", 1).successful and not rig.ask(camera, street).detections
        changes = {"min_score": 0.5, "classes": ["car", "truck"], "method": "single"}
        assert all(rig.set(name, value).successful for name, value in changes.items())
        answer = rig.ask(camera, street)
        assert_same(
            from_message(answer, names=detector().plan.model.names).detections, detector().changed(**changes)(street)
        )
        assert answer.calibration == ""
    finally:
        for name in ("min_score", "classes", "method"):
            rig.set(name, FIELDS[name].default)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("min_score", 2, "less than or equal to 1"),
        ("method", "papr", "did you mean 'paper'"),
        ("classes", "cat,unicorn", "no class 'unicorn'"),
        ("calibration", "missing.json", "missing.json"),
        ("model", "yolov5n.pt", "clean up first"),
    ],
)
def test_a_change_that_cannot_work_is_rejected_with_the_reason(rig, name, value, reason):
    result = rig.set(name, value)
    assert not result.successful and reason in result.reason


def test_each_parameter_is_described(rig):
    descriptors = rig.call(DescribeParameters, "describe_parameters", names=list(FIELDS)).descriptors
    assert [one.description for one in descriptors] == [field.description for field in FIELDS.values()]
    for one, field in zip(descriptors, FIELDS.values()):
        assert bool(one.floating_point_range or one.integer_range) == (type(field.default) in (int, float))


def test_bearings_and_markers_given_camera_info(rig, street):
    markers, camera = rig.listen(MarkerArray, "uq_tta_detector/markers"), rig.camera()
    info = rig.camera(CameraInfo, "camera_info", durability=DurabilityPolicy.TRANSIENT_LOCAL)
    info.publish(CameraInfo(width=1280, height=720, k=[1000.0, 0.0, 639.5, 0.0, 1000.0, 359.5, 0.0, 0.0, 1.0]))
    time.sleep(0.5)
    found = rig.ask(camera, street).detections
    for one in found:
        assert one.has_bearing and one.azimuth == pytest.approx(np.arctan((640 - one.bbox.center.position.x) / 1000))
        assert np.linalg.eigvalsh(one.bearing_covariance.reshape(2, 2)).min() > 0
    shown = markers.get(timeout=10).markers
    assert len({(one.ns, one.id) for one in shown}) == len(shown) == 1 + 4 * len(found)
    assert shown[0].action == Marker.DELETEALL and shown[1].header.frame_id == "optical"
    assert shown[1].points[1].x - shown[1].points[0].x == pytest.approx(2 * found[0].bbox.size_x / 1000)

    assert not any(one.has_bearing for one in rig.ask(camera, street[:700]).detections)
    assert [one.action for one in markers.get(timeout=10).markers] == [Marker.DELETEALL]


def test_the_example_reads_the_running_node(rig, street, tmp_path):
    need(find_spec("cv_bridge"), "cv_bridge")
    remapping, camera = f"annotated:={rig.node.get_namespace()}/uq_tta_detector/image_annotated", rig.camera()
    script = ROOT / "examples/save_annotated.py"
    with Popen([sys.executable, script, tmp_path / "a.png", "--ros-args", "-r", remapping]) as saving:
        try:
            until(lambda: rig.ask(camera, street) and saving.poll() == 0)
        finally:
            saving.kill()
    assert cv2.imread(str(tmp_path / "a.png")).shape == street.shape


def test_faint_detections_have_a_topic_of_their_own(rig, detector, street):
    faint, expected = rig.listen(UncertainDetectionArray, "uq_tta_detector/faint"), detector().run(street).faint
    answer, fainter = rig.ask(rig.camera(), street), faint.get(timeout=10)
    assert fainter.header == answer.header and len(expected)
    assert_same(from_message(fainter, names=expected.names).detections, expected)
