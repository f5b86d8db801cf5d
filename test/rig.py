"""The real node in its own process, with a camera and listeners around it, over DDS on loopback."""

import itertools
import queue
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from conftest import need

try:
    from diagnostic_msgs.msg import DiagnosticArray
    from lifecycle_msgs.srv import ChangeState
    from rcl_interfaces.srv import SetParameters
    from rclpy.parameter import Parameter
    from rclpy.qos import QoSProfile
    from sensor_msgs.msg import Image

    from uq_tta_ros.msg import UncertainDetectionArray
    from uq_tta_ros.ros.harness.client import node_process, private_node
except ImportError as error:
    need(False, f"ROS 2 and the built messages, as scripts/with-env gives them ({error})")

from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.types import header, serialise, stamp_of

STAMPS = itertools.count(1)


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return result


class Rig:
    def __init__(self, node, process=None, log=None):
        self.node, self.process, self._log = node, process, log
        self.answers = self.listen(UncertainDetectionArray, "uq_tta_detector/detections")
        self._diagnostics, self._made = self.listen(DiagnosticArray, "/diagnostics"), []

    @property
    def log(self):
        return self._log.read_text()

    def listen(self, kind, topic, **qos):
        heard = queue.Queue()
        self.node.create_subscription(kind, topic, heard.put, QoSProfile(depth=100, **qos))
        return heard

    def camera(self, kind=Image, topic="image", connect=True, **qos):
        publisher = self.node.create_publisher(kind, topic, QoSProfile(depth=10, **qos))
        self._made.append(publisher)
        if connect:
            until(publisher.get_subscription_count, 90)
            time.sleep(0.5)
        return publisher

    def unplug(self):
        while self._made:
            self.node.destroy_publisher(self._made.pop())
        time.sleep(0.3)  # the executor holds on to them until it next wakes
        while not self.answers.empty():
            self.answers.get()

    def send(self, camera, image, stamp=None, **fields):
        stamp = next(STAMPS) if stamp is None else stamp
        message = image_message(image, header(stamp, "optical"))
        vars(message).update(fields)
        camera.publish(serialise(message))
        return stamp

    def ask(self, camera, image, stamp=None, **fields):
        stamp, answer = self.send(camera, image, stamp, **fields), self.answers.get(timeout=30)
        assert (stamp_of(answer), answer.header.frame_id) == (stamp, "optical")
        return answer

    def status(self, camera=0):
        """From the next diagnostics to arrive."""
        while not self._diagnostics.empty():
            self._diagnostics.get()
        while True:
            status = self._diagnostics.get(timeout=90).status[camera]
            if self.node.get_namespace()[1:] in status.name:
                return {"level": status.level, "message": status.message} | {
                    pair.key: pair.value for pair in status.values
                }

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, f"uq_tta_detector/{service}")
        assert client.wait_for_service(90)
        time.sleep(0.1)
        future = client.call_async(kind.Request(**request))
        until(future.done, 90)
        return future.result()

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return self.call(SetParameters, "set_parameters", parameters=parameters).results[0]

    def transition(self, number):
        transition = ChangeState.Request().transition
        transition.id = number
        return self.call(ChangeState, "change_state", transition=transition).success


@contextmanager
def started(*arguments):
    """`{ns}` in an argument stands for the node's namespace."""
    with ExitStack() as stack:
        node, log = stack.enter_context(private_node()), Path(stack.enter_context(tempfile.TemporaryDirectory()), "log")
        arguments = [str(argument).replace("{ns}", node.get_namespace()) for argument in arguments]
        output = stack.enter_context(log.open("w"))
        yield Rig(node, stack.enter_context(node_process(node.get_namespace(), *arguments, log=output)), log)
        print(log.read_text())
