"""Points from a depth image that is aligned with a camera's picture."""

from functools import lru_cache

import numpy as np

from uq_tta_ros.errors import InputError
from uq_tta_ros.geometry.lens import Lens

_MOST_POINTS = 60_000
_ASPECT_SLACK = 0.02


def depth_points(depth: np.ndarray, lens: Lens) -> np.ndarray:
    """(3, P) in the optical frame, from metres along its axis. The image may be a smaller copy."""
    (rows, columns), (width, height) = depth.shape, lens.size
    if abs(width * rows / (height * columns) - 1) > _ASPECT_SLACK:
        raise InputError(f"the depth image is {columns}×{rows}, so it is not aligned with the {width}×{height} picture")
    step = int(np.ceil(np.sqrt(depth.size / _MOST_POINTS)))
    return _rays(lens, rows, columns, step) * depth[::step, ::step].reshape(-1)


@lru_cache(16)
def _rays(lens: Lens, rows: int, columns: int, step: int) -> np.ndarray:
    grid = np.mgrid[0:rows:step, 0:columns:step][::-1].reshape(2, -1).T + 0.5
    rays = lens.rays(grid * lens.size / [columns, rows])
    return np.vstack([rays.T, np.ones(len(rays))]).astype(np.float32)
