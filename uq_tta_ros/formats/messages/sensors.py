"""Transforms, point clouds and depth images, from their messages."""

from functools import partial

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.messages.records import Record
from uq_tta_ros.formats.messages.types import POINT_CLOUD, Header, Message, new, stamp_of
from uq_tta_ros.geometry.transforms import Transform, Transforms
from uq_tta_ros.tracking.surroundings import Scan

_FLOAT32 = 7
_FIELD_TYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8"], 1))  # as PointField numbers them
_DEPTHS = {"16uc1": ("u2", 0.001), "mono16": ("u2", 0.001), "32fc1": ("f4", 1.0)}  # with metres a unit, by REP 118
_MOST_POINTS = 2**24


def add_transforms(record: Record, transforms: Transforms) -> None:
    """One that is not valid is left out, as tf2 does, and is raised for after the others are in."""
    faults = []
    for one in record.message().transforms:
        shift, turn = one.transform.translation, one.transform.rotation
        pose = (shift.x, shift.y, shift.z), (turn.x, turn.y, turn.z, turn.w)
        try:
            transform = Transform(one.header.frame_id, one.child_frame_id, stamp_of(one), *pose)
            transforms.add(transform, static=record.topic.endswith("tf_static"))
        except InputError as error:
            faults.append(error)
    if faults:
        raise faults[0]


def read_scan(record: Record) -> Scan:
    message, cloud = record.message(), record.kind == POINT_CLOUD
    return Scan(stamp_of(message), message.header.frame_id, not cloud, partial(_cloud if cloud else _depth, message))


def cloud_message(points: np.ndarray, head: Header) -> Message:
    """From (P, 3)."""
    fields = [new("sensor_msgs/msg/PointField", name, 4 * index, _FLOAT32, 1) for index, name in enumerate("xyz")]
    data = np.ascontiguousarray(points, "<f4").view(np.uint8).reshape(-1)
    return new(POINT_CLOUD, head, 1, len(points), fields, False, 12, len(data), data, True)


def _cloud(message: Message) -> np.ndarray:
    """(3, P). A point with no return is NaN, or at the origin."""
    fields = {field.name: field for field in message.fields if field.datatype in _FIELD_TYPES}
    if not fields.keys() >= {*"xyz"}:
        raise InputError("the cloud has no fields x, y and z")
    if message.height * message.width > _MOST_POINTS:
        raise InputError(f"the cloud is above the limit of {_MOST_POINTS:,} points")
    points = np.empty((3, message.height, message.width), np.float32)
    strides = message.row_step if message.height > 1 else 0, message.point_step
    for plane, field in zip(points, map(fields.__getitem__, "xyz")) if points.size else ():
        plane[:] = _laid_out(message, _FIELD_TYPES[field.datatype], field.offset, strides)
    return points.reshape(3, -1)


def _depth(message: Message) -> np.ndarray:
    """(H, W) in metres; not finite or 0 where there is none."""
    if (name := message.encoding.strip().lower()) not in _DEPTHS or not message.height * message.width:
        raise InputError(f"a depth image must be 16UC1 or 32FC1 and not empty, and this is {message.encoding!r:.40}")
    kind, metres = _DEPTHS[name]
    return _laid_out(message, kind, 0, (message.step, np.dtype(kind).itemsize)) * np.float32(metres)


def _laid_out(message: Message, kind: str, offset: int, strides: tuple[int, int]) -> np.ndarray:
    dtype = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    try:
        if message.height > 1 and strides[0] < message.width * strides[1]:
            raise ValueError
        return np.ndarray((message.height, message.width), dtype, message.data, offset, strides)
    except (TypeError, ValueError):
        raise InputError(f"its {len(message.data)} bytes do not fit its size and steps") from None
