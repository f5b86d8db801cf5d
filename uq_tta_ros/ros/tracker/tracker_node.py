"""The tracker's node. All of it runs on the executor's one thread."""

import time
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from tf2_msgs.msg import TFMessage

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.sensors import add_transforms, read_scan
from uq_tta_ros.formats.messages.topics import TRACKER_NAME, camera_names
from uq_tta_ros.formats.messages.types import IMAGE, POINT_CLOUD, TF
from uq_tta_ros.ros.node import parameters
from uq_tta_ros.ros.node.camera import Follower, publishers
from uq_tta_ros.ros.tracker.eye import DEPTH, Eye
from uq_tta_ros.ros.tracker.outputs import Outputs
from uq_tta_ros.tracking.scene import Scene
from uq_tta_ros.tracking.tracks import Answer

_LONGEST_WAIT = 1.0  # seconds, after which a frame is tracked with whatever has come
_ERROR_MEMORY = 5.0


class TrackerNode(Node):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__(TRACKER_NAME)
        self.settings = settings = parameters.declare_tracker(self, arguments)
        self.scene, self.outputs, self.counts = Scene(settings), Outputs(self), Counter[str]()
        named = {f"{settings.detector}/{name}/": topic for name, topic in camera_names(settings.cameras).items()}
        cameras: dict[str, str | None] = {**named} or {f"{settings.detector}/": None}
        eyes = [Eye(self, prefix, topic, settings.lens, self._work) for prefix, topic in cameras.items()]
        self.eyes = {eye.topic: eye for eye in eyes}
        for topic, durability in (("/tf_static", DurabilityPolicy.TRANSIENT_LOCAL), ("/tf", DurabilityPolicy.VOLATILE)):
            qos = QoSProfile(depth=DEPTH, durability=durability)
            self.create_subscription(TFMessage, topic, partial(self._on_transforms, topic), qos, raw=True)
        topics = [self.resolve_topic_name(topic) for topic in settings.points if topic != "none"]
        self._scanners = {topic: Follower(self, self._on_scan) for topic in topics}

        self._waiting_since: deque[float] = deque()  # of each frame that the scene holds
        self._error, self._error_time, self._said = "", -_ERROR_MEMORY, ""
        self._facts = {"frame": "", "tracks": "", "without_position": ""}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(0.1, self._tick, clock=steady)
        self.create_timer(1.0, self._diagnose, clock=steady)

    def _tick(self) -> None:
        for eye in self.eyes.values():
            eye.follow()
        for topic, follower in self._scanners.items():
            if kind := next((kind for kind in (POINT_CLOUD, IMAGE) if publishers(self, topic, kind)), None):
                follower.follow(topic, kind)
                self.scene.surroundings.expect_scans(topic)
        self._work()
        if self._waiting_since and time.monotonic() - self._waiting_since[0] > _LONGEST_WAIT:
            with self._surviving():
                self._publish(self.scene.due(waiting=False))

    def _on_transforms(self, topic: str, data: bytes) -> None:
        with self._surviving():
            add_transforms(Record(topic, TF, 0, data), self.scene.surroundings.transforms)
        self._work()

    def _on_scan(self, topic: str, kind: str, data: bytes) -> None:
        with self._surviving():
            self.scene.surroundings.add_scan(topic, read_scan(Record(topic, kind, 0, data)))
        self._work()

    def _work(self) -> None:
        for eye in self.eyes.values():
            for records in eye.ready():
                with self._surviving():
                    look = eye.look(*records)
                    self._waiting_since.append(time.monotonic())
                    self._publish(self.scene.add(look))
        with self._surviving():
            self._publish(self.scene.due())
        while len(self._waiting_since) > len(self.scene.waiting):
            self._waiting_since.popleft()

    def _publish(self, answers: Iterable[Answer]) -> None:
        for answer in answers:
            if (tracks := answer.tracks) is None:
                continue
            own = self.eyes[answer.look.camera]
            own.frame, own.lacking = answer.frame, answer.lacking
            others = (eye for eye in self.eyes.values() if eye is not own)
            self.outputs.publish(
                answer, tracks, [eye.topic for eye in others if eye.trouble or not eye.frame or eye.frame != own.frame]
            )
            self.counts["answered"] += 1
            self._facts = {
                "frame": answer.frame,
                "tracks": str(len(tracks)),
                "without_position": str((~tracks.placed).sum()),
            }

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        """One bad message must not end the node. Its frame gets no answer."""
        try:
            yield
        except Exception as error:
            self._error, self._error_time = (
                str(error) if isinstance(error, InputError) else repr(error),
                time.monotonic(),
            )
            self.counts["failed"] += 1

    def _diagnose(self) -> None:
        level, message = self._verdict()
        if message != self._said and level != DiagnosticStatus.OK:
            self.get_logger().warning(message, throttle_duration_sec=5)
        self._said, counts = message, self.counts + self.scene.counts
        values = self._facts | {name: str(counts[name]) for name in ("answered", "failed", "late", "clock_jumps")}
        status = DiagnosticStatus(level=level, name=f"{self.get_fully_qualified_name()[1:]}: tracker", message=message)
        status.values = [
            KeyValue(key=key, value=value) for key, value in (values | {"last_error": self._error}).items()
        ]
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def _verdict(self) -> tuple[bytes, str]:
        eyes = self.eyes.values()
        if troubles := [eye.trouble for eye in eyes if eye.trouble]:
            return DiagnosticStatus.ERROR, f"Not watching: {'; '.join(troubles)}"
        notes = [self._error] if time.monotonic() - self._error_time < _ERROR_MEMORY else []
        notes += [f"Missing {what}" for eye in eyes for what in eye.lacking] + [eye.lens_fault for eye in eyes]
        if self.settings.points != ("points",):  # the default is only an offer
            notes += [
                f"No publisher on {topic}" for topic, follower in self._scanners.items() if not follower.subscription
            ]
        for eye in eyes:
            try:
                self.settings.check_classes(eye.names or tuple(self.settings.sizes))
            except InputError as error:
                notes.append(str(error))
        text = "; ".join(dict.fromkeys(filter(None, notes)))
        return (DiagnosticStatus.WARN, text) if text else (DiagnosticStatus.OK, "Running")
