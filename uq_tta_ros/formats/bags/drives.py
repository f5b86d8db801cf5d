"""All that a bag holds for tracking: every camera, the transforms, and the points."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from uq_tta_ros.errors import InputError, PartialInputError
from uq_tta_ros.formats.bags.cameras import all_cameras, first_images
from uq_tta_ros.formats.bags.reader import Bag, open_bag
from uq_tta_ros.formats.frames import Source
from uq_tta_ros.formats.messages.images import is_depth
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import POINT_CLOUD, TF, Message

_OUR_OWN = "/footprints", "/clearing"


class Drive(NamedTuple):
    frames: Source  # of all cameras, in the order recorded
    scan_topics: list[str]
    sensors: Iterator[Record]  # transforms and scans, in that order too


@contextmanager
def open_drive(path: Path, topic: str | None, points: str, names: Path | None) -> Iterator[Drive]:
    """`points` is auto, none, or topics with commas between."""
    with open_bag(path) as bag:
        frames = all_cameras(bag, topic, names)
        scans = _scan_topics(bag, points, first_images(bag), frames.cameras)
        yield Drive(frames, scans, _sensors(bag, [*bag.topics((TF,)), *scans]))


def _scan_topics(bag: Bag, points: str, firsts: dict[str, Message | None], cameras: tuple[str, ...]) -> list[str]:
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


def _sensors(bag: Bag, topics: list[str]) -> Iterator[Record]:
    """Static transforms come first, since a recorder may have heard them late."""
    static = [name for name in topics if name.endswith("tf_static")]
    for chosen in filter(None, (static, [name for name in topics if name not in static])):
        with suppress(PartialInputError):  # reading the frames reports it
            for record in bag.records(*chosen):
                yield record._replace(time_ns=0) if chosen is static else record
