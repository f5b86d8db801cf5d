"""Plays frames on time."""

import time
from collections.abc import Iterator

import rclpy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, TimeReference

from uq_tta_ros.formats.bags.frame_names import name_message
from uq_tta_ros.formats.frames import PERIOD_NS, Frame, Source
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC
from uq_tta_ros.formats.messages.types import IMAGE, ImageMessage, header, serialise, stamp_of
from uq_tta_ros.ros.node.camera import camera_topics


def paced(source: Source, rate: float | None) -> Iterator[tuple[Frame, ImageMessage]]:
    """Each frame with its message, when it is due. The clock starts once the first frame has been dealt with."""
    last: Frame | None = None
    due = 0.0
    for frame, message in source.each(_message):
        if last:
            due += 1 / rate if rate else (frame.time_ns - last.time_ns if frame.time_ns else PERIOD_NS) / 1e9
            time.sleep(max(0.0, due - time.monotonic()))
        yield frame, message
        due, last = due if last else time.monotonic(), frame


def _message(frame: Frame) -> ImageMessage:
    lens_frame = frame.camera_info.header.frame_id if frame.camera_info else ""
    return frame.message(header(frame.stamp_ns, frame.frame_id or lens_frame or "camera"))


def play(source: Source, rate: float | None) -> None:
    """Publishes on `image` or `image/compressed`, starting when something listens."""
    node = rclpy.create_node("uq_tta_player")
    raw_topic, compressed_topic, info_topic = camera_topics(node)
    names = node.create_publisher(TimeReference, FRAME_NAME_TOPIC[1:], 100)
    images = info = None
    for frame, message in paced(source, rate):
        if frame.camera_info and info is None:
            info = node.create_publisher(CameraInfo, info_topic, 1)
        if images is None:
            kind, topic = (Image, raw_topic) if message.__msgtype__ == IMAGE else (CompressedImage, compressed_topic)
            images = node.create_publisher(kind, topic, 5)
            node.get_logger().info(f"Waiting for a subscriber on {images.topic_name}")
            while not images.get_subscription_count():
                time.sleep(0.05)
            time.sleep(0.5)  # the subscriber's side of the match may come a little later
        if not frame.time_ns:
            message.header = header(time.time_ns(), message.header.frame_id)
        if info and frame.camera_info:
            info.publish(serialise(frame.camera_info))
        names.publish(serialise(name_message(message.header, frame.name, stamp_of(message))))
        images.publish(serialise(message))
    time.sleep(1)  # lets the last frame leave
    node.get_logger().info("Finished")
