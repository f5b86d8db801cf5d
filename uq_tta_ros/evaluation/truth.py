"""Puts labels into the detector's classes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uq_tta_ros.classes import common_name
from uq_tta_ros.errors import InputError
from uq_tta_ros.formats.labels.frame_labels import FrameLabels
from uq_tta_ros.settings import ROAD_CLASSES

# A detection of these classes inside such a region is neither right nor wrong.
REGIONS = {"other person": ROAD_CLASSES[:1], "other vehicle": ROAD_CLASSES[1:], "trailer": ROAD_CLASSES[1:]}
Regions = Mapping[str, Sequence[str]]


class Truth(NamedTuple):
    boxes: np.ndarray  # (G, 4) in pixels
    classes: np.ndarray  # (G,) indices into `ClassMap.names`
    ignored: np.ndarray  # (G,)


class ClassMap:
    """The classes that are scored: those of the detector's that are road classes, or that the labels use."""

    def __init__(
        self, detector_classes: Iterable[str], labels: list[FrameLabels], regions: Regions | None = None
    ) -> None:
        """`regions` names more categories inside which some classes are neither right nor wrong."""
        regions = REGIONS | {name: tuple(map(common_name, classes)) for name, classes in (regions or {}).items()}
        offered = tuple(detector_classes)
        used = {category for frame in labels for category in frame.categories}
        own = {category: _own_class(category, offered) for category in used}
        self.names = tuple(name for name in offered if name in own.values() or common_name(name) in ROAD_CLASSES)
        self.unused_categories = sorted(name for name in used if own[name] is None and name not in regions)
        if not self.names:
            raise InputError(f"the labels' classes ({', '.join(sorted(used)[:8])}) include none of the detector's")
        self._targets = {
            category: [(self.names.index(name), False)]
            if name
            else [(i, True) for i, other in enumerate(self.names) if common_name(other) in regions.get(category, ())]
            for category, name in own.items()
        }

    def indices(self, labels: np.ndarray) -> np.ndarray:
        """Of detections' labels; -1 for a class that is not scored."""
        numbers = {name: index for index, name in enumerate(self.names)}
        return np.array([numbers.get(label, -1) for label in labels.tolist()], dtype=int)

    def truth(self, frame: FrameLabels, width: int, height: int) -> Truth:
        rows = [(row, *target) for row, category in enumerate(frame.categories) for target in self._targets[category]]
        row, classes, region = np.array(rows, dtype=int).reshape(-1, 3).T
        return Truth(frame.in_pixels(width, height)[row], classes, frame.crowd[row] | (region > 0))

    def rows(self, frame: FrameLabels) -> list[int]:
        """Which of the frame's labels each row of its `truth` comes from."""
        return [row for row, category in enumerate(frame.categories) for _ in self._targets[category]]


def _own_class(category: str, offered: tuple[str, ...]) -> str | None:
    """An alias counts only where the detector has no class of that very name."""
    same = [name for name in offered if name.casefold() == category]
    usual = [name for name in offered if name.casefold() == common_name(category)]
    return next(iter(same + usual + [name for name in offered if common_name(name) == common_name(category)]), None)
