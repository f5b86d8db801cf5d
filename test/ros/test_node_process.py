"""Starting, managing and stopping the node, and the commands that run it."""

import json
import os
import signal
import subprocess
import time
from itertools import islice

import psutil
import pytest
from conftest import ROOT, command, run_python
from made import assert_same, empty_scene
from rig import started, until

# isort: split
from lifecycle_msgs.msg import Transition
from rclpy.qos import ReliabilityPolicy

from uq_tta_ros.formats.jsonl import read_jsonl
from uq_tta_ros.formats.messages.types import DETECTIONS, TRACKS, typestore
from uq_tta_ros.formats.saved import open_results

QUICK = ("-p", "device:=cpu", "-p", "model:=yolov5n.pt")
EMPTY = empty_scene()


def test_importing_the_messages_loads_neither_torch_nor_opencv():
    done = run_python("import sys, uq_tta_ros.msg; print({'torch', 'cv2'} & {*sys.modules})", cwd=ROOT)
    assert done.stdout.strip() == "set()", done.stderr


@pytest.mark.parametrize(
    "kind",
    [
        DETECTIONS,
        TRACKS,
        *(f"vision_msgs/msg/{name}" for name in ("Detection2DArray", "Detection3DArray", "LabelInfo")),
    ],
)
def test_our_ros_free_types_have_the_real_ones_hashes(kind):
    from ament_index_python import get_package_share_path

    package, _, name = kind.split("/")
    description = get_package_share_path(package) / "msg" / f"{name}.json"
    if not description.exists():
        pytest.skip("this distribution has no type hashes")
    assert typestore().hash_rihs01(kind) == json.loads(description.read_text())["type_hashes"][0]["hash_string"]


def test_lifecycle_with_a_camera_that_started_first(data, tmp_path):
    file = tmp_path / "my paramètres.yaml"
    file.write_text(
        "/**:\r\n  ros__parameters:\r\n    autostart: false\r\n    focus_x: 1\r\n    wheel_radius: 3\r\n",
        encoding="utf-8-sig",
    )
    (tmp_path / "other.yaml").write_text("uq_tta_detecter:\n  ros__parameters:\n    min_score: 0.9\n")
    with started(*QUICK, "--params-file", file, "--params-file", tmp_path / "other.yaml") as rig:
        camera = rig.camera(connect=False, reliability=ReliabilityPolicy.BEST_EFFORT)
        assert rig.status()["message"] == "Not active" and not rig.transition(Transition.TRANSITION_ACTIVATE)
        assert "unknown parameter 'wheel_radius'" in rig.log and "other.yaml applies to this node" in rig.log

        assert rig.set("model", "missing.pt").successful and not rig.transition(Transition.TRANSITION_CONFIGURE)
        for model, calibration in (("yolov5n.pt", "general (borrowed)"), ("yolov5s.pt", "general")):
            assert rig.set("model", model).successful and rig.transition(Transition.TRANSITION_CONFIGURE)
            until(lambda: not camera.get_subscription_count())
            assert rig.transition(Transition.TRANSITION_ACTIVATE) and until(camera.get_subscription_count)
            time.sleep(0.5)
            assert rig.ask(camera, EMPTY).calibration == calibration
            assert rig.transition(Transition.TRANSITION_DEACTIVATE) and rig.transition(Transition.TRANSITION_CLEANUP)


def test_memory_is_given_back_after_large_frames_and_on_cleanup(data):
    with started("-p", "device:=cpu") as rig:
        camera, process = rig.camera(), psutil.Process(rig.process.pid)

        def megabytes():
            return process.memory_info().rss / 2**20

        rig.ask(camera, empty_scene(72, 128))
        usual = megabytes()
        for _ in range(3):
            rig.ask(camera, empty_scene(2160, 3840))
        until(lambda: megabytes() < usual + 60)  # DDS keeps its buffer of 25 MB
        assert rig.transition(Transition.TRANSITION_DEACTIVATE)
        loaded = megabytes()
        assert rig.transition(Transition.TRANSITION_CLEANUP)
        until(lambda: megabytes() < loaded - 100)


def test_qos_overrides_hold_and_a_mismatch_is_explained(data, monkeypatch):
    monkeypatch.setenv("FASTRTPS_DEFAULT_PROFILES_FILE", str(ROOT / "config/shared_memory.xml"))
    overrides = [
        "{ns}/image.subscription.reliability:=reliable",
        "{ns}/uq_tta_detector/detections_2d.publisher.reliability:=best_effort",
    ]
    with started(*QUICK, *(part for one in overrides for part in ("-p", f"qos_overrides.{one}"))) as rig:
        rig.camera(connect=False, reliability=ReliabilityPolicy.BEST_EFFORT)
        until(lambda: "incompatible QoS" in rig.status()["message"])
        (publisher,) = rig.node.get_publishers_info_by_topic(
            rig.node.resolve_topic_name("uq_tta_detector/detections_2d")
        )
        assert publisher.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT
        assert "XMLPARSER" not in rig.log


def test_parameters_and_ctrl_c_respond_during_inference(data, tmp_path):
    (tmp_path / "views.yaml").write_text(json.dumps([{"zoom": 1 + step / 100} for step in range(64)]))
    with started("-p", "device:=cpu", "-p", "runtime:=eager", "-p", "method:=single") as rig:
        camera = rig.camera()
        assert rig.set("views", str(tmp_path / "views.yaml")).successful and rig.set("size", 1280).successful
        rig.send(camera, EMPTY)
        assert rig.set("min_score", 0.5).successful and rig.status()["answered"] == "0"
        until(lambda: "one frame has taken" in rig.status()["message"])
        assert "nothing arrives" not in rig.log
        rig.process.send_signal(signal.SIGINT)
        rig.process.send_signal(signal.SIGINT)
        assert rig.process.wait(30) == 0 and "Traceback" not in rig.log and rig.answers.empty()


@pytest.mark.parametrize(
    ("argument", "cause"),
    [
        ("min_scor:=0.5", "did you mean 'min_score'"),
        ("min_score:=7", "min_score"),
        ("model:=missing.pt", "no file missing.pt"),
    ],
)
def test_a_bad_start_fails_with_the_cause(argument, cause):
    with started("-p", argument) as rig:
        assert rig.process.wait(90) == 1 and cause in rig.log and "Traceback" not in rig.log


def test_a_lost_device_ends_the_process_with_an_error(data, tmp_path, monkeypatch):
    """With no GPU to lose, the network is made to raise as it does on one."""
    (tmp_path / "sitecustomize.py").write_text(
        f"""
import os, torch
def fail(*_):
    if os.path.exists({str(tmp_path / "lost")!r}):
        raise RuntimeError("CUDA error: unspecified launch failure")
torch.nn.modules.module.register_module_forward_pre_hook(fail)
"""
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    with started(*QUICK, "-p", "runtime:=eager") as rig:
        camera = rig.camera()
        rig.ask(camera, EMPTY)
        (tmp_path / "lost").touch()
        rig.send(camera, EMPTY)
        assert rig.process.wait(30) == 1 and "launch failure" in rig.log and rig.answers.empty()


def test_demo(data, tmp_path):
    done = subprocess.run(command("demo", "--device", "cpu"), cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    assert "person" in done.stdout and "NOT THE DEFAULT" not in done.stdout
    assert {file.name for file in tmp_path.glob("out/*/*")} == {"bus.jpg", "zidane.jpg"}


def test_a_slow_live_replay_equals_the_offline_one_and_a_fast_one_counts_its_drops(cli, folder, labels, tmp_path):
    def replay(name, *flags):
        cli("replay", tmp_path / "bag", "--labels", labels, "--out", tmp_path / name, "--device", "cpu", *flags)
        return json.loads((tmp_path / name / "metrics.json").read_text()), list(
            read_jsonl(tmp_path / name / "detections.jsonl")
        )

    cli("bag", folder, "--out", tmp_path / "bag", "--rate", 0.7)
    (offline, expected), (slow, results) = replay("offline"), replay("slow", "--live")
    assert slow["live"]["dropped"] == 0 and slow["live"]["latency_ms"]["median"] > 0
    for one, other in zip(results, expected, strict=True):
        assert (one.name, one.stamp_ns) == (other.name, other.stamp_ns)
        assert_same(one.detections, other.detections, but=["class_probabilities"])

    fast, results = replay("fast", "--live", "--rate", 1000, "--method", "accurate")
    assert fast["live"]["dropped"] == fast["frames"]["dropped"] == sum(result.dropped for result in results) > 0
    assert fast["overall"]["objects"] == offline["overall"]["objects"] and not results[-1].dropped


def test_a_recording_of_the_live_node_can_be_evaluated(cli, folder, labels, tmp_path):
    from sensor_msgs.msg import TimeReference

    from uq_tta_ros.formats.bags.writer import write_bag
    from uq_tta_ros.formats.messages.types import FRAME_NAME
    from uq_tta_ros.msg import UncertainDetectionArray

    recorded = []
    with started(*QUICK) as rig:
        for kind, name, topic in (
            (UncertainDetectionArray, DETECTIONS, "uq_tta_detector/detections"),
            (TimeReference, FRAME_NAME, "frame_name"),
        ):
            rig.node.create_subscription(
                kind,
                topic,
                lambda data, name=name, topic=topic: recorded.append(
                    (f"/{topic}", typestore().deserialize_cdr(data, name))
                ),
                100,
                raw=True,
            )
        subprocess.run(
            command("play", folder, "--rate", 5, "--ros-args", "-r", f"__ns:={rig.node.get_namespace()}"),
            check=True,
            timeout=120,
        )
    with write_bag(tmp_path / "recording") as bag:
        for topic, message in recorded:
            bag.write(topic, message, 0)
    cli("evaluate", tmp_path / "recording", "--labels", labels, "--out", tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert metrics["frames"]["evaluated"] == 6 and metrics["overall"]["recall"] > 0.1


def test_a_bag_gives_the_nodes_bearings_in_every_stored_form(cli, data, tmp_path):
    from uq_tta_ros.formats.bags.reader import open_bag
    from uq_tta_ros.formats.bags.writer import write_bag

    drive = data / "drives/kitti"
    with open_bag(next(drive.rglob("*.mcap"))) as whole, write_bag(tmp_path / "short") as short:
        topics = [topic for topic, _ in whole.counts if topic.endswith(("compressed", "camera_info"))]
        for record in islice(whole.records(*topics), 6):
            short.write(record.topic, record.message(), record.time_ns)
    labels = next(drive.rglob("*.json"))
    cli("detect", tmp_path / "short", "--out", tmp_path / "bag", "--device", "cpu")
    cli("replay", tmp_path / "short", "--labels", labels, "--out", tmp_path, "--device", "cpu", "--live", "--rate", 0.7)
    with open_results(tmp_path / "bag") as offline:
        for one, live in zip(offline, read_jsonl(tmp_path / "detections.jsonl"), strict=True):
            assert one.frame_id == live.frame_id != "" and one.detections.has_bearing.all() and len(one.detections)
            assert_same(one.detections, live.detections, but=["class_probabilities"])
