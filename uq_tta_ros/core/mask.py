"""The part of every frame that shows the robot itself."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.errors import InputError

_MOST_HIDDEN = 0.5  # of a box's area
_MOST_GREY, _ASPECT_SLACK = 0.1, 0.02


def read_mask(path: Path) -> np.ndarray:
    """(H, W) 1 where the picture is black, else 0."""
    try:
        picture = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise InputError(f"mask: cannot read {path}: {error}") from None
    levels = np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L"))
    hidden = (levels < 128).astype(np.uint8)
    if hidden.all() or not hidden.any() or ((levels > 32) & (levels < 224)).mean() > _MOST_GREY:
        raise InputError(f"mask: {path} must be black over the robot's body, and white or transparent elsewhere")
    return hidden


class Mask(NamedTuple):
    """For frames of one size."""

    hidden: Tensor  # (H, W) true on the body, which is painted over so that the network cannot take it for an object
    sums: Tensor  # (H + 1, W + 1) its integral image

    @classmethod
    def of(cls, hidden: np.ndarray, size: FrameSize) -> "Mask":
        (rows, columns), width, height = hidden.shape, size.width, size.height
        if abs(width * rows / (height * columns) - 1) > _ASPECT_SLACK:
            raise InputError(f"mask: it is {columns}×{rows}, which is not the shape of the {width}×{height} frame")
        hidden = cv2.resize(hidden, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        return cls(*(torch.from_numpy(part).to(size.box.device) for part in (hidden > 0, cv2.integral(hidden))))

    def outside(self, candidates: Candidates) -> Candidates:
        """Those that lie mostly on what can be seen."""
        boxes = candidates.boxes.where(candidates.filled[..., None], 0)  # the others may hold anything
        (left, top), (right, bottom) = boxes[..., :2].floor().long().unbind(2), boxes[..., 2:].ceil().long().unbind(2)
        hidden = self.sums[bottom, right] - self.sums[top, right] - self.sums[bottom, left] + self.sums[top, left]
        return candidates.where(hidden <= _MOST_HIDDEN * (right - left) * (bottom - top))
