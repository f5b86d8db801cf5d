"""Tracks as ROS messages."""

import numpy as np

from uq_tta_ros.formats.messages.detections import bounding_boxes
from uq_tta_ros.formats.messages.types import TRACK, TRACKS, Header, Message, header, new, typestore
from uq_tta_ros.tracking.tracks import Answer, Tracks

_UNKNOWN_ANGLE = np.pi**2 / 3  # the variance of one that may be anything


def tracks_message(answer: Answer, tracks: Tracks, unwatched: list[str]) -> Message:
    """A `TrackedObjectArray`."""
    types, look = typestore().types, answer.look
    point, vector = types["geometry_msgs/msg/Point"], types["geometry_msgs/msg/Vector3"]
    corners = tracks.boxes.reshape(-1, 2, 2)
    fields = {
        "id": tracks.ids.tolist(),
        "label": tracks.labels.tolist(),
        "label_probability": tracks.label_chances.tolist(),
        "score": tracks.scores.tolist(),
        "confirmed": tracks.confirmed.tolist(),
        "age": tracks.ages.tolist(),
        "unseen": tracks.unseen.tolist(),
        "in_view": tracks.in_view.tolist(),
        "bbox": bounding_boxes(np.hstack([corners.mean(1), corners[:, 1] - corners[:, 0]])),
        "has_position": tracks.placed.tolist(),
        "from_points": tracks.by_points.tolist(),
        "position": [point(*row) for row in tracks.positions.tolist()],
        "position_covariance": tracks.position_covariances.reshape(-1, 9),
        "velocity": [vector(*row) for row in tracks.velocities.tolist()],
        "velocity_covariance": tracks.velocity_covariances.reshape(-1, 9),
    } | dict(zip(("height", "width", "length"), tracks.sizes.T.tolist()))
    objects = [types[TRACK](**dict(zip(fields, row))) for row in zip(*fields.values())]
    return new(TRACKS, answer_header(answer), look.camera, look.frame_id, unwatched, objects)


def answer_header(answer: Answer) -> Header:
    return header(answer.look.stamp_ns, answer.frame or answer.look.frame_id)


def to_3d_message(message: Message, up: np.ndarray) -> Message:
    """Those with a position as a `vision_msgs/Detection3DArray`. No heading is known, so a box is square from above."""
    upright, detections = new("geometry_msgs/msg/Quaternion", *upright_quaternion(up)), []
    for one in (one for one in message.objects if one.has_position):
        covariance = np.eye(6) * _UNKNOWN_ANGLE
        covariance[:3, :3] = one.position_covariance.reshape(3, 3)
        pose = new("geometry_msgs/msg/Pose", one.position, upright)
        result = new(
            "vision_msgs/msg/ObjectHypothesisWithPose",
            new("vision_msgs/msg/ObjectHypothesis", one.label, one.score),
            new("geometry_msgs/msg/PoseWithCovariance", pose, covariance.reshape(-1)),
        )
        box = new(
            "vision_msgs/msg/BoundingBox3D", pose, new("geometry_msgs/msg/Vector3", one.length, one.length, one.height)
        )
        detections.append(new("vision_msgs/msg/Detection3D", message.header, [result], box, str(one.id)))
    return new("vision_msgs/msg/Detection3DArray", message.header, detections)


def upright_quaternion(up: np.ndarray) -> list[float]:
    """The least turn that takes z to `up`."""
    x, y, z = up
    quaternion = np.array([-y, x, 0, 1 + z] if z > -0.999999 else [1.0, 0, 0, 0])
    return (quaternion / np.linalg.norm(quaternion)).tolist()
