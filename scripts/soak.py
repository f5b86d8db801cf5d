#!/usr/bin/env python3
"""Runs the real node at 30 Hz and 720p, with corrupt frames, size changes and publisher restarts mixed in.

scripts/with-env scripts/soak.py IMAGE_FOLDER [MINUTES]
"""

import itertools
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

from uq_tta_ros.outputs import messages
from uq_tta_ros.outputs.message_types import IMAGE
from uq_tta_ros.ros.client import running_node

SIZES = [(1280, 720)] * 3 + [(640, 480), (1280, 720), (1920, 1080), (1280, 720), (720, 1280)]
RATE, PHASE = 30, 20  # each phase of this many seconds has a new publisher, and the next size


def main(folder: str, minutes: str = "20") -> None:
    images = [cv2.imread(str(file)) for file in sorted(Path(folder).iterdir())[:40]]
    ages, memory, counts, windows, sent = [], [], {}, [], 0
    with running_node({}) as client:

        def diagnosed(array: DiagnosticArray) -> None:
            counts.update({pair.key: pair.value for pair in array.status[0].values})
            if counts["inference_ms"]:
                windows.append(
                    [float(counts[f"{key}_ms"]) for key in ("inference", "worst_inference", "worst_latency")]
                )

        client.node.create_subscription(DiagnosticArray, "/diagnostics", diagnosed, 10)
        drawn = client.listen(Image, "uq_tta_detector/image_annotated", IMAGE)
        for phase in range(round(float(minutes) * 60 / PHASE)):
            reliability = ReliabilityPolicy.BEST_EFFORT if phase % 3 == 2 else ReliabilityPolicy.RELIABLE
            camera = client.node.create_publisher(Image, "image", QoSProfile(depth=1, reliability=reliability))
            client.wait(camera.get_subscription_count, 120)
            frames, start = [cv2.resize(image, SIZES[phase % len(SIZES)]) for image in images], time.monotonic()
            for step, frame in zip(range(RATE * PHASE), itertools.cycle(frames)):
                time.sleep(max(0, start + step / RATE - time.monotonic()))
                message = messages.image_message(frame, messages.header(time.time_ns(), "camera"))
                if step % 97 == 50:
                    message.data = message.data[:1000]
                camera.publish(messages.serialise(message))
                sent += 1
                while not drawn.empty():
                    drawn.get()
            time.sleep(0.5)
            client.node.destroy_publisher(camera)
            while not client.answers.empty():
                record = client.answers.get()
                ages.append((phase, (record.time_ns - messages.stamp_of(record.message())) / 1e6))
            memory.append(psutil.Process(client.process.pid).memory_info().rss / 2**20)
            print(
                f"phase {phase}: {memory[-1]:.0f} MB, oldest {max(a for p, a in ages if p == phase):.0f} ms", flush=True
            )
        time.sleep(3)

    received, *outcomes = (int(counts[key]) for key in ("received", "answered", "dropped", "failed"))
    print(f"Sent {sent}; received {received} = answered, dropped and failed {outcomes}: {received == sum(outcomes)}")
    settled = memory[len(SIZES) :] or memory  # once every size has been seen
    print(f"Memory: {min(settled):.0f} to {max(settled):.0f} MB")
    print(
        "Frame age in ms: median {:.0f}, p99 {:.0f}, most {:.0f}".format(
            *np.percentile([a for _, a in ages], [50, 99, 100])
        )
    )
    usual, slowest, held = np.array(windows).T
    print(f"Inference in ms: median {np.median(usual):.0f}, most {slowest.max():.0f}")
    print(
        f"Arrival to answer: at most {held.max():.0f} ms, and {(held / slowest).max():.2f}× the slowest inference then"
    )


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 else sys.exit(__doc__)
