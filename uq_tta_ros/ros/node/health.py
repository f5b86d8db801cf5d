"""Counts what becomes of each frame, for `/diagnostics`."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

from uq_tta_ros.ros.node.stillness import Stillness

PATIENCE = 3.0  # seconds without a frame before the node says why
_WINDOW = 5.0  # rates and times are over this many seconds
_BLIND_MEMORY = 1.5  # seconds, so that even one blind frame shows in the diagnostics


class Health:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.counts = dict.fromkeys(("received", "answered", "dropped", "failed", "blind"), 0)
        self._answers: deque[tuple[float, float, float, float | None]] = deque(maxlen=1000)
        self._heard = time.monotonic()
        self._busy_since: float | None = None
        self._error, self._error_time = "", -_WINDOW
        self._blind_cause, self._blind_time = "", -_WINDOW
        self.stillness = Stillness()

    def heard(self) -> None:
        self._heard = time.monotonic()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Around one frame. A sender that waits for each answer is not silent meanwhile."""
        self._busy_since = time.monotonic()
        try:
            yield
        finally:
            self.heard()
            self._busy_since = None

    @property
    def silent(self) -> bool:
        return self._busy_since is None and time.monotonic() - self._heard > PATIENCE

    def count(self, **outcomes: int) -> None:
        with self._lock:
            for outcome, number in outcomes.items():
                self.counts[outcome] += number

    def answered(self, arrival: float, inference: float, age: float | None) -> None:
        """All in seconds: when the frame arrived, how long the detector took, and now less the frame's stamp."""
        now = time.monotonic()
        self._answers.append((now, now - arrival, inference, age))
        self.count(answered=1)

    def failed(self, error: str) -> None:
        self._error, self._error_time = error, time.monotonic()
        self.count(failed=1)

    def blind(self, cause: str) -> None:
        self._blind_cause, self._blind_time = cause, time.monotonic()
        self.count(blind=1)

    def status(self, problem: str, facts: dict[str, str]) -> DiagnosticStatus:
        """`problem` says why no frames are being processed, if none are."""
        now = time.monotonic()
        recent = [answer for answer in self._answers.copy() if now - answer[0] < _WINDOW]
        rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else len(recent) / _WINDOW
        values = {"rate_hz": f"{rate:.1f}"}
        for column, name in enumerate(("latency_ms", "inference_ms", "frame_age_ms"), 1):
            times = [1000 * value for answer in recent if (value := answer[column]) is not None]
            values[name] = f"{statistics.median(times):.1f}" if times else ""
            values[f"worst_{name}"] = f"{max(times):.1f}" if times else ""
        values |= {name: str(count) for name, count in self.counts.items()} | {"last_error": self._error} | facts

        level, message = self._verdict(problem, now, answering=bool(recent))
        pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
        return DiagnosticStatus(level=level, message=message, values=pairs)

    def _verdict(self, problem: str, now: float, answering: bool) -> tuple[bytes, str]:
        """The gravest thing that there is to say."""
        if now - self._error_time < _WINDOW:
            return DiagnosticStatus.WARN if answering else DiagnosticStatus.ERROR, f"Frames fail: {self._error}"
        if problem:
            return DiagnosticStatus.WARN, problem
        if self._blind_cause and self._blind_time > (self._answers[-1][0] if self._answers else 0):
            return DiagnosticStatus.ERROR, f"Blind: the frame is {self._blind_cause}"
        if now - self._blind_time < _BLIND_MEMORY:
            return DiagnosticStatus.WARN, f"Blind at times: a frame was {self._blind_cause}"
        if (started := self._busy_since) and now - started > PATIENCE:
            return DiagnosticStatus.WARN, f"Slow: one frame has taken {now - started:.0f} s so far"
        if warning := self.stillness.warning:
            return DiagnosticStatus.WARN, warning
        return DiagnosticStatus.OK, "Running"
