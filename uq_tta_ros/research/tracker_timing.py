"""Times the tracker on a made-up crowd."""

import time
from collections.abc import Sequence

import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.formats.messages.types import CameraInfo, header, new
from uq_tta_ros.geometry.lens import Lens
from uq_tta_ros.geometry.transforms import Transform
from uq_tta_ros.research.timing import Row, summary
from uq_tta_ros.settings import ROAD_CLASSES
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.scene import Scene
from uq_tta_ros.tracking.surroundings import Scan
from uq_tta_ros.tracking.tracks import Look

_TRACKS, _POINTS, _FRAMES = 50, 120_000, 200
_FOCAL, _CENTRE, _SIZE, _HEIGHT = 800.0, (640, 360), (1280, 720), 1.5
_OPTICAL = -0.5, 0.5, -0.5, 0.5


def tracker_work() -> dict[str, Row]:
    cloud = (np.random.default_rng(0).uniform(-1, 1, (3, _POINTS)) * [[40], [_HEIGHT], [40]]).astype(np.float32)
    return {
        f"Tracker, {_TRACKS} tracks in odom": _time(),
        "The same while a tenth are missed": _time(missed=0.1),
        f"The same with {_POINTS:,} points": _time(cloud),
    }


def _time(cloud: np.ndarray | None = None, missed: float = 0) -> Row:
    scene, crowd, lens, times = Scene(TrackSettings()), _crowd(), pinhole(_FOCAL, _CENTRE, _SIZE), []
    random = np.random.default_rng(0)
    around = scene.surroundings
    around.transforms.add(Transform("base_link", "camera", 0, (0, 0, _HEIGHT), _OPTICAL), static=True)
    for step in range(1, _FRAMES):
        stamp = step * 10**8
        around.transforms.add(Transform("odom", "base_link", stamp, (step / 1000, 0, 0), (0, 0, 0, 1)))
        if cloud is not None:
            around.add_scan("lidar", Scan(stamp, "camera", False, lambda: cloud))
        found = crowd[random.random(_TRACKS) >= missed]
        look, start = Look("camera", stamp, "camera", _SIZE, found, found[:0], lens), time.perf_counter()
        list(scene.add(look))
        times.append(1000 * (time.perf_counter() - start))
    return summary(times)


def _crowd() -> Detections:
    """People from 10 to 30 m away, all across the picture."""
    metre, across = _FOCAL / np.resize(np.linspace(10, 30, 7), _TRACKS), np.linspace(40, _SIZE[0] - 40, _TRACKS)
    foot = _SIZE[1] / 2 + _HEIGHT * metre
    return Detections(
        labels=np.full(_TRACKS, "person"),
        scores=np.full(_TRACKS, 0.9),
        boxes=np.column_stack([across - 0.3 * metre, foot - 1.7 * metre, across + 0.3 * metre, foot]),
        covariances=(0.08 * metre[:, None, None]) ** 2 * np.eye(4),
        names=ROAD_CLASSES,
    )


def pinhole(focal: float, centre: Sequence[float], size: tuple[int, int]) -> Lens:
    matrix = np.array([focal, 0, centre[0], 0, focal, centre[1], 0, 0, 1])
    turn, projection = np.eye(3).ravel(), np.insert(matrix, [3, 6, 9], 0)
    region = new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    info = CameraInfo(header(0, ""), size[1], size[0], "plumb_bob", np.zeros(5), matrix, turn, projection, 0, 0, region)
    return Lens(info, rectified=False)
