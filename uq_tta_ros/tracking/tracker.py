"""Gives objects identities, in one coordinate frame, from the frames of any number of cameras.

Each camera follows boxes in its own picture, where a box is far surer than a position. Positions then join what
different cameras see.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from uq_tta_ros.classes import common_name
from uq_tta_ros.geometry.class_sizes import ClassSizes
from uq_tta_ros.geometry.outlines import Outlines, Viewpoint
from uq_tta_ros.geometry.ranging import locate
from uq_tta_ros.track_settings import Size
from uq_tta_ros.tracking.evidence import CENTRE_SIZE, CORNERS, Evidence
from uq_tta_ros.tracking.matching import Matcher
from uq_tta_ros.tracking.motion import POSITION
from uq_tta_ros.tracking.objects import Objects
from uq_tta_ros.tracking.sightings import Sightings
from uq_tta_ros.tracking.tracks import Look, Tracks

# In seconds for which its camera has looked for a track in vain. One with a position can be known again by that.
PUBLISHED_FOR, REMEMBERED_FOR, PLACED_FOR = 1.0, 2.0, 4.0
KEPT_UNWATCHED = 10.0  # seconds, where that camera is silent or blind
LEAST_TENTATIVE = 0.25  # the score below which a tentative track is published only while it is in view


@dataclass
class _Camera:
    number: int
    size: tuple[int, int]
    stamp_ns: int
    sightings: Sightings
    pose: np.ndarray | None = None


class Tracker:
    def __init__(
        self, names: tuple[str, ...], sizes: Mapping[str, Size], min_score: float, ids: Iterator[int], carried: bool
    ) -> None:
        """`carried` says that the frame moves with the robot. `ids` may be shared with other trackers."""
        self.names, self.min_score, self._ids, self._carried = names, min_score, ids, carried
        self._sizes, self._objects = ClassSizes(names, sizes), Objects.blank(np.zeros(0, int), len(names), 0)
        self._labels, self._matcher = np.array(names, str), Matcher(names)
        self._people = np.array([common_name(name) == "person" for name in names], float)
        self._cameras: dict[str, _Camera] = {}
        self._stamp_ns: int | None = None

    def step(self, look: Look, view: Viewpoint | None = None, points: np.ndarray | None = None) -> Tracks:
        """Every track at the frame's time. `points` (3, P) are in the camera's optical frame."""
        up = view.pose[:3, :3] @ view.up if view else np.zeros(3)
        camera = self._camera(look)
        self._advance(look.stamp_ns, up)
        own = self._expect(camera, look.stamp_ns, view)
        found, fixes = Evidence.of(look, self.names), None
        if view and len(found.scores):
            outlines = Outlines.of(found.boxes[CORNERS], found.variances[CORNERS], view)
            fixes = locate(outlines, self._sizes.of(found.chances), view, points)

        rows, matched = self._matcher.boxes(self._objects, own, camera.sightings, found, fixes)
        seen, matched = self._follow(camera, own, rows, found, matched)
        objects = self._objects
        objects.see(seen, found.scores[matched], found.chances.take(matched, 1), camera.number)
        if fixes is not None:
            known = fixes.known[matched]
            objects.place(seen[known], fixes[matched[known]], up, self._carried)
            ours, theirs, surer = self._matcher.twins(objects, seen, camera.number)
            if len(ours):
                objects.merge(ours, theirs, surer)
        return self._answer(camera)

    def _camera(self, look: Look) -> _Camera:
        """One whose frames have changed their size starts afresh."""
        camera = self._cameras.get(look.camera)
        if not camera or camera.size != look.size:
            number, none = camera.number if camera else len(self._cameras), np.zeros((4, 0))
            camera = self._cameras[look.camera] = _Camera(number, look.size, look.stamp_ns, Sightings.start(none, none))
            self._objects.start_camera(number)
        return camera

    def _advance(self, stamp_ns: int, up: np.ndarray) -> None:
        """Ends the tracks that have been unseen for too long, and brings the others to the frame's time."""
        seconds = 0.0 if self._stamp_ns is None else (stamp_ns - self._stamp_ns) / 1e9
        objects, self._stamp_ns = self._objects, stamp_ns
        objects.ages += seconds
        objects.unseen += seconds
        patience = np.where(objects.placed, PLACED_FOR, REMEMBERED_FOR)
        alive = (objects.missed <= patience) & (objects.unseen <= KEPT_UNWATCHED)
        if not alive.all():
            objects = self._objects = objects[alive]
        objects.motions.predict(seconds, objects.sizes[2], up, self._carried)

    def _expect(self, camera: _Camera, stamp_ns: int, view: Viewpoint | None) -> np.ndarray:
        """Brings the camera's sightings to the frame, and returns each one's row among the objects."""
        objects, sightings, period = self._objects, camera.sightings, (stamp_ns - camera.stamp_ns) / 1e9
        slots = objects.slots[camera.number]
        (own,) = (slots >= 0).nonzero()
        own = own[sightings.unseen[slots[own]] + period <= REMEMBERED_FOR + min(period, REMEMBERED_FOR)]
        sightings = camera.sightings = sightings.take(slots[own], -1)
        sightings.predict(period, max(camera.size))
        if view and camera.pose is not None and not self._carried and len(own):
            sightings.follow_camera(camera.pose, view, objects.motions.mean(POSITION).take(own, 1), objects.placed[own])
        camera.stamp_ns, camera.pose = stamp_ns, view.pose if view else None
        return own

    def _follow(
        self, camera: _Camera, own: np.ndarray, rows: np.ndarray, found: Evidence, matched: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Moves those rows of the sightings to the `matched` boxes, and starts a track for each sure one that is left.

        Returns the rows of all the objects that were seen, and their detections.
        """
        boxes, noise, unused = found.boxes[CENTRE_SIZE], found.variances[CENTRE_SIZE], ~found.faint
        camera.sightings.update(rows, boxes.take(matched, 1), noise.take(matched, 1))
        seen, unused[matched] = own[rows], False
        if len(new := unused.nonzero()[0]):
            born = len(self._objects) + np.arange(len(new))
            own, seen, matched = (np.concatenate(both) for both in ((own, born), (seen, born), (matched, new)))
            camera.sightings += Sightings.start(boxes.take(new, 1), noise.take(new, 1))
            self._objects += Objects.blank(np.fromiter(self._ids, int, len(new)), len(self.names), len(self._cameras))
        slots = self._objects.slots[camera.number]
        slots[:], slots[own] = -1, np.arange(len(own))
        return seen, matched

    def _answer(self, camera: _Camera) -> Tracks:
        objects = self._objects
        in_view, boxes = objects.pictured[camera.number], np.zeros((len(objects), 4))
        slots, walking = objects.slots[camera.number, in_view], (self._people @ objects.chances)[in_view]
        boxes[in_view] = camera.sightings.corners(slots, *camera.size, walking).T
        objects.missed = np.where(objects.camera == camera.number, np.maximum(objects.unseen, 0), objects.missed)
        scores = objects.scores
        objects.confirmed |= scores > self.min_score
        lingering = (objects.missed <= PUBLISHED_FOR) & (objects.confirmed | (scores > LEAST_TENTATIVE))
        return objects.tracks(self._labels, in_view, boxes)[in_view | lingering]
