"""Publishes what the detector found."""

from typing import Any, NamedTuple

import numpy as np
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray, LabelInfo
from visualization_msgs.msg import MarkerArray

from uq_tta_ros.detections import Detections
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.outputs import messages
from uq_tta_ros.outputs.bearing import Lens
from uq_tta_ros.outputs.drawing import draw
from uq_tta_ros.ros.camera import overridden_policies
from uq_tta_ros.ros.markers import markers
from uq_tta_ros.ros.worker import NewestOnly


class Answer(NamedTuple):
    header: Any
    image: np.ndarray
    found: Detections
    calibration: str
    lens: Lens | None
    marker_distance: float


class Answers:
    """Messages go out already serialised, which is several times quicker than filling rclpy's classes."""

    def __init__(self, node: Node) -> None:
        def publisher(kind: Any, name: str, **qos: Any) -> Any:
            options = overridden_policies(node, f"~/{name}", "publisher")
            return node.create_publisher(kind, f"~/{name}", QoSProfile(**qos), qos_overriding_options=options)

        self._node = node
        self._detections = publisher(UncertainDetectionArray, "detections", depth=10)
        self._detections_2d = publisher(Detection2DArray, "detections_2d", depth=10)
        self._label_info = publisher(LabelInfo, "label_info", depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._image = publisher(Image, "image_annotated", depth=1)
        self._markers = publisher(MarkerArray, "markers", depth=1)
        self.painter = NewestOnly(self._paint)  # its own thread, so that drawing never delays detections

    def announce(self, names: tuple[str, ...], min_score: float) -> None:
        header = messages.header(self._node.get_clock().now().nanoseconds, "")
        self._label_info.publish(messages.serialise(messages.label_info_message(names, min_score, header)))

    def publish(self, answer: Answer) -> None:
        height, width = answer.image.shape[:2]
        bearings = answer.lens.bearings(answer.found) if answer.lens else None
        message = messages.detections_message(answer.found, answer.header, width, height, answer.calibration, bearings)
        self._detections.publish(messages.serialise(message))
        if self._detections_2d.get_subscription_count():
            self._detections_2d.publish(messages.serialise(messages.detections_2d_message(message)))
        if self._image.get_subscription_count() or self._markers.get_subscription_count():
            self.painter.offer(answer)

    def _paint(self, answer: Answer) -> None:
        try:
            if self._image.get_subscription_count():
                self._image.publish(
                    messages.serialise(messages.image_message(draw(answer.image, answer.found), answer.header))
                )
            if self._markers.get_subscription_count():
                self._markers.publish(markers(answer.found, answer.header, answer.lens, answer.marker_distance))
        except Exception as error:  # one bad picture must not end the thread
            self._node.get_logger().error(f"Cannot draw a frame: {error!r}", throttle_duration_sec=5)
