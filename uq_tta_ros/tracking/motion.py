"""Positions and velocities in metres.

Each object has two filters: one for if it moves, and one for if it stands. The second does not drift, so it tells
neighbours apart after seconds unseen. The first never hears of it, and so is ready when the object starts.

One object's errors repeat from frame to frame: a tall car is always thought too near. So each of a fix's `ERRORS` is a
part of the state, in units of its σ, which is never estimated. No number of frames can then average it away.
"""

import math
from dataclasses import dataclass

import numpy as np

from uq_tta_ros.geometry.fixes import ERRORS, Fixes, density
from uq_tta_ros.rows import Rows
from uq_tta_ros.tracking.kalman import advance, outer, whiten

POSITION, VELOCITY, REPEATING = slice(0, 3), slice(3, 6), slice(6, 6 + len(ERRORS))
STATE, MOVES, STANDS = REPEATING.stop, 0, 1
FRESH = np.array([0.5, 0.7, 0.7, 0.7])  # the share of each error's σ that is new in each frame
LASTING = np.array([10.0, 3.0, 3.0, 3.0])  # seconds over which the rest changes
# For each metre of an object's length, since long things drive and short ones walk.
FIRST_SPEED, PUSH = 1.5, 0.35  # m/s; and how much that changes in a second
LEAST_LENGTH, MOST_LENGTH = 1.0, 4.5
CLIMB = 0.15  # vertical motion, as a share of level motion
OWN_SPEED, OWN_PUSH = 8.0, 2.0  # of a robot whose motion is not known
FIRST_STANDING = 0.7  # the chance that a new object stands
STARTING, STOPPING = 0.03, 0.05  # how often in a second
SWAY = 0.1  # metres that a standing object seems to wander in a second, as odometry drifts
SURPRISE = 9.0  # χ² beyond which either the fix or the track is taken to be wrong
_MOTION = slice(0, VELOCITY.stop)
_FRESH, _REPEATS = FRESH[:, None, None], np.sqrt(1 - FRESH**2)[:, None, None]
_AT_REST = np.repeat([1.0, 0, 1], [3, 3, len(ERRORS)])[:, None]
_COASTING = np.eye(STATE, k=3) * (np.arange(STATE) < 3)[:, None]


@dataclass(eq=False)
class Motions(Rows):
    axis = -1

    states: np.ndarray  # (STATE, 2, N) if it `MOVES`, and if it `STANDS`
    covariances: np.ndarray  # (STATE, STATE, 2, N)
    standing: np.ndarray  # (N,) the chance of that

    @classmethod
    def blank(cls, count: int) -> "Motions":
        return cls(np.zeros((STATE, 2, count)), np.zeros((STATE, STATE, 2, count)), np.zeros(count))

    @classmethod
    def start(
        cls, centres: np.ndarray, errors: np.ndarray, lengths: np.ndarray, up: np.ndarray, carried: bool
    ) -> "Motions":
        """From first fixes. `carried` says that the frame moves with the robot, so that nothing is known to stand."""
        new = cls.blank(len(lengths))
        new.states[POSITION], new.standing[:] = centres[:, None], FIRST_STANDING * (not carried)
        covariances, repeating = new.covariances, errors * _REPEATS
        covariances[POSITION, POSITION] = _summed(errors)[:, :, None]
        covariances[REPEATING, POSITION] = -repeating[:, :, None]
        covariances[POSITION, REPEATING] = covariances[REPEATING, POSITION].swapaxes(0, 1)
        covariances[REPEATING, REPEATING] = np.eye(len(ERRORS))[..., None, None]
        covariances[VELOCITY, VELOCITY, MOVES] = _mostly_level(FIRST_SPEED, lengths, OWN_SPEED * carried, up)
        return new

    def predict(self, seconds: float, lengths: np.ndarray, up: np.ndarray, carried: bool) -> None:
        span = abs(seconds)  # a late frame is reached backward
        if not carried:
            self._stop_some(span)
        kept, gained = np.ones(STATE), np.zeros((STATE, 2, 1))
        kept[REPEATING] = np.exp(-span / LASTING)
        self.states, self.covariances = advance(self.states, self.covariances, np.diag(kept) + seconds * _COASTING)
        gained[:, :, 0], gained[POSITION, STANDS] = 1 - kept[:, None] ** 2, SWAY**2 * span
        np.einsum("iikn->ikn", self.covariances)[:] += gained  # along the diagonal
        shares = span * np.array([[seconds**2 / 3, seconds / 2], [seconds / 2, 1]])
        pushes = shares[:, None, :, None, None] * _mostly_level(PUSH, lengths, OWN_PUSH * carried, up)[:, None]
        self.covariances[_MOTION, _MOTION, MOVES] += pushes.reshape(6, 6, -1)

    def update(self, centres: np.ndarray, errors: np.ndarray) -> None:
        """A fix reads the position plus its repeating errors, which are allowed for as by Schmidt (1966)."""
        states, covariances, repeating = self.states, self.covariances, errors * _REPEATS

        def read(values: np.ndarray) -> np.ndarray:
            return values[POSITION] + np.einsum("ein,e...n->i...n", repeating, values[REPEATING])

        gaps, shared = centres[:, None] - read(states), read(covariances)
        spreads = read(shared.swapaxes(0, 1)) + _summed(errors * _FRESH)[:, :, None]
        white, determinants = whiten(spreads, gaps[:, None], shared)
        squares = (white[:, 0] ** 2).sum(0)
        densities = density(squares, determinants, 3)
        self.standing = self.standing * densities[STANDS] / _mixed(densities, self.standing)

        # With the gap added to both, the position goes half way, covers either, and the velocity stays as it was.
        if (surprising := squares > SURPRISE).any():
            doubt = outer(gaps * surprising) / 2
            covariances[POSITION, POSITION] += doubt
            shared[:, POSITION] += doubt
            white, _ = whiten(spreads + 2 * doubt, gaps[:, None], shared)
        gaps, shared = white[:, 0], white[:, 1:]
        states[_MOTION] += np.einsum("mikn,mkn->ikn", shared[:, _MOTION], gaps)
        covariances[_MOTION] -= np.einsum("mikn,mjkn->ijkn", shared[:, _MOTION], shared)
        covariances[REPEATING, _MOTION] = covariances[_MOTION, REPEATING].swapaxes(0, 1)
        moved = covariances[_MOTION, _MOTION]
        moved[:] = (moved + moved.swapaxes(0, 1)) / 2  # or rounding would add up over hours

    def fit(self, rows: np.ndarray, fixes: Fixes) -> np.ndarray:
        """(K, N) how likely each guess of each fix is to be of the object in that row."""
        both = fixes.fit(self.states[POSITION].take(rows, -1), self.covariances[POSITION, POSITION].take(rows, -1))
        return _mixed(both.swapaxes(0, 1), self.standing[rows])

    def mean(self, part: slice) -> np.ndarray:
        return _mixed(self.states[part], self.standing)

    def blend(self, part: slice) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of both filters together."""
        mean = self.mean(part)
        both = self.covariances[part, part] + outer(self.states[part] - mean[:, None])
        return mean, _mixed(both, self.standing)

    def cautious(self) -> tuple[np.ndarray, np.ndarray]:
        """The same mean of position and velocity, with a covariance that holds if it moves: a start is seen late."""
        mean = self.mean(_MOTION)
        return mean, self.covariances[_MOTION, _MOTION, MOVES] + outer(self.states[_MOTION, MOVES] - mean)

    def _stop_some(self, seconds: float) -> None:
        """What has just stopped stands where it had moved to."""
        stopped = (1 - self.standing) * -math.expm1(-seconds * STOPPING) + 1e-12
        self.standing = self.standing * math.exp(-seconds * STARTING) + stopped
        share, states, covariances = stopped / self.standing, self.states, self.covariances
        gaps = states[:, MOVES] * _AT_REST - states[:, STANDS]
        states[:, STANDS] += share * gaps
        arriving = covariances[:, :, MOVES] + outer(np.sqrt(1 - share) * gaps)
        arriving[VELOCITY] = arriving[:, VELOCITY] = 0
        covariances[:, :, STANDS] += share * (arriving - covariances[:, :, STANDS])


def _summed(errors: np.ndarray) -> np.ndarray:
    """The covariance (3, 3, N) of independent errors."""
    return np.einsum("ein,ejn->ijn", errors, errors)


def _mixed(both: np.ndarray, standing: np.ndarray) -> np.ndarray:
    moves = both[..., MOVES, :]
    return moves + standing * (both[..., STANDS, :] - moves)


def _mostly_level(scale: float, lengths: np.ndarray, own: float, up: np.ndarray) -> np.ndarray:
    variances = (scale * lengths.clip(LEAST_LENGTH, MOST_LENGTH)) ** 2 + own**2
    return (np.eye(3) - (1 - CLIMB**2) * outer(up))[..., None] * variances
