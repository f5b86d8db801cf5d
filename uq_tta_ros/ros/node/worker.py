"""A thread that always takes the newest job."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

Job = TypeVar("Job")


class NewestOnly(Generic[Job]):
    def __init__(self, work: Callable[[Job], None]) -> None:
        self._work = work
        self._waiting: list[Job] = []  # one job at most
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, *job: Job) -> int:
        """Puts the job, or nothing, in the place of the one that is waiting. Returns how many that displaced."""
        with self._changed:
            displaced, self._waiting = len(self._waiting), list(job)
            self._changed.notify()
        return displaced

    def stop(self, timeout: float) -> bool:
        """Returns whether the thread ended in time."""
        self._stopping = True
        self.offer()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                job = self._waiting.pop()
            self._work(job)
            del job  # a frame can be large, and the next may be long in coming
