"""Writes rosbag2 MCAP bags."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.rosbag2 import StoragePlugin, Writer

from uq_tta_ros.errors import InputError
from uq_tta_ros.outputs import messages
from uq_tta_ros.outputs.message_types import FRAME_NAME, NAME_TOPIC, typestore
from uq_tta_ros.outputs.result import Result

NODE_TOPICS = "/uq_tta_detector"
_PERIOD_NS = 10**8  # between results that have no stamps of their own


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer, self._time = writer, 0
        self._connections: dict[str, Any] = {}

    def write(self, topic: str, message: Any) -> None:
        """At the message's stamp, or just after the last message if that stamp is earlier."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(topic, message.__msgtype__, typestore=typestore())
        self._time = max(self._time, messages.stamp_of(message))
        self._writer.write(self._connections[topic], self._time, messages.serialise(message))

    def write_named(self, topic: str, message: Any, name: str) -> None:
        self.write(NAME_TOPIC, messages.new(FRAME_NAME, message.header, message.header.stamp, name))
        self.write(topic, message)

    def write_results(self, results: Iterable[Result], calibration: str, min_score: float) -> int:
        """On the topics of the node, so that the bag can stand in for it."""
        count = 0
        for count, result in enumerate(results, 1):
            found = result.detections
            head = messages.header(result.stamp_ns or (count - 1) * _PERIOD_NS, result.frame_id)
            if count == 1:
                self.write(f"{NODE_TOPICS}/label_info", messages.label_info_message(found.names, min_score, head))
            message = messages.detections_message(found, head, result.width, result.height, calibration)
            self.write_named(f"{NODE_TOPICS}/detections", message, result.name)
        return count


def require_new_bag(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists, and a bag is never replaced; choose another output")


@contextmanager
def write_bag(path: Path) -> Iterator[BagWriter]:
    require_new_bag(path)
    # Version 9 stores QoS profiles in a form that players before Jazzy cannot parse.
    writer = Writer(path, version=8, storage_plugin=StoragePlugin.MCAP)
    writer.open()
    try:
        yield BagWriter(writer)
    finally:
        writer.close()  # also on Ctrl-C, which leaves a whole bag of the frames so far
