"""Detects in whole logs, and saves the result as JSON Lines or a bag, with pictures if asked."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import cv2

from uq_tta_ros.drawing import boxes
from uq_tta_ros.errors import InputError
from uq_tta_ros.fleet.job import Job, Paths
from uq_tta_ros.fleet.journal import can_go_on, open_journal
from uq_tta_ros.fleet.pictures import frames_of
from uq_tta_ros.fleet.running import raise_problems, run_job
from uq_tta_ros.formats.bags.results import ResultWriter
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.drawn import is_film, open_drawn, protect_drawn
from uq_tta_ros.formats.frames import Frame
from uq_tta_ros.formats.jsonl import SUFFIXES, read_jsonl
from uq_tta_ros.formats.messages.annotations import annotations_message
from uq_tta_ros.formats.messages.types import CompressedImage
from uq_tta_ros.formats.protection import protect
from uq_tta_ros.formats.result import Result, SavedResults
from uq_tta_ros.formats.saved import check_destination
from uq_tta_ros.progress import progress
from uq_tta_ros.settings import GivenSettings, LensSetting


def detect(
    paths: Paths,
    out: Path,
    settings: GivenSettings | None = None,
    *,
    draw: Path | None = None,
    pictures: bool = False,
    lens: LensSetting = "auto",
    topic: str | None = None,
    names: Path | None = None,
    cluster: str = "auto",
    workers: int = 0,
    overwrite: bool = False,
) -> int:
    """Returns the number of frames. An unfinished run of the same job goes on where it was."""
    check_destination(out)
    as_bag = out.suffix.lower() not in SUFFIXES
    job = Job.of(
        paths, settings, None if draw and is_film(draw) else draw, lens=lens, topic=topic, names=names, exact=as_bag
    )
    if as_bag and len(job.inputs) > 1:
        raise InputError(f"--out {out}: a bag holds one input; give FILE.jsonl for several")
    if pictures and not as_bag:
        raise InputError("--pictures is for a bag; give --out a name with no suffix, or use --draw")
    going_on = can_go_on(out, job, overwrite)
    protect(overwrite or going_on, None if as_bag else out, inputs=job.files)
    protect_drawn(draw, job.cameras, overwrite or going_on, job.files)

    with open_journal(out, job, going_on, None if as_bag else out) as journal:
        run_job(job, journal, cluster, workers)
        if draw:
            with open_drawn(draw, job.cameras) as save:
                for result, frame in progress(_with_frames(read_jsonl(journal.lines), job), journal.count, "Drawing"):
                    save(boxes.draw(frame.decode(), result.detections), result.name, result.camera, result.stamp_ns)
        if as_bag:
            shutil.rmtree(made := journal.folder / "bag", ignore_errors=True)
            _write_bag(made / out.name, read_jsonl(journal.lines), job, pictures)
            (made / out.name).rename(out)
    raise_problems(journal, journal.count)
    return journal.count


def _with_frames(saved: SavedResults, job: Job) -> Iterator[tuple[Result, Frame]]:
    return frames_of(saved, {one.name: one.path for one in job.inputs}, job.topic, job.names)


def _write_bag(path: Path, saved: SavedResults, job: Job, pictures: bool) -> None:
    with write_bag(path) as bag:
        writer = ResultWriter(bag, saved.settings, job.cameras)
        for result in () if pictures else saved:
            writer.write(result)
        for result, frame in progress(_with_frames(saved, job), job.inputs[0].frames, "Writing") if pictures else ():
            prefix, head = writer.write(result)
            image = frame.decode()
            for name, shown in (("image", image), ("image_annotated", boxes.draw(image, result.detections))):
                jpeg = CompressedImage(head, "jpeg", cv2.imencode(".jpg", shown)[1].reshape(-1))
                bag.write(f"{prefix}{name}/compressed", jpeg, 0)
            bag.write(f"{prefix}annotations", annotations_message(result.detections, head), 0)
