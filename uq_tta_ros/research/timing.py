"""Timings, interleaved so that a change in the machine's speed touches every contestant alike."""

import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import TypeVar

import cv2
import numpy as np
import psutil

from uq_tta_ros.detector import Detector
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.detections import to_message
from uq_tta_ros.formats.messages.images import decode_message, image_message
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import IMAGE, header, serialise
from uq_tta_ros.formats.result import Result

Row = dict[str, float]
Input = TypeVar("Input")
WARM_UPS = 3  # a GPU captures its graph on the third frame of a shape
_REST = 0.02  # seconds for the last contestant's threads to stop spinning


def summary(milliseconds: Iterable[float]) -> Row:
    median, p99 = np.percentile(list(milliseconds), [50, 99]).tolist()
    return {"median_ms": median, "p99_ms": p99}


def race(contestants: Mapping[str, Callable[[Input], object]], inputs: Iterable[Input]) -> dict[str, Row]:
    """Each contestant gets each input. It must leave its result on the host."""
    times: dict[str, list[float]] = defaultdict(list)
    for one in inputs:
        for name, run in contestants.items():
            for _ in range(0 if times[name] else WARM_UPS):
                run(one)
            time.sleep(_REST)
            start = time.perf_counter()
            run(one)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: summary(values) for name, values in times.items()}


def scenes(image: np.ndarray) -> dict[str, np.ndarray]:
    """The image at three sizes, an empty scene, and a crowd of copies of the image's middle."""
    sizes = {"480p": (640, 480), "720p": (1280, 720), "4K": (3840, 2160)}
    made = {name: cv2.resize(image, size) for name, size in sizes.items()}
    crowd = np.tile(made["720p"][280:460], (4, 1, 1))
    return made | {"720p, empty": np.full_like(made["720p"], 90), "720p, crowded": crowd}


def stages(detector: Detector, images: list[np.ndarray]) -> dict[str, Row]:
    frames = [detector.run(image, timed=True).milliseconds for image in images]
    return {stage: summary(frame[stage] for frame in frames) for stage in frames[0]}


def node_work(detector: Detector, image: np.ndarray) -> dict[str, Row]:
    """What the node adds to the detector and the transport: reading a frame, and writing an answer of 30 objects."""
    found = detector.changed(classes="all", min_score=0).run(image).found
    if not len(found):
        return {}
    thirty, times = found[np.arange(30) % len(found)], []
    record = Record("image", IMAGE, 0, serialise(image_message(image, header(0, "camera"))))
    for _ in range(200):
        start = time.perf_counter()
        message = record.message()
        decode_message(message)
        serialise(to_message(Result("", 0, message.width, message.height, thirty), ""))
        times.append(1000 * (time.perf_counter() - start))
    return {"Node's own work, 30 detections": summary(times)}


def command(*arguments: str) -> Row:
    """One run of `uq-tta`."""
    start, peak = time.perf_counter(), 0
    with psutil.Popen(
        [sys.executable, "-m", "uq_tta_ros", *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        raise InputError(f"this failed: uq-tta {' '.join(arguments)}")
    return {"median_ms": 1000 * (time.perf_counter() - start), "peak_mb": peak / 2**20}
