"""Times the stages of one frame."""

import time
from collections import defaultdict
from collections.abc import Callable

Lap = Callable[[str], None]  # called with a stage's name as that stage ends


def untimed(stage: str) -> None:
    pass


class Stopwatch:
    def __init__(self, wait: Callable[[], None]) -> None:
        """`wait` returns once the device has done what it was given."""
        self.milliseconds: dict[str, float] = defaultdict(float)
        self._wait, self._last = wait, time.perf_counter()

    def lap(self, stage: str) -> None:
        self._wait()
        start, self._last = self._last, time.perf_counter()
        self.milliseconds[stage] += 1000 * (self._last - start)
