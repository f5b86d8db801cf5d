"""Runs where the launch system is installed; no wheel has it."""

import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from made import empty_scene
from rig import Rig, private_node

pytest.importorskip("launch_ros", reason="needs launch_ros from a ROS installation")
pytestmark = pytest.mark.skipif(not shutil.which("ros2"), reason="needs the ros2 command")


@contextmanager
def launched(*arguments, log=None):
    with subprocess.Popen(["ros2", "launch", "uq_tta_ros", *arguments], stdout=log) as process:
        try:
            yield
        finally:
            process.send_signal(signal.SIGINT)


def test_arguments_win_over_the_parameter_file_only_where_given(data, tmp_path, street):
    (tmp_path / "mine.yaml").write_text("/**:\n  ros__parameters:\n    classes: car\n    method: paper\n")
    with private_node() as node:
        given = {"namespace": node.get_namespace(), "image": "cam/raw", "params_file": tmp_path / "mine.yaml"}
        given |= {"method": "fast", "device": "cpu", "min_score": 0.6, "use_sim_time": "true", "shared_memory": "true"}
        with launched("detector.launch.py", *(f"{name}:={value}" for name, value in given.items())):
            rig = Rig(node)
            answer = rig.ask(rig.camera(topic="cam/raw"), street)
    assert answer.calibration == "general" and {one.label for one in answer.detections} == {"car"}
    assert min(one.score for one in answer.detections) > 0.6


def test_a_bag_plays_into_the_node(cli, folder, tmp_path):
    cli("bag", folder, "--out", tmp_path / "bag", "--rate", 0.5)  # our listener may take seconds to find the node
    with (
        private_node() as node,
        (tmp_path / "log").open("w") as file,
        launched("detector.launch.py", f"namespace:={node.get_namespace()}", f"bag:={tmp_path}/bag", log=file),
    ):
        assert Rig(node).answers.get(timeout=90).width == 1280
    log = (tmp_path / "log").read_text()
    assert "Listening to" in log and "applies to this node" not in log


def test_two_cameras(data):
    from uq_tta_ros.msg import UncertainDetectionArray

    with private_node() as node, launched("two_cameras.launch.py", "model:=yolov5n.pt", "rear_image:=/back"):
        rig = Rig(node)
        for side, topic, width in (("front", "/front/image_raw", 64), ("rear", "/back", 80)):
            rig.answers = rig.listen(UncertainDetectionArray, f"/{side}/uq_tta_detector/detections")
            assert rig.ask(rig.camera(topic=topic), empty_scene(48, width)).width == width
