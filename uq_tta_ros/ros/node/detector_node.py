"""The lifecycle node. Its executor only hands frames over, so it answers parameters and services during inference."""

import time

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from uq_tta_ros.detector import Detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.images import decode_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import NODE_NAME
from uq_tta_ros.formats.messages.types import stamp_of
from uq_tta_ros.formats.result import Result
from uq_tta_ros.geometry.lens import Lens, lens_for
from uq_tta_ros.ros.node import memory, parameters
from uq_tta_ros.ros.node.answers import Answer, Answers
from uq_tta_ros.ros.node.camera import Camera
from uq_tta_ros.ros.node.health import Health
from uq_tta_ros.ros.node.worker import NewestOnly


class DetectorNode(LifecycleNode):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__(NODE_NAME)
        self.settings, self.options = parameters.declare(self, arguments)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.detector: Detector | None = None
        self.active, self.fatal = False, ""
        self.health, self.answers = Health(), Answers(self)
        self.camera = Camera(self, self._on_image, self._on_camera_info)
        self.camera_info: Record | None = None
        self.worker = NewestOnly(self._process)
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._silence = ""
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(0.1, self._follow_camera, clock=steady)
        self.create_timer(1.0, self._diagnose, clock=steady)
        self.create_timer(1.0, memory.trim_heap, clock=steady)

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        try:
            detector = Detector(**dict(self.settings))
            detector.warm_up()
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(str(error) if isinstance(error, InputError) else repr(error))
            return TransitionCallbackReturn.FAILURE
        self._use(detector)
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, _: LifecycleState) -> TransitionCallbackReturn:
        try:
            self.camera.update(self.options.transport)
        except Exception as error:  # such as a bad QoS override
            self.get_logger().error(f"Cannot subscribe: {error}")
            self.camera.stop()
            return TransitionCallbackReturn.FAILURE
        self.active = True
        self.health.heard()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        self.active = False
        self.camera.stop()
        self.health.count(dropped=self.worker.offer())
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.detector = None
        memory.release_network()
        return self.on_deactivate(state)

    on_shutdown = on_cleanup

    def _on_image(self, topic: str, kind: str, data: bytes) -> None:
        self.health.heard()
        self.health.count(received=1, dropped=self.worker.offer(Record(topic, kind, time.monotonic_ns(), data)))

    def _on_camera_info(self, topic: str, kind: str, data: bytes) -> None:
        self.camera_info = Record(topic, kind, 0, data)

    def _process(self, record: Record) -> None:
        """On the worker's thread. A frame that fails gets no answer, so it never looks like an empty road."""
        detector = self.detector
        if detector is None:
            self.health.count(dropped=1)
            return
        try:
            with self.health.working():
                self._answer(record, detector)
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else repr(error)
            self.health.failed(reason)
            self.get_logger().warning(f"Skipped a frame: {reason}", throttle_duration_sec=5)
            if not isinstance(error, InputError):
                self._check_device(detector)

    def _answer(self, record: Record, detector: Detector) -> None:
        message = record.message()
        image = decode_message(message)
        started = time.monotonic()
        found = detector.run(image).found
        inference = time.monotonic() - started
        if not self.active:
            self.health.count(dropped=1)
            return
        lens, stamp, (height, width) = (
            self._lens(record.topic, message.header.frame_id, image),
            stamp_of(message),
            image.shape[:2],
        )
        found = lens.with_bearings(found) if lens else found
        result = Result("", stamp, width, height, found, frame_id=message.header.frame_id)
        self.answers.publish(Answer(result, detector.plan.calibration_name, image, lens, self.options.marker_distance))
        age = (self.get_clock().now().nanoseconds - stamp) / 1e9 if stamp else None
        if found.blind:
            self.health.blind(found.blind_cause)
            self.get_logger().warning(f"No answer: the frame is {found.blind_cause}", throttle_duration_sec=5)
        else:
            self.health.stillness.see(image, stamp)
            self.health.answered(record.time_ns / 1e9, inference, age)

    def _check_device(self, detector: Detector) -> None:
        """If even the warm-up frame fails, the fault is not the frame's: a lost GPU needs a new process."""
        try:
            detector.warm_up()
        except Exception as error:
            self.fatal = f"The detector no longer runs on {detector.runtime.device}: {error!r}"

    def _lens(self, topic: str, frame_id: str, image: np.ndarray) -> Lens | None:
        if self.camera_info is None:
            return None
        try:
            return lens_for(self.camera_info.message(), topic, frame_id, image, self.options.lens)
        except InputError as error:
            self.get_logger().warning(f"No bearings or markers: {error}", throttle_duration_sec=30)
            return None

    def _on_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        changes = {one.name: one.value for one in changed if one.name in parameters.FIELDS}
        try:
            settings, options = parameters.check(dict(self.settings) | dict(self.options) | changes)
            if self.detector and settings != self.settings:
                if fixed := settings.needs_reload(self.settings):
                    raise InputError(
                        f"{fixed[0]} cannot change while a network is loaded; deactivate and clean up first"
                    )
                self._use(self.detector.changed(**dict(settings)))
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings, self.options = settings, options
        return SetParametersResult(successful=True)

    def _use(self, detector: Detector) -> None:
        for line in detector.plan.describe():
            if not self.detector or line not in self.detector.plan.describe():
                self.get_logger().info(line)
        self.detector = detector
        self.answers.announce(detector.plan.resolved_settings())

    def _follow_camera(self) -> None:
        if self.active:
            self.camera.update(self.options.transport)

    def _diagnose(self) -> None:
        silent = self.active and self.health.silent
        silence = f"No frames: {self.camera.why_silent(self.options.transport)}" if silent else ""
        if silence and silence != self._silence:
            self.get_logger().warning(silence)
        self._silence, detector = silence, self.detector
        facts = {"method": self.settings.method, "device": "", "calibration": ""}
        if detector:
            facts |= {"device": detector.runtime.description, "calibration": detector.plan.calibration_name or "none"}
        status = self.health.status(silence if self.active else "Not active", facts)
        status.name, status.hardware_id = f"{self.get_fully_qualified_name()[1:]}: detector", self.camera.topic
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)
