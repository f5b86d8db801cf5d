"""Times the stages of one frame."""

import time
from collections import defaultdict
from collections.abc import Callable

Lap = Callable[[str], None]  # called with a stage's name as that stage ends


def untimed(stage: str) -> None:
    pass


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = defaultdict(float)
        self._last = time.perf_counter()

    def lap(self, stage: str) -> None:
        start, self._last = self._last, time.perf_counter()
        self.milliseconds[stage] += 1000 * (self._last - start)
