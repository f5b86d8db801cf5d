"""Finds the pictures of stored results again."""

import logging
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import groupby, islice
from operator import attrgetter
from pathlib import Path

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.bags.reader import is_bag
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.inputs import open_source
from uq_tta_ros.formats.result import FrameKey, Pictures, Result, SavedResults

log = logging.getLogger(__name__)


def frames_of(
    results: Iterable[Result], inputs: Mapping[str, Path], topic: str | None, names: Path | None
) -> Iterator[tuple[Result, Frame]]:
    """For results of a job, in its order."""
    for name, some in groupby(results, attrgetter("source")):
        with open_source(inputs[name], topic, names, every_camera=True) as source:
            frames = source.numbered()
            for result in some:
                if not (frame := next((one for one in frames if one.index == result.index), None)):
                    raise InputError(f"{inputs[name]} has changed: it no longer has the frame {result.name}")
                yield result, frame


def pictures_of(source: Source, prefix: str = "") -> Pictures:
    def find(wanted: Collection[FrameKey]) -> Iterator[tuple[FrameKey, np.ndarray]]:
        def key(frame: Frame) -> FrameKey | None:
            keys = ((camera, start + frame.name) for camera in (frame.camera, "") for start in (prefix, ""))
            return next((one for one in keys if one in wanted), None)

        found = islice(source.images(lambda frame: bool(key(frame))), len(wanted))
        return ((key(frame) or ("", ""), image) for frame, image in found)

    return find


def find_pictures(saved: SavedResults, given: Path | None, names: Path | None = None) -> Pictures | None:
    """In the input that was given, or else in those that the run names, as far as they are still there."""
    if given:
        with open_source(given, None, names if is_bag(given) else None, every_camera=True):
            paths = {given.resolve().name: given}  # a bad one is refused before the long part
    else:
        stored = saved.settings.get("inputs")
        paths = (
            {name: Path(path) for name, path in stored.items() if Path(path).exists()}
            if isinstance(stored, dict)
            else {}
        )

    def find(wanted: Collection[FrameKey]) -> Iterator[tuple[FrameKey, np.ndarray]]:
        for name, path in paths.items():
            own = {key for key in wanted if len(paths) == 1 or key[1].startswith(f"{name}/")}
            try:
                if own:
                    with open_source(path, None, names if is_bag(path) else None, every_camera=True) as source:
                        yield from pictures_of(source, f"{name}/")(own)
            except (InputError, OSError) as error:
                log.warning("No pictures from %s: %s", path, error)

    return find if paths else None
