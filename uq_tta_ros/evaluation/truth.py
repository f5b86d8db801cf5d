"""Puts labels into the detector's classes."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.settings import ROAD_CLASSES

ALIASES = {
    "rider": "person",
    "pedestrian": "person",
    "bike": "bicycle",
    "motor": "motorcycle",
    "motorbike": "motorcycle",
    "van": "car",
    "caravan": "car",
}
# A detection of these classes inside such a region is neither right nor wrong.
REGIONS = {"other person": ROAD_CLASSES[:1], "other vehicle": ROAD_CLASSES[1:], "trailer": ROAD_CLASSES[1:]}


class Truth(NamedTuple):
    boxes: np.ndarray  # (G, 4) in pixels
    classes: np.ndarray  # (G,) indices into `ClassMap.names`
    ignored: np.ndarray  # (G,)


class ClassMap:
    """The classes that are scored: those of the detector's that are road classes, or that the labels use."""

    def __init__(self, detector_classes: Iterable[str], labels: list[FrameLabels]) -> None:
        offered = tuple(detector_classes)
        used = {category for frame in labels for category in frame.categories}
        own = {category: _own_class(category, offered) for category in used}
        self.names = tuple(name for name in offered if name in own.values() or _common(name) in ROAD_CLASSES)
        self.unused_categories = sorted(name for name in used if own[name] is None and name not in REGIONS)
        if not self.names:
            raise InputError(f"the labels' classes ({', '.join(sorted(used)[:8])}) include none of the detector's")
        self._targets = {
            category: [(self.names.index(name), False)]
            if name
            else [(i, True) for i, other in enumerate(self.names) if _common(other) in REGIONS.get(category, ())]
            for category, name in own.items()
        }

    def indices(self, labels: Iterable[str]) -> np.ndarray:
        """Of detections' labels; -1 for a class that is not scored."""
        return np.array([self.names.index(label) if label in self.names else -1 for label in labels], dtype=int)

    def truth(self, frame: FrameLabels, width: int, height: int) -> Truth:
        if frame.size and width and frame.size != (width, height):
            raise InputError(f"{frame.name} is {width}×{height}, but was labelled at {frame.size[0]}×{frame.size[1]}")
        rows = [(row, *target) for row, category in enumerate(frame.categories) for target in self._targets[category]]
        row, classes, region = np.array(rows, dtype=int).reshape(-1, 3).T
        boxes = frame.boxes[row] * ([width, height] * 2 if frame.relative else 1)
        return Truth(boxes, classes, frame.crowd[row] | (region > 0))


def _common(name: str) -> str:
    return ALIASES.get(name.casefold(), name.casefold())


def _own_class(category: str, offered: tuple[str, ...]) -> str | None:
    """An alias counts only where the detector has no class of that very name."""
    same = [name for name in offered if name.casefold() == category]
    usual = [name for name in offered if name.casefold() == _common(category)]
    return next(iter(same + usual + [name for name in offered if _common(name) == _common(category)]), None)
