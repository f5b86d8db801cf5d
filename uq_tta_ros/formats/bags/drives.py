"""All that a bag holds for tracking: every camera, the transforms, and the points."""

import heapq
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.frames import bag_source
from uq_tta_ros.formats.bags.reader import Bag, open_bag
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.sensors import is_depth
from uq_tta_ros.formats.messages.types import COMPRESSED_IMAGE, IMAGE, POINT_CLOUD, TF, Message

log = logging.getLogger(__name__)
_OUR_OWN = ("/image_annotated", "/footprints", "/clearing", "/compressedDepth")  # the last is no picture either


class Drive(NamedTuple):
    frames: Source  # of all cameras, in the order recorded
    scan_topics: list[str]
    sensors: Iterator[Record]  # transforms and scans, in that order too


@contextmanager
def open_drive(path: Path, topic: str | None, points: str, names: Path | None) -> Iterator[Drive]:
    """`points` is auto, none, or topics with commas between."""
    with open_bag(path) as bag:
        firsts = {
            name: _first(bag, name) for name in bag.topics((IMAGE, COMPRESSED_IMAGE)) if not name.endswith(_OUR_OWN)
        }
        pictures = [name for name, first in firsts.items() if not is_depth(first)]
        cameras = [name for name in pictures if name.removesuffix("/compressed") not in {*pictures} - {name}]
        if topic or not cameras:
            cameras = [bag.choose((IMAGE, COMPRESSED_IMAGE), "image", topic)]
        if names and len(cameras) > 1:
            raise InputError(f"--names is for one camera; choose with --topic from: {', '.join(cameras)}")
        sources = [bag_source(bag, camera, names) for camera in cameras]
        frames = Source(lambda: _merged(sources), sum(source.count or 0 for source in sources))
        scans = _scan_topics(bag, points, firsts, cameras)
        yield Drive(frames, scans, _sensors(bag, [*bag.topics((TF,)), *scans]))


def _first(bag: Bag, topic: str) -> Message | None:
    with suppress(InputError):  # reading the frames reports it
        return (record := bag.first(topic, IMAGE) or bag.first(topic, COMPRESSED_IMAGE)) and record.message()
    return None


def _scan_topics(bag: Bag, points: str, firsts: dict[str, Message | None], cameras: list[str]) -> list[str]:
    if points == "none":
        return []
    if points != "auto":
        known = {
            name.strip("/"): name
            for name in (*bag.topics((POINT_CLOUD,)), *filter(lambda name: is_depth(firsts[name]), firsts))
        }
        for name in (wanted := [name.strip().strip("/") for name in points.split(",")]):
            if name not in known:
                choices = ", ".join([*known.values(), "none"])
                raise InputError(f"--points: {bag.path} has no cloud or depth image on /{name}; choose from: {choices}")
        return [known[name] for name in wanted]
    clouds = [name for name in bag.topics((POINT_CLOUD,)) if not name.endswith(_OUR_OWN)]
    frames = {first.header.frame_id for name in cameras if (first := firsts.get(name))}
    aligned = [name for name, first in firsts.items() if first and is_depth(first) and first.header.frame_id in frames]
    if len(clouds) > 1 and not aligned:
        raise InputError(f"{bag.path} has several point clouds; choose with --points from: {', '.join(clouds)}, none")
    return clouds if len(clouds) == 1 else aligned


def _merged(sources: list[Source]) -> Iterator[Frame]:
    yield from heapq.merge(*sources, key=attrgetter("time_ns", "stamp_ns"))
    if problems := [problem for source in sources for problem in source.problems]:
        raise PartialInputError(problems[0])


def _sensors(bag: Bag, topics: list[str]) -> Iterator[Record]:
    """Static transforms come first, since a recorder may have heard them late."""
    static = [name for name in topics if name.endswith("tf_static")]
    for chosen in filter(None, (static, [name for name in topics if name not in static])):
        with suppress(PartialInputError):  # reading the frames reports it
            for record in bag.records(*chosen):
                yield record._replace(time_ns=0) if chosen is static else record
