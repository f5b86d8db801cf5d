"""Detections as Foxglove and Lichtblick draw them over a picture."""

import numpy as np

from uq_tta_ros.detections import CORNERS, Detections
from uq_tta_ros.drawing.boxes import colour, corner_ellipses
from uq_tta_ros.formats.messages.types import Header, Message, new

_LINE_LOOP, _FONT_SIZE = 2, 12.0


def annotations_message(found: Detections, head: Header) -> Message:
    """A `foxglove_msgs/ImageAnnotations`: each box, its tag, and the 95% ellipses of two corners."""
    black, clear, loops, texts = _make("Color", 0, 0, 0, 1), _make("Color", 0, 0, 0, 0), [], []

    def loop(points: np.ndarray, ink: Message, thickness: float) -> None:
        corners = [_make("Point2", *point) for point in points.tolist()]
        loops.append(_make("PointsAnnotation", head.stamp, _LINE_LOOP, corners, ink, [], clear, thickness))

    def text(place: list[float], words: str, ink: Message) -> None:
        texts.append(_make("TextAnnotation", head.stamp, _make("Point2", *place), words, _FONT_SIZE, black, ink))

    for index, (box, ellipses) in enumerate(zip(found.boxes, corner_ellipses(found, 16)[:, [0, 2]])):
        rgb = [part / 255 for part in reversed(colour(found, index))]
        loop(box[CORNERS], _make("Color", *rgb, 1), 2)
        for outline in ellipses:
            loop(outline, _make("Color", *rgb, 0.4), 1)
        text(box[:2].tolist(), f"{found.labels[index]} {found.scores[index]:.2f}", _make("Color", *rgb, 0.8))
    if found.blind:
        text([0, 2 * _FONT_SIZE], f"BLIND: {found.blind_cause}", _make("Color", 1, 0.8, 0, 1))
    return _make("ImageAnnotations", [], loops, texts)


def _make(name: str, *fields: Message) -> Message:
    return new(f"foxglove_msgs/msg/{name}", *fields)
