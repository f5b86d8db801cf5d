"""The labels of one frame, whichever file they came from."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

Row = tuple[list[float], str, bool]  # box, category, crowd
CONDITIONS = ("weather", "timeofday")


@dataclass(frozen=True, eq=False)
class FrameLabels:
    name: str
    boxes: np.ndarray  # (G, 4) x1, y1, x2, y2
    categories: tuple[str, ...]  # in lower case
    crowd: np.ndarray  # (G,)
    video: str = ""
    conditions: dict[str, str] = field(default_factory=dict)
    relative: bool = False  # boxes are shares of the frame's sides, not pixels
    size: tuple[int, int] | None = None  # of the image that was labelled, where the file says

    @classmethod
    def of(
        cls,
        name: str,
        rows: Iterable[Row],
        video: str = "",
        conditions: dict[str, str] | None = None,
        relative: bool = False,
        size: tuple[int, int] | None = None,
    ) -> "FrameLabels":
        rows = list(rows)
        boxes = np.array([box for box, _, _ in rows], dtype=float).reshape(len(rows), 4)
        if not np.isfinite(boxes).all() or (boxes[:, 2:] < boxes[:, :2]).any():
            raise ValueError(f"{name} has a box with a negative or missing side")
        categories = tuple(sys.intern(category.strip().casefold()) for _, category, _ in rows)
        crowd = np.array([flag for _, _, flag in rows], dtype=bool)
        return cls(name, boxes, categories, crowd, video, conditions or {}, relative, size)

    def in_pixels(self, width: int, height: int) -> np.ndarray:
        return self.boxes * ([width, height] * 2 if self.relative else 1)
