"""Detections as ROS messages, and back."""

from typing import Any, NamedTuple

import numpy as np

from uq_tta_ros.detections import Detections, to_centre_size, to_corners
from uq_tta_ros.outputs.jsonl import detections_from
from uq_tta_ros.outputs.message_types import DETECTIONS, IMAGE, typestore


class Bearings(NamedTuple):
    angles: np.ndarray  # (N, 2) azimuth and elevation; NaN where there is none
    covariances: np.ndarray  # (N, 2, 2)


def new(kind: str, *fields: Any, **named: Any) -> Any:
    return typestore().types[kind](*fields, **named)


def serialise(message: Any) -> bytes:
    return bytes(typestore().serialize_cdr(message, message.__msgtype__))


def header(stamp_ns: int, frame_id: str) -> Any:
    return new("std_msgs/msg/Header", new("builtin_interfaces/msg/Time", *divmod(stamp_ns, 10**9)), frame_id)


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def detections_message(
    found: Detections, head: Any, width: int, height: int, calibration: str, bearings: Bearings | None = None
) -> Any:
    boxes, covariances = to_centre_size(found.boxes, found.covariances)
    angles, spreads = bearings or (np.full((len(found), 2), np.nan), np.zeros((len(found), 2, 2)))
    has_bearing = np.isfinite(angles).all(1)
    columns = {
        "label": found.labels.tolist(),
        "score": found.scores.tolist(),
        "raw_score": found.raw_scores.tolist(),
        "calibrated": found.calibrated.tolist(),
        "bbox": _bounding_boxes(boxes),
        "covariance": covariances.reshape(-1, 16),
        "gate95": found.gate95.tolist(),
        "class_probabilities": found.class_probabilities.astype(np.float32),
        "class_entropy": found.class_entropies.tolist(),
        "box_entropy": found.box_entropies.tolist(),
        "views": found.views.tolist(),
        "touches_border": found.touches_border.tolist(),
        "has_bearing": has_bearing.tolist(),
        "azimuth": np.where(has_bearing, angles[:, 0], 0).tolist(),
        "elevation": np.where(has_bearing, angles[:, 1], 0).tolist(),
        "bearing_covariance": np.where(has_bearing[:, None], spreads.reshape(-1, 4), 0),
    }
    detection = typestore().types["uq_tta_ros/msg/UncertainDetection"]
    detections = [detection(**dict(zip(columns, row))) for row in zip(*columns.values())]
    return new(DETECTIONS, head, width, height, calibration, detections)


def detections_2d_message(message: Any) -> Any:
    """The same objects as a `vision_msgs/Detection2DArray`, from the result of `detections_message`."""
    origin, upright = new("geometry_msgs/msg/Point", 0, 0, 0), new("geometry_msgs/msg/Quaternion", 0, 0, 0, 1)
    pose = new("geometry_msgs/msg/PoseWithCovariance", new("geometry_msgs/msg/Pose", origin, upright), np.zeros(36))
    detections = []
    for one in message.detections:
        hypothesis = new("vision_msgs/msg/ObjectHypothesis", one.label, one.score)
        results = [new("vision_msgs/msg/ObjectHypothesisWithPose", hypothesis, pose)]
        detections.append(new("vision_msgs/msg/Detection2D", message.header, results, one.bbox, ""))
    return new("vision_msgs/msg/Detection2DArray", message.header, detections)


def label_info_message(names: tuple[str, ...], min_score: float, head: Any) -> Any:
    classes = [new("vision_msgs/msg/VisionClass", index, name) for index, name in enumerate(names)]
    return new("vision_msgs/msg/LabelInfo", head, classes, min_score)


def image_message(bgr: np.ndarray, head: Any) -> Any:
    height, width = bgr.shape[:2]
    return new(IMAGE, head, height, width, "bgr8", 0, 3 * width, np.ascontiguousarray(bgr).reshape(-1))


def from_message(message: Any) -> Detections:
    """From an `UncertainDetectionArray`, whether rclpy's or rosbags'."""
    items = message.detections
    boxes = [(d.bbox.center.position.x, d.bbox.center.position.y, d.bbox.size_x, d.bbox.size_y) for d in items]
    corners = to_corners(np.reshape(boxes, (-1, 4)), np.reshape([d.covariance for d in items], (-1, 4, 4)))
    same = ("label", "score", "raw_score", "gate95", "calibrated", "views", "touches_border")
    records = [
        {"box": box, "covariance": covariance} | {name: getattr(item, name) for name in same}
        for item, box, covariance in zip(items, *corners)
    ]
    return detections_from(records)


def _bounding_boxes(boxes: np.ndarray) -> list[Any]:
    box, pose, point = (typestore().types[f"vision_msgs/msg/{name}"] for name in ("BoundingBox2D", "Pose2D", "Point2D"))
    return [box(pose(point(x, y), 0.0), width, height) for x, y, width, height in boxes.tolist()]
