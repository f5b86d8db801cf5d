"""The part of every frame that shows the robot itself."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from uq_tta_ros.core.candidates import Candidates
from uq_tta_ros.core.views import GREY
from uq_tta_ros.errors import InputError

_MOST_HIDDEN = 0.5  # of a box's area
_MOST_GREY, _ASPECT_SLACK = 0.1, 0.02


@dataclass(frozen=True, eq=False)
class Mask:
    hidden: np.ndarray  # (H, W) 1 where the picture is black, else 0
    sums: Tensor  # (H + 1, W + 1) its integral image

    @classmethod
    def read(cls, path: Path, device: torch.device) -> "Mask":
        try:
            picture = ImageOps.exif_transpose(Image.open(path)).convert("RGBA")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            raise InputError(f"mask: cannot read {path}: {error}") from None
        levels = np.asarray(Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture).convert("L"))
        hidden = (levels < 128).astype(np.uint8)
        if hidden.all() or not hidden.any() or ((levels > 32) & (levels < 224)).mean() > _MOST_GREY:
            raise InputError(f"mask: {path} must be black over the robot's body, and white or transparent elsewhere")
        return cls(hidden, torch.from_numpy(cv2.integral(hidden)).to(device))

    def paint(self, frame: Tensor) -> None:
        """Over an RGB frame (H, W, 3), so that the network cannot take the robot for an object."""
        height, width, _ = frame.shape
        rows, columns = self.hidden.shape
        if abs(width * rows / (height * columns) - 1) > _ASPECT_SLACK:
            raise InputError(f"mask: it is {columns}×{rows}, which is not the shape of the {width}×{height} frame")
        hidden = cv2.resize(self.hidden, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
        cv2.copyTo(np.full(frame.shape, GREY, np.uint8), hidden, frame.numpy())

    def outside(self, candidates: Candidates) -> Candidates:
        """Those that lie mostly on what can be seen."""
        (rows, columns), (width, height, _) = self.hidden.shape, candidates.size
        shares = (candidates.boxes / candidates.boxes.new_tensor([width, height] * 2)).clamp(0, 1)
        boxes = shares * shares.new_tensor([columns, rows] * 2)
        (left, top), (right, bottom) = boxes[:, :2].floor().long().T, boxes[:, 2:].ceil().long().T
        hidden = self.sums[bottom, right] - self.sums[top, right] - self.sums[bottom, left] + self.sums[top, left]
        return candidates[hidden <= _MOST_HIDDEN * (right - left) * (bottom - top)]
