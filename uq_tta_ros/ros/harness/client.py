"""Starts the real node in a process of its own, and talks to it over DDS on this host only."""

import json
import os
import queue
import random
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import rclpy
import yaml
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions
from sensor_msgs.msg import CameraInfo, CompressedImage, Image

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import NODE_NAME
from uq_tta_ros.formats.messages.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    DETECTIONS,
    DIAGNOSTICS,
    IMAGE,
    Message,
    serialise,
)
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.settings import GivenSettings

ANSWER_TIMEOUT = 120.0
_INPUTS = {
    IMAGE: (Image, "image"),
    COMPRESSED_IMAGE: (CompressedImage, "image/compressed"),
    CAMERA_INFO: (CameraInfo, "camera_info"),
}


@contextmanager
def private_node() -> Iterator[Node]:
    """A spinning node in a namespace and a domain of its own, which a child process inherits."""
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ |= {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DOMAIN_ID": str(random.SystemRandom().randint(50, 100)),
    }
    os.environ.pop("ROS_STATIC_PEERS", None)
    context = rclpy.Context()
    rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
    node = rclpy.create_node("client", namespace=f"run_{uuid.uuid4().hex[:8]}", context=context)
    executor, done = SingleThreadedExecutor(context=context), threading.Event()
    executor.add_node(node)

    def spin() -> None:
        while not done.is_set():
            executor.spin_once(timeout_sec=0.1)

    thread = threading.Thread(target=spin, daemon=True)
    thread.start()
    try:
        yield node
    finally:
        done.set()
        thread.join()
        node.destroy_node()
        rclpy.shutdown(context=context)


@contextmanager
def node_process(
    namespace: str, *arguments: str, log: IO[str] | None = None, kind: str = "node"
) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", "uq_tta_ros", kind, "--ros-args", "-r", f"__ns:={namespace}", *arguments]
    with subprocess.Popen(command, stdout=log, stderr=log) as process:
        try:
            yield process
        finally:
            process.terminate()  # SIGINT would be lost on a child that starts with it ignored
            try:
                process.wait(10)
            finally:
                process.kill()


class Client:
    def __init__(self, node: Node, process: subprocess.Popen) -> None:
        self.node, self.process = node, process
        self._cameras: dict[str, Publisher] = {}
        self.answers = self.listen(UncertainDetectionArray, "detections", DETECTIONS)
        self.listen(DiagnosticArray, "blind", DIAGNOSTICS, self.answers)

    def listen(
        self, message_class: type, name: str, kind: str, into: "queue.Queue[Record] | None" = None
    ) -> "queue.Queue[Record]":
        """To one of the node's topics. Each record's time is that of its arrival."""
        topic = f"{NODE_NAME}/{name}"
        records: queue.Queue[Record] = into or queue.Queue()
        self.node.create_subscription(
            message_class, topic, lambda data: records.put(Record(topic, kind, time.time_ns(), data)), 100, raw=True
        )
        return records

    def connect(self, kind: str) -> None:
        """Waits until the node listens to messages of this type."""
        if kind not in self._cameras:
            self._cameras[kind] = self.node.create_publisher(*_INPUTS[kind], 5)
            self.wait(self._cameras[kind].get_subscription_count, 900)
            time.sleep(0.5)  # the node's side of each match may come a little later

    def send(self, message: Message) -> None:
        self.connect(message.__msgtype__)
        self._cameras[message.__msgtype__].publish(serialise(message))

    def take(self, records: "queue.Queue[Record]") -> Record:
        self.wait(records.qsize, ANSWER_TIMEOUT)
        return records.get()

    def wait(self, condition: Callable[[], object], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not condition():
            if self.process.poll() is not None:
                raise InputError(f"the node ended with status {self.process.returncode}; its log says why")
            if time.monotonic() > deadline:
                raise InputError(f"the node did not respond within {seconds:.0f} s")
            time.sleep(0.01)


@contextmanager
def running_node(settings: GivenSettings) -> Iterator[Client]:
    with ExitStack() as stack:
        node, file = (
            stack.enter_context(private_node()),
            Path(stack.enter_context(tempfile.TemporaryDirectory()), "p.yaml"),
        )
        parameters = {"/**": {"ros__parameters": {**settings, "autostart": True}}}
        file.write_text(
            yaml.safe_dump(json.loads(json.dumps(parameters, default=str)), allow_unicode=True), encoding="utf-8"
        )
        yield Client(node, stack.enter_context(node_process(node.get_namespace(), "--params-file", str(file))))
