"""Draws detections so that a crowded street stays readable."""

import cv2
import numpy as np

from uq_tta_ros.detections import CHI2_95_2D, CORNERS, Detections

# BGR, all light enough for black text. COCO's road classes each get their own.
_PALETTE = [(80, 220, 255), (255, 160, 230), (255, 215, 90), (150, 150, 255), (220, 220, 220), (60, 160, 255)]
_PALETTE += [(200, 255, 200), (120, 235, 120)]
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SHIFT = 4  # bits of sub-pixel precision


def colour(found: Detections, index: int) -> tuple[int, int, int]:
    return _PALETTE[found.names.index(found.labels[index]) % len(_PALETTE)]


def corner_ellipses(found: Detections, points: int = 24) -> np.ndarray:
    """The outline of each corner's 95% region, in pixels: (N, 4, points, 2)."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    circle = np.sqrt(CHI2_95_2D) * np.stack([np.cos(angles), np.sin(angles)])
    return found.boxes[:, CORNERS, None].swapaxes(2, 3) + (
        np.linalg.cholesky(found.corner_covariances) @ circle
    ).swapaxes(2, 3)


def draw(image: np.ndarray, found: Detections) -> np.ndarray:
    """A copy of the BGR image with each box, its corners' ellipses, and its label and score."""
    canvas, unit = image.copy(), max(0.8, max(image.shape[:2]) / 1280)
    colours = [colour(found, index) for index in range(len(found))]
    ellipses = (corner_ellipses(found) * 2**_SHIFT).round().astype(np.int32)
    for outlines, ink in zip(ellipses, colours):
        for outline in outlines:
            cv2.fillConvexPoly(canvas, outline, ink, cv2.LINE_AA, _SHIFT)
    cv2.addWeighted(canvas, 0.25, image, 0.75, 0, dst=canvas)
    boxes = found.boxes.round().astype(int).tolist()
    for index in reversed(range(len(found))):  # the surest end up on top
        box, weight = boxes[index], round(unit * (2 if found.scores[index] >= 0.5 else 1))
        cv2.polylines(canvas, list(ellipses[index]), True, colours[index], round(unit), cv2.LINE_AA, _SHIFT)
        cv2.rectangle(canvas, box[:2], box[2:], colours[index], weight)

    taken = np.zeros(image.shape[:2], bool)
    for box, label, score, ink in zip(boxes, found.labels, found.scores, colours):
        _tag(canvas, taken, box, f"{label} {score:.2f}", ink, unit)
    if found.blind:
        _tag(canvas, taken, [0] * 4, f"BLIND: {found.blind_cause}", _PALETTE[0], 2 * unit)
    return canvas


def _tag(canvas: np.ndarray, taken: np.ndarray, box: list[int], text: str, ink: tuple[int, ...], unit: float) -> None:
    """Puts the text at the nearest free place above or below the box, with a line to it."""
    scale, weight = 0.42 * unit, round(unit)
    (width, height), below = cv2.getTextSize(text, _FONT, scale, weight)
    width, height = width + 4, height + below + 2
    left = max(0, min(box[0], canvas.shape[1] - width))
    rows = [top for step in range(12) for top in (box[1] - (step + 1) * (height + 1), box[3] + step * (height + 1))]
    rows = [min(max(top, 0), max(0, canvas.shape[0] - height)) for top in rows]
    top = min(rows, key=lambda top: taken[top : top + height, left : left + width].sum())
    taken[top : top + height, left : left + width] = True

    free = ~taken[:, box[0] : box[0] + 1]
    free[: min(top, box[3])] = free[max(top, box[1]) :] = False
    canvas[:, box[0] : box[0] + 1][free] = ink  # the line passes behind other tags
    cv2.rectangle(canvas, (left, top), (left + width - 1, top + height - 1), ink, cv2.FILLED)
    cv2.putText(canvas, text, (left + 2, top + height - below), _FONT, scale, (0, 0, 0), weight, cv2.LINE_AA)
