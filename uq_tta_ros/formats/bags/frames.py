"""Frames in a bag, read and written."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NoReturn

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.bags.frame_names import FrameNames, check_name_map, name_message, named_records
from uq_tta_ros.formats.bags.reader import Bag
from uq_tta_ros.formats.bags.writer import write_bag
from uq_tta_ros.formats.frames import Frame, Source
from uq_tta_ros.formats.messages.camera_info import read_camera_info
from uq_tta_ros.formats.messages.images import decode_message, jpeg_of
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.topics import FRAME_NAME_TOPIC, camera_info_topic
from uq_tta_ros.formats.messages.types import (
    CAMERA_INFO,
    COMPRESSED_IMAGE,
    IMAGE,
    CameraInfo,
    Header,
    ImageMessage,
    stamp_of,
)


def bag_source(bag: Bag, topic: str | None, names_file: Path | None) -> Source:
    chosen = bag.choose((IMAGE, COMPRESSED_IMAGE), "image", topic)
    check_name_map(bag, chosen, names_file)
    return Source(
        partial(_frames, bag, chosen, names_file),
        bag.topics((IMAGE, COMPRESSED_IMAGE))[chosen],
        chosen,
        cameras=(chosen,),
    )


def _frames(bag: Bag, topic: str, names_file: Path | None) -> Iterator[Frame]:
    """A frame has the latest camera_info, as in the node. Those shortly before any wait for the first."""
    names, info_topics = FrameNames(names_file), {camera_info_topic(topic)} & bag.topics((CAMERA_INFO,)).keys()
    info, awaited = None, bool(info_topics)

    def hold(record: Record) -> bool:
        nonlocal info, awaited
        if awaited and record.topic != topic:
            info, awaited = _camera_info(record), False
        return awaited

    for record in named_records(bag, (topic, *info_topics), names, hold):
        if record.topic == topic:
            yield replace(_frame(record, names.take(record).name, info), camera=topic)
        else:
            info = _camera_info(record)


def write_bag_frames(path: Path, named: Iterable[tuple[str, ImageMessage]]) -> int:
    count = 0
    with write_bag(path) as bag:
        for name, message in named:
            stamp, ending = stamp_of(message), "" if message.__msgtype__ == IMAGE else "/compressed"
            bag.write(FRAME_NAME_TOPIC, name_message(message.header, name, stamp), stamp)
            bag.write(f"/camera/image_raw{ending}", message, stamp)
            count += 1
    return count


def _frame(record: Record, name: str, info: CameraInfo | None) -> Frame:
    try:
        message = record.message()
    except InputError as error:
        return Frame(name, partial(_fail, error), partial(_fail, error), time_ns=record.time_ns)
    stamp, decode, restamp = stamp_of(message), partial(decode_message, message), partial(_with_header, message)
    return Frame(name, decode, restamp, stamp, record.time_ns, message.header.frame_id, info, partial(jpeg_of, message))


def _camera_info(record: Record) -> CameraInfo | None:
    with suppress(InputError):  # a frame is worth having without its bearings
        return read_camera_info(record)
    return None


def _with_header(message: ImageMessage, header: Header) -> ImageMessage:
    return replace(message, header=header)


def _fail(error: InputError, *_: Header) -> NoReturn:
    raise error
