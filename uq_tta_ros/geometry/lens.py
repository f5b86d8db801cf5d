"""From pixels to directions, through a camera's lens model."""

import re
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from rosbags.typesys.stores.ros2_jazzy import sensor_msgs__msg__CameraInfo as CameraInfo

from uq_tta_ros.detections import Detections, to_centre_size
from uq_tta_ros.errors import InputError
from uq_tta_ros.settings import LensSetting

_ITERATIONS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-5)
# OpenCV 5 folded the iterating variant into the plain function.
_undistort: Callable[..., np.ndarray] = getattr(cv2, "undistortPointsIter", cv2.undistortPoints)
_undistort_fisheye: Callable[..., np.ndarray] = cv2.fisheye.undistortPoints  # its stub lacks `criteria`
_STEP = 2  # pixels over which the slope of an angle is taken
_FISHEYES = "equidistant", "fisheye"
_COEFFICIENTS = {"plumb_bob": 14, "rational_polynomial": 14} | dict.fromkeys(_FISHEYES, 4)  # the most that OpenCV takes
_LEAST_FOCUS = 5, 5, 0  # of the matrix's diagonal, in pixels


def named_rectified(topic: str) -> bool:
    """As in `image_rect_color` or `left_rectified`, but not `image_unrectified` or `colour_corrected`."""
    return bool(re.search(r"(?<![a-z])rect", topic.removesuffix("/compressed").rpartition("/")[2]))


class Lens:
    """A `sensor_msgs/CameraInfo`, for the camera's raw images or for its rectified ones."""

    def __init__(self, info: CameraInfo, rectified: bool) -> None:
        self.matrix = np.array(info.p).reshape(3, 4)[:, :3].copy() if rectified else np.array(info.k).reshape(3, 3)
        self.distortion = np.zeros(4) if rectified else _distortion(info)
        self.fisheye = not rectified and info.distortion_model in _FISHEYES
        # Drivers fill an unknown matrix with zeros or with the identity.
        if not (
            np.isfinite([*self.matrix.flat, *self.distortion]).all() and (self.matrix.diagonal() > _LEAST_FOCUS).all()
        ):
            raise InputError("camera_info has no focal length, so the camera is not calibrated")
        self.rotation = _rectifying_rotation(info) if rectified else np.eye(3)
        if rectified and info.roi.width not in (0, info.width) and any(info.d):
            raise InputError("camera_info has a region of interest, whose place in a rectified image is not known")
        self.binning = np.array([max(info.binning_x, 1), max(info.binning_y, 1)])
        self.offset = np.array([info.roi.x_offset, info.roi.y_offset])
        self.size = tuple(([info.roi.width or info.width, info.roi.height or info.height] // self.binning).tolist())
        # A calibration counts from the centre of the first pixel, and boxes from its corner.
        self._focus = self.matrix.diagonal()[:2, None] / self.binning[:, None]
        self._centre = (self.matrix[:2, 2:] + 0.5 - self.offset[:, None]) / self.binning[:, None]
        self._distorts = self.fisheye or self.distortion.any()
        self._key = (
            np.hstack([*self.matrix, self.distortion, *self.rotation, self.binning, self.offset, self.size]).tobytes(),
            self.fisheye,
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Lens) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        """Points (..., 2) as x / z and y / z in the optical frame; NaN where the lens model has no answer."""
        directions, rough = self.directions(pixels.T)
        return (directions[:2] / np.where(~rough & (directions[2] > 0), directions[2], np.nan)).T

    def directions(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unit vectors (3, ...) from pixels (2, ...), and which are rough.

        For those the lens model has no answer, so its distortion is left out.
        """
        ideal = np.ones((3, pixels.size // 2))
        ideal[:2], rough = (pixels.reshape(2, -1) - self._centre) / self._focus, np.zeros(ideal.shape[1], bool)
        if self._distorts and pixels.size:
            points = (ideal[:2].T[:, None] * self.matrix.diagonal()[:2] + self.matrix[:2, 2]).copy()  # in C's order
            if self.fisheye:
                rays = _undistort_fisheye(points, self.matrix, self.distortion, criteria=_ITERATIONS)
                angles = np.maximum(np.hypot(*ideal[:2]), 1e-9)
                ideal[2] = angles / np.tan(np.minimum(angles, 3))
            else:
                rays = _undistort(points, self.matrix, self.distortion, R=None, P=None, criteria=_ITERATIONS)
            rays = rays[:, 0].T
            rough = ~(np.abs((self._distorted(rays) - ideal[:2]) * self._focus).max(0) < 0.05)
            ideal[:2, ~rough], ideal[2, ~rough] = rays[:, ~rough], 1
        turned = self.rotation.T @ ideal  # back from the ideal stereo plane
        turned /= np.sqrt((turned * turned).sum(0))
        return turned.reshape(3, *pixels.shape[1:]), rough.reshape(pixels.shape[1:])

    def pixels(self, directions: np.ndarray) -> np.ndarray:
        """The inverse of `directions`, for vectors (3, ...) that point ahead."""
        ideal = self.rotation @ directions.reshape(3, -1)
        return (self._distorted(ideal[:2] / ideal[2]) * self._focus + self._centre).reshape(2, *directions.shape[1:])

    def _distorted(self, rays: np.ndarray) -> np.ndarray:
        """(2, P) in focal lengths."""
        if not (self._distorts and rays.size):
            return rays
        if self.fisheye:
            return cv2.fisheye.distortPoints(rays.T[:, None].copy(), np.eye(3), self.distortion)[:, 0].T
        ahead = np.column_stack([*rays, np.ones(rays.shape[1])])
        return cv2.projectPoints(ahead, np.zeros(3), np.zeros(3), np.eye(3), self.distortion)[0][:, 0].T

    def angles(self, pixels: np.ndarray) -> np.ndarray:
        """Azimuth (positive left) and elevation (positive up) of points (..., 2)."""
        x, y = np.moveaxis(self.rays(pixels), -1, 0)
        return np.stack([np.arctan(-x), np.arctan2(-y, np.hypot(x, 1))], -1)

    def with_bearings(self, found: Detections) -> Detections:
        """The direction of each box's centre, with its covariance carried through the lens to first order."""
        boxes, covariances = to_centre_size(found.boxes, found.gated_covariances)
        angles = self.angles(boxes[:, None, :2] + [[0, 0], [_STEP, 0], [0, _STEP]])
        known = np.isfinite(angles).all((1, 2))
        angles[~known] = 0
        slopes = (angles[:, 1:] - angles[:, :1]).swapaxes(1, 2) / _STEP
        spread = slopes @ covariances[:, :2, :2] @ slopes.swapaxes(1, 2)
        azimuths, elevations = angles[:, 0].T
        spread = (spread + spread.swapaxes(1, 2)) / 2
        return replace(found, has_bearing=known, azimuths=azimuths, elevations=elevations, bearing_covariances=spread)


def _distortion(info: CameraInfo) -> np.ndarray:
    """Drivers pad the list with zeros, or leave trailing ones out."""
    given = np.trim_zeros(np.array(info.d, float), "b")
    most = _COEFFICIENTS.get(info.distortion_model, 0)
    if len(given) > most:
        raise InputError(f"camera_info's lens model {info.distortion_model!r} with {len(given)} values is not known")
    return np.pad(given, (0, max(most, 4) - len(given)))


def _rectifying_rotation(info: CameraInfo) -> np.ndarray:
    """A single camera's driver may leave it all zeros."""
    rotation = np.array(info.r, float).reshape(3, 3) if any(info.r) else np.eye(3)
    if not np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01):
        raise InputError("camera_info's R is not a rotation")
    return rotation


def lens_for(info: CameraInfo, topic: str, frame_id: str, size: tuple[int, int], setting: LensSetting) -> Lens:
    """For an image of this width and height on this topic. An `InputError` says why the camera_info cannot serve."""
    theirs, ours = info.header.frame_id.lstrip("/"), frame_id.lstrip("/")
    if theirs and ours and theirs != ours:
        raise InputError(f"camera_info is for the frame {theirs!r}, and the image is from {ours!r}")
    lens = Lens(info, named_rectified(topic) if setting == "auto" else setting == "rectified")
    if lens.size != size:
        raise InputError("camera_info is for {}×{}, which is not the image's size".format(*lens.size))
    return lens
