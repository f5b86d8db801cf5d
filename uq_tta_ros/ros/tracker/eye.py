"""One camera, as the tracker hears it through the detector."""

import time
from collections import OrderedDict, deque
from collections.abc import Callable, Iterator
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from vision_msgs.msg import LabelInfo

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.detections import from_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import CAMERA_INFO, DETECTIONS, DIAGNOSTICS
from uq_tta_ros.geometry.lens import Lens, lens_for
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.ros.node.camera import Follower, camera_topics
from uq_tta_ros.ros.node.health import PATIENCE
from uq_tta_ros.settings import LensSetting
from uq_tta_ros.tracking.tracks import Look

DEPTH = 100  # of each subscription
_FAINT_WAIT = 0.2  # seconds. They are sent first, but DDS keeps no order between topics


class Eye:
    def __init__(
        self, node: Node, prefix: str, topic: str | None, lens: LensSetting, heard: Callable[[], None]
    ) -> None:
        """`prefix` is that of the detector's topics for this camera. `heard` is called when a frame may be ready."""
        self.node, self._lens_setting, self._heard = node, lens, heard
        self.topic, _, self._info_topic = camera_topics(node, topic)
        self.names: tuple[str, ...] = ()
        self.blind_cause, self.lens_fault, self.frame, self.lacking = "", "", "", tuple[str, ...](())
        self._last = -PATIENCE
        self._info: Record | None = None
        self._infos = Follower(node, self._on_info)
        self._frames: deque[Record] = deque(maxlen=DEPTH)
        self._faint: OrderedDict[int, Record] = OrderedDict()

        def listen(message_class: type, name: str, kind: str, take: Callable[[Record], None]) -> str:
            callback = partial(self._on_message, prefix + name, kind, take)
            return node.create_subscription(message_class, prefix + name, callback, DEPTH, raw=True).topic_name

        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        node.create_subscription(LabelInfo, prefix + "label_info", self._on_labels, latched)
        self._faint_topic = listen(UncertainDetectionArray, "faint", DETECTIONS, self._keep_faint)
        self.detections_topic = listen(UncertainDetectionArray, "detections", DETECTIONS, self._frames.append)
        listen(DiagnosticArray, "blind", DIAGNOSTICS, self._frames.append)

    @property
    def trouble(self) -> str:
        """Why it sees nothing, if it does not."""
        if time.monotonic() - self._last >= PATIENCE:
            return f"no detections on {self.detections_topic}"
        return self.blind_cause and f"{self.topic} is blind: {self.blind_cause}"

    def follow(self) -> None:
        self._infos.follow(self._info_topic, CAMERA_INFO)

    def ready(self) -> Iterator[tuple[Record, Record | None]]:
        """Each frame's message, with that of its faint detections."""
        while self._frames:
            record = self._frames[0]
            faint, fresh = self._faint.pop(record.stamp(), None), time.monotonic() - record.time_ns / 1e9 < _FAINT_WAIT
            if not faint and fresh and record.kind == DETECTIONS and self.node.count_publishers(self._faint_topic):
                return
            yield self._frames.popleft(), faint

    def look(self, record: Record, faint: Record | None) -> Look:
        try:
            result = from_message(record.message(), names=self.names)
            found = result.detections
            fainter = from_message(faint.message(), names=self.names).detections if faint else found[:0]
        except ValueError as error:
            raise InputError(f"a message on {record.topic} cannot be used: {error}") from None
        self._last, self.blind_cause = time.monotonic(), found.blind_cause
        stamp, size = result.stamp_ns or self.node.get_clock().now().nanoseconds, (result.width, result.height)
        return Look(self.topic, stamp, result.frame_id, size, found, fainter, self._lens(result.frame_id, size))

    def _lens(self, frame_id: str, size: tuple[int, int]) -> Lens | None:
        try:
            if not self._info:
                raise InputError(f"nothing has come on {self._info_topic}")
            self.lens_fault = ""
            return lens_for(self._info.message(), self.topic, frame_id, size, self._lens_setting)
        except InputError as error:
            self.lens_fault = str(error)
            return None

    def _on_message(self, topic: str, kind: str, take: Callable[[Record], None], data: bytes) -> None:
        take(Record(topic, kind, time.monotonic_ns(), data))
        self._heard()

    def _keep_faint(self, record: Record) -> None:
        self._faint[record.stamp()] = record
        if len(self._faint) > DEPTH:
            self._faint.popitem(last=False)

    def _on_labels(self, message: LabelInfo) -> None:
        self.names = tuple(one.class_name for one in message.class_map)

    def _on_info(self, topic: str, kind: str, data: bytes) -> None:
        self._info = Record(topic, kind, 0, data)
