"""How large the objects of each class are."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from uq_tta_ros.classes import common_name
from uq_tta_ros.track_settings import Size

# A truck is anything from a pickup to an articulated lorry.
ROAD_SIZES = {
    "person": Size(1.72, 0.6, 0.7, 0.08),
    "bicycle": Size(1.15, 0.6, 1.75, 0.14),
    "motorcycle": Size(1.3, 0.8, 2.1, 0.16),
    "car": Size(1.58, 1.8, 4.3, 0.12),
    "bus": Size(3.2, 2.6, 11.0, 0.14),
    "truck": Size(2.7, 2.3, 6.5, 0.28),
}
# COCO's classes that hang, fly, are carried or stand on furniture, so that the foot of the box says nothing.
_ALOFT = """
airplane, traffic light, stop sign, parking meter, bird, boat, cat, backpack, umbrella, handbag, tie, frisbee, sports
ball, kite, baseball bat, baseball glove, surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl,
banana, apple, sandwich, orange, broccoli, carrot, hot dog, pizza, donut, cake, potted plant, tv, laptop, mouse,
remote, keyboard, cell phone, microwave, oven, toaster, sink, book, clock, vase, scissors, teddy bear, hair drier,
toothbrush, traffic sign
"""
ALOFT = frozenset(" ".join(name.split()) for name in _ALOFT.split(","))
_SPREAD_UNKNOWN = 0.5


class Bodies(NamedTuple):
    """What is expected of N objects, given their classes. Each is (N,)."""

    height: np.ndarray
    width: np.ndarray
    length: np.ndarray
    spread: np.ndarray
    sized: np.ndarray  # false where the class has no size, and the four above mean nothing
    grounded: np.ndarray  # the class stands on the ground


class ClassSizes:
    def __init__(self, names: Sequence[str], given: Mapping[str, Size]) -> None:
        own = {name.casefold(): size for name, size in given.items()}
        usual = ROAD_SIZES | own
        sizes = [own.get(name.casefold()) or usual.get(common_name(name)) for name in names]
        self._sized = np.array([size is not None for size in sizes], bool)
        self._grounded = np.array([common_name(name) not in ALOFT for name in names], bool)
        table = np.array([size or Size(1, 1, 1, _SPREAD_UNKNOWN) for size in sizes]).reshape(-1, 4)
        logs = np.log(table[:, :3])
        self._moments = np.column_stack([logs, logs[:, 0] ** 2 + table[:, 3] ** 2])

    def of(self, chances: np.ndarray) -> Bodies:
        """From class probabilities (classes, N). Doubt between classes widens the spread."""
        likeliest = chances.argmax(0)
        sized = self._sized[likeliest]
        weights = chances * (self._sized[:, None] == sized)
        moments = self._moments.T @ weights / weights.sum(0)
        height, width, length = np.exp(moments[:3])
        return Bodies(height, width, length, np.sqrt(moments[3] - moments[0] ** 2), sized, self._grounded[likeliest])
