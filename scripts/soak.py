#!/usr/bin/env python3
"""Runs the real node at 30 Hz and 720p, with corrupt frames, size changes and publisher restarts mixed in.

scripts/with-env scripts/soak.py IMAGE_FOLDER [MINUTES]

Exits with 1 if memory is not flat, an answer lags, or a frame is not accounted for.
"""

import itertools
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from numpy.typing import ArrayLike
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, Image
from visualization_msgs.msg import MarkerArray

from uq_tta_ros.formats.messages.images import image_message
from uq_tta_ros.formats.messages.types import header, serialise, stamp_of
from uq_tta_ros.ros.harness.client import Client, running_node

SIZES = [(1280, 720)] * 3 + [(640, 480), (1280, 720), (1920, 1080), (1280, 720), (720, 1280)]
RATE, PHASE = 30, 20  # each phase of this many seconds has a new publisher, and the next size
FAULTS = [{"data": np.zeros(1000, np.uint8)}, {"encoding": "h264"}, {"width": 0}, {"width": 10**5, "height": 10**5}]


def main(folder: str, minutes: str = "20") -> int:
    images = [cv2.imread(str(file)) for file in sorted(Path(folder).iterdir())[:40]]
    phases, ages, seconds = round(float(minutes) * 60 / PHASE), [], []
    with running_node({}) as client:
        process, phase = psutil.Process(client.process.pid), 0

        def diagnosed(array: DiagnosticArray) -> None:
            values = {pair.key: pair.value for pair in array.status[0].values}
            seconds.append(values | {"phase": phase, "memory": process.memory_info().rss / 2**20})

        client.node.create_subscription(DiagnosticArray, "/diagnostics", diagnosed, 10)
        for kind, topic in ((Image, "image_annotated"), (MarkerArray, "markers")):
            client.node.create_subscription(kind, f"uq_tta_detector/{topic}", lambda _: None, 1, raw=True)
        for phase in range(phases):
            play(client, images, phase)
            answers = [client.answers.get() for _ in range(client.answers.qsize())]
            latest = [(answer.time_ns - stamp_of(answer.message())) / 1e6 for answer in answers]
            memory = [second["memory"] for second in seconds if second["phase"] == phase]
            print(f"Phase {phase}: {min(memory):.0f} to {max(memory):.0f} MB, oldest {max(latest):.0f} ms", flush=True)
            ages += latest
        time.sleep(3)
    return report(seconds, ages, phases * RATE * PHASE)


def play(client: Client, images: list[np.ndarray], phase: int) -> None:
    width, height = SIZES[phase % len(SIZES)]
    reliability = ReliabilityPolicy.BEST_EFFORT if phase % 3 == 2 else ReliabilityPolicy.RELIABLE
    qos = QoSProfile(depth=1, reliability=reliability)
    camera = client.node.create_publisher(Image, "image", qos)
    info = client.node.create_publisher(CameraInfo, "camera_info", qos)
    matrix = np.array([1000.0, 0, width / 2, 0, 1000, height / 2, 0, 0, 1])
    lens = CameraInfo(width=width, height=height, k=matrix, distortion_model="plumb_bob", d=[-0.1, 0.02, 0.0, 0.0, 0.0])
    frames = [cv2.resize(image, (width, height)) for image in images]
    client.wait(camera.get_subscription_count, 120)
    start = time.monotonic()
    for step, frame in zip(range(RATE * PHASE), itertools.cycle(frames)):
        time.sleep(max(0, start + step / RATE - time.monotonic()))
        message = image_message(frame, header(time.time_ns(), "camera"))
        if step % 97 == 50:
            vars(message).update(FAULTS[step % len(FAULTS)])
        info.publish(lens)
        camera.publish(serialise(message))
    time.sleep(0.5)
    client.node.destroy_publisher(camera)
    client.node.destroy_publisher(info)


def report(seconds: list[dict], ages: list[float], sent: int) -> int:
    """`seconds` has the node's diagnostics and memory at each second."""
    received, *outcomes = (int(seconds[-1][key]) for key in ("received", "answered", "dropped", "failed", "blind"))
    print(f"Frames: {sent} sent, {received} received; answered, dropped, failed and blind: {outcomes}")

    # The network is compiled for each new shape, so memory is judged once every size has been seen.
    memory: dict[int, list[float]] = {}
    for second in [one for one in seconds if one["phase"] >= len(SIZES)] or seconds:
        memory.setdefault(second["phase"], []).append(second["memory"])
    at_720p = [values for phase, values in memory.items() if SIZES[phase % len(SIZES)] == SIZES[0]]
    growth = max(
        spread("each phase's median", [np.median(values) for values in memory.values()]),
        spread("each second at 720p", np.concatenate(at_720p)),
    )
    spread("each second at any size", np.concatenate([*memory.values()]))  # larger frames in flight are not growth

    keys = ("inference_ms", "worst_inference_ms", "worst_latency_ms")
    usual, slowest, held = np.array([[float(one[key]) for key in keys] for one in seconds if one[keys[0]]]).T
    lag = (held / slowest).max()
    print("Frame age in ms: median {:.0f}, p99 {:.0f}, most {:.0f}".format(*np.percentile(ages, [50, 99, 100])))
    print(f"Inference in ms: median {np.median(usual):.0f}, most {slowest.max():.0f}")
    print(f"Arrival to answer: at most {held.max():.0f} ms, and {lag:.2f}× the slowest inference then")

    checks = {"counts": received == sum(outcomes), "memory": growth <= 0.05, "lag": lag <= 2}
    failed = [name for name, passed in checks.items() if not passed]
    print(f"Failed: {', '.join(failed)}" if failed else "Passed")
    return 1 if failed else 0


def spread(name: str, memory: ArrayLike) -> float:
    least, most = np.min(memory), np.max(memory)
    print(f"Memory, {name}: {least:.0f} to {most:.0f} MB, or {most / least - 1:.1%}")
    return most / least - 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 1 else __doc__)
