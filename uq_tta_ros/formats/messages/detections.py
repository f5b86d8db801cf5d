"""A frame's result as ROS messages, and back."""

import json
import math
from functools import cache

import numpy as np

from uq_tta_ros.checks import Json
from uq_tta_ros.detections import COLUMNS, Detections, to_centre_size, to_corners
from uq_tta_ros.formats.columns import from_rows, keyed_columns
from uq_tta_ros.formats.messages.types import (
    DETECTION,
    DETECTIONS,
    DiagnosticArray,
    Header,
    Message,
    String,
    header,
    new,
    stamp_of,
    typestore,
)
from uq_tta_ros.formats.result import Result

_ERROR = 2  # a level of DiagnosticStatus


def to_message(result: Result, calibration: str) -> Message:
    """An `UncertainDetectionArray`. Its boxes and covariances are over centre and size, not corners."""
    columns = keyed_columns(result.detections)
    boxes, columns["covariance"] = to_centre_size(columns.pop("box"), columns["covariance"])
    fields = {"bbox": bounding_boxes(boxes)} | {key: _field(key, column) for key, column in columns.items()}
    detection = typestore().types[DETECTION]
    detections = [detection(**dict(zip(fields, row))) for row in zip(*fields.values())]
    head = header(result.stamp_ns, result.frame_id)
    return new(DETECTIONS, head, result.width, result.height, calibration, detections)


def blind_message(result: Result) -> DiagnosticArray:
    """What takes the place of a blind frame's detections, on another topic."""
    size = [new("diagnostic_msgs/msg/KeyValue", key, str(getattr(result, key))) for key in ("width", "height")]
    status = new("diagnostic_msgs/msg/DiagnosticStatus", _ERROR, "blind", result.detections.blind_cause, "", size)
    return DiagnosticArray(header(result.stamp_ns, result.frame_id), [status])


def from_message(message: Message, name: str = "", names: tuple[str, ...] = ()) -> Result:
    """From either of the two messages above, whether rclpy's or rosbags'. `names` are the classes of `label_info`."""
    if hasattr(message, "status"):
        (status,) = message.status
        (width, height), found = (int(pair.value) for pair in status.values), Detections.none(names, status.message)
        return Result(name, stamp_of(message), width, height, found, frame_id=message.header.frame_id)
    items = message.detections
    sizes = [(d.bbox.center.position.x, d.bbox.center.position.y, d.bbox.size_x, d.bbox.size_y) for d in items]
    boxes, covariances = to_corners(np.reshape(sizes, (-1, 4)), np.reshape([d.covariance for d in items], (-1, 4, 4)))
    keys = {column.key for column in COLUMNS.values()} - {"box"}
    if any(len(item.class_probabilities) != len(names) for item in items):
        keys, names = keys - {"class_probabilities"}, ()  # without their names they say nothing
    rows = [{key: getattr(item, key) for key in keys} for item in items]
    found = from_rows(rows, names, boxes=boxes, covariances=covariances)
    return Result(name, stamp_of(message), message.width, message.height, found, frame_id=message.header.frame_id)


def to_2d_message(message: Message) -> Message:
    """The same objects as a `vision_msgs/Detection2DArray`, from the result of `to_message`."""
    origin, upright = new("geometry_msgs/msg/Point", 0, 0, 0), new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1)
    pose = new("geometry_msgs/msg/PoseWithCovariance", new("geometry_msgs/msg/Pose", origin, upright), np.zeros(36))
    detections = []
    for one in message.detections:
        hypothesis = new("vision_msgs/msg/ObjectHypothesis", one.label, one.score)
        results = [new("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis, pose)]
        detections.append(new("vision_msgs/msg/Detection2D", message.header, results, one.bbox, ""))
    return new("vision_msgs/msg/Detection2DArray", message.header, detections)


def announcements(settings: Json, head: Header) -> dict[str, Message]:
    """What a run says about itself, by the last part of each topic's name."""
    classes = [new("vision_msgs/msg/VisionClass", *numbered) for numbered in enumerate(settings["model_classes"])]
    return {
        "label_info": new("vision_msgs/msg/LabelInfo", head, classes, settings["min_score"]),
        "settings": String(json.dumps(settings)),
    }


def settings_from(label_info: Message | None, settings: String | None) -> Json:
    """The inverse of `announcements`, as far as they were recorded."""
    known: Json = {}
    if label_info:
        names = [one.class_name for one in label_info.class_map]
        known = {"min_score": round(label_info.threshold, 6), "model_classes": names}  # the threshold is a float32
    return known | (dict(json.loads(settings.data)) if settings else {})


def _field(key: str, column: np.ndarray) -> list | np.ndarray:
    """Single values as Python's, and the others as flat arrays of the message's own type."""
    if column.ndim == 1:
        return column.tolist()
    return column.reshape(len(column), math.prod(column.shape[1:])).astype(_element_type(key))


@cache
def _element_type(key: str) -> str:
    _, fields = typestore().fielddefs[DETECTION]
    definition: Message = dict(fields)[key]
    _array, ((_base, (name, _bound)), _length) = definition
    return name


def bounding_boxes(boxes: np.ndarray) -> list[Message]:
    box, pose, point = (typestore().types[f"vision_msgs/msg/{name}"] for name in ("BoundingBox2D", "Pose2D", "Point2D"))
    return [box(pose(point(x, y), 0.0), width, height) for x, y, width, height in boxes.tolist()]
