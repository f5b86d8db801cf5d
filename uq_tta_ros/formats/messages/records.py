"""One recorded or received message, still serialised."""

from typing import NamedTuple

import zstandard

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.types import Message, typestore


class Record(NamedTuple):
    topic: str
    kind: str
    time_ns: int
    data: bytes
    ros1: bool = False

    def message(self) -> Message:
        """By our own definitions, so that a bag needs none."""
        try:
            if self.ros1:
                return typestore(ros1=True).deserialize_ros1(self.data, self.kind)
            # rosbag2 may compress each message, which only the folder's metadata would say. CDR starts with 0.
            packed = self.data[:4] == zstandard.FRAME_HEADER
            data = zstandard.ZstdDecompressor().decompressobj().decompress(self.data) if packed else self.data
            return typestore().deserialize_cdr(data, self.kind)
        except Exception:  # the generated parsers have no common error type
            raise InputError(f"a message on {self.topic} is not a valid {self.kind}") from None


def type_name(name: str) -> str:
    """As ROS 2 spells it. ROS 1 and some writers leave out `msg`."""
    return name if "/msg/" in name else name.replace("/", "/msg/", 1)
