"""A thread that always takes the newest job of each sender."""

import threading
from collections.abc import Callable, Hashable
from itertools import islice
from typing import Generic, TypeVar

Job = TypeVar("Job")


class NewestOnly(Generic[Job]):
    """Senders are served in turn, so one that floods it only displaces its own jobs."""

    def __init__(self, work: Callable[[list[Job]], None]) -> None:
        self.most = 1  # jobs at once
        self._work = work
        self._waiting: dict[Hashable, Job] = {}  # by sender, with the one that has waited longest first
        self._changed = threading.Condition()
        self._stopping = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def offer(self, job: Job, sender: Hashable = None) -> bool:
        """Returns whether that displaced a job."""
        with self._changed:
            displaced, self._waiting[sender] = sender in self._waiting, job
            self._changed.notify()
        return displaced

    def withdraw(self, sender: Hashable) -> bool:
        """Returns whether a job was waiting."""
        with self._changed:
            return self._waiting.pop(sender, None) is not None

    def stop(self, timeout: float) -> bool:
        """Returns whether the thread ended in time."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(timeout)
        return not self._thread.is_alive()

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._stopping)
                if self._stopping:
                    return
                jobs = [self._waiting.pop(sender) for sender in list(islice(self._waiting, self.most))]
            self._work(jobs)
            del jobs  # a frame can be large, and the next may be long in coming
