"""A made-up world of cuboids, and what a robot's camera, lidar and depth sensor would make of it."""

from itertools import product
from typing import NamedTuple

import numpy as np
from made import detections, record

from uq_tta_ros.formats.messages.types import CameraInfo, header, new
from uq_tta_ros.geometry.lens import Lens
from uq_tta_ros.geometry.transforms import Transform, inverse, pose_of
from uq_tta_ros.track_settings import TrackSettings
from uq_tta_ros.tracking.scene import Scene
from uq_tta_ros.tracking.surroundings import Scan
from uq_tta_ros.tracking.tracks import Look

SIZE, HEIGHT, START_NS = (1280, 720), 1.5, 10**18
OPTICAL = (-0.5, 0.5, -0.5, 0.5)  # from a frame with x ahead and z up
SIDES = {"person": (0.5, 0.6, 1.72), "car": (4.3, 1.8, 1.6), "cone": (0.3, 0.3, 0.7), "bird": (0.3, 0.3, 0.3)}
SIDES |= {"truck": (11.0, 2.5, 3.5)}


def camera_info(frame="front", model="plumb_bob", distortion=()):
    matrix = np.array([800.0, 0, 639.5, 0, 800, 359.5, 0, 0, 1])
    projection, region = np.insert(matrix, [3, 6, 9], 0), new("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    lens = model, np.array(distortion, float), matrix, np.eye(3).ravel(), projection
    return CameraInfo(header(0, frame), SIZE[1], SIZE[0], *lens, 0, 0, region)


LENS = Lens(camera_info(), rectified=False)


class Thing(NamedTuple):
    label: str
    x: float
    y: float
    velocity: tuple[float, float] = (0, 0)
    score: float = 0.95
    scale: float = 1  # of its class's typical size

    @property
    def sides(self):
        return self.scale * np.array(SIDES[self.label])

    def centre(self, seconds):
        return np.array([self.x + seconds * self.velocity[0], self.y + seconds * self.velocity[1], self.sides[2] / 2])


def yawed(angle):
    return 0.0, 0.0, float(np.sin(angle / 2)), float(np.cos(angle / 2))


def moved(pose, points):
    """Points (..., 3) through a pose."""
    return points @ pose[:3, :3].T + pose[:3, 3]


def boxed(things, seconds, pose, lens=LENS):
    """Exact detections of those that are in sight of a camera at that pose."""
    rows = []
    for thing in things:
        corners = moved(inverse(pose), thing.centre(seconds) + thing.sides * [*product((-0.5, 0.5), repeat=3)])
        if corners[:, 2].min() > 0.1:
            pixels = lens.pixels(corners.T).T
            box = np.clip([*pixels.min(0), *pixels.max(0)], 0, SIZE * 2)
            if (box[2:] - box[:2]).min() > 4:
                variance = (0.06 * (box[2:] - box[:2]).mean()) ** 2
                rows.append(record(box.tolist(), thing.score, thing.label, variance, calibrated=True))
    return detections(*rows)


def depth_image(things, seconds, pose, step=4):
    """Of the things, the ground, and a wall 60 m away."""
    grid = np.mgrid[0 : SIZE[1] : step, 0 : SIZE[0] : step][::-1].transpose(1, 2, 0) + step / 2
    rays = np.dstack([LENS.rays(grid), np.ones(grid.shape[:2])]) @ pose[:3, :3].T + 1e-9
    depth = np.where(rays[..., 2] < 0, -pose[2, 3] / rays[..., 2], np.inf).clip(max=60)
    for thing in things:
        faces = np.sort([(thing.centre(seconds) + sign * thing.sides / 2 - pose[:3, 3]) / rays for sign in (-1, 1)], 0)
        enters, leaves = faces[0].max(2), faces[1].min(2)
        depth = np.where((enters > 0) & (enters < leaves), np.minimum(depth, enters), depth)
    return depth.astype(np.float32)


class Robot:
    """It drives along x and turns on the spot, with cameras at these angles to its left."""

    def __init__(self, speed=0.0, turn=0.0, cameras=None, tf=True, lens=LENS, **settings):
        self.speed, self.turn, self.cameras, self.tf, self.lens = speed, turn, cameras or {"front": 0.0}, tf, lens
        self.scene = Scene(TrackSettings.of(settings))

    def links(self, seconds):
        stamp = START_NS + round(seconds * 1e9)
        yield Transform("odom", "base_link", stamp, (self.speed * seconds, 0.0, 0.0), yawed(self.turn * seconds))
        for name, angle in self.cameras.items():
            yield Transform("base_link", f"{name}_mount", stamp, (0.0, 0.0, HEIGHT), yawed(angle))
            yield Transform(f"{name}_mount", name, stamp, (0.0, 0.0, 0.0), OPTICAL)

    def pose(self, seconds, camera="front"):
        poses = {link.child: pose_of(link.translation, link.rotation) for link in self.links(seconds)}
        return poses["base_link"] @ poses[f"{camera}_mount"] @ poses[camera]

    def look(self, things, seconds, camera="front"):
        found = boxed(things, seconds, self.pose(seconds, camera), self.lens or LENS)
        parts = found[found.scores > 0.25], found[found.scores <= 0.25]
        return Look(camera, START_NS + round(seconds * 1e9), camera, SIZE, *parts, self.lens)

    def see(self, things, seconds, camera="front", solid=None):
        """The tracks after one frame. A depth sensor sees the `solid` things."""
        look, around = self.look(things, seconds, camera), self.scene.surroundings
        for link in self.links(seconds) if self.tf else ():
            around.transforms.add(link, static=link.parent != "odom")
        if solid is not None:
            depth = depth_image(solid, seconds, self.pose(seconds, camera))
            around.add_scan("depth", Scan(look.stamp_ns, camera, True, lambda: depth))
        (self.answer,) = (*self.scene.add(look), *self.scene.due(waiting=False))
        return self.answer.tracks

    def watch(self, things, seconds, rate=10):
        return [self.see(things, step / rate) for step in range(round(seconds * rate) + 1)]


def squares(tracks, true, kind="position"):
    """The first track's squared Mahalanobis distance from the truth, from above."""
    values = tracks.positions if kind == "position" else tracks.velocities
    gap = values[0, :2] - true[:2]
    return gap @ np.linalg.solve(getattr(tracks, f"{kind}_covariances")[0, :2, :2], gap)
