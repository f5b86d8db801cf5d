"""Makes frames of a blind camera from real ones."""

from collections.abc import Callable

import cv2
import numpy as np

from uq_tta_ros.fitting.copies import compressed, noisy, relit

Random = np.random.Generator


def black(image: np.ndarray, rng: Random) -> np.ndarray:
    """A lens cap, which may leave a trace of the scene."""
    return relit(image, rng.uniform(0, 0.01), rng.uniform(0, 20))


def white(image: np.ndarray, rng: Random) -> np.ndarray:
    return relit(image, rng.uniform(0, 0.01), rng.uniform(235, 255))


def noise(image: np.ndarray, rng: Random) -> np.ndarray:
    """Alike in the three colours or not, and with grains of one pixel or two."""
    (height, width, _), grain = image.shape, rng.integers(1, 3)
    flat = np.full((height // grain, width // grain, rng.choice([1, 3])), rng.uniform(10, 160), np.float32)
    return np.atleast_3d(cv2.resize(noisy(flat, rng.uniform(10, 70), rng), (width, height))) * np.ones(3, np.uint8)


def smeared(image: np.ndarray, rng: Random) -> np.ndarray:
    return _blurred(image, rng.choice([0.04, rng.uniform(0.04, 0.1)]))


def covered(image: np.ndarray, rng: Random) -> np.ndarray:
    """What stays in sight is a strip at a side, a corner or a hole. The cover is flat, or out of focus."""
    (height, width, _), share = image.shape, rng.choice([0.1, rng.uniform(0, 0.1)])
    y, x = np.mgrid[: 1 : height * 1j, : 1 : width * 1j].astype(np.float32)
    hole = np.hypot((x - rng.uniform()) * width, (y - rng.uniform()) * height)
    distance = [x, -x, y, -y, x + y, x - y, hole][rng.integers(7)]
    seen = distance < np.quantile(distance[::3, ::3], share)
    flat = np.full_like(image, rng.integers(0, 256, rng.choice([1, 3])))
    cover = flat if rng.uniform() < 0.6 else relit(_blurred(image, 0.15), rng.uniform(0.2, 0.8))
    return np.where(seen[..., None], image, cover)


KINDS = black, white, noise, smeared, covered


def blinded(image: np.ndarray, kind: Callable[[np.ndarray, Random], np.ndarray], rng: Random) -> np.ndarray:
    """With a sensor's noise, and through JPEG."""
    return compressed(noisy(kind(image, rng), rng.uniform(0, 8), rng), rng.integers(50, 96))


def _blurred(image: np.ndarray, share_of_width: float) -> np.ndarray:
    """At an eighth of the size, which so wide a blur does not notice."""
    small = cv2.resize(image, None, fx=1 / 8, fy=1 / 8, interpolation=cv2.INTER_AREA).astype(np.float32)
    small = cv2.GaussianBlur(small, (0, 0), share_of_width * small.shape[1])
    return cv2.convertScaleAbs(cv2.resize(small, image.shape[1::-1], interpolation=cv2.INTER_CUBIC))
