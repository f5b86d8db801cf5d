"""Altered copies of labelled frames, so that a calibration meets other shapes, sizes and qualities of picture."""

import math
import zlib
from collections.abc import Sequence

import cv2
import numpy as np

from uq_tta_ros.evaluation.truth import Truth

Labelled = tuple[np.ndarray, Truth]
MOSAIC_SIZE = 1280, 720
_ASPECTS = (16 / 9, 4 / 3, 1, 3)
_LEAST_SIDE = 2  # pixels of a label that a crop must keep


def seeded(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def altered(image: np.ndarray, truth: Truth, rng: np.random.Generator) -> Labelled:
    """Cropped so that the border cuts objects, rescaled, and spoilt in one way."""
    image, truth = _random_crop(image, truth, rng.choice(_ASPECTS), rng.uniform(0.6, 1), rng)
    scale = rng.uniform(0.5, 1.25)
    image, truth = rescaled(image, truth, round(scale * image.shape[1]), round(scale * image.shape[0]))
    return degraded(image, rng), truth


def mosaic(frames: Sequence[Labelled], rng: np.random.Generator) -> Labelled:
    """A square number of frames on one grid. Photographs have few small objects, and a robot's camera has many."""
    across = math.isqrt(len(frames))
    width, height = (side // across for side in MOSAIC_SIZE)
    tiles = [rescaled(*_random_crop(*frame, width / height, 1, rng), width, height) for frame in frames]
    rows = [np.hstack([image for image, _ in tiles[at : at + across]]) for at in range(0, len(tiles), across)]
    corners = [[index % across * width, index // across * height] * 2 for index in range(len(tiles))]
    moved = [truth._replace(boxes=truth.boxes + corner) for (_, truth), corner in zip(tiles, corners)]
    return degraded(np.vstack(rows), rng), Truth(*map(np.concatenate, zip(*moved)))


def cropped(image: np.ndarray, truth: Truth, left: int, top: int, width: int, height: int) -> Labelled:
    boxes = (truth.boxes - [left, top] * 2).clip(0, [width, height] * 2)
    seen = (boxes[:, 2:] - boxes[:, :2] > _LEAST_SIDE).all(1)
    return image[top : top + height, left : left + width], Truth(boxes[seen], truth.classes[seen], truth.ignored[seen])


def rescaled(image: np.ndarray, truth: Truth, width: int, height: int) -> Labelled:
    scales = [width / image.shape[1], height / image.shape[0]]
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if scales[0] < 1 else cv2.INTER_CUBIC)
    return resized, truth._replace(boxes=truth.boxes * (scales * 2))


def degraded(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    strength = rng.uniform()
    ways = [
        lambda: image,
        lambda: blurred(image, 0.3 + strength * max(image.shape) / 450),
        lambda: noisy(image, 20 * strength, rng),
        lambda: noisy(relit(image, 1 - 0.8 * strength), 3, rng),
        lambda: relit(image, 1 - 0.7 * strength, 150 * strength),
        lambda: compressed(image, round(60 - 50 * strength)),
    ]
    return ways[rng.integers(len(ways))]()


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def noisy(image: np.ndarray, sigma: float, rng: np.random.Generator) -> np.ndarray:
    return (image + sigma * rng.standard_normal(image.shape, np.float32)).round().clip(0, 255).astype(np.uint8)


def relit(image: np.ndarray, gain: float, haze: float = 0) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=gain, beta=haze)


def compressed(image: np.ndarray, quality: int) -> np.ndarray:
    return np.asarray(
        cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
    )


def _random_crop(image: np.ndarray, truth: Truth, aspect: float, share: float, rng: np.random.Generator) -> Labelled:
    """`share` is of the side of the largest crop that has this aspect."""
    height = max(1, int(share * min(image.shape[0], image.shape[1] / aspect)))
    width = min(image.shape[1], round(height * aspect))
    left, top = (int(rng.integers(room + 1)) for room in (image.shape[1] - width, image.shape[0] - height))
    return cropped(image, truth, left, top, width, height)
