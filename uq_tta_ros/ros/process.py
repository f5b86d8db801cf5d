"""Runs a node as a process: start, signals, and the exit status."""

import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING

import rclpy
from lifecycle_msgs.srv import ChangeState
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.rcutils_logger import RcutilsLogger
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.signals import SignalHandlerOptions

from uq_tta_ros.errors import InputError

if TYPE_CHECKING:
    from uq_tta_ros.ros.node.detector_node import DetectorNode


def run_node(arguments: list[str]) -> int:
    start_ros(arguments)
    node, status = None, 0
    try:
        from uq_tta_ros.ros.node.detector_node import DetectorNode  # slow, and Ctrl-C must be clean here too

        gc.freeze()  # a full collection over the libraries' objects would stall a frame for about 0.2 s
        node = DetectorNode(arguments)
        status = _spin(node)
    except KeyboardInterrupt:
        pass
    if node and not node.stop_threads(1):
        os._exit(status)  # a pass cannot be interrupted, and Python must not be torn down under it
    if node:
        node.destroy_node()
    rclpy.shutdown()
    return status


def run_tracker(arguments: list[str]) -> None:
    start_ros(arguments)
    with suppress(KeyboardInterrupt):
        from uq_tta_ros.ros.tracker.tracker_node import TrackerNode

        gc.freeze()
        node, executor = TrackerNode(arguments), SingleThreadedExecutor()
        executor.add_node(node)
        while True:
            executor.spin_once(timeout_sec=0.1)
    rclpy.shutdown()


def start_ros(arguments: list[str]) -> None:
    """With our own signal handling: one KeyboardInterrupt, however many signals a launch system sends."""

    def interrupt(*_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
    try:
        rclpy.init(args=[sys.argv[0], *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except Exception as error:  # rclpy's error types are private
        raise InputError(f"ROS cannot start with these arguments: {' '.join(str(error).split())}") from None
    if stray := rclpy.utilities.remove_ros_args([sys.argv[0], *arguments])[1:]:
        raise InputError(f"{stray[0]} is not a ROS argument; give settings as in: --ros-args -p min_score:=0.5")


def _spin(node: "DetectorNode") -> int:
    logger = logging.getLogger("uq_tta_ros")
    logger.handlers, logger.propagate = [_ToRos(node.get_logger())], False
    _refuse_invalid_transitions(node)
    success = TransitionCallbackReturn.SUCCESS
    if node.options.autostart and not (node.trigger_configure() == success and node.trigger_activate() == success):
        return 1
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not node.fatal:
        executor.spin_once(timeout_sec=0.1)
    node.get_logger().fatal(node.fatal)
    return 1


def _refuse_invalid_transitions(node: LifecycleNode) -> None:
    """rclpy lets a request such as "activate" while active raise out of the executor, which would end the node."""
    service = next(one for one in node.services if one.srv_name.endswith("/change_state"))
    change_state = service.callback

    def guarded(request: ChangeState.Request, response: ChangeState.Response) -> ChangeState.Response:
        try:
            return change_state(request, response)
        except RuntimeError as error:
            node.get_logger().warning(f"Transition refused: {error}")
            return response

    service.callback = guarded


class _ToRos(logging.Handler):
    def __init__(self, logger: RcutilsLogger) -> None:
        super().__init__()
        self.logger = logger

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:  # rclpy ties each line of code to one severity
            self.logger.warning(record.getMessage())
        else:
            self.logger.info(record.getMessage())
