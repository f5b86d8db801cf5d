"""Plays frames to the real node, and pairs its answers with them."""

import queue
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.outputs import messages
from uq_tta_ros.outputs.jsonl import detections_from
from uq_tta_ros.outputs.result import Result
from uq_tta_ros.ros.client import Client, running_node
from uq_tta_ros.ros.player import paced
from uq_tta_ros.sources import Source


@dataclass
class LiveRun:
    """Gives a result for every frame played, in order. One that the node did not answer is marked as dropped."""

    source: Source
    settings: dict[str, Any]
    resolved: dict[str, Any]
    rate: float | None
    latencies: list[float] = field(default_factory=list)
    played: int = 0

    def __iter__(self) -> Iterator[Result]:
        # Frames are stamped as they are sent, since a bag's own stamps may repeat.
        waiting: deque[tuple[int, Result]] = deque()
        with running_node(self.settings) as client:
            for frame, message in paced(self.source, self.rate):
                client.connect(message.__msgtype__)
                blank = Result(frame.name, frame.stamp_ns, 0, 0, detections_from([]), dropped=True)
                waiting.append((time.time_ns(), blank if self.played else replace(blank, settings=self.resolved)))
                client.send(replace(message, header=messages.header(waiting[-1][0], message.header.frame_id)))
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
        message = record.message()
        while waiting:
            sent, result = waiting.popleft()
            result = replace(result, width=message.width, height=message.height)
            if sent == messages.stamp_of(message):
                self.latencies.append((record.time_ns - sent) / 1e6)
                yield replace(result, detections=messages.from_message(message), dropped=False)
                return
            yield result

    def summary(self) -> dict[str, Any]:
        median, p99 = np.percentile(self.latencies or [0], [50, 99]).tolist()
        counts = {"played": self.played, "answered": len(self.latencies), "dropped": self.played - len(self.latencies)}
        return counts | {"latency_ms": {"median": median, "p99": p99}}
