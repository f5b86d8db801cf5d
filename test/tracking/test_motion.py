import numpy as np
import pytest

from uq_tta_ros.detections import CHI2_95_2D
from uq_tta_ros.tracking import motion
from uq_tta_ros.tracking.kalman import mismatch
from uq_tta_ros.tracking.motion import MOVES, Motions


def test_small_matrices_agree_with_lapack():
    random = np.random.default_rng(0)
    roots, gaps = random.normal(size=(20, 3, 5)), random.normal(size=(20, 3))
    covariances = roots @ roots.swapaxes(1, 2)
    squares, determinants = mismatch(gaps.T, covariances.T)
    assert squares == pytest.approx((gaps * np.linalg.solve(covariances, gaps[..., None])[..., 0]).sum(1))
    assert determinants == pytest.approx(np.linalg.det(covariances))


def test_the_moving_filter_is_the_textbooks():
    random, up, lengths, seconds = np.random.default_rng(0), np.eye(3)[2], np.ones(1), 0.2
    motions = Motions.start(np.zeros((3, 1)), random.normal(size=(4, 3, 1)), lengths, up, False)
    state, covariance = motions.states[:, MOVES, 0].copy(), motions.covariances[..., MOVES, 0].copy()
    kept = np.exp(-seconds / motion.LASTING)
    transition, added = np.diag([*np.ones(6), *kept]), np.diag([*np.zeros(6), *(1 - kept**2)])
    transition[:3, 3:6] = seconds * np.eye(3)
    shares = [[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]]
    added[:6, :6] = np.kron(shares, motion.PUSH**2 * np.diag([1, 1, motion.CLIMB**2]))
    for _ in range(30):
        centre, errors = 0.1 * random.normal(size=3), random.normal(size=(3, 4))
        motions.predict(seconds, lengths, up, False)
        motions.update(centre[:, None], errors.T[..., None])

        state, covariance = transition @ state, transition @ covariance @ transition.T + added
        reading = np.hstack([np.eye(3, 6), errors * np.sqrt(1 - motion.FRESH**2)])
        noise = (errors * motion.FRESH**2) @ errors.T
        gain = covariance @ reading.T @ np.linalg.inv(reading @ covariance @ reading.T + noise)
        gain[6:] = 0
        rest = np.eye(10) - gain @ reading
        state, covariance = rest @ state + gain @ centre, rest @ covariance @ rest.T + gain @ noise @ gain.T
    assert motions.states[:, MOVES, 0] == pytest.approx(state)
    assert motions.covariances[..., MOVES, 0] == pytest.approx(covariance)


@pytest.mark.parametrize("rate", [2, 10, 30])
@pytest.mark.parametrize("acceleration", [0.3, 1, 3])
def test_a_parked_car_that_pulls_away_stays_within_its_error_bars(acceleration, rate):
    errors, up, lengths = np.vstack([np.zeros(3), np.diag([0.45, 0.4, 0.1])])[..., None], np.eye(3)[2], np.array([4.3])
    motions, standing = Motions.start(np.zeros((3, 1)), errors, lengths, up, False), []
    for seconds in np.maximum(np.arange(-20, 8, 1 / rate), 0):
        place, speed = acceleration * seconds**2 / 2, acceleration * seconds
        motions.predict(1 / rate, lengths, up, False)
        motions.update(np.array([[place], [0], [0]]), errors)
        mean, spread = motions.cautious()
        gaps, variances = mean[[0, 3], 0] - [place, speed], spread[[0, 3], [0, 3], 0]
        assert (gaps**2 < CHI2_95_2D * variances).all()
        standing.append(motions.standing[0])
    assert standing[19 * rate] > 0.95 and standing[-1] < 0.05
