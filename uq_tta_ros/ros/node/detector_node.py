"""The lifecycle node. Its executor only hands frames over, so it answers parameters and services during inference."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from diagnostic_msgs.msg import DiagnosticArray
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from uq_tta_ros.detector import Detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import NODE_NAME, camera_names
from uq_tta_ros.ros.node import memory, parameters
from uq_tta_ros.ros.node.feed import Feed, Shot
from uq_tta_ros.ros.node.worker import NewestOnly
from uq_tta_ros.settings import NodeSettings


class DetectorNode(LifecycleNode):
    def __init__(self, arguments: list[str]) -> None:
        super().__init__(NODE_NAME)
        self.settings, self.options = parameters.declare(self, arguments)
        self.add_on_set_parameters_callback(self._on_parameters)
        self.detector: Detector | None = None
        self.detectors: dict[Feed, Detector] = {}  # the same one, but for cameras with masks of their own
        self.active, self.fatal = False, ""
        named: dict[str, str | None] = {**camera_names(self.options.cameras)} or {"": None}
        self.feeds = [Feed(self, name, topic, self._offer) for name, topic in named.items()]
        self.worker = NewestOnly(self._process)
        self._decoders = ThreadPoolExecutor(len(self.feeds))
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        steady = Clock(clock_type=ClockType.STEADY_TIME)  # simulated time may stand still
        self.create_timer(0.1, self._follow_cameras, clock=steady)
        self.create_timer(1.0, self._diagnose, clock=steady)
        self.create_timer(1.0, memory.trim_heap, clock=steady)

    def on_configure(self, _: LifecycleState) -> TransitionCallbackReturn:
        try:
            detector = Detector(**dict(self.settings))
            if detector.engine.starts_cold:
                detector.warm_up()
            self._use(detector, self.options)
        except Exception as error:  # rclpy would swallow it without a word
            self.get_logger().error(str(error) if isinstance(error, InputError) else repr(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            for feed in self.feeds:
                feed.camera.update(self.options.transport)
                feed.health.heard()
        except Exception as error:  # such as a bad QoS override
            self.get_logger().error(f"Cannot subscribe: {error}")
            self.on_deactivate(state)
            return TransitionCallbackReturn.FAILURE
        self.active = True
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, _: LifecycleState) -> TransitionCallbackReturn:
        self.active = False
        for feed in self.feeds:
            feed.camera.stop()
            feed.health.count(dropped=self.worker.withdraw(feed))
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.detector, self.detectors = None, {}
        memory.release_network()
        return self.on_deactivate(state)

    on_shutdown = on_cleanup

    def stop_threads(self, timeout: float) -> bool:
        """Returns whether they ended in time."""
        return self.worker.stop(timeout) and all(feed.answers.painter.stop(timeout) for feed in self.feeds)

    def _offer(self, feed: Feed, record: Record) -> bool:
        return self.worker.offer((feed, record), feed)

    def _process(self, jobs: list[tuple[Feed, Record]]) -> None:
        """On the worker's thread, with at most one frame of each camera."""
        detectors, batches = self.detectors, defaultdict(list)
        with ExitStack() as stack:
            for feed, _ in jobs:
                stack.enter_context(feed.health.working())
            for shot in filter(None, (map if len(jobs) == 1 else self._decoders.map)(_decode, jobs)):
                if shot.feed in detectors:
                    batches[detectors[shot.feed]].append(shot)
                else:
                    shot.feed.health.count(dropped=1)
            for detector, shots in batches.items():
                self._answer(detector, shots)

    def _answer(self, detector: Detector, shots: list[Shot]) -> None:
        started = time.monotonic()
        try:
            outcomes = detector.run_batch([shot.image for shot in shots])
        except Exception as error:
            if len(shots) == 1:
                self._fail(shots[0], detector, error)
            for shot in shots if len(shots) > 1 else ():  # one camera's bad frame must not cost the others theirs
                self._answer(detector, [shot])
            return
        inference = time.monotonic() - started
        for shot, outcome in zip(shots, outcomes):
            try:
                if self.active:
                    shot.feed.publish(shot, outcome, detector.engine.calibration_name, inference, self.options)
                else:
                    shot.feed.health.count(dropped=1)
            except Exception as error:
                shot.feed.fail(error)

    def _fail(self, shot: Shot, detector: Detector, error: Exception) -> None:
        """If even the warm-up frame fails, the fault is not the frame's: a lost GPU needs a new process."""
        shot.feed.fail(error)
        try:
            if not isinstance(error, InputError):
                detector.warm_up()
        except Exception as error:
            self.fatal = f"The detector no longer runs on {detector.engine.description}: {error!r}"

    def _on_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        changes = {one.name: one.value for one in changed if one.name in parameters.FIELDS}
        try:
            settings, options = parameters.check(dict(self.settings) | dict(self.options) | changes)
            if self.detector and (settings, options.masks) != (self.settings, self.options.masks):
                if fixed := settings.needs_reload(self.settings):
                    raise InputError(
                        f"{fixed[0]} cannot change while a network is loaded; deactivate and clean up first"
                    )
                differing = {name: value for name, value in settings if value != getattr(self.settings, name)}
                self._use(self.detector.changed(**differing), options)
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings, self.options = settings, options
        return SetParametersResult(successful=True)

    def _use(self, detector: Detector, options: NodeSettings) -> None:
        masked = {feed: detector.changed(mask=mask) for feed, mask in zip(self.feeds, options.masks) if mask != "none"}
        for line in detector.engine.describe():
            if not self.detector or line not in self.detector.engine.describe():
                self.get_logger().info(line)
        self.detector, self.detectors = detector, dict.fromkeys(self.feeds, detector) | masked
        self.worker.most = detector.engine.batch_size  # on a CPU a batch would only make the first camera wait
        for feed, own in self.detectors.items():
            feed.answers.announce(own.engine.resolved_settings())

    def _follow_cameras(self) -> None:
        for feed in self.feeds if self.active else ():
            feed.camera.update(self.options.transport)

    def _diagnose(self) -> None:
        facts = {"method": self.settings.method, "device": "", "calibration": "", "fallback": ""}
        if engine := self.detector and self.detector.engine:
            facts |= {"method": engine.settings.method, "device": engine.description, "fallback": engine.fallback}
            facts |= {"calibration": engine.calibration_name or "none"}
        array = DiagnosticArray(status=[feed.status(self.active, self.options.transport, facts) for feed in self.feeds])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)


def _decode(job: tuple[Feed, Record]) -> Shot | None:
    try:
        return Shot.of(*job)
    except Exception as error:
        job[0].fail(error)
        return None
