"""Gives objects identities, in one coordinate frame, from the frames of any number of cameras.

Each camera follows boxes in its own picture, where a box is far surer than a position. Positions then join what
different cameras see.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from uq_tta_ros.classes import common_name
from uq_tta_ros.detections import Detections, to_centre_size
from uq_tta_ros.geometry.class_sizes import ClassSizes
from uq_tta_ros.geometry.outlines import Outlines, Viewpoint
from uq_tta_ros.geometry.ranging import Fixes, locate
from uq_tta_ros.track_settings import Size
from uq_tta_ros.tracking import motion
from uq_tta_ros.tracking.kalman import assign, mismatch
from uq_tta_ros.tracking.motion import POSITION
from uq_tta_ros.tracking.objects import Objects
from uq_tta_ros.tracking.sightings import Sightings
from uq_tta_ros.tracking.tracks import Look, Tracks

# In seconds for which its camera has looked for a track in vain. One with a position can be known again by that.
PUBLISHED_FOR, REMEMBERED_FOR, PLACED_FOR = 1.0, 2.0, 4.0
KEPT_UNWATCHED = 10.0  # seconds, where that camera is silent or blind
LEAST_FAINT = 0.14  # fainter detections carry nothing
LEAST_TENTATIVE = 0.25  # the score below which a tentative track is published only while it is in view
RAW_ODDS = 3.0  # a network's own scores understate the odds by about this factor
PLACE_WEIGHT = 4.0  # of a position that does not fit, against the boxes
JOIN_GATE, JOIN_ODDS = 12.0, 4.0  # χ²; the log of the odds that two tracks a metre or so apart are one object
_KIN = (("car", "truck", "bus"), ("bicycle", "motorcycle"))  # a detector may call one object by each in turn
KINSHIP, LEAST_LIKENESS = 0.3, 0.05  # of such classes; and below which two are never one object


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
        kin = np.array([[common_name(name) in group for group in _KIN] for name in names]).reshape(-1, len(_KIN))
        self._likeness = np.maximum(np.eye(len(names)), KINSHIP * (kin @ kin.T))
        self._people = np.array([common_name(name) == "person" for name in names], float)
        self._cameras: dict[str, _Camera] = {}
        self._stamp_ns: int | None = None

    def step(self, look: Look, view: Viewpoint | None = None, points: np.ndarray | None = None) -> Tracks:
        """Every track at the frame's time. `points` (3, P) are in the camera's optical frame."""
        up = view.pose[:3, :3] @ view.up if view else np.zeros(3)
        camera = self._advance(look, view, up)
        found = look.found + look.faint[look.faint.scores > LEAST_FAINT]
        covariances = found.gated_covariances
        chances, (boxes, noise) = self._chances(found), to_centre_size(found.boxes, covariances)
        scores, fixes = _chances_of_being_real(found), None
        if view and len(found):
            outlines = Outlines.of(found.boxes, covariances, view)
            fixes = locate(outlines, self._sizes.of(chances), view, points)

        faint = np.arange(len(found)) >= len(look.found)
        rows, matched = self._match(camera.sightings, boxes, noise, scores, chances, fixes, faint)
        camera.sightings.update(rows, boxes[matched], noise[matched])
        faint[matched] = True  # what is left starts a track
        if len(new := np.flatnonzero(~faint)):
            ids = np.fromiter(self._ids, int, len(new))
            rows, matched = np.append(rows, len(camera.sightings) + np.arange(len(new))), np.append(matched, new)
            camera.sightings += Sightings.start(ids, boxes[new], noise[new])
            self._objects += Objects.blank(ids, len(self.names))

        seen = self._rows(camera.sightings.ids[rows])
        self._objects.see(seen, scores[matched], chances[matched], camera.number)
        if fixes is not None:
            self._objects.place(seen, fixes[matched], up, self._carried)
            self._join(camera, seen)
        return self._answer(camera)

    def _advance(self, look: Look, view: Viewpoint | None, up: np.ndarray) -> _Camera:
        """Brings every track to the frame's time, and ends those that have been unseen for too long."""
        seconds = 0.0 if self._stamp_ns is None else (look.stamp_ns - self._stamp_ns) / 1e9
        camera = self._cameras.get(look.camera)
        if not camera or camera.size != look.size:
            none = Sightings.start(np.zeros(0, int), np.zeros((0, 4)), np.zeros((0, 4, 4)))
            number = camera.number if camera else len(self._cameras)
            camera = self._cameras[look.camera] = _Camera(number, look.size, look.stamp_ns, none)
        period, objects = (look.stamp_ns - camera.stamp_ns) / 1e9, self._objects
        motion.predict(objects.states, objects.covariances, seconds, objects.sizes[:, 2], up, self._carried)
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
                camera.pose, view, self._objects.states[own, POSITION], self._objects.placed[own]
            )
            sightings.unseen[~ahead] = np.inf
        if (lost := sightings.unseen > REMEMBERED_FOR + min(period, REMEMBERED_FOR)).any():
            camera.sightings = sightings[~lost]
        self._stamp_ns, camera.stamp_ns, camera.pose = look.stamp_ns, look.stamp_ns, view.pose if view else None
        return camera

    def _chances(self, found: Detections) -> np.ndarray:
        """A detection's label always has the largest."""
        named = found.labels[:, None] == np.array(self.names)
        chances = named + (found.class_probabilities if found.names == self.names else 1e-9)
        return chances / chances.sum(1, keepdims=True)

    def _match(
        self,
        sightings: Sightings,
        boxes: np.ndarray,
        noise: np.ndarray,
        scores: np.ndarray,
        chances: np.ndarray,
        fixes: Fixes | None,
        faint: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Pairs of a sighting and a detection, by box, class, scores and position. The faint get what is left."""
        objects, own = self._objects, self._rows(sightings.ids)
        likeness = objects.chances[own] @ self._likeness @ chances.T
        rows, found, gains = sightings.gains(boxes, noise, likeness > LEAST_LIKENESS)
        own = own[rows]
        gains += np.log(likeness[rows, found] * np.maximum(scores[found], 0.01) * objects.scores[own])
        if fixes is not None:
            both = np.flatnonzero(objects.placed[own] & fixes.known[found] & (gains > 0))
            ours, theirs = own[both], found[both]
            squares = motion.strangeness(
                objects.states[ours], objects.covariances[ours], fixes.centres[theirs], fixes.errors[theirs]
            )
            gains[both] -= PLACE_WEIGHT * np.log1p(squares / 4)  # heavy tails, since a fix can be on the wrong points

        first, free = assign(rows, found, np.where(faint[found], 0, gains)), np.ones(len(sightings), bool)
        free[rows[first]] = False
        chosen = np.append(first, assign(rows, found, np.where(faint[found] & free[rows], gains, 0)))
        return rows[chosen], found[chosen]

    def _join(self, camera: _Camera, seen: np.ndarray) -> None:
        """Makes one track of two that lie at one place, unless some camera has both in its picture."""
        objects = self._objects
        seen = seen[objects.placed[seen]]
        others = np.flatnonzero(objects.placed & ((objects.camera != camera.number) | (objects.unseen > 0)))
        if not len(others):
            return
        pictured = np.zeros((len(objects), len(self._cameras)), bool)
        for one in self._cameras.values():
            pictured[self._rows(one.sightings.ids[one.sightings.unseen == 0]), one.number] = True
        likeness = objects.chances[seen] @ self._likeness @ objects.chances[others].T
        spreads, positions = objects.covariances[:, POSITION, POSITION], objects.states[:, POSITION]
        reach, gaps = spreads.trace(axis1=1, axis2=2), positions[seen, None] - positions[others]
        near = (gaps**2).sum(2) < JOIN_GATE * (reach[seen, None] + reach[others])
        first, second = np.nonzero(near & (likeness > LEAST_LIKENESS) & ~(pictured[seen] @ pictured[others].T))
        squares, log_volumes = mismatch(gaps[first, second], spreads[seen[first]] + spreads[others[second]])
        gains = JOIN_ODDS + np.log(likeness[first, second]) - (squares + log_volumes) / 2
        chosen = assign(first, second, gains * (squares < JOIN_GATE))
        if len(chosen):
            self._merge(seen[first[chosen]], others[second[chosen]], reach)

    def _merge(self, ours: np.ndarray, theirs: np.ndarray, reach: np.ndarray) -> None:
        """The pair keeps the identity that was published first, and the surer state."""
        objects = self._objects
        rank = objects.ids - objects.confirmed * (objects.ids.max() + 1)
        kept, gone = np.where(rank[ours] < rank[theirs], [ours, theirs], [theirs, ours])
        surer = np.where((reach[ours] < reach[theirs]) & (objects.sightings[ours] > 1), ours, theirs)
        for name in ("states", "covariances", "sizes", "by_points"):
            getattr(objects, name)[kept] = getattr(objects, name)[surer]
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
        boxes[own] = sightings.corners(*camera.size, objects.chances[own] @ self._people) * in_view[own, None]
        objects.missed = np.where(objects.camera == camera.number, np.maximum(objects.unseen, 0), objects.missed)
        objects.confirmed |= objects.scores > self.min_score
        lingering = (objects.missed <= PUBLISHED_FOR) & (objects.confirmed | (objects.scores > LEAST_TENTATIVE))
        return objects.tracks(self.names, in_view, boxes)[in_view | lingering]

    def _rows(self, ids: np.ndarray) -> np.ndarray:
        return self._objects.ids.searchsorted(ids)  # they only grow

    def _keep(self, alive: np.ndarray) -> None:
        self._objects = self._objects[alive]
        for camera in self._cameras.values():
            camera.sightings = camera.sightings[np.isin(camera.sightings.ids, self._objects.ids)]


def _chances_of_being_real(found: Detections) -> np.ndarray:
    raw = ~found.calibrated & (found.scores == found.raw_scores)  # not even a borrowed calibration
    return np.where(raw, RAW_ODDS * found.scores / (1 + (RAW_ODDS - 1) * found.scores), found.scores)
