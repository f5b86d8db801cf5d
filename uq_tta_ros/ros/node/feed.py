"""One camera of the node: its subscriptions, its topics and its health."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.node import Node

from uq_tta_ros.detector import Outcome
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.images import decode_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import stamp_of
from uq_tta_ros.formats.result import Result
from uq_tta_ros.geometry.lens import Lens, lens_for
from uq_tta_ros.ros.node.answers import Answer, Answers
from uq_tta_ros.ros.node.camera import Camera
from uq_tta_ros.ros.node.health import Health
from uq_tta_ros.settings import LensSetting, NodeSettings


class Shot(NamedTuple):
    """A frame that has been decoded."""

    feed: "Feed"
    record: Record
    image: np.ndarray
    stamp_ns: int
    frame_id: str

    @classmethod
    def of(cls, feed: "Feed", record: Record) -> "Shot":
        message = record.message()
        return cls(feed, record, decode_message(message), stamp_of(message), message.header.frame_id)


class Feed:
    def __init__(self, node: Node, name: str, topic: str | None, offer: Callable[["Feed", Record], bool]) -> None:
        """The node's only camera has no name. `offer` takes a frame, and says whether it displaced another."""
        self.node, self.name, self._offer = node, name, offer
        self.camera = Camera(node, topic, self._on_image, self._on_camera_info)
        self.health, self.answers = Health(), Answers(node, f"~/{name}/" if name else "~/")
        self._camera_info: Record | None = None
        self._silence = ""
        self._warned: dict[str, float] = {}

    def publish(self, shot: Shot, outcome: Outcome, calibration: str, inference: float, options: NodeSettings) -> None:
        """`inference` is how many seconds the detector took."""
        lens, (height, width, _) = self._lens(shot, options.lens), shot.image.shape
        found = lens.with_bearings(outcome.found) if lens else outcome.found
        result = Result("", shot.stamp_ns, width, height, found, outcome.faint, frame_id=shot.frame_id)
        self.answers.publish(Answer(result, calibration, shot.image, lens, options.marker_distance))
        age = (self.node.get_clock().now().nanoseconds - shot.stamp_ns) / 1e9 if shot.stamp_ns else None
        if found.blind:
            self.health.blind(found.blind_cause)
            self._warn("No answer", f"the frame is {found.blind_cause}", every=5)
        else:
            self.health.stillness.see(shot.image, shot.stamp_ns)
            self.health.answered(shot.record.time_ns / 1e9, inference, age)

    def fail(self, error: Exception) -> None:
        """The frame gets no answer, so it never looks like an empty road."""
        reason = str(error) if isinstance(error, InputError) else repr(error)
        self.health.failed(reason)
        self._warn("Skipped a frame", reason, every=5)

    def status(self, active: bool, transport: str, facts: dict[str, str]) -> DiagnosticStatus:
        silence = self.camera.why_silent(transport) if active and self.health.silent else ""
        if silence and silence != self._silence:
            self._warn("No frames", silence, every=0)
        self._silence = silence
        status = self.health.status((silence and f"No frames: {silence}") if active else "Not active", facts)
        status.name = f"{self.node.get_fully_qualified_name()[1:]}: {self.name or 'detector'}"
        status.hardware_id = self.camera.topic
        return status

    def _on_image(self, topic: str, kind: str, data: bytes) -> None:
        self.health.heard()
        self.health.count(received=1, dropped=self._offer(self, Record(topic, kind, time.monotonic_ns(), data)))

    def _on_camera_info(self, topic: str, kind: str, data: bytes) -> None:
        self._camera_info = Record(topic, kind, 0, data)

    def _lens(self, shot: Shot, setting: LensSetting) -> Lens | None:
        if self._camera_info is None:
            return None
        height, width, _ = shot.image.shape
        try:
            return lens_for(self._camera_info.message(), shot.record.topic, shot.frame_id, (width, height), setting)
        except InputError as error:
            self._warn("No bearings or markers", str(error), every=30)
            return None

    def _warn(self, what: str, why: str, every: float) -> None:
        """rclpy throttles by the line of code, so one camera's warnings would hide another's."""
        if (now := time.monotonic()) >= self._warned.get(what, -every) + every:
            self._warned[what] = now
            self.node.get_logger().warning(f"{self.name}: {what}: {why}" if self.name else f"{what}: {why}")
