"""Positions and velocities in metres.

One object's errors repeat from frame to frame: a tall car is always thought too near. So each of a fix's `ERRORS` is a
part of the state, in units of its σ, which is never estimated. No number of frames can then average it away.
"""

import numpy as np

from uq_tta_ros.geometry.ranging import ERRORS
from uq_tta_ros.tracking.kalman import coast, correct, mismatch

POSITION, VELOCITY, REPEATING = slice(0, 3), slice(3, 6), slice(6, 6 + len(ERRORS))
STATE = REPEATING.stop
FRESH = np.array([0.5, 0.7, 0.7, 0.7])  # the share of each error's σ that is new in each frame
LASTING = np.array([10.0, 3.0, 3.0, 3.0])  # seconds over which the rest changes
# For each metre of an object's length, since long things drive and short ones walk.
FIRST_SPEED, PUSH = 1.5, 0.35  # m/s; and how much that changes in a second
LEAST_LENGTH, MOST_LENGTH = 1.0, 4.5
STANDING, DRIVING = 0.5, 3.0  # the share of that change at rest, where most vehicles stay; the m/s at which it is whole
CLIMB = 0.15  # vertical motion, as a share of level motion
OWN_SPEED, OWN_PUSH = 8.0, 2.0  # of a robot whose motion is not known
SURPRISE = 9.0  # χ² beyond which either the fix or the track is taken to be wrong


def start(
    centres: np.ndarray, errors: np.ndarray, lengths: np.ndarray, up: np.ndarray, carried: bool
) -> tuple[np.ndarray, np.ndarray]:
    """States and covariances from first fixes. `carried` says that the frame moves with the robot."""
    states, covariances = np.zeros((len(centres), STATE)), np.zeros((len(centres), STATE, STATE))
    states[:, POSITION], repeating = centres, errors * np.sqrt(1 - FRESH**2)
    covariances[:, POSITION, POSITION] = errors @ errors.swapaxes(1, 2)
    covariances[:, POSITION, REPEATING], covariances[:, REPEATING, POSITION] = -repeating, -repeating.swapaxes(1, 2)
    covariances[:, REPEATING, REPEATING] = np.eye(len(ERRORS))
    covariances[:, VELOCITY, VELOCITY] = _mostly_level(FIRST_SPEED, lengths, OWN_SPEED * carried, up)
    return states, covariances


def predict(
    states: np.ndarray, covariances: np.ndarray, seconds: float, lengths: np.ndarray, up: np.ndarray, carried: bool
) -> None:
    """In place."""
    if not carried:
        speeds = np.linalg.norm(states[:, VELOCITY], axis=1)
        lengths = np.minimum(lengths, MOST_LENGTH) * np.interp(speeds, [0, DRIVING], [STANDING, 1])
    coast(states, covariances, seconds, _mostly_level(PUSH, lengths, OWN_PUSH * carried, up))
    kept = np.ones(STATE)
    kept[REPEATING] = np.exp(-abs(seconds) / LASTING)
    states *= kept
    covariances *= np.outer(kept, kept)
    covariances += np.diag(1 - kept**2)


def update(
    states: np.ndarray, covariances: np.ndarray, centres: np.ndarray, errors: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    readings, fresh = np.zeros((len(states), 3, STATE)), errors * FRESH
    readings[:, :, POSITION], readings[:, :, REPEATING] = np.eye(3), errors * np.sqrt(1 - FRESH**2)
    gaps, noise = centres - (readings @ states[..., None])[..., 0], fresh @ fresh.swapaxes(1, 2)
    squares, _ = mismatch(gaps, readings @ covariances @ readings.swapaxes(1, 2) + noise)

    # With the gap added to both, the position goes half way, covers either, and the velocity stays as it was.
    surprising = squares > SURPRISE
    doubt = gaps[:, :, None] * gaps[:, None] * surprising[:, None, None] / 2
    covariances = covariances.copy()
    covariances[:, POSITION, POSITION] += doubt
    return correct(states, covariances, readings, gaps, noise + doubt, held=REPEATING)


def strangeness(states: np.ndarray, covariances: np.ndarray, centres: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """(N,) the squared Mahalanobis distance of each fix from its track."""
    spreads = covariances[:, POSITION, POSITION] + errors @ errors.swapaxes(1, 2)
    return mismatch(centres - states[:, POSITION], spreads)[0]


def _mostly_level(scale: float, lengths: np.ndarray, own: float, up: np.ndarray) -> np.ndarray:
    variances = (scale * np.clip(lengths, LEAST_LENGTH, MOST_LENGTH)) ** 2 + own**2
    return variances[:, None, None] * (np.eye(3) - (1 - CLIMB**2) * np.outer(up, up))
