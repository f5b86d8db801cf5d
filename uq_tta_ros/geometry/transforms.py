"""The tree of coordinate frames over time, as tf2 keeps it, with no ROS."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from functools import reduce
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from uq_tta_ros.errors import InputError

KEPT_NS = 10 * 10**9  # tf2's default
_NORM_SLACK = 0.01  # of a quaternion's squared length, as in tf2
_by_stamp = attrgetter("stamp_ns")


class NoTransformError(LookupError):
    """The two frames are not connected."""


class ExtrapolationError(NoTransformError):
    """They are connected, but not at that time."""

    def __init__(self, child: str, too_early: bool) -> None:
        super().__init__(f"TF has {child} only {'after' if too_early else 'before'} that time")
        self.too_early = too_early


class Transform(NamedTuple):
    """The child's pose in the parent: it takes the child's coordinates to the parent's."""

    parent: str
    child: str
    stamp_ns: int
    translation: Sequence[float]
    rotation: Sequence[float]  # a quaternion x, y, z, w


class Transforms:
    def __init__(self) -> None:
        self._static: dict[str, tuple[str, np.ndarray]] = {}  # each child's parent and pose
        self._moving: dict[str, list[Transform]] = {}  # by child, oldest first

    def add(self, transform: Transform, static: bool = False) -> None:
        parent, child = transform.parent.removeprefix("/"), transform.child.removeprefix("/")
        if not parent or not child or parent == child:
            raise InputError(f"a transform must join two named frames, not {parent!r} and {child!r}")
        unit = abs(sum(part * part for part in transform.rotation) - 1) < _NORM_SLACK
        if not (unit and np.isfinite(transform.translation).all()):
            raise InputError(f"the transform of {child} is not finite, or its quaternion has no unit length")
        if static:
            self._moving.pop(child, None)
            self._static[child] = parent, pose_of(transform.translation, transform.rotation)
            return
        self._static.pop(child, None)
        history, stamp = self._moving.setdefault(child, []), transform.stamp_ns
        if history and stamp < history[-1].stamp_ns - KEPT_NS:
            history.clear()  # the clock has jumped back. tf2 would refuse it until /clock told it so
        start, stop = (search(history, stamp, key=_by_stamp) for search in (bisect_left, bisect_right))
        history[start:stop] = [transform._replace(parent=parent, child=child)]
        del history[: bisect_left(history, history[-1].stamp_ns - KEPT_NS, key=_by_stamp)]

    def forget_after(self, stamp_ns: int) -> None:
        for history in self._moving.values():
            del history[max(1, bisect_right(history, stamp_ns, key=_by_stamp)) :]

    def lookup(self, target: str, source: str, stamp_ns: int, slack_ns: int = 0) -> np.ndarray:
        """(4, 4) from the source's coordinates to the target's. Only the links between the two need have that time.

        Up to `slack_ns` beyond its ends, a link keeps its first or last pose.
        """
        ours, theirs = (self._ancestry(frame.removeprefix("/"), stamp_ns) for frame in (source, target))
        common = next((frame for frame in ours if frame in theirs), None)
        if common is None:
            raise NoTransformError(f"TF does not connect {source} to {target}")
        up, down = (
            [self._pose(child, stamp_ns, slack_ns) for child in line[: line.index(common)]] for line in (ours, theirs)
        )
        return reduce(np.matmul, [*map(inverse, down), *up[::-1]] or [np.eye(4)])

    def _ancestry(self, frame: str, stamp_ns: int) -> list[str]:
        """The frame, its parent, and so on to the root."""
        line = [frame]
        while frame in self._static or frame in self._moving:
            frame = self._static[frame][0] if frame in self._static else self._around(frame, stamp_ns)[0].parent
            if frame in line:
                raise NoTransformError(f"TF has a loop through {frame}")
            line.append(frame)
        return line

    def _around(self, child: str, stamp_ns: int) -> tuple[Transform, Transform]:
        history = self._moving[child]
        later = bisect_right(history, stamp_ns, key=_by_stamp)
        return history[max(later - 1, 0)], history[min(later, len(history) - 1)]

    def _pose(self, child: str, stamp_ns: int, slack_ns: int) -> np.ndarray:
        if child in self._static:
            return self._static[child][1]
        before, after = self._around(child, stamp_ns)
        if not before.stamp_ns - slack_ns <= stamp_ns <= after.stamp_ns + slack_ns:
            raise ExtrapolationError(child, too_early=stamp_ns < before.stamp_ns)
        if before is after or before.stamp_ns == stamp_ns or before.parent != after.parent:
            return pose_of(before.translation, before.rotation)
        share = (stamp_ns - before.stamp_ns) / (after.stamp_ns - before.stamp_ns)
        translation = (1 - share) * np.array(before.translation) + share * np.array(after.translation)
        return pose_of(translation, _slerp(np.array(before.rotation), np.array(after.rotation), share))


def pose_of(translation: Sequence[float] | np.ndarray, quaternion: Sequence[float] | np.ndarray) -> np.ndarray:
    x, y, z, w = quaternion
    twice = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - twice * (y * y + z * z), twice * (x * y - z * w), twice * (x * z + y * w), translation[0]],
            [twice * (x * y + z * w), 1 - twice * (x * x + z * z), twice * (y * z - x * w), translation[1]],
            [twice * (x * z - y * w), twice * (y * z + x * w), 1 - twice * (x * x + y * y), translation[2]],
            [0, 0, 0, 1],
        ]
    )


def inverse(pose: np.ndarray) -> np.ndarray:
    back = np.eye(4)
    back[:3, :3], back[:3, 3] = pose[:3, :3].T, -pose[:3, 3] @ pose[:3, :3]
    return back


def _slerp(first: np.ndarray, second: np.ndarray, share: float) -> np.ndarray:
    """By the shorter way round, and not to unit length."""
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    turns, shares = np.arccos(min(1.0, abs(cosine))) / np.pi, np.array([1 - share, share])
    return (shares * np.sinc(shares * turns)) @ [first, np.copysign(1, cosine) * second]
