"""What the tracker is given, and what it answers."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from uq_tta_ros.detections import Detections
from uq_tta_ros.geometry.lens import Lens
from uq_tta_ros.rows import Rows


class Look(NamedTuple):
    """What one camera found in one frame."""

    camera: str
    stamp_ns: int
    frame_id: str
    size: tuple[int, int]
    found: Detections
    faint: Detections
    lens: Lens | None = None
    name: str = ""
    image: np.ndarray | None = None  # for whoever draws the answer; the tracker never reads it


@dataclass(eq=False)
class Tracks(Rows):
    """N objects. Vectors are in the tracking frame, in metres and seconds."""

    ids: np.ndarray
    labels: np.ndarray
    label_chances: np.ndarray
    scores: np.ndarray  # the chance of being real
    confirmed: np.ndarray  # that chance has been high. The others are tentative
    in_view: np.ndarray  # this frame shows it
    boxes: np.ndarray  # (N, 4) corners in this frame, where it does
    ages: np.ndarray  # since it was first seen
    unseen: np.ndarray  # since any camera last saw it
    placed: np.ndarray  # where this is false, the columns below mean nothing
    by_points: np.ndarray  # its last fix came from a lidar or a depth image
    positions: np.ndarray
    position_covariances: np.ndarray
    velocities: np.ndarray
    velocity_covariances: np.ndarray
    sizes: np.ndarray  # (N, 3) height, width and length


class Answer(NamedTuple):
    look: Look
    tracks: Tracks | None  # None if the frame was blind or came too late, which says nothing of what is there
    frame: str = ""  # the tracking frame
    pose: np.ndarray | None = None  # the camera's in it, if it has a lens
    up: np.ndarray | None = None
    lacking: tuple[str, ...] = ()  # what would have made it better
