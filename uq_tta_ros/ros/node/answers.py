"""Publishes what the detector found."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import String
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from uq_tta_ros.checks import Json
from uq_tta_ros.drawing.boxes import draw
from uq_tta_ros.formats.messages.detections import announcements, blind_message, to_2d_message, to_message
from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.types import header, serialise
from uq_tta_ros.formats.result import Result
from uq_tta_ros.geometry.lens import Lens
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.ros.node.camera import overridden_policies
from uq_tta_ros.ros.node.markers import markers
from uq_tta_ros.ros.node.worker import NewestOnly


class Answer(NamedTuple):
    result: Result
    calibration: str
    image: np.ndarray
    lens: Lens | None
    marker_distance: float


class Answers:
    """Messages go out already serialised, which is several times quicker than filling rclpy's classes."""

    def __init__(self, node: Node, prefix: str) -> None:
        def publisher(kind: type, name: str, **qos: object) -> Publisher:
            options = overridden_policies(node, prefix + name, "publisher")
            return node.create_publisher(kind, prefix + name, QoSProfile(**qos), qos_overriding_options=options)

        self._node = node
        self._detections = publisher(UncertainDetectionArray, "detections", depth=10)
        self._faint = publisher(UncertainDetectionArray, "faint", depth=10)
        self._detections_2d = publisher(Detection2DArray, "detections_2d", depth=10)
        self._blind = publisher(DiagnosticArray, "blind", depth=10)
        self._latched = {
            name: publisher(kind, name, depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            for name, kind in (("label_info", LabelInfo), ("settings", String))
        }
        self._image = publisher(Image, "image_annotated", depth=1)
        self._markers = publisher(MarkerArray, "markers", depth=1)
        self.painter = NewestOnly(self._paint)  # its own thread, so that drawing never delays detections

    def announce(self, settings: Json) -> None:
        for name, message in announcements(settings, header(self._node.get_clock().now().nanoseconds, "")).items():
            self._latched[name].publish(serialise(message))

    def publish(self, answer: Answer) -> None:
        if answer.result.detections.blind:  # no detections at all, since an empty list would mean an empty road
            self._blind.publish(serialise(blind_message(answer.result)))
            return
        if answer.result.faint is not None and self._faint.get_subscription_count():  # first, for the tracker
            faint = replace(answer.result, detections=answer.result.faint)
            self._faint.publish(serialise(to_message(faint, answer.calibration)))
        message = to_message(answer.result, answer.calibration)
        self._detections.publish(serialise(message))
        if self._detections_2d.get_subscription_count():
            self._detections_2d.publish(serialise(to_2d_message(message)))
        if self._image.get_subscription_count() or self._markers.get_subscription_count():
            self.painter.offer(answer)

    def _paint(self, newest: list[Answer]) -> None:
        (answer,) = newest
        found, head = answer.result.detections, header(answer.result.stamp_ns, answer.result.frame_id)
        try:
            if self._image.get_subscription_count():
                self._image.publish(serialise(image_message(draw(answer.image, found), head)))
            if self._markers.get_subscription_count():
                self._markers.publish(markers(found, head, answer.lens, answer.marker_distance))
        except Exception as error:  # one bad picture must not end the thread
            self._node.get_logger().error(f"Cannot draw a frame: {error!r}", throttle_duration_sec=5)
