"""Tells a frame in which nothing could be seen from one in which nothing is there.

A small grey copy is split into fine, middle and coarse detail. Noise is nearly all fine, and a smear nearly all coarse,
while things in focus have all three. The constants were chosen on the fitting frames; docs/results.md has figures.
"""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from uq_tta_ros.core.boxes import FrameSize
from uq_tta_ros.core.pixels import Pixels
from uq_tta_ros.tables import CAUSES

_PIXELS, _TILE = 320 * 180, 10  # of the copy
_BLURS = 3, 7, 21  # each makes the next coarser band
_REACH = 25  # how far they spread an edge
_LEAST_SEEING = 0.2  # of the tiles. With nine tenths covered, the opening and its rim reach 0.17
# A dark road has few sharp things, but their light falls on more of the frame than an opening in a cover lets through.
_DARK, _LEAST_LIT, _LEAST_SEEING_AT_NIGHT = 25, 0.26, 0.06

# Powers, in squared levels. White noise has 0.1 of its fine power in the middle band, and 0.02 in the coarse one.
_FLOOR = 0.25  # JPEG's steps
_MIDDLE_OVER_NOISE, _COARSE_OVER_NOISE, _MIDDLE_OF_NOISE = 0.5, 0.15, 0.13
_MIDDLE_OVER_COARSE = 0.04


class SightCheck(NamedTuple):
    """For frames of one size."""

    width: int  # of the copy
    height: int
    counted: Tensor  # the indices of the tiles that count

    @classmethod
    def of(cls, size: FrameSize, hidden: np.ndarray | None = None) -> "SightCheck":
        """`hidden` parts do not count."""
        scale = min(0.5, (_PIXELS / (size.width * size.height)) ** 0.5) / _TILE  # neighbouring pixels share their noise
        columns, rows = (max(2, round(side * scale)) for side in (size.width, size.height))  # the blurs need two
        copy, near = (columns * _TILE, rows * _TILE), np.zeros((rows, columns))
        if hidden is not None:
            # The body's outline is sharp even when all else is black, so tiles on it and beside it are left out.
            widened = cv2.dilate(cv2.resize(hidden, copy), np.ones((_REACH, _REACH))).astype(np.float32)
            near = cv2.resize(widened, (columns, rows), interpolation=cv2.INTER_AREA)
        return cls(*copy, torch.from_numpy(np.flatnonzero(near == near.min())).to(size.box.device))

    def __call__(self, frames: Tensor, pixels: type[Pixels] = Pixels) -> Tensor:
        """For BGR frames (B, H, W, 3), the index in `CAUSES` of why each shows too little, or 0."""
        grey = pixels.grey(pixels.resample(frames, self.width, self.height))  # it samples, so large frames cost no more
        measures = [grey]
        for side in _BLURS:
            blurred = pixels.box_blur(grey, side)
            measures.append((grey - blurred) ** 2)
            grey = blurred
        tiles = avg_pool2d(torch.stack(measures, 1), _TILE).flatten(2)
        return _judge(*tiles.index_select(2, self.counted).unbind(1))


def _judge(level: Tensor, fine: Tensor, middle: Tensor, coarse: Tensor) -> Tensor:
    """From each tile's mean level and its power in each band, all (B, tiles)."""
    usual_fine, brightness = _median(fine), level.mean(1)
    noise = fine.minimum(2 * usual_fine[:, None])  # what a tile has beyond that is texture
    shaped = coarse > _COARSE_OVER_NOISE * noise + _FLOOR
    sharpness = middle - _MIDDLE_OVER_COARSE * coarse - _FLOOR
    seeing = (sharpness > _MIDDLE_OVER_NOISE * noise) | (shaped & (sharpness > _MIDDLE_OF_NOISE * fine))
    tiles = torch.stack([shaped, seeing, seeing & shaped & (sharpness > 2), shaped & (coarse > 0.5)])
    share_shaped, share_seeing, share_open, share_soft = tiles.float().mean(2).unbind()
    night = (_median(level) < _DARK) & (share_shaped >= _LEAST_LIT) & (share_seeing >= _LEAST_SEEING_AT_NIGHT)

    # The first that holds is the answer. All but the first only choose the word.
    grain = torch.where((brightness > 30) & (brightness < 225), 10.0, 40.0)
    opening = share_open > 0.01
    verdicts = {
        "": night | (share_seeing >= _LEAST_SEEING),
        "noise": (usual_fine > grain) & (share_shaped < 0.2),
        "smeared": ~opening & (share_soft > 0.05),
        "covered": opening | ((brightness > 40) & (brightness < 215)),
        "black": brightness < 128,
    }
    cause = torch.full_like(brightness, CAUSES.index("white"), dtype=torch.int64)
    for word, holds in reversed(verdicts.items()):
        cause = cause.masked_fill(holds, CAUSES.index(word))
    return cause


def _median(values: Tensor) -> Tensor:
    count = values.shape[1]
    return values.topk(count // 2 + 1).values[:, (count - 1) // 2 :].mean(1)
