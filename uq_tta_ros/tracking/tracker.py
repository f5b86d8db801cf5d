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
        self._sizes, self._objects = ClassSizes(names, sizes), Objects.blank(np.zeros(0, int), len(names))
        self._labels, self._matcher = np.array(names, str), Matcher(names)
        self._people = np.array([common_name(name) == "person" for name in names], float)
        self._cameras: dict[str, _Camera] = {}
        self._stamp_ns: int | None = None

    def step(self, look: Look, view: Viewpoint | None = None, points: np.ndarray | None = None) -> Tracks:
        """Every track at the frame's time. `points` (3, P) are in the camera's optical frame."""
        up = view.pose[:3, :3] @ view.up if view else np.zeros(3)
        camera = self._advance(look, view, up)
        found, fixes = Evidence.of(look, self.names), None
        if view and len(found):
            outlines = Outlines.of(found.boxes[CORNERS], found.variances[CORNERS], view)
            fixes = locate(outlines, self._sizes.of(found.chances), view, points)

        rows, matched = self._matcher.boxes(
            self._objects, self._rows(camera.sightings.ids), camera.sightings, found, fixes
        )
        boxes, noise, unused = found.boxes[CENTRE_SIZE], found.variances[CENTRE_SIZE], ~found.faint
        camera.sightings.update(rows, boxes.take(matched, 1), noise.take(matched, 1))
        unused[matched] = False
        if len(new := unused.nonzero()[0]):
            ids = np.fromiter(self._ids, int, len(new))
            rows, matched = np.append(rows, len(camera.sightings) + np.arange(len(new))), np.append(matched, new)
            camera.sightings += Sightings.start(ids, boxes[:, new], noise[:, new])
            self._objects += Objects.blank(ids, len(self.names))

        seen = self._rows(camera.sightings.ids[rows])
        self._objects.see(seen, found.scores[matched], found.chances.take(matched, 1), camera.number)
        if fixes is not None:
            known = fixes.known[matched]
            self._objects.place(seen[known], fixes[matched[known]], up, self._carried)
            self._join(camera, seen)
        return self._answer(camera)

    def _advance(self, look: Look, view: Viewpoint | None, up: np.ndarray) -> _Camera:
        """Brings every track to the frame's time, and ends those that have been unseen for too long."""
        seconds = 0.0 if self._stamp_ns is None else (look.stamp_ns - self._stamp_ns) / 1e9
        camera = self._cameras.get(look.camera)
        if not camera or camera.size != look.size:
            none = Sightings.start(np.zeros(0, int), np.zeros((4, 0)), np.zeros((4, 0)))
            number = camera.number if camera else len(self._cameras)
            camera = self._cameras[look.camera] = _Camera(number, look.size, look.stamp_ns, none)
        period, objects = (look.stamp_ns - camera.stamp_ns) / 1e9, self._objects
        objects.motions.predict(seconds, objects.sizes[2], up, self._carried)
        objects.ages += seconds
        objects.unseen += seconds
        alive = (objects.missed <= np.where(objects.placed, PLACED_FOR, REMEMBERED_FOR)) & (
            objects.unseen <= KEPT_UNWATCHED
        )
        if not alive.all():
            self._keep(alive)

        sightings = camera.sightings
        sightings.predict(period, max(look.size))
        if view and camera.pose is not None and not self._carried and len(sightings):
            own = self._rows(sightings.ids)
            ahead = sightings.follow_camera(
                camera.pose, view, self._objects.motions.mean(POSITION).take(own, 1), self._objects.placed[own]
            )
            sightings.unseen[~ahead] = np.inf
        if (lost := sightings.unseen > REMEMBERED_FOR + min(period, REMEMBERED_FOR)).any():
            camera.sightings = sightings[~lost]
        self._stamp_ns, camera.stamp_ns, camera.pose = look.stamp_ns, look.stamp_ns, view.pose if view else None
        return camera

    def _join(self, camera: _Camera, seen: np.ndarray) -> None:
        """Makes one track of two that lie at one place."""
        objects = self._objects
        (others,) = (objects.placed & ((objects.camera != camera.number) | (objects.unseen > 0))).nonzero()
        if not len(others):
            return
        pictured = np.zeros((len(objects), len(self._cameras)), bool)
        for one in self._cameras.values():
            pictured[self._rows(one.sightings.ids[one.sightings.unseen == 0]), one.number] = True
        ours, theirs, surer = self._matcher.twins(objects, seen[objects.placed[seen]], others, pictured)
        if len(ours):
            self._merge(ours, theirs, surer)

    def _merge(self, ours: np.ndarray, theirs: np.ndarray, surer: np.ndarray) -> None:
        """The pair keeps the identity that was published first, and the surer state."""
        objects = self._objects
        rank = objects.ids - objects.confirmed * (objects.ids.max() + 1)
        kept, gone = np.where(rank[ours] < rank[theirs], [ours, theirs], [theirs, ours])
        objects.motions[kept] = objects.motions[surer]
        for name in ("doubts", "sizes", "by_points"):
            getattr(objects, name)[..., kept] = getattr(objects, name)[..., surer]
        for name in ("beliefs", "sightings", "ages"):
            getattr(objects, name)[kept] = np.maximum(getattr(objects, name)[ours], getattr(objects, name)[theirs])
        objects.unseen[kept], objects.missed[kept], objects.camera[kept] = 0, 0, objects.camera[ours]
        renamed = objects.ids.copy()
        renamed[gone] = renamed[kept]
        for camera in self._cameras.values():
            sightings = camera.sightings[camera.sightings.unseen.argsort(kind="stable")]
            sightings.ids = renamed[self._rows(sightings.ids)]
            camera.sightings = sightings[np.unique(sightings.ids, return_index=True)[1]]  # the fresher of two
        self._keep(renamed == objects.ids)

    def _answer(self, camera: _Camera) -> Tracks:
        objects, sightings = self._objects, camera.sightings
        own, in_view, boxes = self._rows(sightings.ids), np.zeros(len(objects), bool), np.zeros((len(objects), 4))
        in_view[own] = sightings.unseen == 0
        boxes[own] = (sightings.corners(*camera.size, (self._people @ objects.chances)[own]) * in_view[own]).T
        objects.missed = np.where(objects.camera == camera.number, np.maximum(objects.unseen, 0), objects.missed)
        scores = objects.scores
        objects.confirmed |= scores > self.min_score
        lingering = (objects.missed <= PUBLISHED_FOR) & (objects.confirmed | (scores > LEAST_TENTATIVE))
        return objects.tracks(self._labels, in_view, boxes)[in_view | lingering]

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        return self._objects.ids.searchsorted(ids)  # they only grow

    def _keep(self, alive: np.ndarray) -> None:
        self._objects = self._objects[alive]
        for camera in self._cameras.values():
            camera.sightings = camera.sightings[np.isin(camera.sightings.ids, self._objects.ids)]
