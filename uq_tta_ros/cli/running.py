"""The steps that several commands share."""

import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from uq_tta_ros.outputs.jsonl import to_line
from uq_tta_ros.outputs.result import Result
from uq_tta_ros.settings import FAINT
from uq_tta_ros.sources import Source

log = logging.getLogger(__name__)
Item = TypeVar("Item")


def progress(items: Iterable[Item], total: int | None, description: str) -> Iterator[Item]:
    with Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=Console(stderr=True)) as bar:
        yield from bar.track(items, total=total, description=description)


def start_detector(settings: dict[str, Any]) -> Any:
    from uq_tta_ros.detector import Detector

    detector = Detector(**settings)
    for line in detector.describe():
        log.info("%s", line)
    return detector


def detect_all(detector: Any, source: Source, keep_faint: bool = False) -> Iterator[tuple[Result, np.ndarray]]:
    settings = detector.resolved_settings()
    for frame, image in progress(source.images(), source.count, "Detecting"):
        try:
            everything = detector.fuse(detector.candidates(image))
        except FloatingPointError as error:
            source.note(f"{frame.name}: {error}")
            continue
        found = detector.filter(everything)
        faint = detector.filter(everything, FAINT)[len(found) :] if keep_faint else None
        size = image.shape[1], image.shape[0]
        yield Result(frame.name, frame.stamp_ns, *size, found, faint, False, frame.frame_id, settings), image
        settings = {}


def save_lines(results: Iterable[Result], path: Path) -> int:
    """Each line is written as it comes, so a crash keeps them. An old file stays until there is a first new line."""
    count = 0
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        for result in results:
            line = to_line(result)
            with path.open("a" if count else "w", encoding="utf-8") as file:
                file.write(line)
            count += 1
    except KeyboardInterrupt:
        log.warning("Interrupted. The %d finished frames are in %s", count, path)
        raise
    return count
