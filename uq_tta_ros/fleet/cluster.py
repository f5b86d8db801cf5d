"""Spreads a job's parts over Ray's workers, each with one network."""

import logging
import os
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any
from unittest import mock

from uq_tta_ros.checks import Json
from uq_tta_ros.errors import InputError, first_line
from uq_tta_ros.fleet.job import PART_FRAMES, Done, Job, Part, Worker
from uq_tta_ros.fleet.journal import Journal
from uq_tta_ros.settings import Settings

log = logging.getLogger(__name__)
_MOST_TRIES = 3  # of one part, since it may be what kills its worker
_CORES_EACH = 4  # for a worker with no GPU
_START_SECONDS = 900
# The second makes Ray listen on 127.0.0.1 alone, and not aim a socket at a public address to learn its own.
_SILENT, _LOOPBACK = {"RAY_USAGE_STATS_ENABLED": "0"}, {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


class _Remote:
    """It loads the network on its first call, so that a bad setting comes back as our own error."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._worker: Worker | None = None

    def work(self, part: Part | None) -> tuple[Json, list[Done]]:
        self._worker = self._worker or Worker(self._job)
        return self._worker.settings(), list(self._worker.run(part)) if part else []


def spread(job: Job, journal: Journal, address: str, workers: int) -> Iterator[Done]:
    """In the order that one process would give. A part that is finished early waits on disk."""
    parts = deque(job.parts(journal.next, PART_FRAMES))
    with connected(address) as ray:
        pool = _Pool(ray, job, [part for part in parts if not journal.has(part)], workers)
        try:
            journal.begin(pool.settings)
            while parts:
                if journal.has(parts[0]):
                    yield from journal.take(parts.popleft())
                else:
                    journal.keep(*pool.finished())
        finally:
            pool.end()


@contextmanager
def connected(address: str) -> Iterator[ModuleType]:
    """A program that has joined a cluster already keeps it."""
    if address == "local" and "ray" in sys.modules and sys.modules["ray"]._private.ray_constants.ENABLE_RAY_CLUSTER:
        raise InputError("Ray was imported before it could be kept on loopback; give the address of a cluster of yours")
    os.environ |= _SILENT | (_LOOPBACK if address == "local" else {})
    import ray

    if ray.is_initialized():
        yield ray
        return
    own: Json = {"include_dashboard": False, "object_store_memory": 2**28} if address == "local" else {}
    try:
        # Even with statistics and the dashboard off, that server asks cloud metadata services where it runs.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--cluster {address}: {first_line(error)}") from None
    try:
        yield ray
    finally:
        ray.shutdown()


class _Pool:
    """Each worker has a stretch of parts to read straight through. One that runs out takes half of the longest."""

    def __init__(self, ray: ModuleType, job: Job, parts: list[Part], workers: int) -> None:
        self._ray, self._job, self._tries = ray, job, Counter[Part]()
        resources, nodes = ray.cluster_resources(), [node for node in ray.nodes() if node["Alive"]]
        gpus = int(resources.get("GPU", 0)) * (Settings.of(job.settings).device != "cpu")
        cores = [int(node["Resources"].get("CPU", 0)) for node in nodes]
        workers = workers or gpus or sum(max(1, some // _CORES_EACH) for some in cores if some)
        workers, each = (
            max(1, min(workers, len(parts))),
            max(1, min(sum(cores) // workers, _CORES_EACH, *filter(None, cores))),
        )
        needs = {"num_cpus": min(each, sum(cores) / workers), "num_gpus": 1 / -(-workers // gpus) if gpus else 0}
        self._kind = ray.remote(**needs, scheduling_strategy="SPREAD")(_Remote)
        self._actors = [self._kind.remote(job) for _ in range(workers)]
        self._stretches = [
            deque(parts[len(parts) * one // workers : len(parts) * (one + 1) // workers]) for one in range(workers)
        ]
        self._running: dict[Any, tuple[int, Part]] = {}
        log.info("Ray runs %d workers on %d nodes", workers, len(nodes))
        self.settings = self._started()
        for worker in range(workers):
            self._give(worker)

    def finished(self) -> tuple[Part, list[Done]]:
        """The next part that any worker finishes."""
        while True:
            (ready,), _ = self._ray.wait([*self._running])
            worker, part = self._running.pop(ready)
            try:
                settings, work = self._result(ready)
            except (
                self._ray.exceptions.RayActorError,
                self._ray.exceptions.ObjectLostError,
                self._ray.exceptions.OutOfMemoryError,
            ):
                self._replace(worker, part)
                if self._tries[part] < _MOST_TRIES:
                    continue
                name = self._job.inputs[part.input].name
                return part, [Done(problem=f"{name}: {_MOST_TRIES} workers died in the frames from {part.start} on")]
            if settings["weights_sha256"] != self.settings["weights_sha256"]:
                raise InputError("the cluster's nodes have different weights under one name")
            for problem in [done.problem for done in work if done.problem][:3]:
                log.warning("%s", problem)
            self._give(worker)
            return part, work

    def end(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)

    def _started(self) -> Json:
        """The settings, from the first worker that comes up."""
        asked = [actor.work.remote(None) for actor in self._actors]
        while asked:
            ready, asked = self._ray.wait(asked, timeout=_START_SECONDS)
            if not ready:
                break
            with suppress(self._ray.exceptions.RayActorError):
                return self._result(ready[0])[0]
        raise InputError("no worker could start: the cluster is busy, or its nodes lack this package")

    def _result(self, reference: object) -> tuple[Json, list[Done]]:
        try:
            return self._ray.get(reference)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None

    def _replace(self, worker: int, part: Part) -> None:
        log.warning("A worker died, so a new one takes its frames")
        self._tries[part] += 1
        self._stretches[worker].extendleft([part] * (self._tries[part] < _MOST_TRIES))
        self._actors[worker] = self._kind.remote(self._job)
        self._give(worker)

    def _give(self, worker: int) -> None:
        own, longest = self._stretches[worker], max(self._stretches, key=len)
        if not own:
            own.extendleft([longest.pop() for _ in range((len(longest) + 1) // 2)])
        if own:
            part = own.popleft()
            self._running[self._actors[worker].work.remote(part)] = worker, part
