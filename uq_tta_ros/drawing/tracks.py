"""Draws tracks on their frame, with a map from above where they have positions."""

import colorsys

import cv2
import numpy as np

from uq_tta_ros.drawing.boxes import Ink, draw, draw_boxes, unit_of
from uq_tta_ros.tracking.footprints import ellipse_outlines
from uq_tta_ros.tracking.tracks import Answer, Tracks

_GOLDEN = 0.618  # of the circle of hues, which keeps near numbers far apart
_MAP_SHARE, _MAP_METRES, _RING = 0.45, 40.0, 10  # of the frame's height; ahead; between rings


def track_colour(number: int) -> tuple[float, float, float]:
    """RGB from 0 to 1."""
    return colorsys.hsv_to_rgb(number * _GOLDEN % 1, 0.6, 0.95)


def draw_tracks(image: np.ndarray, answer: Answer, metres: float = _MAP_METRES) -> np.ndarray:
    """A copy of the BGR image. Tentative tracks are thin. The map reaches `metres` ahead."""
    if (tracks := answer.tracks) is None:
        return draw(image, answer.look.found[:0])
    canvas, seen = image.copy(), tracks[tracks.in_view]
    seen = seen[np.argsort(-seen.scores)]
    ranges = np.linalg.norm(seen.positions - (0 if answer.pose is None else answer.pose[:3, 3]), axis=1)
    tags = [
        (f"{number} {label}" + f" {distance:.0f} m" * bool(placed), str(number))
        for number, label, distance, placed in zip(seen.ids, seen.labels, ranges, seen.placed)
    ]
    draw_boxes(canvas, seen.boxes, seen.confirmed, [*map(_ink, seen.ids)], tags)
    if answer.pose is not None and answer.up is not None:
        side = round(_MAP_SHARE * min(canvas.shape[:2]))
        _draw_map(
            canvas[:side, canvas.shape[1] - side :],
            tracks[tracks.placed],
            answer.pose,
            answer.up,
            metres,
            unit_of(image),
        )
    return canvas


def _draw_map(corner: np.ndarray, tracks: Tracks, pose: np.ndarray, up: np.ndarray, metres: float, unit: float) -> None:
    """The camera is at the bottom. Each track has its 95% ellipse, and a line to where it will be in a second."""
    right = pose[:3, 0] - (pose[:3, 0] @ up) * up + 1e-9 * pose[:3, 1]
    right /= np.linalg.norm(right)
    side, sheet = len(corner), corner // 5
    axes, origin = np.array([right, np.cross(right, up)]) * side / metres, np.array([side // 2, side - 1])

    def pixels(points: np.ndarray) -> np.ndarray:
        return np.clip((points - pose[:3, 3]) @ axes.T + origin, -1e4, 1e4).round().astype(np.int32)

    for distance in range(_RING, int(metres) + 1, _RING):
        cv2.circle(sheet, origin.tolist(), round(distance * side / metres), (90, 90, 90), 1, cv2.LINE_AA)
    paths = pixels(np.stack([tracks.positions, tracks.positions + tracks.velocities], 1))
    for number, outline, path in zip(tracks.ids, pixels(ellipse_outlines(tracks, up)), paths):
        cv2.polylines(sheet, [outline, path], False, _ink(number), round(unit), cv2.LINE_AA)
        cv2.putText(
            sheet, str(number), path[0].tolist(), cv2.FONT_HERSHEY_SIMPLEX, 0.38 * unit, _ink(number), 1, cv2.LINE_AA
        )
    corner[:] = sheet


def _ink(number: int) -> Ink:
    return tuple(round(255 * part) for part in reversed(track_colour(int(number))))
