"""What is believed of each object, whichever camera sees it."""

from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.fixes import Fixes
from uq_tta_ros.rows import Rows
from uq_tta_ros.tracking.kalman import outer
from uq_tta_ros.tracking.motion import POSITION, VELOCITY, Motions
from uq_tta_ros.tracking.tracks import Tracks

# A false detection repeats as a true one does, so belief follows the recent scores, and is not their product.
RECENT = 0.5  # seconds
PERSISTENCE, _LONGEST = 0.25, 10.0  # the odds grow as this power of a track's age in seconds, up to that age
DOUBTING = 1.5  # what each second takes from it, in which its camera looks in vain
CLASS_MEMORY = 3.0  # seconds
# A track chooses the points that suit it, so it can be steady on the wrong ones. Its published σ keeps:
RIVALS = 0.55  # this share of the doubt that the frame alone leaves
NEIGHBOURS = 0.8  # and these lengths, if all of its points are in a nearer object's box too


@dataclass(eq=False)
class Objects(Rows):
    axis = -1

    ids: np.ndarray
    chances: np.ndarray  # (classes, N)
    beliefs: np.ndarray  # the log of the odds that it is real
    sightings: np.ndarray  # how many
    confirmed: np.ndarray
    ages: np.ndarray
    unseen: np.ndarray
    missed: np.ndarray  # for how long its camera has looked in vain
    camera: np.ndarray  # the number of the one that saw it last
    slots: np.ndarray  # (cameras, N) its row among each camera's sightings, or -1
    pictured: np.ndarray  # (cameras, N) whether each camera's last frame showed it
    placed: np.ndarray
    by_points: np.ndarray
    motions: Motions
    doubts: np.ndarray  # (3, N) one σ of how far off it is, if the points that it follows are not its own
    sizes: np.ndarray  # (3, N)

    @classmethod
    def blank(cls, ids: np.ndarray, classes: int, cameras: int) -> "Objects":
        count = len(ids)
        numbers = zip(("beliefs", "sightings", "ages", "unseen", "missed", "camera"), np.zeros((6, count)))
        flags = zip(("confirmed", "placed", "by_points"), np.zeros((3, count), bool))
        return cls(
            ids=ids,
            chances=np.zeros((classes, count)),
            slots=np.full((cameras, count), -1),
            pictured=np.zeros((cameras, count), bool),
            motions=Motions.blank(count),
            doubts=np.zeros((3, count)),
            sizes=np.zeros((3, count)),
            **dict([*numbers, *flags]),
        )

    @property
    def scores(self) -> np.ndarray:
        return 1 / (1 + np.exp(DOUBTING * self.missed - self.beliefs))

    def start_camera(self, number: int) -> None:
        """The next number, or one whose sightings are void."""
        if number == len(self.slots):
            self.slots, self.pictured = (np.pad(one, ((0, 1), (0, 0))) for one in (self.slots, self.pictured))
        self.slots[number], self.pictured[number] = -1, False

    def see(self, rows: np.ndarray, scores: np.ndarray, chances: np.ndarray, camera: int) -> None:
        self.sightings[rows] += 1
        count, seconds, scores = self.sightings[rows], self.unseen[rows], scores.clip(0.01, 0.99)
        heard = np.log(scores / (1 - scores)) + PERSISTENCE * np.log1p(self.ages[rows].clip(0, _LONGEST))
        believed = self.beliefs[rows] - DOUBTING * self.missed[rows]
        self.beliefs[rows] = believed + (heard - believed) * np.maximum(1 / count, -np.expm1(-seconds / RECENT))
        share = np.where(count > 1, scores * np.maximum(1 / count, -np.expm1(-seconds / CLASS_MEMORY)), 1)
        self.chances[:, rows] = self.chances.take(rows, 1) * (1 - share) + chances * share
        self.unseen[rows], self.missed[rows], self.camera[rows] = 0, 0, camera
        self.pictured[camera] = False
        self.pictured[camera, rows] = True

    def place(self, rows: np.ndarray, fixes: Fixes, up: np.ndarray, carried: bool) -> None:
        """The fixes must be known."""
        motions, again, chances, doubts = self.motions, self.placed[rows], fixes.chances, np.zeros(len(rows))
        if len(chances) > 1:
            chances = np.where(again, motions.fit(rows, fixes), chances)
            chances /= chances.sum(0)
            guesses = chances.argmax(0)
            rivals = RIVALS * fixes.doubt(guesses.choose(fixes.reaches), fixes.chances)
            doubts = np.sqrt(rivals**2 + (NEIGHBOURS * fixes.sizes[2]) ** 2 * fixes.hidden) * (guesses > 0)
        centres, errors = fixes.settle(chances)
        (old,), (new,) = again.nonzero(), (~again).nonzero()
        if len(old):
            moved = motions[rows[old]]
            moved.update(centres.take(old, -1), errors.take(old, -1))
            motions[rows[old]] = moved
        if len(new):
            motions[rows[new]] = Motions.start(centres[:, new], errors[..., new], fixes.sizes[2, new], up, carried)
        self.placed[rows], self.by_points[rows] = True, chances.argmax(0) > 0
        self.sizes[:, rows], self.doubts[:, rows] = fixes.sizes, fixes.rays * doubts

    def merge(self, ours: np.ndarray, theirs: np.ndarray, surer: np.ndarray) -> None:
        """Each pair keeps the identity that was published first, and the surer state. `ours` were just seen."""
        rank = self.ids - self.confirmed * (self.ids[-1] + 1)
        kept, gone = np.where(rank[ours] < rank[theirs], [ours, theirs], [theirs, ours])
        self.motions[kept] = self.motions[surer]
        for column in (self.doubts, self.sizes, self.by_points):
            column[..., kept] = column[..., surer]
        fresher = self.pictured[:, theirs] | (self.slots[:, ours] < 0)
        self.slots[:, kept] = np.where(fresher, self.slots[:, theirs], self.slots[:, ours])
        for column in (self.beliefs, self.sightings, self.ages, self.pictured):
            column[..., kept] = np.maximum(column[..., ours], column[..., theirs])
        self.unseen[kept], self.missed[kept], self.camera[kept] = 0, 0, self.camera[ours]
        self.unseen[gone], self.missed[gone], self.pictured[:, gone] = np.inf, np.inf, False  # so they end

    def tracks(self, labels: np.ndarray, in_view: np.ndarray, boxes: np.ndarray) -> Tracks:
        mean, spread = (one * self.placed for one in self.motions.cautious())
        return Tracks(
            ids=self.ids,
            labels=labels[self.chances.argmax(0)],
            label_chances=self.chances.max(0),
            scores=self.scores,
            confirmed=self.confirmed,
            in_view=in_view,
            boxes=boxes,
            ages=self.ages,
            unseen=self.unseen,
            placed=self.placed,
            by_points=self.by_points,
            positions=mean[POSITION].T,
            position_covariances=(spread[POSITION, POSITION] + outer(self.doubts)).T,
            velocities=mean[VELOCITY].T,
            velocity_covariances=spread[VELOCITY, VELOCITY].T,
            sizes=self.sizes.T,
        )
