"""Chooses the frames that are worth labelling, and writes them with pre-labels."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.evaluation.expected import Expected
from uq_tta_ros.fleet.job import Job, Paths
from uq_tta_ros.fleet.journal import can_go_on, open_journal
from uq_tta_ros.fleet.likeness import Chosen
from uq_tta_ros.fleet.pictures import frames_of
from uq_tta_ros.fleet.running import raise_problems, run_job
from uq_tta_ros.formats.images.folders import IMAGE_SUFFIXES, PictureFolder
from uq_tta_ros.formats.images.stored import stored_picture
from uq_tta_ros.formats.jsonl import read_jsonl
from uq_tta_ros.formats.mined import (
    ANNOTATIONS,
    IMAGES,
    RANKING,
    Pick,
    Sample,
    mined_files,
    write_annotations,
    write_ranking,
)
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.formats.result import Result, SavedResults
from uq_tta_ros.settings import GivenSettings

LINES = "detections.jsonl"
MOST_FRAMES = 100_000
_POOL = 2000  # frames that are held at once beyond those wanted
Priority = Callable[[int, Result], float]  # from a frame's place among the usable ones


class Mined(NamedTuple):
    frames: int
    blind: int
    picks: list[Pick]
    usual_mistakes: float  # to expect in a frame that is not blind
    calibration: str


def mine(
    paths: Paths,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    top: int = 100,
    sample: Sample = "hard",
    seed: int = 0,
    topic: str | None = None,
    names: Path | None = None,
    cluster: str = "auto",
    workers: int = 0,
    overwrite: bool = False,
) -> Mined:
    """Writes `images/`, `annotations.json`, `ranking.csv` and every frame's detections into `out`."""
    if not 0 < top <= MOST_FRAMES:
        raise InputError(f"--top must be from 1 to {MOST_FRAMES:,}")
    job = Job.of(paths, settings, out / IMAGES, topic=topic, names=names, thumbnails=True)
    going_on = can_go_on(out / LINES, job, overwrite)
    protect(overwrite or going_on, out / LINES, out / ANNOTATIONS, out / RANKING, inputs=job.files, folder=out / IMAGES)

    with open_journal(out / LINES, job, going_on, out / LINES) as journal:
        run_job(job, journal, cluster, workers)
        saved, usable, mistakes = read_jsonl(journal.lines), 0, 0.0
        for result in _usable(saved):
            usable, mistakes = usable + 1, mistakes + Expected.of(result).mistakes
        priority = _hardness if sample == "hard" else _spread(usable, top, seed)
        picks = _write(out, job, saved, _choose(saved, priority, min(top, usable)), sample)
    done = Mined(journal.count, journal.count - usable, picks, mistakes / max(usable, 1), saved.settings["calibration"])
    raise_problems(journal, done)
    return done


def _usable(saved: SavedResults) -> Iterator[Result]:
    return (result for result in saved if not result.detections.blind)


def _hardness(_: int, result: Result) -> float:
    return Expected.of(result).mistakes


def _spread(frames: int, top: int, seed: int) -> Priority:
    """One frame at random from each of `top` equal stretches. Later ones of a stretch stand in for a near-duplicate."""
    length = max(1.0, frames / top)
    starts = np.random.default_rng(seed).random(top + 1) * length

    def priority(place: int, _: Result) -> float:
        stretch, within = divmod(place, length)
        return -((within - starts[int(stretch)]) % length)

    return priority


def _choose(saved: SavedResults, priority: Priority, count: int) -> list[Result]:
    """Greedily, from the highest priority down. It reads the file again rather than hold more than a pool of frames."""
    chosen = Chosen(count)
    while len(chosen.results) < count:
        ranked = (
            (priority(place, one), -place, one) for place, one in enumerate(_usable(saved)) if not chosen.resembles(one)
        )
        pool = heapq.nlargest(count + _POOL, ranked, key=lambda entry: entry[:2])
        for *_, result in pool:
            if len(chosen.results) < count and not chosen.resembles(result):
                chosen.add(result)
        if len(pool) < count + _POOL:
            break
    return chosen.results


def _write(out: Path, job: Job, saved: SavedResults, chosen: list[Result], sample: Sample) -> list[Pick]:
    _remove_old(out)
    (out / IMAGES).mkdir(exist_ok=True)
    folder, files, inputs = PictureFolder(out / IMAGES), {}, {one.name: one.path for one in job.inputs}
    in_order = sorted(chosen, key=lambda result: (result.source, result.index))
    for result, frame in frames_of(in_order, inputs, job.topic, job.names):
        (suffixes, content), name = stored_picture(frame), PurePosixPath(result.name)
        stem = result.name.removesuffix(name.suffix) if name.suffix.lower() in IMAGE_SUFFIXES else result.name
        file = folder.write(stem, name.suffix if name.suffix.lower() in suffixes else suffixes[0], content)
        files[id(result)] = file.relative_to(out / IMAGES).as_posix()
    picks = [Pick(files[id(result)], result, *Expected.of(result)) for result in chosen]
    write_annotations(out / ANNOTATIONS, picks, saved.settings, sample)
    write_ranking(out / RANKING, picks, inputs, sample)
    return picks


def _remove_old(out: Path) -> None:
    """Pictures of an earlier choice must not pass for this one's. Other files are not ours to remove."""
    for file in mined_files(out):
        if file.parent.resolve().is_relative_to((out / IMAGES).resolve()):
            file.unlink(missing_ok=True)
