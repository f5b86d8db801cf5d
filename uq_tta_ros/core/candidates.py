"""The boxes that the network gave for one frame, before they are fused."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

from torch import Tensor


class FrameSize(NamedTuple):
    width: int
    height: int
    scale: float  # network pixels for each source pixel, without zoom


@dataclass(frozen=True)
class Candidates:
    """The M boxes that V passes over one frame gave. Boxes are x1, y1, x2, y2 in source pixels."""

    boxes: Tensor  # (M, 4)
    scores: Tensor  # (M, classes)
    view: Tensor  # (M,) the pass that gave each box
    bounds: Tensor  # (V, 4) what each pass could see uncut; infinite where the frame's own border is in sight
    zooms: Tensor  # (V,)
    size: FrameSize

    def __getitem__(self, index: Tensor) -> Candidates:
        return replace(self, boxes=self.boxes[index], scores=self.scores[index], view=self.view[index])
