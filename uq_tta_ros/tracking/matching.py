"""Decides what is the same object: a track and a detection, or two tracks."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from uq_tta_ros.classes import common_name
from uq_tta_ros.geometry.fixes import Fixes
from uq_tta_ros.tracking.evidence import CENTRE_SIZE, Evidence
from uq_tta_ros.tracking.kalman import mismatch
from uq_tta_ros.tracking.motion import POSITION
from uq_tta_ros.tracking.objects import Objects
from uq_tta_ros.tracking.sightings import Sightings

JOIN_GATE, JOIN_ODDS = 8.0, 3.0  # χ²; the log of the odds that two tracks a metre or so apart are one object
HANDOVER = 2.0  # more, where another camera saw one of them in its last frame
_KIN = (("car", "truck", "bus"), ("bicycle", "motorcycle"))  # a detector may call one object by each in turn
KINSHIP, LEAST_LIKENESS = 0.3, 0.05  # of such classes; and below which two are never one object


class Matcher:
    def __init__(self, names: tuple[str, ...]) -> None:
        kin = np.array([[common_name(name) in group for group in _KIN] for name in names]).reshape(-1, len(_KIN))
        self._likeness = np.maximum(np.eye(len(names)), KINSHIP * (kin @ kin.T))

    def boxes(
        self, objects: Objects, own: np.ndarray, sightings: Sightings, found: Evidence, fixes: Fixes | None
    ) -> np.ndarray:
        """Pairs (2, P) of a sighting and a detection, by box, class, scores and position. The faint get what is left.

        `own` is each sighting's row among the objects.
        """
        likeness = objects.chances.take(own, 1).T @ self._likeness @ found.chances
        allowed = likeness > LEAST_LIKENESS
        rows, boxes, gains = sightings.gains(found.boxes[CENTRE_SIZE], found.variances[CENTRE_SIZE], allowed)
        own = own[rows]
        gains += np.log(likeness[rows, boxes] * np.maximum(found.scores, 0.01)[boxes] * objects.scores[own])
        if fixes is not None:
            (both,) = (objects.placed[own] & fixes.known[boxes] & (gains > 0)).nonzero()
            gains[both] += np.log(objects.motions.fit(own[both], fixes[boxes[both]]).sum(0))

        faint = found.faint[boxes]
        chosen = _assign(allowed.shape, rows, boxes, np.where(faint, 0, gains))
        if faint.any():
            faint &= np.bincount(chosen[0], minlength=len(sightings))[rows] == 0
            chosen = np.concatenate([chosen, _assign(allowed.shape, rows, boxes, np.where(faint, gains, 0))], 1)
        return chosen

    def twins(self, objects: Objects, seen: np.ndarray, camera: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows that this camera has just `seen`, the others that are the same objects, and the surer of each pair."""
        seen, pictured = seen[objects.placed[seen]], objects.pictured
        (others,) = (objects.placed & ~pictured[camera]).nonzero()
        if not len(others):
            return others, others, others
        positions, spreads = objects.motions.blend(POSITION)
        reach, gaps = spreads.trace(), positions.take(seen, 1)[..., None] - positions.take(others, 1)[:, None]
        near = (gaps**2).sum(0) < JOIN_GATE * (reach[seen, None] + reach[others])
        first, second = (near & ~(pictured[:, seen].T @ pictured[:, others])).nonzero()  # no frame shows both
        if not len(first):
            return first, first, first
        ours, theirs = seen[first], others[second]
        likeness = (self._likeness @ objects.chances.take(ours, 1) * objects.chances.take(theirs, 1)).sum(0)
        squares, volumes = mismatch(gaps[:, first, second], spreads.take(ours, 2) + spreads.take(theirs, 2))
        lost = objects.missed[theirs] > 0
        gains = JOIN_ODDS + HANDOVER * (~lost & (objects.camera[theirs] != camera))
        gains += np.log(np.maximum(likeness, LEAST_LIKENESS)) - (squares + np.log(volumes)) / 2
        # Two that were followed side by side do not become one when either is lost.
        apart = (
            lost & objects.confirmed[ours] & objects.confirmed[theirs] & (objects.ages[ours] >= objects.unseen[theirs])
        )
        allowed = (squares < JOIN_GATE) & (likeness > LEAST_LIKENESS) & ~apart
        first, second = _assign(near.shape, first, second, gains * allowed)
        ours, theirs = seen[first], others[second]
        return ours, theirs, np.where((reach[ours] < reach[theirs]) & (objects.sightings[ours] > 1), ours, theirs)


def _assign(shape: tuple[int, ...], rows: np.ndarray, columns: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """(2, P) the pairs of a table that gain most in all, with each row and column in one pair at most."""
    costs = np.zeros(shape)
    costs[rows, columns] = np.minimum(-gains, 0)
    chosen = linear_sum_assignment(costs)
    return np.array(chosen).compress(costs[chosen] < 0, 1)
