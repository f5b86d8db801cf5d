"""What is believed of each object, whichever camera sees it."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.ranging import Fixes
from uq_tta_ros.rows import Rows
from uq_tta_ros.tracking import motion
from uq_tta_ros.tracking.motion import POSITION, STATE, VELOCITY
from uq_tta_ros.tracking.tracks import Tracks

# A false detection repeats as a true one does, so belief follows the recent scores, and is not their product.
RECENT = 0.5  # seconds
PERSISTENCE, _LONGEST = 0.25, 10.0  # the odds grow as this power of a track's age in seconds, up to that age
DOUBTING = 1.5  # what each second takes from it, in which its camera looks in vain
CLASS_MEMORY = 3.0  # seconds


@dataclass(eq=False)
class Objects(Rows):
    ids: np.ndarray
    chances: np.ndarray  # (N, classes)
    beliefs: np.ndarray  # the log of the odds that it is real
    sightings: np.ndarray  # how many
    confirmed: np.ndarray
    ages: np.ndarray
    unseen: np.ndarray
    missed: np.ndarray  # for how long its camera has looked in vain
    camera: np.ndarray  # the number of the one that saw it last
    placed: np.ndarray
    by_points: np.ndarray
    states: np.ndarray  # see `motion`
    covariances: np.ndarray
    sizes: np.ndarray

    @classmethod
    def blank(cls, ids: np.ndarray, classes: int) -> "Objects":
        shapes = {"chances": (classes,), "states": (STATE,), "covariances": (STATE, STATE), "sizes": (3,)}
        shapes |= dict.fromkeys(("beliefs", "sightings", "ages", "unseen", "missed", "camera"), ())
        flags = {name: np.zeros(len(ids), bool) for name in ("confirmed", "placed", "by_points")}
        return cls(ids, **flags, **{name: np.zeros((len(ids), *shape)) for name, shape in shapes.items()})

    @property
    def scores(self) -> np.ndarray:
        return 1 / (1 + np.exp(DOUBTING * self.missed - self.beliefs))

    def see(self, rows: np.ndarray, scores: np.ndarray, chances: np.ndarray, camera: int) -> None:
        self.sightings[rows] += 1
        count, seconds, scores = self.sightings[rows], self.unseen[rows], np.clip(scores, 0.01, 0.99)
        heard = np.log(scores / (1 - scores)) + PERSISTENCE * np.log1p(np.clip(self.ages[rows], 0, _LONGEST))
        believed = self.beliefs[rows] - DOUBTING * self.missed[rows]
        self.beliefs[rows] = believed + (heard - believed) * np.maximum(1 / count, -np.expm1(-seconds / RECENT))
        share = np.where(count > 1, scores * np.maximum(1 / count, -np.expm1(-seconds / CLASS_MEMORY)), 1)
        self.chances[rows] += (chances - self.chances[rows]) * share[:, None]
        self.unseen[rows], self.missed[rows], self.camera[rows] = 0, 0, camera

    def place(self, rows: np.ndarray, fixes: Fixes, up: np.ndarray, carried: bool) -> None:
        again = fixes.known & self.placed[rows]
        if len(old := rows[again]):
            self.states[old], self.covariances[old] = motion.update(
                self.states[old], self.covariances[old], fixes.centres[again], fixes.errors[again]
            )
        if len(new := rows[first := fixes.known & ~again]):
            self.states[new], self.covariances[new] = motion.start(
                fixes.centres[first], fixes.errors[first], fixes.sizes[first, 2], up, carried
            )
        known = rows[fixes.known]
        self.placed[known], self.by_points[known] = True, fixes.by_points[fixes.known]
        self.sizes[known] = fixes.sizes[fixes.known]

    def tracks(self, names: tuple[str, ...], in_view: np.ndarray, boxes: np.ndarray) -> Tracks:
        placed = self.placed[:, None]
        return Tracks(
            ids=self.ids,
            labels=np.array(names, str)[self.chances.argmax(1)] if len(self) else np.zeros(0, str),
            label_chances=self.chances.max(1, initial=0),
            scores=self.scores,
            confirmed=self.confirmed,
            in_view=in_view,
            boxes=boxes,
            ages=self.ages,
            unseen=self.unseen,
            placed=self.placed,
            by_points=self.by_points,
            positions=self.states[:, POSITION] * placed,
            position_covariances=self.covariances[:, POSITION, POSITION] * placed[..., None],
            velocities=self.states[:, VELOCITY] * placed,
            velocity_covariances=self.covariances[:, VELOCITY, VELOCITY] * placed[..., None],
            sizes=self.sizes,
        )
