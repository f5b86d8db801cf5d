"""Plays frames to the real node, and pairs its answers with them."""

import queue
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import Detections
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.messages.detections import from_message
from uq_tta_ros.formats.messages.types import header
from uq_tta_ros.formats.result import Result
from uq_tta_ros.geometry.lens import named_rectified
from uq_tta_ros.progress import progress
from uq_tta_ros.ros.harness.client import Client, running_node
from uq_tta_ros.ros.harness.player import paced
from uq_tta_ros.settings import GivenSettings


@dataclass
class LiveRun:
    rate: float | None = None  # frames a second, in place of the recorded rate
    latencies: list[float] = field(default_factory=list, init=False)
    played: int = field(default=0, init=False)

    def play(self, source: Source, parameters: GivenSettings, names: tuple[str, ...]) -> Iterator[Result]:
        """A result for every frame, in order. One that the node did not answer is marked as dropped."""
        if parameters.get("lens", "auto") == "auto":  # the node will not see the name of the bag's topic
            parameters = {**parameters, "lens": "rectified" if named_rectified(source.topic) else "raw"}
        # Frames are stamped as they are sent, since a bag's own stamps may repeat.
        waiting: deque[tuple[int, Result]] = deque()
        with running_node(parameters) as client:
            for frame, message in progress(paced(source, self.rate), source.count, "Playing"):
                if frame.camera_info:
                    client.send(frame.camera_info)
                client.connect(message.__msgtype__)
                nothing = Detections.none(names)
                blank = Result(frame.name, frame.stamp_ns, 0, 0, nothing, dropped=True, frame_id=frame.frame_id)
                waiting.append((time.time_ns(), blank))
                client.send(replace(message, header=header(waiting[-1][0], message.header.frame_id)))
                self.played += 1
                while not client.answers.empty():
                    yield from self._settle(client, waiting, 0)
            while waiting:
                yield from self._settle(client, waiting, 5 * max(self.latencies, default=6000) / 1000 + 2)
            client.wait(lambda: client.process.poll() is None, 0)
        if self.played and not self.latencies:
            raise InputError("the node answered no frame; its log says why")

    def _settle(self, client: Client, waiting: deque[tuple[int, Result]], patience: float) -> Iterator[Result]:
        """Answers come in order, so every frame before the one answered was dropped."""
        try:
            record = client.answers.get(timeout=patience)
        except queue.Empty:
            while waiting:
                yield waiting.popleft()[1]
            return
        answer = from_message(record.message(), names=waiting[0][1].detections.names if waiting else ())
        while waiting and waiting[0][0] <= answer.stamp_ns:
            sent, result = waiting.popleft()
            result = replace(result, width=answer.width, height=answer.height)
            if sent == answer.stamp_ns:
                self.latencies.append((record.time_ns - sent) / 1e6)
                result = replace(result, detections=answer.detections, dropped=False)
            yield result

    def summary(self) -> Json:
        median, p99 = np.percentile(self.latencies or [0], [50, 99]).tolist()
        counts = {"played": self.played, "answered": len(self.latencies), "dropped": self.played - len(self.latencies)}
        return counts | {"latency_ms": {"median": median, "p99": p99}}
