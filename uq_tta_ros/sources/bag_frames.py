"""Frames from a bag."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from uq_tta_ros.errors import InputError
from uq_tta_ros.outputs.message_types import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from uq_tta_ros.outputs.messages import stamp_of
from uq_tta_ros.sources.bag import Bag
from uq_tta_ros.sources.encodings import decode_message
from uq_tta_ros.sources.frame_names import FrameNames, read_names
from uq_tta_ros.sources.frames import Frame, Source


def bag_source(bag: Bag, topic: str | None, names_file: Path | None) -> Source:
    chosen, entries = bag.choose((IMAGE, COMPRESSED_IMAGE), "image", topic), read_names(bag, names_file)

    def read() -> Iterator[Frame]:
        names = FrameNames(entries)
        for record in bag.records(chosen):
            try:
                message = record.message()
            except InputError as error:
                yield Frame(str(record.time_ns), partial(_fail, error), partial(_fail, error), time_ns=record.time_ns)
                continue
            stamp, frame_id = stamp_of(message), message.header.frame_id
            decode, restamp = partial(decode_message, message), partial(_with_header, message)
            yield Frame(names.take(stamp, record.time_ns), decode, restamp, stamp, record.time_ns, frame_id)

    known = [entry.name for entry in entries]
    return Source(read, bag.topics((IMAGE, COMPRESSED_IMAGE))[chosen], known or None, _camera_info(bag, chosen))


def _camera_info(bag: Bag, image_topic: str) -> Any:
    """The first one beside the images, in a ROS 2 bag."""
    topic = f"{image_topic.removesuffix('/compressed').rpartition('/')[0]}/camera_info"
    with suppress(InputError):
        for record in bag.records(topic) if (topic, CAMERA_INFO) in bag.counts else ():
            return None if record.ros1 else record.message()
    return None


def _with_header(message: Any, header: Any) -> Any:
    return replace(message, header=header)


def _fail(error: InputError, *_: Any) -> NoReturn:
    raise error
