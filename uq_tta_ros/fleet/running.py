"""Does a job, here or on Ray's workers, and leaves the same lines either way."""

import logging
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.fleet.job import PART_FRAMES, Done, Job, Worker
from uq_tta_ros.fleet.journal import Journal
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import Settings

log = logging.getLogger(__name__)


def run_job(job: Job, journal: Journal, cluster: str = "auto", workers: int = 0) -> None:
    """`cluster` is auto, none, local, or a Ray address. With 0 `workers`, there is one for each GPU or node."""
    for one in (one for one in job.inputs if one.fault):
        log.warning("%s is left out: %s", one.name, one.fault)
        journal.add(Done(problem=f"{one.name}: {one.fault}"))
    if cluster == "auto":
        cluster = "local" if workers > 1 or (not workers and find_spec("ray") and _gpus(job) > 1) else "none"
    if cluster == "none":
        work = _here(job, journal)
    elif not find_spec("ray"):
        raise InputError("several workers need the extra 'ray': pip install ray")
    else:
        from uq_tta_ros.fleet.cluster import spread

        work = spread(job, journal, cluster, workers)

    def lines() -> Iterator[None]:
        for done in work:
            journal.add(done)
            yield from [None] * bool(done.line)

    counts = [one.frames for one in job.inputs]
    with closing(work):  # type: ignore[type-var]
        for _ in progress(lines(), None if None in counts else sum(filter(None, counts)) - journal.count, "Detecting"):
            pass
    if not journal.count:
        raise_problems(journal)
        raise InputError("the input has no frames")


def raise_problems(journal: Journal, result: object = None) -> None:
    """Call it once the good frames' results are saved, with what the job would return."""
    if problems := [*journal.problems]:
        more = f" (and {len(problems) - 1} more problems)" if len(problems) > 1 else ""
        raise PartialInputError(f"not all of the input could be read: {problems[0]}{more}", result)


def _here(job: Job, journal: Journal) -> Iterator[Done]:
    with closing(Worker(job)) as worker:
        journal.begin(worker.settings())
        for part in job.parts(journal.next, PART_FRAMES if journal.has_parts else None):
            yield from journal.take(part) if journal.has(part) else worker.run(part)


def _gpus(job: Job) -> int:
    if Settings.of(job.settings).device not in ("auto", "cuda") or not find_spec("torch"):
        return 0
    import torch

    return torch.cuda.device_count()
