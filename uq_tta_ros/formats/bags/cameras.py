"""Every camera of a bag, as one source."""

import heapq
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.frames import bag_source
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.messages.images import is_depth
from uq_tta_ros.formats.messages.types import COMPRESSED_IMAGE, IMAGE, Message

_NO_CAMERAS = ("/image_annotated", "/image_annotated/compressed", "/compressedDepth")


def all_cameras(bag: Bag, topic: str | None, names: Path | None) -> Source:
    """In the order recorded. A camera that is there raw and compressed counts once."""
    pictures = [name for name, first in first_images(bag).items() if not is_depth(first)]
    cameras = [name for name in pictures if name.removesuffix("/compressed") not in {*pictures} - {name}]
    if topic or len(cameras) < 2:
        return bag_source(bag, topic or next(iter(cameras), None), names)
    if names:
        raise InputError(f"--names is for one camera; choose with --topic from: {', '.join(cameras)}")
    sources = [bag_source(bag, camera, None) for camera in cameras]
    return Source(lambda: _merged(sources), sum(source.count or 0 for source in sources), cameras=tuple(cameras))


def first_images(bag: Bag) -> dict[str, Message | None]:
    """Of each image topic; None where it is broken, which reading the frames reports."""
    firsts = dict.fromkeys(name for name in bag.topics((IMAGE, COMPRESSED_IMAGE)) if not name.endswith(_NO_CAMERAS))
    for name in firsts:
        with suppress(InputError):
            record = bag.first(name, IMAGE) or bag.first(name, COMPRESSED_IMAGE)
            firsts[name] = record and record.message()
    return firsts


def _merged(sources: list[Source]) -> Iterator[Frame]:
    yield from heapq.merge(*sources, key=attrgetter("time_ns", "stamp_ns"))
    if problems := [problem for source in sources for problem in source.problems]:
        raise PartialInputError(problems[0])
