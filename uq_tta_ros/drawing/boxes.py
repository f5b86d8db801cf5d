"""Draws detections so that a crowded street stays readable."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from uq_tta_ros.detections import CHI2_95_2D, CORNERS, Detections

# BGR, all light enough for black text. COCO's road classes each get their own.
_PALETTE = [(80, 220, 255), (255, 160, 230), (255, 215, 90), (150, 150, 255), (220, 220, 220), (60, 160, 255)]
_PALETTE += [(200, 255, 200), (120, 235, 120)]
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_SHIFT = 4  # bits of sub-pixel precision
_MOST_ELLIPSES, _MOST_TAGS = 0.2, 0.025  # the share of the picture that each may cover
_LEAST_SIDE = 28  # in pixels at 1280 across; a smaller box would be lost among its ellipses
_CROWDED = 0.25  # a box that shares this much with a surer one gets no ellipses
Ink = tuple[int, ...]


def colour(found: Detections, index: int) -> tuple[int, int, int]:
    label = found.labels[index]
    return _PALETTE[(found.names.index(label) if label in found.names else len(label)) % len(_PALETTE)]


def corner_ellipses(found: Detections, points: int = 24) -> np.ndarray:
    """The outline of each corner's 95% region, in pixels: (N, 4, points, 2)."""
    angles = np.linspace(0, 2 * np.pi, points, endpoint=False)
    circle = np.sqrt(CHI2_95_2D) * np.stack([np.cos(angles), np.sin(angles)])
    return found.boxes[:, CORNERS, None].swapaxes(2, 3) + (
        np.linalg.cholesky(found.corner_covariances) @ circle
    ).swapaxes(2, 3)


def draw(image: np.ndarray, found: Detections) -> np.ndarray:
    """A copy of the BGR image with every box. Ellipses and tags are drawn only where there is room for them."""
    canvas, unit = image.copy(), unit_of(image)
    inks = [colour(found, index) for index in range(len(found))]
    _ellipses(canvas, found, inks, unit)
    tags = [(f"{label} {score:.2f}", f"{score:.2f}"[1:]) for label, score in zip(found.labels, found.scores)]
    draw_boxes(canvas, found.boxes, found.scores >= 0.5, inks, tags)
    legend = dict(zip(found.labels.tolist(), inks))
    draw_legend(canvas, {f"BLIND: {found.blind_cause}": _PALETTE[0]} if found.blind else legend)
    return canvas


def unit_of(image: np.ndarray) -> float:
    return max(0.8, max(image.shape[:2]) / 1280)


def draw_boxes(
    canvas: np.ndarray, boxes: np.ndarray, sure: np.ndarray, inks: Sequence[Ink], tags: Sequence[Sequence[str]]
) -> None:
    """Each box gets the first of its `tags` that fits beside it and covers no other tag and little of any box."""
    unit, corners = unit_of(canvas), np.maximum(boxes.round().astype(int), 0)
    small, taken = (corners[:, 2:] - corners[:, :2]).min(1) < _LEAST_SIDE * unit, np.zeros(canvas.shape[:2], np.uint8)
    for index in reversed(range(len(boxes))):  # the surest end up on top
        left, top, right, bottom = corners[index].tolist()
        cv2.rectangle(
            canvas, (left, top), (right, bottom), inks[index], round(unit * (1 + (sure[index] and not small[index])))
        )
        taken[top:bottom, left:right] = 1
    room = _MOST_TAGS * taken.size
    for index in np.argsort(small, kind="stable"):
        left, top, right, bottom = corners[index].tolist()
        for text in tags[index] if room > 0 else ():
            width, height = _tag_size(text, unit)
            places = [(left, top - height), (left, bottom + 1)] + [(left, top)] * (bottom - top > 5 * height)
            free = [(x, y) for x, y in places if _is_free(taken, x, y, width, height, inside=y == top)]
            if free and (width < 1.2 * (right - left) or text == tags[index][-1]):
                x, y = free[0]
                _tag(canvas, x, y, text, inks[index], unit)
                taken[y : y + height, x : x + width], room = 2, room - width * height
                break


def draw_legend(canvas: np.ndarray, entries: Mapping[str, Ink]) -> None:
    left, unit = 0, unit_of(canvas)
    for text, ink in entries.items():
        _tag(canvas, left, 0, text, ink, unit)
        left += _tag_size(text, unit)[0] + 2


def _ellipses(canvas: np.ndarray, found: Detections, inks: Sequence[Ink], unit: float) -> None:
    """Faint outlines at the top left and bottom right corners, which between them show all four edges."""
    outlines, boxes, layer = corner_ellipses(found)[:, [0, 2]], found.boxes, canvas.copy()
    sides, areas = boxes[:, 2:] - boxes[:, :2], np.ptp(outlines, axis=2).prod(2).sum(1) * np.pi / 4
    wanted = np.flatnonzero(sides.min(1) >= _LEAST_SIDE * unit)[:200]
    shared = np.maximum(
        np.minimum(boxes[wanted, None, 2:], boxes[wanted, 2:]) - np.maximum(boxes[wanted, None, :2], boxes[wanted, :2]),
        0,
    )
    larger = np.maximum.outer(*[sides[wanted].prod(1)] * 2)
    wanted = wanted[(np.tril(shared.prod(2), -1) <= _CROWDED * larger).all(1)]
    wanted = wanted[areas[wanted].argsort()]
    for index in wanted[areas[wanted].cumsum() - areas[wanted] < _MOST_ELLIPSES * canvas[..., 0].size]:
        points = (outlines[index] * 2**_SHIFT).round().astype(np.int32)
        cv2.polylines(layer, list(points), True, inks[index], round(unit), cv2.LINE_AA, _SHIFT)
    cv2.addWeighted(layer, 0.8, canvas, 0.2, 0, dst=canvas)


def _is_free(taken: np.ndarray, x: int, y: int, width: int, height: int, inside: bool) -> bool:
    """`taken` is 1 on boxes and 2 on tags."""
    part = taken[max(y, 0) : y + height, x : x + width]
    return part.shape == (height, width) and part.max() < 2 and (inside or part.mean() < 0.4)


def _tag_size(text: str, unit: float) -> tuple[int, int]:
    (width, height), below = cv2.getTextSize(text, _FONT, 0.38 * unit, round(unit))
    return width + 3, height + below + 1


def _tag(canvas: np.ndarray, x: int, y: int, text: str, ink: Ink, unit: float) -> None:
    width, height = _tag_size(text, unit)
    cv2.rectangle(canvas, (x, y), (x + width - 1, y + height - 1), ink, cv2.FILLED)
    cv2.putText(
        canvas, text, (x + 1, y + round(0.78 * height)), _FONT, 0.38 * unit, (0, 0, 0), round(unit), cv2.LINE_AA
    )
