"""Frames as the detector takes them."""

from typing import NamedTuple

import cv2
import numpy as np

from uq_tta_ros.checks import check_frame_size
from uq_tta_ros.errors import InputError


class Jpeg(NamedTuple):
    """A whole, upright colour JPEG, for a GPU to decode."""

    data: bytes
    shape: tuple[int, int, int]  # as of the decoded array


class UndecodableError(RuntimeError):
    """The GPU cannot decode one of some JPEGs, although the host may."""


Picture = np.ndarray | Jpeg  # an array is 8-bit BGR (H, W, 3)


def to_bgr(image: np.ndarray) -> np.ndarray:
    """From a user's 8-bit array, BGR (H, W, 3) or grey (H, W)."""
    if not isinstance(image, np.ndarray):
        raise InputError(f"the image must be a NumPy array, not {type(image).__name__}")
    if image.dtype != np.uint8 or image.ndim not in (2, 3) or image.shape[2:] not in ((), (1,), (3,)):
        raise InputError(f"the image must be uint8 with shape (H, W, 3) or (H, W), not {image.dtype} {image.shape}")
    check_frame_size(image.shape[1], image.shape[0])
    return np.ascontiguousarray(image) if image.shape[2:] == (3,) else cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
