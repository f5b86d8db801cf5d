"""One recorded or received message, still serialised."""

import struct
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
            data = zstandard.ZstdDecompressor().decompressobj().decompress(self.data) if self._packed else self.data
            return typestore().deserialize_cdr(data, self.kind)
        except Exception:  # the generated parsers have no common error type
            raise InputError(f"a message on {self.topic} is not a valid {self.kind}") from None

    def stamp(self) -> int:
        """From the header, without reading the rest. If that is broken, the time of recording."""
        try:
            start = zstandard.ZstdDecompressor().stream_reader(self.data).read(12) if self._packed else self.data
            # It follows ROS 1's sequence number, or the four bytes that give CDR's byte order.
            seconds, nanoseconds = struct.unpack_from("<iI" if self.ros1 or start[1] else ">iI", start, 4)
        except (IndexError, struct.error, zstandard.ZstdError):
            return self.time_ns
        return int(seconds * 10**9 + nanoseconds)

    @property
    def _packed(self) -> bool:
        """rosbag2 may compress each message, which only the folder's metadata would say. CDR starts with 0."""
        return not self.ros1 and self.data[:4] == zstandard.FRAME_HEADER


def type_name(name: str) -> str:
    """As ROS 2 spells it. ROS 1 and some writers leave out `msg`."""
    return name if "/msg/" in name else name.replace("/", "/msg/", 1)
