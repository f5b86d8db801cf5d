"""Publishes the tracks."""

import time

from rclpy.node import Node
from rclpy.publisher import Publisher
from sensor_msgs.msg import PointCloud2
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from uq_tta_ros.formats.messages.sensors import cloud_message
from uq_tta_ros.formats.messages.tracks import to_3d_message, tracks_message
from uq_tta_ros.formats.messages.types import serialise
from uq_tta_ros.msg import TrackedObjectArray
from uq_tta_ros.ros.node.camera import overridden_policies
from uq_tta_ros.ros.tracker.markers import track_markers
from uq_tta_ros.tracking.footprints import footprints, horizon
from uq_tta_ros.tracking.tracks import Answer, Tracks

_MARKER_PERIOD = 0.08  # seconds. They cost more than the tracking, and are only for the eye


class Outputs:
    def __init__(self, node: Node) -> None:
        def publisher(kind: type, name: str, depth: int) -> Publisher:
            options = overridden_policies(node, f"~/{name}", "publisher")
            return node.create_publisher(kind, f"~/{name}", depth, qos_overriding_options=options)

        self._tracks = publisher(TrackedObjectArray, "tracks", 100)
        self._detections = publisher(Detection3DArray, "detections_3d", 100)
        self._markers = publisher(MarkerArray, "markers", 1)
        self._footprints, self._clearing = (publisher(PointCloud2, name, 1) for name in ("footprints", "clearing"))
        self._drawn = -_MARKER_PERIOD

    def publish(self, answer: Answer, tracks: Tracks, unwatched: list[str]) -> None:
        message = tracks_message(answer, tracks, unwatched)
        self._tracks.publish(serialise(message))
        if answer.pose is None or answer.up is None or (len(tracks) and not tracks.placed.any()):
            return  # the others hold only what has a position, so they would show an empty world
        placed, up, head, camera = tracks[tracks.placed], answer.up, message.header, answer.pose[:3, 3]
        for publisher, make in (
            (self._detections, lambda: to_3d_message(message, up)),
            (self._footprints, lambda: cloud_message(footprints(placed, up), head)),
            (self._clearing, lambda: cloud_message(horizon(camera, up), head)),
        ):
            if publisher.get_subscription_count():
                publisher.publish(serialise(make()))
        if self._markers.get_subscription_count() and time.monotonic() - self._drawn > _MARKER_PERIOD:
            self._drawn = time.monotonic()
            self._markers.publish(track_markers(placed, up, head))
