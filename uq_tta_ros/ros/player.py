"""Plays frames on time."""

import time
from collections.abc import Iterator
from typing import Any

import rclpy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, TimeReference

from uq_tta_ros.errors import InputError
from uq_tta_ros.outputs import messages
from uq_tta_ros.outputs.message_types import FRAME_NAME, IMAGE, NAME_TOPIC
from uq_tta_ros.ros.camera import camera_topics
from uq_tta_ros.sources import Frame, Source

_PERIOD_NS = 10**8  # between frames that have no times of their own


def paced(source: Source, rate: float | None) -> Iterator[tuple[Frame, Any]]:
    """Each frame with its message, when it is due. The clock starts once the first frame has been dealt with."""
    last: Frame | None = None
    due = 0.0
    for frame in source:
        try:
            message = frame.message(messages.header(frame.stamp_ns, frame.frame_id or "camera"))
        except (InputError, OSError) as error:
            source.note(f"{frame.name}: {error}")
            continue
        if last:
            due += 1 / rate if rate else (frame.time_ns - last.time_ns if frame.time_ns else _PERIOD_NS) / 1e9
            time.sleep(max(0.0, due - time.monotonic()))
        yield frame, message
        due, last = due if last else time.monotonic(), frame


def play(source: Source, rate: float | None) -> None:
    """Publishes on `image` or `image/compressed`, starting when something listens."""
    node = rclpy.create_node("uq_tta_player")
    raw_topic, compressed_topic, info_topic = camera_topics(node)
    names = node.create_publisher(TimeReference, NAME_TOPIC[1:], 100)
    info = node.create_publisher(CameraInfo, info_topic, 1) if source.camera_info else None
    images = None
    for frame, message in paced(source, rate):
        if images is None:
            kind, topic = (Image, raw_topic) if message.__msgtype__ == IMAGE else (CompressedImage, compressed_topic)
            images = node.create_publisher(kind, topic, 5)
            node.get_logger().info(f"Waiting for a subscriber on {images.topic_name}")
            while not images.get_subscription_count():
                time.sleep(0.05)
            time.sleep(0.5)  # the subscriber's side of the match may come a little later
        if not frame.time_ns:
            message.header = messages.header(time.time_ns(), message.header.frame_id)
        if info:
            info.publish(messages.serialise(source.camera_info))
        names.publish(messages.serialise(messages.new(FRAME_NAME, message.header, message.header.stamp, frame.name)))
        images.publish(messages.serialise(message))
    time.sleep(1)  # lets the last frame leave
    node.get_logger().info("Finished")
