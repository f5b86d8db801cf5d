"""What the robot knows beside its detections: its transforms, and its latest points."""

import math
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.geometry.depth import depth_points
from uq_tta_ros.geometry.outlines import Viewpoint
from uq_tta_ros.geometry.transforms import ExtrapolationError, NoTransformError, Transforms, inverse
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.tracks import Look

SECOND = 10**9
_GROUND_FRAMES = "base_footprint", "base_link"
_LEAST_HEIGHT = 0.05  # metres. A camera that TF puts lower is not above its base frame's ground
TILT_SIGMA, GUESSED_TILT_SIGMA = math.radians(1.0), math.radians(3.0)
_TF_SLACK = SECOND // 50
_MOST_APART = SECOND // 8  # between a frame and its points
_KEPT_SCANS = 48  # of each topic, so that slow detections still find theirs
_DEAD_AFTER = SECOND


class Scan(NamedTuple):
    """A point cloud (3, P), or a depth image (H, W) in metres. Most are never used, so they are read late."""

    stamp_ns: int
    frame_id: str
    is_depth: bool
    read: Callable[[], np.ndarray]


class Place(NamedTuple):
    frame: str  # to track in
    carried: bool  # it moves with the robot
    view: Viewpoint | None
    lacking: list[str]


class Surroundings:
    def __init__(self, settings: TrackSettings) -> None:
        self.settings, self.transforms = settings, Transforms()
        self._scans: dict[str, deque[Scan]] = defaultdict(lambda: deque(maxlen=_KEPT_SCANS))

    def expect_scans(self, topic: str) -> None:
        self._scans[topic]

    def add_scan(self, topic: str, scan: Scan) -> None:
        self._scans[topic].append(scan)

    def forget_after(self, stamp_ns: int) -> None:
        self.transforms.forget_after(stamp_ns)
        for scans in self._scans.values():
            for scan in [scan for scan in scans if scan.stamp_ns > stamp_ns]:
                scans.remove(scan)

    def awaited(self, look: Look, starting: bool) -> bool:
        """Whether something may yet come that would change this frame's answer."""
        if not look.lens:
            return False
        stamps = [look.stamp_ns]
        for scans in self._scans.values():
            if not scans:
                if starting:
                    return True
                continue
            since, period = (
                look.stamp_ns - scans[-1].stamp_ns,
                scans[-1].stamp_ns - scans[max(-2, -len(scans))].stamp_ns,
            )
            if min(period / 2, _MOST_APART) < since < _DEAD_AFTER:
                return True  # the next will be nearer
            stamps += [scan.stamp_ns] if (scan := _nearest(scans, look)) and not scan.is_depth else []
        try:
            self.transforms.lookup(self.settings.fixed_frame, look.frame_id, max(stamps))
        except ExtrapolationError as error:
            return not error.too_early and self._known(self.settings.fixed_frame, look, _DEAD_AFTER) is not None
        except NoTransformError:
            return starting
        return False

    def place(self, look: Look) -> Place:
        """In the fixed frame where TF has it, else in the robot's, else in the camera's own."""
        settings = self.settings
        if not look.lens:
            return Place("", True, None, ["camera_info, so tracks are in pixels alone"])
        names = _GROUND_FRAMES if settings.ground_frame == "auto" else (settings.ground_frame,)
        poses = ((name, self._known(name, look, _DEAD_AFTER)) for name in names)
        base, on_base = next(((name, pose) for name, pose in poses if pose is not None), ("", None))
        fixed = self._known(settings.fixed_frame, look, _TF_SLACK)
        frame, pose = (settings.fixed_frame, fixed) if fixed is not None else (base or look.frame_id, on_base)
        lacking = [] if fixed is not None else [f"TF from {look.frame_id or 'the camera'} to {settings.fixed_frame}"]

        height = settings.camera_height or (on_base[2, 3] if on_base is not None else 0)
        if height < _LEAST_HEIGHT and not settings.camera_height:
            lacking.append("the camera's height, so ranges come from sizes")
        level = on_base if on_base is not None else fixed
        pitch = settings.camera_pitch
        up = np.array([0, -math.cos(pitch), -math.sin(pitch)]) if level is None else level[2, :3]
        tilt_sigma = TILT_SIGMA if level is not None or pitch else GUESSED_TILT_SIGMA
        known_height = height if settings.camera_height or height >= _LEAST_HEIGHT else None
        view = Viewpoint(look.lens, np.eye(4) if pose is None else pose, up, known_height, tilt_sigma)
        return Place(frame, fixed is None or frame == base, view, lacking)

    def points(self, look: Look, place: Place) -> np.ndarray | None:
        """(3, P) in the camera's optical frame. What cannot be used is added to the place's `lacking`."""
        parts = []
        for topic, scans in self._scans.items() if place.view else ():
            if not (scan := _nearest(scans, look)):
                place.lacking.append(f"points on {topic} at the frame's time")
                continue
            try:
                parts += self._seen(scan, look, place)
            except (InputError, NoTransformError) as error:
                place.lacking.append(f"usable points on {topic}: {error}")
        return None if not parts else parts[0] if len(parts) == 1 else np.hstack(parts)

    def _seen(self, scan: Scan, look: Look, place: Place) -> list[np.ndarray]:
        assert place.view
        if scan.is_depth:  # it is aligned with one camera, whose frame it has
            return (
                [depth_points(scan.read(), place.view.lens)]
                if scan.frame_id.lstrip("/") == look.frame_id.lstrip("/")
                else []
            )
        pose = None
        with suppress(NoTransformError):  # the robot has moved between the two
            pose = inverse(place.view.pose) @ self.transforms.lookup(
                place.frame, scan.frame_id, scan.stamp_ns, _TF_SLACK
            )
        if pose is None:
            pose = self.transforms.lookup(look.frame_id, scan.frame_id, look.stamp_ns, _TF_SLACK)
        pose = pose.astype(np.float32)
        with np.errstate(invalid="ignore"):  # a point with no return may be infinite
            points = pose[:3, :3] @ scan.read()
        points += pose[:3, 3:]
        return [points]

    def _known(self, frame: str, look: Look, slack_ns: int) -> np.ndarray | None:
        try:
            return self.transforms.lookup(frame, look.frame_id, look.stamp_ns, slack_ns)
        except NoTransformError:
            return None


def _nearest(scans: deque[Scan], look: Look) -> Scan | None:
    scan = min(scans, key=lambda scan: abs(scan.stamp_ns - look.stamp_ns), default=None)
    return scan if scan and abs(scan.stamp_ns - look.stamp_ns) <= _MOST_APART else None
