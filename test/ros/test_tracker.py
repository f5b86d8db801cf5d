"""The tracker's node over real DDS: behind the real detector, and behind a made-up one."""

import json
import time
from contextlib import contextmanager
from itertools import takewhile

import numpy as np
import psutil
import pytest
from rig import Rig, node_process, private_node, started, until
from world import Robot, Thing, camera_info

# isort: split
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, PointCloud2
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from uq_tta_ros.detections import Detections
from uq_tta_ros.formats.bags.reader import open_bag
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.messages.detections import blind_message, to_message
from uq_tta_ros.formats.messages.types import TF, header, new, serialise, stamp_of
from uq_tta_ros.formats.result import Result
from uq_tta_ros.msg import TrackedObjectArray, UncertainDetectionArray

LATCHED = {"durability": DurabilityPolicy.TRANSIENT_LOCAL}
CLASSES = {kind.__name__: kind for kind in (CameraInfo, CompressedImage, PointCloud2, TFMessage)}
CAR = Thing("car", 20, 2, (3, 0))


@contextmanager
def tracker(node, *arguments):
    with node_process(node.get_namespace(), *arguments, kind="tracker") as process:
        yield process
    assert process.returncode == 0


def tf_message(links):
    def stamped(link):
        parts = new("geometry_msgs/msg/Vector3", *link.translation), new("geometry_msgs/msg/Quaternion", *link.rotation)
        pose = new("geometry_msgs/msg/Transform", *parts)
        return new("geometry_msgs/msg/TransformStamped", header(link.stamp_ns, link.parent), link.child, pose)

    return serialise(new(TF, [*map(stamped, links)]))


def test_the_nodes_give_the_tracks_of_uq_tta_track(cli, data, tmp_path):
    """On the first seconds of six cameras and a lidar, played so that no frame is dropped."""
    with open_bag(data / "drives/nuscenes/bag") as bag, write_bag(tmp_path / "bag") as short:
        kinds = dict(bag.counts.keys())
        end = next(bag.records("/lidar/points")).time_ns + 2_200_000_000
        records = list(takewhile(lambda record: record.time_ns < end, bag.records(*kinds)))
        for record in records:
            short.write(record.topic, record.message(), record.time_ns)
    cli("track", tmp_path / "bag", "--out", tmp_path / "a.jsonl", "--method", "fast", "--device", "cpu")
    lines = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]

    cameras = ("-p", f"cameras:={','.join(topic for topic in kinds if 'image' in topic)}")
    with (
        started("-p", "device:=cpu", "-p", "method:=fast", *cameras) as rig,
        tracker(rig.node, *cameras, "-p", "points:=/lidar/points"),
    ):
        heard = rig.listen(TrackedObjectArray, "uq_tta_tracker/tracks")
        publishers = {
            topic: rig.camera(
                CLASSES[kind.rpartition("/")[2]], topic, connect=False, **LATCHED if "static" in topic else {}
            )
            for topic, kind in kinds.items()
        }
        until(lambda: all(one.get_subscription_count() > ("info" in topic) for topic, one in publishers.items()), 90)
        time.sleep(3)  # the two nodes must find each other too
        for record in records:
            publishers[record.topic].publish(record.data)
            if record.topic == "/lidar/points":  # the last of each moment
                until(lambda: heard.qsize() == sum(line["stamp_ns"] <= record.time_ns for line in lines))  # noqa: B023
            time.sleep(0.005)
    assert len(lines) == 30 and sum(len(line["tracks"]) for line in lines) > 30
    for line in lines:
        message, expected = heard.get(), sorted(line["tracks"] + line["tentative"], key=lambda one: one["id"])
        seen = [one for one in message.objects if one.in_view]
        assert (stamp_of(message), message.header.frame_id) == (line["stamp_ns"], "odom")
        assert [(one.id, one.label) for one in seen] == [(one["id"], one["label"]) for one in expected]
        for ours, theirs in zip(seen, expected):
            assert [ours.position.x, ours.position.y, ours.position.z] == pytest.approx(theirs["position"], abs=1e-3)
            np.testing.assert_allclose(ours.velocity_covariance, np.ravel(theirs["velocity_covariance"]), atol=1e-3)


def test_it_does_what_it_can_with_what_it_has_and_never_shows_an_empty_world():
    with private_node() as node, tracker(node) as process:
        rig, robot = Rig(node), Robot(speed=2)
        kinds = {"tracks": TrackedObjectArray, "detections_3d": Detection3DArray, "markers": MarkerArray}
        kinds |= dict.fromkeys(("footprints", "clearing"), PointCloud2)
        heard = {name: rig.listen(kind, f"uq_tta_tracker/{name}") for name, kind in kinds.items()}
        found = rig.camera(UncertainDetectionArray, "uq_tta_detector/detections")
        blind = rig.camera(DiagnosticArray, "uq_tta_detector/blind")

        def ask(seconds, things=(CAR,)):
            look = robot.look(things, seconds)
            found.publish(
                serialise(to_message(Result("", look.stamp_ns, *look.size, look.found, frame_id="front"), ""))
            )
            return heard["tracks"].get(timeout=10)

        assert "no detections on" in rig.status()["message"] and heard["tracks"].empty()
        assert [(one.id, one.has_position) for one in ask(0).objects] == [(1, False)]
        assert (
            "camera_info" in rig.status()["message"] and heard["footprints"].empty() and heard["detections_3d"].empty()
        )

        rig.camera(CameraInfo, "camera_info").publish(serialise(camera_info()))
        time.sleep(0.3)
        answer = ask(1)
        assert answer.header.frame_id == "front" and answer.objects[0].position.z == pytest.approx(21, abs=2.5)
        assert "Missing TF from front to odom" in rig.status()["message"]

        moving = rig.camera(TFMessage, "/tf")
        rig.camera(TFMessage, "/tf_static", **LATCHED).publish(tf_message([*robot.links(0)][1:]))
        moving.publish(b"\0\1\0\0broken")
        for step in range(20, 41):
            moving.publish(tf_message([next(robot.links(step / 10))]))
            time.sleep(0.1)
            answer = ask(step / 10)
        (car,) = answer.objects
        assert answer.header.frame_id == "odom" and car.confirmed
        assert (car.position.x, car.velocity.x) == (pytest.approx(32, abs=2.5), pytest.approx(3, abs=1))
        time.sleep(0.3)
        last = {name: [heard[name].get() for _ in range(heard[name].qsize())][-1] for name in [*kinds][1:]}
        (solid,) = last["detections_3d"].detections
        assert solid.id == str(car.id) and solid.results[0].pose.pose.position == car.position
        assert solid.results[0].pose.covariance.reshape(6, 6)[:3, :3].ravel().tolist() == [*car.position_covariance]
        assert {one.ns for one in last["markers"].markers} == {"", "object", "95% ellipse", "velocity", "number"}
        points = np.frombuffer(last["footprints"].data, "<f4").reshape(-1, 3)
        assert points[:, 0].mean() == pytest.approx(car.position.x, abs=0.1) and last["clearing"].width > 1000

        dark = Result("", robot.look([], 4.1).stamp_ns, 1280, 720, Detections.none(blind_cause="black"))
        blind.publish(serialise(blind_message(dark)))
        status = until(lambda: (status := rig.status())["level"] == b"\x02" and status)
        assert "is blind: black" in status["message"] and status["failed"] == "1"
        assert all(queue.empty() for queue in heard.values())
        assert not any("libtorch" in part.path for part in psutil.Process(process.pid).memory_maps())
