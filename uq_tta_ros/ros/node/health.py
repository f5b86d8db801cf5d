"""Counts what becomes of each frame, for `/diagnostics`."""

import statistics
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

PATIENCE = 3.0  # seconds without a frame before the node says why
_WINDOW = 5.0  # rates and times are over this many seconds


class Health:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.counts = dict.fromkeys(("received", "answered", "dropped", "failed"), 0)
        self._answers: deque[tuple[float, float, float, float | None]] = deque(maxlen=1000)
        self._heard = time.monotonic()
        self._busy_since: float | None = None
        self._error, self._error_time = "", -_WINDOW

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

        if not problem and (started := self._busy_since) and now - started > PATIENCE:
            problem = f"Slow: one frame has taken {now - started:.0f} s so far"
        level, message = (DiagnosticStatus.WARN, problem) if problem else (DiagnosticStatus.OK, "Running")
        if now - self._error_time < _WINDOW:
            level, message = DiagnosticStatus.WARN if recent else DiagnosticStatus.ERROR, f"Frames fail: {self._error}"
        pairs = [KeyValue(key=key, value=value) for key, value in values.items()]
        return DiagnosticStatus(level=level, message=message, values=pairs)
