"""Times the real node, and weighs it."""

import queue
import time

import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import Image

from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import DETECTIONS, DIAGNOSTICS, header, serialise, stamp_of
from uq_tta_ros.msg import UncertainDetectionArray
from uq_tta_ros.research.timing import Row, summary
from uq_tta_ros.ros.harness.client import ANSWER_TIMEOUT, running_node
from uq_tta_ros.settings import GivenSettings

_PERIOD = 0.1  # seconds between frames while the node starts


def time_node(settings: GivenSettings, images: list[np.ndarray], cameras: int) -> Row:
    """From each camera publishing an image to the last one's answer, and from the start to the first answer."""
    names, times, peak = [f"camera_{number}" for number in range(cameras)], [], 0
    with running_node({**settings, "cameras": ",".join(f"{name}/image" for name in names)}) as client:
        started, answers = time.time_ns(), queue.Queue[Record]()
        publishers = [client.node.create_publisher(Image, f"{name}/image", 5) for name in names]
        for name in names:
            client.listen(UncertainDetectionArray, f"{name}/detections", DETECTIONS, answers)
            client.listen(DiagnosticArray, f"{name}/blind", DIAGNOSTICS, answers)

        def publish(image: np.ndarray, stamp: int) -> int:
            data, sent = serialise(image_message(image, header(stamp, "camera"))), time.time_ns()
            for publisher in publishers:
                publisher.publish(data)
            return sent

        def answered() -> bool:
            if answers.empty() and all(publisher.get_subscription_count() for publisher in publishers):
                publish(images[0], 0)
                time.sleep(_PERIOD)
            return not answers.empty()

        client.wait(answered, ANSWER_TIMEOUT)
        first = answers.get().time_ns
        for stamp, image in enumerate([images[0], *images], 1):
            sent, arrivals = publish(image, stamp), list[int]()
            while len(arrivals) < cameras:
                answer = client.take(answers)
                arrivals += [answer.time_ns] if stamp_of(answer.message()) == stamp else []
            times.append((max(arrivals) - sent) / 1e6)
            peak = max(peak, psutil.Process(client.process.pid).memory_info().rss)
    return summary(times[1:]) | {"peak_mb": peak / 2**20, "first_answer_ms": (first - started) / 1e6}
